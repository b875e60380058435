//! The inbox: a log of narrow rows for each user, keyed by period first.

mod reader;

use std::fmt;

use fanfare_db::sql::list;
use fanfare_db::{Column, Literal, Sql, sql};
use fanfare_model::{MessageId, Shard, Timestamp, UserId};

pub use self::reader::{Reader, Slice};
use crate::clock::{Clock, Position};

/// A statement of its own pays off from this many rows.
const MANY: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Received = 1,
    Sent = 2,
    Broadcast = 3,
    Recall = 4,
    Read = 5,
}

impl Literal for Kind {
    fn write(&self, out: &mut fmt::Formatter) -> fmt::Result {
        (*self as u8).write(out)
    }
}

impl Column for Kind {
    fn parse(bytes: &[u8]) -> Option<Self> {
        let all = [Self::Received, Self::Sent, Self::Broadcast, Self::Recall, Self::Read];
        u8::parse(bytes).and_then(|code| all.into_iter().find(|&kind| kind as u8 == code))
    }
}

/// What a row says. A message's body is stored elsewhere, under its id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub kind: Kind,
    /// For `Read`, the last message read.
    pub id: MessageId,
    pub peer: UserId,
    pub at: Timestamp,
    /// For `Read`, how many are left.
    pub unread: Option<u32>,
}

impl Entry {
    pub fn new(kind: Kind, id: MessageId, peer: UserId, at: Timestamp) -> Self {
        Self { kind, id, peer, at, unread: None }
    }

    /// The order of a conversation.
    pub fn key(&self) -> (Timestamp, MessageId) {
        (self.at, self.id)
    }

    /// Whether this is a message that `user` did not write.
    pub fn is_incoming(&self, user: UserId) -> bool {
        matches!(self.kind, Kind::Received | Kind::Broadcast) && self.peer != user
    }
}

pub fn table(shard: Shard) -> Sql {
    fanfare_db::sql::table("inbox", shard)
}

/// Appends rows to the clock's shard. Save the clock afterwards.
pub fn append(clock: &mut Clock, entries: impl IntoIterator<Item = (UserId, Entry)>) -> Sql {
    let inbox = table(clock.shard);
    let rows = entries.into_iter().map(|(user, Entry { kind, id, peer, at, unread })| {
        let position = clock.advance(1);
        (position.period(), user, position.seq(), kind, id, peer, at, unread)
    });
    list(rows).if_any(|rows| sql!(
        "INSERT INTO {inbox} (period, user_id, seq, kind, message_id, peer_id, at, unread) VALUES {rows}",
        inbox, rows,
    ))
}

/// Appends each entry for its users of the clock's shard, in order. Save the clock afterwards.
pub(crate) fn append_for_each(clock: &mut Clock, entries: Vec<(Entry, &[UserId])>) -> Sql {
    let runs = entries.chunk_by(|(_, a), (_, b)| a.len() < MANY && b.len() < MANY);
    runs.map(|run| match *run {
        [(entry, users)] if users.len() >= MANY => append_for_many(clock, users, entry),
        _ => append(
            clock,
            run.iter().flat_map(|&(entry, users)| users.iter().map(move |&user| (user, entry))),
        ),
    })
    .collect()
}

fn append_for_many(clock: &mut Clock, users: &[UserId], entry: Entry) -> Sql {
    let position = clock.advance(users.len());
    let Entry { kind, id, peer, at, .. } = entry;
    sql!(
        "INSERT INTO {inbox} (period, user_id, seq, kind, message_id, peer_id, at)
         SELECT {period}, users.id, {seq}, {kind}, {id}, {peer}, {at}
         FROM JSON_TABLE('[{users}]', '$[*]' COLUMNS (id BIGINT UNSIGNED PATH '$' ERROR ON ERROR)) users",
        kind, id, peer, at,
        inbox = table(clock.shard), period = position.period(), seq = position.seq(), users = list(users),
    )
}

/// Counts the messages from `peer` that come after `key` in their conversation, and after `position` in the log.
pub(crate) fn count_incoming(
    user: UserId,
    peer: UserId,
    (at, id): (Timestamp, MessageId),
    position: Position,
    clock: &Clock,
) -> Sql {
    sql!(
        "SELECT COUNT(*) FROM {inbox} WHERE user_id = {user} AND ({range}) AND peer_id = {peer}
            AND peer_id <> user_id AND kind IN {kinds} AND (at, message_id) > ({at}, {id})",
        user,
        peer,
        at,
        id,
        inbox = table(clock.shard),
        range = between(position, clock.position.period()),
        kinds = (Kind::Received, Kind::Broadcast),
    )
}

/// The condition for rows after `position` up to the end of a period: one range for each.
fn between(position: Position, last: u32) -> Sql {
    let (first, seq) = (position.period(), position.seq());
    let later = list((first..=last).skip(1)).if_any(|it| sql!("OR period IN ({it})", it));
    sql!("(period = {first} AND seq > {seq}) {later}", first, seq, later)
}
