//! What stands between a user and one peer. It changes under the lock of the user's view.

use std::collections::{BTreeMap, BTreeSet};

use fanfare_db::sql::list;
use fanfare_db::{Column, Error, Executor, FromRow, Literal, Result, Row, Sql, sql};
use fanfare_model::messaging::Folder;
use fanfare_model::{MessageId, Timestamp, UserId};

use crate::log::{Entry, Settings};

/// A message's place in a conversation, and a conversation's among the others.
pub type Key = (Timestamp, MessageId);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Conversation {
    pub user: UserId,
    pub peer: UserId,
    pub is_group: bool,
    pub unread: u64,
    pub last: Option<Entry>,
    /// Everything up to and with this is read.
    pub read: Option<Key>,
    pub settings: Settings,
    /// The bits of the settings that a live call has set, and so no import changes.
    pub chosen: u32,
    /// The peer has said that they have read up to this.
    pub seen: Option<Key>,
    /// No import adds a message from before this.
    pub cleared_at: Option<Timestamp>,
    /// The peer is no stranger. It is kept up only for a user who has set a preference.
    pub is_accepted: bool,
    pub request_places: RequestPlaces,
}

/// The messages that a stranger has been allowed so far.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RequestPlaces([Option<MessageId>; 3]);

/// What a user's conversations add up to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Totals {
    pub unread: u64,
    /// The conversations in the folder of requests that have a message.
    pub requests: u64,
}

impl Conversation {
    pub fn add(&mut self, message: Entry) {
        self.unread += u64::from(self.is_unread(&message));
        self.is_group |= message.kind.is_of_group();
        if self.key() < Some(message.key()) {
            self.last = Some(message);
        }
    }

    /// Returns whether it was the last message, in which case the caller finds the new one.
    pub fn remove(&mut self, message: &Entry) -> bool {
        self.unread = self.unread.saturating_sub(self.is_unread(message).into());
        self.last
            .take_if(|last| last.key() == message.key())
            .is_some()
    }

    pub fn accept(&mut self) {
        self.is_accepted = true;
        self.chosen |= Settings::REQUESTS;
        self.settings.folder = Folder::Inbox;
        self.request_places = RequestPlaces::default();
    }

    /// What it adds to the user's totals.
    pub fn counted(&self) -> Totals {
        let is_request = self.settings.is_request();
        Totals {
            unread: if self.settings.muted || is_request {
                0
            } else {
                self.unread
            },
            requests: (is_request && self.last.is_some()).into(),
        }
    }

    pub fn key(&self) -> Option<Key> {
        self.last.as_ref().map(Entry::key)
    }

    /// Its peer, if that is a group.
    pub fn group(&self) -> Option<UserId> {
        self.is_group.then_some(self.peer)
    }

    fn is_unread(&self, message: &Entry) -> bool {
        message.is_incoming(self.user) && self.read < Some(message.key())
    }

    fn empty((user, peer): (UserId, UserId)) -> Self {
        Self {
            user,
            peer,
            is_group: false,
            unread: 0,
            last: None,
            read: None,
            settings: Settings::default(),
            chosen: 0,
            seen: None,
            cleared_at: None,
            is_accepted: false,
            request_places: RequestPlaces::default(),
        }
    }

    /// One for each pair of a user and a peer, which is empty if none is stored.
    pub async fn load(
        db: impl Executor,
        pairs: BTreeSet<(UserId, UserId)>,
    ) -> Result<BTreeMap<(UserId, UserId), Self>> {
        let query = list(&pairs).if_any(|pairs| {
            Self::select(
                sql!("PRIMARY"),
                sql!("(user_id, peer_id) IN ({pairs})", pairs),
            )
        });
        let stored = db.all(query).await?;
        let mut all = BTreeMap::new();
        for conversation in pairs.into_iter().map(Self::empty).chain(stored) {
            all.insert((conversation.user, conversation.peer), conversation);
        }
        Ok(all)
    }

    pub async fn one(db: impl Executor, user: UserId, peer: UserId) -> Result<Self> {
        let found = Self::load(db, [(user, peer)].into())
            .await?
            .into_values()
            .next();
        found.ok_or(Error::Corrupt("a conversation"))
    }

    pub fn select(index: Sql, rest: Sql) -> Sql {
        sql!(
            "SELECT user_id, peer_id, is_group, unread, last_at, last_id, last_kind, read_at, read_id,
                settings, chosen, seen_at, seen_id, cleared_at, is_accepted, request_places
             FROM conversations FORCE INDEX ({index}) WHERE {rest}",
            index,
            rest,
        )
    }

    /// The condition for one bit of the settings. Its first test gives the index a range.
    pub fn has_setting(bit: u32) -> Sql {
        sql!("(settings >= {bit} AND settings & {bit} > 0)", bit)
    }

