//! The truth about a broadcast's progress: a row for each phase and shard, beside that shard's inbox.

use fanfare_db::sql::list;
use fanfare_db::{
    Cluster, Error, Executor, FromRow, Pool, Result, Row, Sql, Transaction, any_key, retry, sql,
};
use fanfare_model::messaging::{Delivery, Phase, SkipCounts};
use fanfare_model::{BroadcastId, Shard};
use futures::future::join_all;

use crate::everywhere::{self, Reachable};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub broadcast: BroadcastId,
    pub phase: Phase,
    pub shard: Shard,
}

impl Key {
    /// The column `recall` holds the code of any phase.
    fn columns(self) -> (BroadcastId, Phase, Shard) {
        (self.broadcast, self.phase, self.shard)
    }
}

#[derive(Debug, Clone)]
pub struct Ledger {
    pub key: Key,
    /// How many of the shard's members have had their turn. Packets go on from this offset.
    pub next_offset: u64,
    /// How many of those were skipped.
    pub skipped: SkipCounts,
    /// No more will be.
    pub sealed: bool,
    /// The period of the first row written.
    pub first_period: Option<u32>,
}

impl FromRow for Ledger {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (broadcast, phase, shard, next_offset, sealed, first_period) = FromRow::from_row(row)?;
        Ok(Self {
            key: Key {
                broadcast,
                phase,
                shard,
            },
            next_offset,
            skipped: skip_counts(row.take()?, row.take()?)?,
            sealed,
            first_period,
        })
    }
}

/// From the columns `blocked` and `other_skips`.
pub(crate) fn skip_counts(total: u64, others: Option<Vec<u8>>) -> Result<SkipCounts> {
    SkipCounts::from_columns(total, others.as_deref()).ok_or(Error::Corrupt("the counts of skips"))
}

/// The sum of a broadcast's ledgers.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tally {
    pub delivered: u64,
    pub skipped: SkipCounts,
    /// The ledgers of a server that is away are left out.
    pub is_partial: bool,
}

impl Tally {
    /// How many have had their turn.
    pub fn passed(&self) -> u64 {
        self.delivered + self.skipped.total()
    }
}

impl Reachable<Ledger> {
    pub fn tally_of(&self, broadcast: BroadcastId) -> Tally {
        let ledgers = self
            .rows
            .iter()
            .filter(|ledger| ledger.key.broadcast == broadcast);
        Tally {
            is_partial: self.is_partial,
            ..ledgers.collect()
        }
    }
}

impl<'a> FromIterator<&'a Ledger> for Tally {
    fn from_iter<I: IntoIterator<Item = &'a Ledger>>(ledgers: I) -> Self {
        let mut sum = Self::default();
        for ledger in ledgers {
            sum.delivered += ledger.next_offset - ledger.skipped.total();
            sum.skipped.add_all(&ledger.skipped);
        }
        sum
    }
}

fn select(condition: Sql) -> Sql {
    sql!(
        "SELECT broadcast_id, recall, shard, next_offset, sealed, first_period, blocked, other_skips
         FROM ledgers WHERE {condition}",
        condition,
    )
}

fn select_keys(keys: &[Key]) -> Sql {
    let keys = keys
        .iter()
        .map(|key| ((key.broadcast, key.phase), key.shard));
    let test = |(id, phase), shards| {
        sql!(
            "broadcast_id = {id} AND recall = {phase} AND shard IN ({shards})",
            id,
            phase,
            shards
        )
    };
    any_key(keys, test).if_any(select)
}

/// Those of one server's ledgers that exist. One that does not stands at offset 0.
pub async fn get(pool: &Pool, keys: &[Key]) -> Result<Vec<Ledger>> {
    pool.all(select_keys(keys)).await
}

