//! Concurrent reads from recent positions share a statement, since most find little or nothing.
//!
//! A read joins only a statement that has yet to be sent, so it sees all that was committed
//! before it began.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, FromRow, Pool, Result, Row, Sql, sql, union};
use fanfare_model::{Shard, UserId};
use fanfare_runtime::Batcher;
use itertools::Itertools;
use tokio::time::timeout;

use super::probe::{self, MaybeEntry};
use super::{Clock, Position, Slice};
use crate::table::table;

const MAX_WAITING: usize = 2048;
const READS_AT_ONCE: usize = 100;
/// A read from further back, or one that finds this many rows, goes alone.
const MAX_PERIODS: u32 = 4;
const MAX_ROWS: usize = 16;
/// The longest that a stalled shard can delay the others, which it does only once.
const PATIENCE: Duration = Duration::from_millis(200);

/// A user's rows after `position`, up to the end of `last_period`.
#[derive(Clone, Copy)]
pub struct Read {
    pub user: UserId,
    pub position: Position,
    pub last_period: u32,
}

pub struct SharedProbes {
    cluster: Cluster,
    servers: Vec<Batcher<Read, Option<Slice>>>,
    /// For each shard: it was part of a statement that stalled, and has not answered alone since.
    suspects: Arc<[AtomicBool]>,
}

impl SharedProbes {
    pub fn new(cluster: Cluster) -> Self {
        let suspects: Arc<[_]> = Shard::inboxes().map(|_| AtomicBool::default()).collect();
        let server = |pool: &Pool| {
            let (pool, suspects) = (pool.clone(), suspects.clone());
            Batcher::new(MAX_WAITING, READS_AT_ONCE, move |reads| {
                answer(pool.clone(), suspects.clone(), reads)
            })
        };
        Self { servers: cluster.servers().iter().map(server).collect(), suspects, cluster }
    }

    /// All the rows up to the shard's clock, or `None` if the caller has to ask alone.
    pub async fn read(&self, read: Read) -> Option<Slice> {
        let shard = read.user.shard();
        let is_recent = read.last_period.saturating_sub(read.position.period()) < MAX_PERIODS;
        if !is_recent || self.suspects[shard.index()].load(Relaxed) {
            return None;
        }
        self.servers[self.cluster.server_of(shard)].submit(read).await.ok().flatten()
    }

    /// Call this when the shard has answered a statement of its own.
    pub fn trust(&self, shard: Shard) {
        self.suspects[shard.index()].store(false, Relaxed);
    }
}

async fn answer(pool: Pool, suspects: Arc<[AtomicBool]>, reads: Vec<Read>) -> Vec<Option<Slice>> {
    let suspect = |read: &Read| &suspects[read.user.shard().index()];
    // A shard may have come under suspicion while its reads were queued.
    let asked =
        reads.iter().enumerate().filter(|(_, read)| !suspect(read).load(Relaxed)).collect_vec();
    let query = select(&asked);
    // In a task, so that giving up on it closes no connection.
    let rows = tokio::spawn(async move { pool.all(query).await });
    let Ok(Ok(Ok(rows))) = timeout(PATIENCE, rows).await else {
        asked.iter().for_each(|(_, read)| suspect(read).store(true, Relaxed));
        return reads.iter().map(|_| None).collect();
    };

    let (mut clocks, mut entries) =
        ([None; Shard::INBOXES as usize], vec![Vec::new(); reads.len()]);
    for row in rows {
        match row {
            Found::Clock(clock) => clocks[clock.shard.index()] = Some(clock),
            Found::Entry(number, MaybeEntry(entry)) => entries[usize::from(number)].extend(entry),
        }
    }
    let mut answers = reads.iter().map(|_| None).collect_vec();
    for (number, read) in asked {
        let entries = std::mem::take(&mut entries[number]);
        let is_whole =
            |clock: &Clock| clock.position.period() <= read.last_period && entries.len() < MAX_ROWS;
        answers[number] =
            clocks[read.user.shard().index()].filter(is_whole).map(|it| Slice::new(it, entries));
    }
    answers
}

/// One statement, so the rows and the clocks come from one snapshot.
fn select(reads: &[(usize, &Read)]) -> Sql {
    let rows = reads.iter().map(|&(number, &Read { user, position, last_period })| {
        sql!(
            "SELECT {number}, {columns} FROM {inbox} FORCE INDEX (PRIMARY)
             WHERE user_id = {user} AND ({periods}) LIMIT {MAX_ROWS}",
            number,
            user,
            MAX_ROWS,
            columns = MaybeEntry::columns(),
            inbox = table(user.shard()),
            periods = probe::after(position, position.period()..=last_period),
        )
    });
    list(reads.iter().map(|(_, read)| read.user.shard())).if_any(|shards| {
        let clocks = sql!(
            "SELECT NULL, shard, epoch, position, first_period, NULL, NULL, NULL
             FROM shard_clocks WHERE shard IN ({shards})",
            shards,
        );
        union([clocks].into_iter().chain(rows))
    })
}

enum Found {
    Clock(Clock),
    /// With the number of the read that it answers.
    Entry(u8, MaybeEntry),
}

impl FromRow for Found {
    fn from_row(row: &mut Row) -> Result<Self> {
        match row.take()? {
            Some(number) => MaybeEntry::from_row(row).map(|entry| Self::Entry(number, entry)),
            None => Clock::from_row(row).map(Self::Clock),
        }
    }
}
