//! Sync: one cursor over all of a user's messages, which never skips.

use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;
use tokio::time::{Instant, sleep, sleep_until};
use utoipa::ToSchema;

use crate::cursor::Cursor;
use crate::merged::News;
use crate::{Error, Inbox, Item, Result, Visit, Waiter, superseded};

/// A message to all users wakes the waiters over this long, and not all at once.
const SPREAD: Duration = Duration::from_secs(3);
/// For each time that a waiter could not be given a send on read, before it tries again.
const SPREAD_AFTER_A_MISS: Duration = Duration::from_secs(2);
const MOST_MISSES: u32 = 15;

/// What is new, oldest first.
#[derive(Serialize, ToSchema)]
pub struct SyncPage {
    pub items: Vec<Item>,
    /// Pass this to the next sync, on any replica.
    pub cursor: String,
    /// Sync again at once.
    pub has_more: bool,
}

struct Synced {
    items: Vec<Item>,
    cursor: Cursor,
    has_more: bool,
}

/// A reader who goes on from page to page.
#[derive(Clone, Copy)]
pub struct SyncReader {
    visit: Visit,
    limit: usize,
    cursor: Cursor,
    /// How often they were offered a send on read, and could not be given it.
    misses: u32,
}

impl Inbox {
    /// The page after `cursor`, or without one the newest items.
    pub async fn follow(
        &self,
        visit: Visit,
        cursor: Option<&str>,
        limit: usize,
    ) -> Result<(SyncReader, SyncPage)> {
        let synced = match cursor {
            Some(cursor) => {
                self.after(visit, Cursor::decode(cursor, visit.user)?, limit)
                    .await?
            }
            None => self.newest(visit, limit).await?,
        };
        let mut reader = SyncReader {
            visit,
            limit,
            cursor: synced.cursor,
            misses: 0,
        };
        let page = self.advance(&mut reader, synced);
        Ok((reader, page))
    }

    pub async fn next_page(&self, reader: &mut SyncReader) -> Result<SyncPage> {
        let synced = self
            .after(reader.visit, reader.cursor, reader.limit)
            .await?;
        Ok(self.advance(reader, synced))
    }

    /// Resolves when the next page may have something. It holds no database connection, and is safe to cancel.
    pub async fn news(&self, reader: &SyncReader, waiter: &mut Waiter) {
        let announcement = async {
            self.live.passes(reader.cursor.announcements).await;
            sleep(SPREAD.mul_f64(rand::random())).await;
        };
        let send_on_read = async {
            self.live.offers(reader.cursor.delivered_up_to).await;
            sleep((SPREAD_AFTER_A_MISS * reader.misses).mul_f64(rand::random())).await;
            self.first_reads.pace.turn_to_wake().await;
        };
        tokio::select! {
            () = waiter.woken() => {}
            () = announcement => {}
            () = send_on_read, if reader.visit.delivers => {}
        }
    }

    /// Reads on until a page has something, the deadline has passed or the replica drains.
    pub async fn wait_for_items(
        &self,
        (mut reader, mut page): (SyncReader, SyncPage),
        mut waiter: Waiter,
        deadline: Instant,
    ) -> Result<SyncPage> {
        while page.items.is_empty() && !page.has_more && Instant::now() < deadline {
            tokio::select! {
                () = self.waiters.stopping().cancelled() => break,
                () = self.news(&reader, &mut waiter) => {}
                // Reads once more, in case a hint was lost.
                () = sleep_until(deadline) => {}
            }
            page = self.next_page(&mut reader).await?;
        }
        Ok(page)
    }

    fn advance(
        &self,
        reader: &mut SyncReader,
        Synced {
            items,
            cursor,
            has_more,
        }: Synced,
    ) -> SyncPage {
        let has_missed = self.live.is_offering(cursor.delivered_up_to);
        reader.misses = if has_missed {
            (reader.misses + 1).min(MOST_MISSES)
        } else {
            0
        };
        reader.cursor = cursor;
        SyncPage {
            items,
            cursor: cursor.encode(),
            has_more,
        }
    }

    async fn after(&self, visit: Visit, mut cursor: Cursor, limit: usize) -> Result<Synced> {
        if self.live.is_ahead(cursor.announcements).await {
            return Err(Error::HISTORY_LOST);
        }
        let inbox = self.enter(visit, &mut cursor.delivered_up_to).await;
        let News { entries, end } = inbox.after(cursor, limit + 1).await?;
        let page = entries
            .iter()
            .take(limit)
            .map(|&(entry, _)| entry)
            .collect_vec();
        let items = self.items(&inbox, &page).await?;
        let has_more = items.len() < entries.len();
        let last_given = entries[..items.len()]
            .last()
            .map_or(cursor, |&(_, cursor)| cursor);
        let items = superseded::tidy(visit.user, page.into_iter().zip(items).collect());
        let cursor = if has_more { last_given } else { end };
        Ok(Synced {
            items,
            cursor,
            has_more: has_more || inbox.is_delivering,
        })
    }

    async fn newest(&self, visit: Visit, limit: usize) -> Result<Synced> {
        let mut delivered_up_to = 0;
        let inbox = self.enter(visit, &mut delivered_up_to).await;
        let (newest_first, cursor) = inbox.newest(limit).await?;
        let items = self.items(&inbox, &newest_first).await?;
        let items = superseded::tidy_for_a_new_device(
            visit.user,
            newest_first.into_iter().zip(items).rev().collect(),
        );
        Ok(Synced {
            items,
            cursor: Cursor {
                delivered_up_to,
                ..cursor
            },
            has_more: inbox.is_delivering,
        })
    }
}