/// All ledgers of one phase of a broadcast.
pub async fn all(cluster: &Cluster, broadcast: BroadcastId, phase: Phase) -> Result<Vec<Ledger>> {
    everywhere::all(
        cluster,
        select_phase(&[broadcast], phase),
        |ledger: &Ledger| ledger.key.shard,
    )
    .await
}

/// The ledgers on the servers that answer promptly, for when a low figure beats none.
pub async fn reachable(
    cluster: &Cluster,
    broadcasts: &[BroadcastId],
    phase: Phase,
) -> Reachable<Ledger> {
    everywhere::reachable(
        cluster,
        select_phase(broadcasts, phase),
        |ledger: &Ledger| ledger.key.shard,
    )
    .await
}

fn select_phase(broadcasts: &[BroadcastId], phase: Phase) -> Sql {
    list(broadcasts).if_any(|ids| {
        select(sql!(
            "broadcast_id IN ({ids}) AND recall = {phase}",
            ids,
            phase
        ))
    })
}

/// Creates the ledgers if need be, and locks them. `keys` is sorted, and so is the result.
pub async fn lock(transaction: &mut Transaction, keys: &[Key]) -> Result<Vec<Ledger>> {
    let statements = list(keys.iter().map(|key| key.columns())).if_any(|rows| {
        sql!(
            "INSERT INTO ledgers (broadcast_id, recall, shard) VALUES {rows}
         ON DUPLICATE KEY UPDATE shard = shard; {select}",
            rows,
            select = select_keys(keys),
        )
    });
    let mut ledgers: Vec<Ledger> = transaction.all(statements).await?;
    ledgers.sort_unstable_by_key(|ledger| ledger.key);
    if !ledgers.iter().map(|ledger| &ledger.key).eq(keys) {
        return Err(Error::Corrupt("a locked ledger is missing"));
    }
    Ok(ledgers)
}

pub fn save<'a>(ledgers: impl IntoIterator<Item = &'a Ledger>) -> Sql {
    let rows = ledgers.into_iter().map(|ledger| {
        let (broadcast, phase, shard) = ledger.key.columns();
        let (total, others) = ledger.skipped.to_columns();
        (
            broadcast,
            phase,
            shard,
            ledger.next_offset,
            total,
            others,
            ledger.first_period,
        )
    });
    list(rows).if_any(|rows| {
        sql!(
            "INSERT INTO ledgers (broadcast_id, recall, shard, next_offset, blocked, other_skips, first_period)
         VALUES {rows} ON DUPLICATE KEY UPDATE next_offset = VALUES(next_offset),
            blocked = VALUES(blocked), other_skips = VALUES(other_skips),
            first_period = VALUES(first_period)",
            rows,
        )
    })
}

/// Ends delivery on every shard, whatever is still in Kafka, and returns the final figures.
pub async fn seal(cluster: &Cluster, broadcast: BroadcastId, delivery: Delivery) -> Result<Tally> {
    // First reads hold clocks while they lock ledgers, so this must not hold one while it waits for another.
    let at_once = if delivery.has_arrivals() {
        1
    } else {
        Shard::INBOXES.into()
    };
    let seal = |shards: &[Shard]| {
        sql!(
            "INSERT INTO ledgers (broadcast_id, recall, shard, sealed) VALUES {rows}
             ON DUPLICATE KEY UPDATE sealed = TRUE",
            rows = list(
                shards
                    .iter()
                    .map(|shard| (broadcast, Phase::Deliver, shard, true))
            ),
        )
    };
    let seals = cluster
        .by_server(Shard::inboxes(), |shard| *shard)
        .into_iter()
        .map(|(pool, shards)| async move {
            for shards in shards.chunks(at_once) {
                retry(|| pool.execute(seal(shards))).await?;
            }
            Ok(())
        });
    // Each server is sealed even if another is away.
    join_all(seals)
        .await
        .into_iter()
        .collect::<Result<Vec<_>>>()?;
    Ok(all(cluster, broadcast, Phase::Deliver)
        .await?
        .iter()
        .collect())
}
