//! What stands between a user and one peer.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fanfare_db::sql::list;
use fanfare_db::{Executor, FromRow, Result, Row, Sql, sql};
use fanfare_model::UserId;

use super::order::{Key, before};
use crate::log::Entry;

#[derive(Debug, Clone, Copy)]
pub struct Conversation {
    pub user: UserId,
    pub peer: UserId,
    pub unread: u64,
    pub last: Option<Entry>,
    /// Everything up to and with this is read.
    pub read: Option<Key>,
}

impl FromRow for Conversation {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (user, peer, unread) = FromRow::from_row(row)?;
        let last = match FromRow::from_row(row)? {
            (Some(at), Some(id), Some(kind)) => Some(Entry::new(kind, id, peer, at)),
            _ => None,
        };
        let read = row.take::<Option<_>>()?.zip(row.take()?);
        Ok(Self { user, peer, unread, last, read })
    }
}

impl Conversation {
    pub fn add(&mut self, message: Entry) {
        self.unread += u64::from(self.is_unread(&message));
        if self.key() < Some(message.key()) {
            self.last = Some(message);
        }
    }

    /// Returns whether it was the last message, in which case the caller finds the new one.
    pub(super) fn remove(&mut self, message: &Entry) -> bool {
        self.unread = self.unread.saturating_sub(self.is_unread(message).into());
        self.last.take_if(|last| last.key() == message.key()).is_some()
    }

    /// A message that comes late must not count as read, so it is dated after the read mark.
    pub(crate) fn dated_as_unread(&self, message: Entry) -> Entry {
        match self.read {
            Some(mark @ (at, _)) if message.key() <= mark => {
                Entry { at: at + Duration::from_micros(1), ..message }
            }
            _ => message,
        }
    }

    pub fn key(&self) -> Option<Key> {
        self.last.as_ref().map(Entry::key)
    }

    fn is_unread(&self, message: &Entry) -> bool {
        message.is_incoming(self.user) && self.read < Some(message.key())
    }

    /// One for each pair of a user and a peer, which is empty if none is stored.
    pub(crate) async fn load(
        db: impl Executor,
        pairs: BTreeSet<(UserId, UserId)>,
    ) -> Result<BTreeMap<(UserId, UserId), Self>> {
        let query = list(&pairs).if_any(|pairs| {
            Self::select(sql!("PRIMARY"), sql!("(user_id, peer_id) IN ({pairs})", pairs))
        });
        let stored = db.all(query).await?;
        let empty = pairs.into_iter().map(|(user, peer)| Self {
            user,
            peer,
            unread: 0,
            last: None,
            read: None,
        });
        let mut all = BTreeMap::new();
        all.extend(empty.chain(stored).map(|it| ((it.user, it.peer), it)));
        Ok(all)
    }

    pub(super) fn select_page(
        user: UserId,
        key: Option<Key>,
        without: &[UserId],
        limit: usize,
    ) -> Sql {
        let rest = sql!(
            "user_id = {user} AND {before} {without} ORDER BY last_at DESC, last_id DESC LIMIT {limit}",
            user,
            limit,
            before = before(sql!("last_at"), sql!("last_id"), key),
            without = list(without).if_any(|peers| sql!("AND peer_id NOT IN ({peers})", peers)),
        );
        Self::select(sql!("by_last"), rest)
    }

    fn select(index: Sql, rest: Sql) -> Sql {
        sql!(
            "SELECT user_id, peer_id, unread, last_at, last_id, last_kind, read_at, read_id
             FROM conversations FORCE INDEX ({index}) WHERE {rest}",
            index,
            rest,
        )
    }

    pub(super) fn save<'a>(conversations: impl IntoIterator<Item = &'a Self>) -> Sql {
        let rows = conversations.into_iter().map(|it| {
            let ((last_at, last_id), (read_at, read_id)) = (it.key().unzip(), it.read.unzip());
            (
                it.user,
                it.peer,
                it.unread,
                last_at,
                last_id,
                it.last.map(|last| last.kind),
                read_at,
                read_id,
            )
        });
        list(rows).if_any(|rows| sql!(
            "INSERT INTO conversations (user_id, peer_id, unread, last_at, last_id, last_kind, read_at, read_id)
             VALUES {rows} ON DUPLICATE KEY UPDATE unread = VALUES(unread), last_at = VALUES(last_at),
                last_id = VALUES(last_id), last_kind = VALUES(last_kind), read_at = VALUES(read_at),
                read_id = VALUES(read_id)",
            rows,
        ))
    }
}
