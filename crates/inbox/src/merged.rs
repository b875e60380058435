//! One user's stored messages with the messages to all users merged in. No other file does that.

use std::cmp::Reverse;
use std::sync::Arc;

use fanfare_chat::copies;
use fanfare_model::{MessageId, UserId};
use fanfare_shard::conversation::{Conversation, Key, Totals};
use fanfare_shard::log::{Clock, Entry, Kind, LogReader, Position, Slice};
use fanfare_shard::{Hints, Receiving};
use itertools::Itertools;

use crate::bodies::StoredBody;
use crate::cursor::Cursor;
use crate::live::Snapshot;
use crate::view::{self, Filter, Folds, View, ViewState};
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

/// A [`View`], with the messages to all users that are live.
pub struct MergedView<'a> {
    user: UserId,
    pub stored: View<'a>,
    live: Vec<Entry>,
}

impl MergedView<'_> {
    pub async fn totals(&self) -> Result<Totals> {
        let mut totals = self.stored.totals();
        for stored in self.stored.conversations_with(&self.announcers()).await? {
            let (without, with) = (stored.counted(), self.add_live(stored).counted());
            totals.unread += with.unread - without.unread;
            totals.requests += with.requests - without.requests;
        }
        Ok(totals)
    }

    /// At least the first `limit` before that key, latest first.
    pub async fn conversations(
        &self,
        before: Option<Key>,
        filter: Filter,
        limit: usize,
    ) -> Result<Vec<Conversation>> {
        let announcers = self.announcers();
        let with_announcers = self.stored.conversations_with(&announcers).await?;
        let mut all = self
            .stored
            .conversations(before, &announcers, filter, limit)
            .await?;
        let with_announcers = with_announcers
            .into_iter()
            .map(|stored| self.add_live(stored));
        let with_announcers = with_announcers.filter(|conversation| filter.admits(conversation));
        all.extend(with_announcers.filter(|it| before.is_none() || it.key() < before));
        all.sort_by_key(|it| Reverse(it.key()));
        Ok(all)
    }

    /// At least the first `limit` before that key, newest first.
    pub async fn history(
        &self,
        peer: UserId,
        before: Option<Key>,
        limit: usize,
    ) -> Result<Vec<Entry>> {
        let mut all = self.stored.history(peer, before, limit).await?;
        all.extend(
            self.live_from(peer)
                .filter(|it| before.is_none_or(|before| it.key() < before)),
        );
        all.sort_by_key(|it| Reverse(it.key()));
        Ok(all)
    }

    pub async fn message(&self, id: MessageId) -> Result<Option<Entry>> {
        match self.live.iter().find(|it| it.id == id) {
            Some(&announcement) => Ok(Some(announcement)),
            None => Ok(self.stored.messages(&[id]).await?.pop()),
        }
    }

    pub async fn last_incoming(&self, peer: UserId) -> Result<Option<Entry>> {
        let stored = self.stored.last_incoming(peer).await?;
        Ok(stored
            .into_iter()
            .chain(self.live_from(peer))
            .max_by_key(Entry::key))
    }

    pub async fn mark_read(&self, peer: UserId, mark: Key, hints: &Hints) -> Result<()> {
        let unread = self
            .live_from(peer)
            .filter(|message| message.is_incoming(self.user) && message.key() > mark);
        Ok(self
            .stored
            .mark_read(peer, mark, unread.count() as u64, hints)
            .await?)
    }

    pub async fn click(&self, message: Entry) -> Result<()> {
        Ok(self.stored.click(message).await?)
    }

    pub async fn conversation(&self, peer: UserId) -> Result<Option<Conversation>> {
        Ok(self
            .stored
            .conversations_with(&[peer])
            .await?
            .pop()
            .map(|stored| self.add_live(stored)))
    }

    pub fn announcers(&self) -> Vec<UserId> {
        self.live.iter().map(|it| it.peer).unique().collect()
    }

    pub fn live_from(&self, peer: UserId) -> impl Iterator<Item = Entry> {
        self.live.iter().copied().filter(move |it| it.peer == peer)
    }

    fn add_live(&self, mut conversation: Conversation) -> Conversation {
        self.live_from(conversation.peer)
            .for_each(|entry| conversation.add(entry));
        conversation
    }
}
