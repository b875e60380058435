//! One user's stored messages with the messages to all users merged in. No other module does that.

mod conversations;

use std::sync::Arc;

use fanfare_chat::copies;
use fanfare_model::{MessageId, UserId};
use fanfare_shard::Receiving;
use fanfare_shard::log::{Clock, Entry, Kind, LogReader, Position, Slice};
use itertools::Itertools;

pub use self::conversations::MergedView;
use crate::bodies::StoredBody;
use crate::cursor::Cursor;
use crate::live::Snapshot;
use crate::view::{self, Folds, View, ViewState};
use crate::{Error, Result};

/// A user's inbox, with the messages to all users as they were at one moment.
pub struct Merged<'a> {
    pub user: UserId,
    /// More sends on read are on their way to the user than this read could wait for.
    pub is_delivering: bool,
    log: &'a LogReader,
    folds: &'a Folds,
    snapshot: Arc<Snapshot>,
}

/// What a device has yet to hear, oldest first.
pub struct News {
    /// Each with where the device stands once it has it.
    pub entries: Vec<(Entry, Cursor)>,
    /// Where it stands once it has them all, if they are fewer than were asked for.
    pub end: Cursor,
}

/// An entry's place in one of the two sequences.
enum Place {
    Log(Position),
    Announcement(u64),
}

impl<'a> Merged<'a> {
    pub fn new(
        user: UserId,
        log: &'a LogReader,
        folds: &'a Folds,
        snapshot: Arc<Snapshot>,
        is_delivering: bool,
    ) -> Self {
        Self {
            user,
            is_delivering,
            log,
            folds,
            snapshot,
        }
    }

    /// The first `limit` entries after the cursor.
    pub async fn after(&self, cursor: Cursor, limit: usize) -> Result<News> {
        let Slice {
            clock,
            entries,
            end,
        } = self.read_after(cursor, limit).await?;
        let cursor = cursor
            .check(self.log.cluster().shard(clock.shard), &clock)
            .await?;
        if self.snapshot.lost_numbers.contains(cursor.announcements) {
            return Err(Error::HISTORY_LOST);
        }
        if entries.iter().any(|(_, entry)| entry.kind == Kind::Reset) {
            return Err(Error::CursorInvalid(
                "the account has been erased since this cursor",
            ));
        }
        let announced = self
            .received(self.snapshot.after(cursor.announcements))
            .await?;
        let unseen = interleave(entries, announced).take(limit);
        let entries = unseen.scan(cursor, |cursor, (place, entry)| {
            match place {
                Place::Log(position) => cursor.log = position,
                Place::Announcement(number) => cursor.announcements = number,
            }
            Some((entry, *cursor))
        });
        // A replica that is behind leaves that number alone: late, but never lost.
        let announcements = cursor.announcements.max(self.snapshot.head);
        Ok(News {
            entries: entries.collect(),
            end: Cursor {
                log: end,
                announcements,
                ..cursor
            },
        })
    }

    /// Just after a failover, a cursor from another replica can be ahead of the server that this one still reads.
    async fn read_after(&self, cursor: Cursor, limit: usize) -> Result<Slice> {
        let read = || self.log.after(self.user, cursor.log, limit);
        let (slice, shard) = (read().await?, self.user.shard());
        let Clock {
            epoch,
            term,
            position,
            ..
        } = slice.clock;
        let cursors_term = cursor.term.unwrap_or(term);
        let is_ahead = cursor.epoch == epoch && (cursors_term, cursor.log) > (term, position);
        let server = self.log.cluster().shard(shard);
        if is_ahead
            && server
                .reconnect_if(Clock::has_reached(shard, cursors_term, cursor.log))
                .await?
        {
            return Ok(read().await?);
        }
        Ok(slice)
    }

