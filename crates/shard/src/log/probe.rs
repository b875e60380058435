//! Looking for one user's rows. Each period costs a probe of the index.

use fanfare_db::sql::list;
use fanfare_db::{Error, Executor, FromRow, Pool, Result, Row, Sql, any_key, delete_by_key, sql};
use fanfare_model::{MessageId, Timestamp, UserId};
use metrics::counter;

use super::{Clock, Detail, Effect, Entry, Kind, Position};
use crate::table::log_table;

/// Part of one user's log, oldest first, and the shard's clock as of the same moment.
pub struct Slice {
    pub clock: Clock,
    pub entries: Vec<(Position, Entry)>,
    /// Where a reader stands who has taken all of `entries`.
    pub end: Position,
}

impl Slice {
    pub(super) fn new(clock: Clock, mut entries: Vec<(Position, Entry)>) -> Self {
        // A dump that was loaded beside writers can leave rows ahead of the clock, until its next term.
        entries.retain(|&(position, _)| position <= clock.position);
        entries.sort_unstable_by_key(|&(position, _)| position);
        Self {
            clock,
            entries,
            end: clock.position,
        }
    }

    /// Keeps the first `limit` entries. There may be more after those.
    pub(super) fn cut_to(mut self, limit: usize) -> Self {
        self.entries.truncate(limit);
        let last = self.entries.last().filter(|_| self.entries.len() == limit);
        self.end = last.map_or(self.end, |&(position, _)| position);
        self
    }

    /// Ends before a row of a later release, so that the reader gets it from that release.
    pub(super) fn cut_at_unknown(mut self) -> Self {
        let is_unknown = |(_, entry): &(_, Entry)| entry.kind.effect() == Effect::Unknown;
        if let Some(index) = self.entries.iter().position(is_unknown) {
            counter!("fanfare_inbox_unknown_rows_total").increment(1);
            self.end = self.entries[index].0.before();
            self.entries.truncate(index);
        }
        self
    }
}

/// A row of the log, or the nulls of a join that found none.
pub(super) struct MaybeEntry(pub Option<(Position, Entry)>);

impl MaybeEntry {
    /// The id comes last, where a union with a clock has NULL. Beside a number, MySQL would pad it.
    pub fn columns() -> Sql {
        sql!("period, seq, kind, peer_id, at, unread, message_id")
    }
}

impl FromRow for MaybeEntry {
    fn from_row(row: &mut Row) -> Result<Self> {
        let Some(period) = row.take()? else {
            return Ok(Self(None));
        };
        let (seq, kind, peer, at) = FromRow::from_row(row)?;
        let detail = Detail::from_column(kind, row.take()?);
        let id = row.take()?;
        Ok(Self(Some((
            Position::new(period, seq),
            Entry {
                kind,
                id,
                peer,
                at,
                detail,
            },
        ))))
    }
}

/// The condition for the rows of these ascending periods that come after `position`.
pub(super) fn after(position: Position, periods: impl IntoIterator<Item = u32>) -> Sql {
    let (first, seq) = (position.period(), position.seq());
    let later = list(periods.into_iter().filter(|&period| period > first));
    let later = later.if_any(|periods| sql!("OR period IN ({periods})", periods));
    sql!(
        "(period = {first} AND seq > {seq}) {later}",
        first,
        seq,
        later
    )
}

/// One statement, so the rows and the clock come from one snapshot.
pub(super) async fn run(
    pool: &Pool,
    user: UserId,
    periods: Sql,
    order: Sql,
    limit: usize,
) -> Result<Slice> {
    let shard = user.shard();
    let query = sql!(
        "SELECT {clock}, entries.* FROM shard_clocks LEFT JOIN (
            SELECT {columns} FROM {inbox} FORCE INDEX (PRIMARY)
            WHERE user_id = {user} AND ({periods}) ORDER BY period {order}, seq {order} LIMIT {limit}
         ) entries ON TRUE WHERE shard = {shard}",
        user, periods, order, limit, shard, inbox = log_table(shard), columns = MaybeEntry::columns(), clock = Clock::columns(),
    );
    let rows: Vec<(Clock, MaybeEntry)> = pool.all(query).await?;
    let &(clock, _) = rows
        .first()
        .ok_or(Error::Corrupt("the shard's clock is missing"))?;
    Ok(Slice::new(
        clock,
        rows.into_iter()
            .filter_map(|(_, MaybeEntry(entry))| entry)
            .collect(),
    ))
}

/// Counts the messages from `peer` that come after `key` in their conversation, and after `position` in the log.
pub fn count_incoming(
    user: UserId,
    peer: UserId,
    (at, id): (Timestamp, MessageId),
    position: Position,
    clock: &Clock,
) -> Sql {
    sql!(
        "SELECT COUNT(*) FROM {inbox} WHERE user_id = {user} AND ({range}) AND peer_id = {peer}
            AND {incoming} AND (at, message_id) > ({at}, {id})",
        user,
        peer,
        at,
        id,
        inbox = log_table(clock.shard),
        range = after(position, position.period()..=clock.position.period()),
        incoming = Kind::incoming(),
    )
}

/// Selects the user, and how many of these rows of theirs still exist. `lock` keeps retention off them.
pub fn count_remaining(
    user: UserId,
    positions: impl IntoIterator<Item = Position>,
    lock: Sql,
) -> Sql {
    is_one_of(positions).if_any(|keys| sql!(
        "SELECT {user}, COUNT(*) FROM {inbox} FORCE INDEX (PRIMARY) WHERE user_id = {user} AND ({keys}) {lock}",
        lock, user, keys, inbox = log_table(user.shard()),
    ))
}

pub fn delete(user: UserId, positions: impl IntoIterator<Item = Position>) -> Sql {
    is_one_of(positions).if_any(|keys| {
        delete_by_key(
            log_table(user.shard()),
            sql!("user_id = {user} AND ({keys})", user, keys),
        )
    })
}

/// Makes a [`Kind::Reset`] of one of the user's rows, which then names no one else.
pub fn turn_into_reset(user: UserId, position: Position) -> Sql {
    sql!(
        "UPDATE {log} SET kind = {reset}, peer_id = user_id, unread = NULL
         WHERE period = {period} AND user_id = {user} AND seq = {seq}",
        user,
        log = log_table(user.shard()),
        reset = Kind::Reset,
        period = position.period(),
        seq = position.seq(),
    )
}

fn is_one_of(positions: impl IntoIterator<Item = Position>) -> Sql {
    let keys = positions
        .into_iter()
        .map(|position| (position.period(), position.seq()));
    any_key(keys, |period, seqs| {
        sql!("period = {period} AND seq IN ({seqs})", period, seqs)
    })
}
