//! Concurrent reads from recent positions share a statement, since most find little or nothing.
//!
//! A read joins only a statement that has yet to be sent, so it sees all that was committed
//! before it began.

use std::collections::HashMap;
use std::time::Duration;

use fanfare_db::sql::{join, list};
use fanfare_db::{
    Cluster, Error, Executor, FromRow, PerGroup, Pool, Result, Row, SharedWork, Sql, sql, union,
};
use fanfare_model::{Shard, UserId};
use itertools::Itertools;
use tokio::time::timeout;

use super::probe::{self, MaybeEntry};
use super::{Clock, Entry, Position, Slice};
use crate::table::log_table;

const MAX_WAITING: usize = 2048;
const READS_AT_ONCE: usize = 500;
/// A batch of this many is divided between two statements, since one keeps only one of MySQL's cores busy.
const HALVED_FROM: usize = 100;
/// A read from further back goes alone.
const MAX_PERIODS: u32 = 4;
/// So do a shard's reads, if together they find this many rows for each of them.
const MAX_ROWS: usize = 16;
/// A statement that takes longer is given up, and each of its reads asks alone.
const PATIENCE: Duration = Duration::from_millis(500);

/// A user's rows after `position`, up to the end of `last_period`.
#[derive(Clone, Copy)]
pub struct Read {
    pub user: UserId,
    pub position: Position,
    pub last_period: u32,
}

pub struct SharedProbes {
    servers: PerGroup<SharedWork<Read, Option<Slice>>>,
}

impl SharedProbes {
    pub fn new(cluster: &Cluster) -> Self {
        let server = |pool: Pool| {
            let (pool, needs) = (pool.impatient(), |read: &Read, shard| {
                read.user.shard() == shard
            });
            SharedWork::weighted(
                MAX_WAITING,
                READS_AT_ONCE,
                |_| 1,
                halve,
                needs,
                move |reads| answer(pool.clone(), reads),
            )
        };
        Self {
            servers: PerGroup::new(cluster, Shard::INBOXES, server),
        }
    }

    /// All the rows up to the shard's clock, or `None` if the caller has to ask alone.
    ///
    /// That also follows a failure, which may have been another shard's.
    pub async fn read(&self, read: Read) -> Option<Slice> {
        if read.last_period.saturating_sub(read.position.period()) >= MAX_PERIODS {
            return None;
        }
        let server = self.servers.of(read.user.shard());
        // Its own statement and the one before it, but not a long queue of slow ones.
        timeout(2 * PATIENCE, server.submit(read))
            .await
            .ok()?
            .ok()?
    }
}

fn halve(reads: &[Read]) -> Option<Vec<bool>> {
    let is_first = |read: &Read| read.user.shard().index().is_multiple_of(2);
    (reads.len() >= HALVED_FROM).then(|| reads.iter().map(is_first).collect())
}

async fn answer(pool: Pool, reads: Vec<Read>) -> Result<Vec<Option<Slice>>> {
    let by_shard = reads
        .iter()
        .copied()
        .into_group_map_by(|read| read.user.shard());
    let rows = timeout(PATIENCE, pool.all(select(&by_shard)))
        .await
        .or(Err(Error::Timeout))??;
    let mut clocks = [None; Shard::INBOXES as usize];
    let mut rows_of_shard = [0; Shard::INBOXES as usize];
    let mut entries = HashMap::<UserId, Vec<(Position, Entry)>>::new();
    for row in rows {
        match row {
            Found::Clock(clock) => clocks[clock.shard.index()] = Some(clock),
            Found::Entry(user, MaybeEntry(entry)) => {
                rows_of_shard[user.shard().index()] += 1;
                entries.entry(user).or_default().extend(entry);
            }
        }
    }
    let answers = reads.iter().map(|read| {
        let shard = read.user.shard();
        let clock = clocks[shard.index()]?;
        let is_whole = clock.position.period() <= read.last_period
            && rows_of_shard[shard.index()] < row_limit(by_shard.get(&shard)?);
        // Another device of the same user may have asked from further back.
        let of_user = entries.get(&read.user).into_iter().flatten().copied();
        let unseen = of_user.filter(|&(position, _)| position > read.position);
        is_whole.then(|| Slice::new(clock, unseen.collect()))
    });
    Ok(answers.collect())
}

fn row_limit(reads_of_shard: &[Read]) -> usize {
    MAX_ROWS * reads_of_shard.len()
}

/// One statement, so the rows and the clocks come from one snapshot.
///
/// A shard's reads share a part of it, since MySQL takes far longer to plan a part than to probe a range.
fn select(by_shard: &HashMap<Shard, Vec<Read>>) -> Sql {
    let range = |&Read {
                     user,
                     position,
                     last_period,
                 }: &Read| {
        sql!(
            "user_id = {user} AND ({periods})",
            user,
            periods = probe::after(position, position.period()..=last_period),
        )
    };
    let rows = by_shard.iter().map(|(&shard, reads)| {
        sql!(
            "SELECT user_id, {columns} FROM {inbox} FORCE INDEX (PRIMARY) WHERE {ranges} LIMIT {limit}",
            columns = MaybeEntry::columns(),
            inbox = log_table(shard),
            ranges = join(" OR ", reads.iter().map(range)),
            limit = row_limit(reads),
        )
    });
    list(by_shard.keys()).if_any(|shards| {
        let clocks = sql!(
            "SELECT NULL, {columns}, NULL
             FROM shard_clocks WHERE shard IN ({shards})",
            shards,
            columns = Clock::columns(),
        );
        union([clocks].into_iter().chain(rows))
    })
}

enum Found {
    Clock(Clock),
    Entry(UserId, MaybeEntry),
}

impl FromRow for Found {
    fn from_row(row: &mut Row) -> Result<Self> {
        match row.take()? {
            Some(user) => MaybeEntry::from_row(row).map(|entry| Self::Entry(user, entry)),
            None => Clock::from_row(row).map(Self::Clock),
        }
    }
}