    /// Saves what follows from their messages.
    pub fn save<'a>(conversations: impl IntoIterator<Item = &'a Self>) -> Sql {
        let row = |saved: &Self| {
            let (last_at, last_id) = saved.key().unzip();
            let (read_at, read_id) = saved.read.unzip();
            let last_kind = saved.last.map(|last| last.kind);
            (
                saved.user,
                saved.peer,
                saved.is_group,
                saved.unread,
                last_at,
                last_id,
                last_kind,
                read_at,
                read_id,
            )
        };
        list(conversations.into_iter().map(row)).if_any(|rows| {
            sql!(
                "INSERT INTO conversations
                    (user_id, peer_id, is_group, unread, last_at, last_id, last_kind, read_at, read_id)
                 VALUES {rows} ON DUPLICATE KEY UPDATE is_group = VALUES(is_group), unread = VALUES(unread),
                    last_at = VALUES(last_at), last_id = VALUES(last_id), last_kind = VALUES(last_kind),
                    read_at = VALUES(read_at), read_id = VALUES(read_id)",
                rows,
            )
        })
    }

    /// Saves what [`Self::save`] leaves alone, because no fold of messages changes it.
    pub fn save_notes<'a>(conversations: impl IntoIterator<Item = &'a Self>) -> Sql {
        let row = |saved: &Self| {
            let (seen_at, seen_id) = saved.seen.unzip();
            (
                saved.user,
                saved.peer,
                saved.is_group,
                saved.unread,
                saved.settings.bits(),
                saved.chosen,
                seen_at,
                seen_id,
                saved.cleared_at,
                saved.is_accepted,
                saved.request_places,
            )
        };
        list(conversations.into_iter().map(row)).if_any(|rows| {
            sql!(
                "INSERT INTO conversations (user_id, peer_id, is_group, unread, settings, chosen, seen_at,
                    seen_id, cleared_at, is_accepted, request_places)
                 VALUES {rows} ON DUPLICATE KEY UPDATE settings = VALUES(settings), chosen = VALUES(chosen),
                    seen_at = VALUES(seen_at), seen_id = VALUES(seen_id), cleared_at = VALUES(cleared_at),
                    is_accepted = VALUES(is_accepted), request_places = VALUES(request_places),
                    is_group = VALUES(is_group)",
                rows,
            )
        })
    }
}

impl FromRow for Conversation {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (user, peer) = FromRow::from_row(row)?;
        Ok(Self {
            user,
            peer,
            is_group: row.take()?,
            unread: row.take()?,
            last: match FromRow::from_row(row)? {
                (Some(at), Some(id), Some(kind)) => Some(Entry::new(kind, id, peer, at)),
                _ => None,
            },
            read: row.take::<Option<_>>()?.zip(row.take()?),
            settings: Settings::from_bits(row.take()?),
            chosen: row.take()?,
            seen: row.take::<Option<_>>()?.zip(row.take()?),
            cleared_at: row.take()?,
            is_accepted: row.take()?,
            request_places: row.take::<Option<_>>()?.unwrap_or_default(),
        })
    }
}

impl Totals {
    /// Takes conversations as they were and as they are.
    pub fn adjust<'a>(
        conversations: impl IntoIterator<Item = (&'a Conversation, &'a Conversation)>,
    ) -> Sql {
        let mut changes = BTreeMap::<UserId, (i64, i64)>::new();
        for (before, after) in conversations {
            let (old, new) = (before.counted(), after.counted());
            let (unread, requests) = changes.entry(after.user).or_default();
            *unread += new.unread as i64 - old.unread as i64;
            *requests += new.requests as i64 - old.requests as i64;
        }
        changes.retain(|_, change| *change != (0, 0));
        let rows = changes
            .into_iter()
            .map(|(user, (unread, requests))| (user, unread, requests));
        list(rows).if_any(|rows| {
            sql!(
                "INSERT INTO inbox_views (user_id, unread, requests) VALUES {rows} ON DUPLICATE KEY UPDATE
                    unread = unread + VALUES(unread), requests = requests + VALUES(requests)",
                rows,
            )
        })
    }
}

impl FromRow for Totals {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (unread, requests) = FromRow::from_row(row)?;
        Ok(Self { unread, requests })
    }
}

impl RequestPlaces {
    pub fn are_taken(&self) -> bool {
        self.0.iter().all(Option::is_some)
    }

    /// Says false if other messages have them all.
    pub fn reserve(&mut self, message: MessageId) -> bool {
        let place = self
            .0
            .iter_mut()
            .find(|place| place.is_none_or(|holder| holder == message));
        place.map(|place| *place = Some(message)).is_some()
    }
}

impl Literal for RequestPlaces {
    fn write(&self, out: &mut Sql) {
        let bytes = self.0.iter().flatten().flat_map(|id| id.0.into_bytes());
        Vec::from_iter(bytes).write(out);
    }
}

impl Column for RequestPlaces {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let mut ids = bytes.chunks(16).map(MessageId::parse);
        Some(Self(std::array::from_fn(|_| ids.next().flatten())))
    }
}
