//! Sync: one cursor over all of a user's messages, which never skips.

use std::time::Duration;

use fanfare_model::UserId;
use itertools::Itertools;
use serde::Serialize;
use tokio::time::{Instant, sleep, sleep_until};
use utoipa::ToSchema;

use crate::cursor::Cursor;
use crate::merged::News;
use crate::{Inbox, Item, Result};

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

impl Inbox {
    /// Holds an empty reply for up to `wait`, with no database connection. Calls `before_waiting` first.
    pub async fn sync(
        &self,
        user: UserId,
        cursor: Option<&str>,
        limit: usize,
        wait: Duration,
        before_waiting: impl FnOnce(),
    ) -> Result<SyncPage> {
        let deadline = Instant::now() + wait;
        // Before the first read, so that nothing can arrive unnoticed between the two.
        let waiter = (!wait.is_zero()).then(|| self.waiters.register(user)).transpose()?;
        let mut synced = match cursor {
            Some(cursor) => self.after(Cursor::decode(cursor, user)?, limit).await?,
            None => self.newest(user, limit).await?,
        };
        if let Some(mut waiter) = waiter {
            before_waiting();
            while synced.items.is_empty() && !synced.has_more && Instant::now() < deadline {
                let announcement = async {
                    self.announcements.passes(synced.cursor.announcements).await;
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
        let inbox = self.of(cursor.user);
        let News { entries, end } = inbox.after(cursor, limit + 1).await?;
        let page = entries.iter().take(limit).map(|&(entry, _)| entry).collect_vec();
        let items = self.items(&inbox, &page).await?;
        let has_more = items.len() < entries.len();
        let last_given = entries[..items.len()].last().map_or(cursor, |&(_, cursor)| cursor);
        let cursor = if has_more { last_given } else { end };
        Ok(Synced { items: items.into_iter().flatten().collect(), cursor, has_more })
    }

    async fn newest(&self, user: UserId, limit: usize) -> Result<Synced> {
        let inbox = self.of(user);
        let (newest_first, cursor) = inbox.newest(limit).await?;
        let items = self.items(&inbox, &newest_first).await?.into_iter().flatten().rev().collect();
        Ok(Synced { items, cursor, has_more: false })
    }
}
