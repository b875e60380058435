//! The inbox: a log of narrow rows for each user, keyed by period first.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Column, Error, Executor, FromRow, Literal, Result, Row, Sql, sql};
use fanfare_model::{MessageId, Shard, Timestamp, UserId};

use crate::clock::{Clock, Position};

/// The most periods that one statement probes.
const MAX_WINDOW: u32 = 512;
/// How far past the last clock it saw a read looks, in case the clock has moved on.
const LOOKAHEAD: u32 = 2;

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

/// Appends the same entry for many users of the clock's shard. Save the clock afterwards.
pub fn append_for_each(clock: &mut Clock, users: &[UserId], entry: Entry) -> Sql {
    if users.is_empty() {
        return Sql::default();
    }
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

/// Part of one user's log, oldest first, and the shard's clock as of the same moment.
pub struct Slice {
    pub clock: Clock,
    pub entries: Vec<(Position, Entry)>,
}

pub struct Reader {
    cluster: Cluster,
    /// The period that each shard was last seen in, so that one statement is nearly always enough.
    periods: Vec<AtomicU32>,
}

impl Reader {
    pub async fn open(cluster: Cluster) -> Result<Self> {
        let periods: Vec<_> = Shard::inboxes().map(|_| AtomicU32::new(0)).collect();
        for (pool, shards) in cluster.by_server(Shard::inboxes(), |shard| *shard) {
            for clock in pool.all::<Clock>(Clock::select(shards)).await? {
                periods[clock.shard.index()].store(clock.position.period(), Relaxed);
            }
        }
        Ok(Self { cluster, periods })
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The first `limit` entries after `position`. If there are fewer, they reach to the clock.
    pub async fn after(&self, user: UserId, mut position: Position, limit: usize) -> Result<Slice> {
        let mut entries = Vec::new();
        loop {
            let first = position.period();
            let last = self.horizon(user).max(first).min(first.saturating_add(MAX_WINDOW));
            let range = between(position, last);
            let mut slice = self.probe(user, range, sql!("ASC"), limit - entries.len()).await?;
            entries.append(&mut slice.entries);
            if entries.len() == limit || slice.clock.position.period() <= last {
                return Ok(Slice { entries, ..slice });
            }
            position = Position::new(slice.clock.first_period.max(last + 1), 0);
        }
    }

    /// The last `limit` entries.
    pub async fn newest(&self, user: UserId, limit: usize) -> Result<Slice> {
        let back = async |periods: RangeInclusive<u32>, limit| {
            self.probe(user, sql!("period IN ({it})", it = list(periods)), sql!("DESC"), limit)
                .await
        };
        let (mut slice, mut first) = loop {
            let last = self.horizon(user);
            let first = last.saturating_sub(LOOKAHEAD + 1);
            let slice = back(first..=last, limit).await?;
            if slice.clock.position.period() <= last {
                break (slice, first);
            }
        };
        // Windows grow, so a busy inbox costs few probes and a quiet one few statements.
        let mut width = 16;
        while slice.entries.len() < limit && first > slice.clock.first_period {
            let last = first - 1;
            first = first.saturating_sub(width).max(slice.clock.first_period);
            let older = back(first..=last, limit - slice.entries.len()).await?.entries;
            slice.entries.splice(..0, older);
            width = (width * 8).min(MAX_WINDOW);
        }
        Ok(slice)
    }

    fn horizon(&self, user: UserId) -> u32 {
        self.periods[user.shard().index()].load(Relaxed).saturating_add(LOOKAHEAD)
    }

    /// One statement, so the rows and the clock come from one snapshot.
    async fn probe(&self, user: UserId, periods: Sql, order: Sql, limit: usize) -> Result<Slice> {
        let shard = user.shard();
        let query = sql!(
            "SELECT shard, epoch, position, first_period, entries.* FROM shard_clocks LEFT JOIN (
                SELECT period, seq, kind, message_id, peer_id, at, unread FROM {inbox} FORCE INDEX (PRIMARY)
                WHERE user_id = {user} AND ({periods}) ORDER BY period {order}, seq {order} LIMIT {limit}
             ) entries ON TRUE WHERE shard = {shard}",
            user, periods, order, limit, shard, inbox = table(shard),
        );
        let rows: Vec<(Clock, Joined)> = self.cluster.shard(shard).all(query).await?;
        let (clock, _) = *rows.first().ok_or(Error::Corrupt("the shard's clock is missing"))?;
        self.periods[shard.index()].store(clock.position.period(), Relaxed);
        let mut entries: Vec<_> = rows.into_iter().filter_map(|(_, Joined(entry))| entry).collect();
        entries.sort_unstable_by_key(|&(position, _)| position);
        Ok(Slice { clock, entries })
    }
}

#[derive(Clone, Copy)]
struct Joined(Option<(Position, Entry)>);

impl FromRow for Joined {
    fn from_row(row: &mut Row) -> Result<Self> {
        let Some(period) = row.take()? else { return Ok(Self(None)) };
        let (seq, kind, id, peer, at, unread) = FromRow::from_row(row)?;
        Ok(Self(Some((Position::new(period, seq), Entry { kind, id, peer, at, unread }))))
    }
}