    /// The last `limit` entries, newest first, and the cursor after them.
    pub async fn newest(&self, limit: usize) -> Result<(Vec<Entry>, Cursor)> {
        let Slice {
            clock,
            mut entries,
            end,
        } = self.log.newest(self.user, limit).await?;
        // Rows of broadcasts outlive an erasure for the sake of audits, and are not for devices.
        if let Some(reset) = entries
            .iter()
            .rposition(|(_, entry)| entry.kind == Kind::Reset)
        {
            entries.drain(..=reset);
        }
        let announced = self
            .snapshot
            .after(0)
            .filter(|(_, entry)| entry.kind == Kind::Broadcast);
        let all = interleave(entries, self.received(announced).await?).collect_vec();
        let cursor = Cursor {
            user: self.user,
            epoch: clock.epoch,
            log: end,
            announcements: self.snapshot.head,
            delivered_up_to: 0,
            term: Some(clock.term),
        };
        Ok((
            all.into_iter()
                .rev()
                .take(limit)
                .map(|(_, entry)| entry)
                .collect(),
            cursor,
        ))
    }

    /// The body of a message that is held in memory.
    pub fn body(&self, id: MessageId) -> Option<StoredBody> {
        let announcement = self.snapshot.get(id)?;
        Some(StoredBody {
            expires_at: announcement.expires_at,
            ..announcement.content.clone().into()
        })
    }

    /// The entries that added those of these messages that the user still has.
    pub async fn originals(&self, ids: Vec<MessageId>) -> Result<Vec<Entry>> {
        let announced = self
            .snapshot
            .announced()
            .filter(|entry| ids.contains(&entry.id));
        let mut found = announced.collect_vec();
        let ids = ids
            .into_iter()
            .filter(|&id| self.snapshot.get(id).is_none())
            .unique()
            .collect_vec();
        let mut stored = view::already_folded(self.log, self.user, &ids).await?;
        if stored.len() < ids.len() {
            let state = self.folds.state(self.user).await?;
            stored = self.view(state).await?.stored.messages(&ids).await?;
        }
        found.extend(stored);
        Ok(found)
    }

    /// Brings the user's conversations up to date.
    pub async fn view(&self, state: ViewState) -> Result<MergedView<'a>> {
        let stored = View::open(
            self.log,
            self.folds,
            self.user,
            state,
            &self.snapshot.recalling,
        )
        .await?;
        let mut live = self.snapshot.announced().collect_vec();
        let ids = live.iter().map(|entry| entry.id).collect_vec();
        let (deleted, receiving) = tokio::try_join!(
            copies::of(self.log.cluster(), self.user, &ids),
            self.receiving(!live.is_empty()),
        )?;
        live.retain(|entry| receiving.covers(entry.at));
        live.retain(|entry| deleted.iter().all(|copy| copy.id != entry.id));
        Ok(MergedView {
            user: self.user,
            stored,
            live,
        })
    }

    /// Leaves out what concerns the messages that went live while the account was closed, or before its erasure.
    async fn received(
        &self,
        announced: impl Iterator<Item = (u64, Entry)>,
    ) -> Result<Vec<(u64, Entry)>> {
        let mut announced = announced.collect_vec();
        let receiving = self.receiving(!announced.is_empty()).await?;
        announced.retain(|(_, entry)| receiving.covers(entry.at));
        Ok(announced)
    }

    /// It is read only if it matters, so that a sync with nothing new pays nothing for it.
    async fn receiving(&self, matters: bool) -> fanfare_db::Result<Receiving> {
        if !matters {
            return Ok(Receiving::default());
        }
        Receiving::of(self.log.cluster().shard(self.user.shard()), self.user).await
    }
}

/// By time, but keeping each sequence in its own order, so that any prefix is a valid cursor.
fn interleave(
    log: Vec<(Position, Entry)>,
    announcements: Vec<(u64, Entry)>,
) -> impl Iterator<Item = (Place, Entry)> {
    let log = log
        .into_iter()
        .map(|(position, entry)| (Place::Log(position), entry));
    let announcements = announcements
        .into_iter()
        .map(|(number, entry)| (Place::Announcement(number), entry));
    log.merge_by(announcements, |(_, a), (_, b)| a.at <= b.at)
}
