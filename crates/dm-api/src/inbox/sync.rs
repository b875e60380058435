//! Sync: one cursor over the user's log and the messages to all users, which never skips.

use std::time::Duration;

use fanfare_http::{Result, Slot};
use fanfare_message_store::clock::Position;
use fanfare_message_store::log::{Entry, Slice};
use fanfare_model::UserId;
use itertools::Itertools;
use serde::Serialize;
use tokio::time::{Instant, sleep, sleep_until};
use utoipa::ToSchema;

use super::cursor::Cursor;
use super::{Inbox, Item};

/// A message to all users wakes the waiters over this long, and not all at once.
const SPREAD: Duration = Duration::from_secs(3);

/// What is new, oldest first.
#[derive(Serialize, ToSchema)]
pub struct SyncPage {
    items: Vec<Item>,
    /// Pass this to the next sync, on any replica.
    cursor: String,
    /// Sync again at once.
    has_more: bool,
}

struct Synced {
    items: Vec<Item>,
    cursor: Cursor,
    has_more: bool,
}

/// An entry's place in one of the two sequences.
#[derive(Debug, Clone, Copy)]
enum Place {
    Log(Position),
    Announcement(u64),
}

impl Inbox {
    /// Holds an empty reply for up to `wait`, with no database connection and outside `slot`.
    pub async fn sync(
        &self,
        user: UserId,
        cursor: Option<&str>,
        limit: usize,
        wait: Duration,
        slot: Slot,
    ) -> Result<SyncPage> {
        let deadline = Instant::now() + wait;
        // Before the first read, so that nothing can arrive unnoticed between the two.
        let waiter = (!wait.is_zero()).then(|| self.waiters.register(user)).transpose()?;
        let mut synced = match cursor {
            Some(cursor) => self.after(Cursor::decode(cursor, user)?, limit).await?,
            None => self.newest(user, limit).await?,
        };
        if let Some(mut waiter) = waiter {
            slot.leave();
            while synced.items.is_empty() && !synced.has_more && Instant::now() < deadline {
                let announcement = async {
                    self.feed.passes(synced.cursor.announcements).await;
                    sleep(SPREAD.mul_f64(rand::random())).await;
                };
                tokio::select! {
                    () = self.waiters.stopping() => break,
                    () = waiter.woken() => {}
                    () = announcement => {}
                    // Reads once more, in case a hint was lost.
                    () = sleep_until(deadline) => {}
                }
                synced = self.after(synced.cursor, limit).await?;
            }
        }
        let Synced { items, cursor, has_more } = synced;
        Ok(SyncPage { items, cursor: cursor.encode(), has_more })
    }

    async fn after(&self, cursor: Cursor, limit: usize) -> Result<Synced> {
        let feed = self.feed.snapshot();
        let Slice { clock, entries } = self.log.after(cursor.user, cursor.log, limit + 1).await?;
        cursor.check(&clock)?;
        let waiting =
            merge(entries, feed.after(cursor.announcements)).take(limit + 1).collect_vec();
        let page = waiting.iter().take(limit).map(|&(_, entry)| entry).collect_vec();
        let items = self.items(cursor.user, &page, &feed).await?;

        let has_more = items.len() < waiting.len();
        let cursor = if has_more {
            waiting[..items.len()].iter().fold(cursor, |cursor, &(place, _)| pass(cursor, place))
        } else {
            // A replica that is behind leaves that position alone: late, but never lost.
            Cursor {
                log: clock.position,
                announcements: cursor.announcements.max(feed.head),
                ..cursor
            }
        };
        Ok(Synced { items: items.into_iter().flatten().collect(), cursor, has_more })
    }

    async fn newest(&self, user: UserId, limit: usize) -> Result<Synced> {
        let feed = self.feed.snapshot();
        let Slice { clock, entries } = self.log.newest(user, limit).await?;
        let all = merge(entries, feed.live().map(|entry| (0, entry)))
            .map(|(_, entry)| entry)
            .collect_vec();
        let newest_first = all.into_iter().rev().take(limit).collect_vec();
        let items =
            self.items(user, &newest_first, &feed).await?.into_iter().flatten().rev().collect();
        let cursor =
            Cursor { user, epoch: clock.epoch, log: clock.position, announcements: feed.head };
        Ok(Synced { items, cursor, has_more: false })
    }
}

/// Interleaves by time, but keeps each sequence in its own order, so any prefix is a valid cursor.
fn merge(
    log: Vec<(Position, Entry)>,
    announcements: impl Iterator<Item = (u64, Entry)>,
) -> impl Iterator<Item = (Place, Entry)> {
    let log = log.into_iter().map(|(position, entry)| (Place::Log(position), entry));
    let announcements = announcements.map(|(number, entry)| (Place::Announcement(number), entry));
    log.merge_by(announcements, |(_, a), (_, b)| a.at <= b.at)
}

fn pass(cursor: Cursor, place: Place) -> Cursor {
    match place {
        Place::Log(log) => Cursor { log, ..cursor },
        Place::Announcement(announcements) => Cursor { announcements, ..cursor },
    }
}
