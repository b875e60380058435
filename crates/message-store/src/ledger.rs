//! The truth about a broadcast's progress: a row for each phase and shard, beside that shard's inbox.

use std::time::Duration;

use fanfare_db::sql::list;
use fanfare_db::{
    Cluster, Executor, FromRow, Pool, Result, Row, Sql, Transaction, any_key, retry, sql,
};
use fanfare_model::messaging::Phase;
use fanfare_model::{BroadcastId, Shard, UserId};
use futures::future::{join_all, try_join_all};
use futures::{StreamExt, TryStreamExt, stream};

use crate::sets::{Member, Members};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub broadcast: BroadcastId,
    pub phase: Phase,
    pub shard: Shard,
}

impl Key {
    fn columns(self) -> (BroadcastId, bool, Shard) {
        (self.broadcast, self.phase == Phase::Recall, self.shard)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Ledger {
    pub key: Key,
    /// How many of the shard's frozen ids have been dealt with.
    pub next_offset: u64,
    /// How many of those were skipped.
    pub blocked: u64,
    /// No more will be.
    pub sealed: bool,
    /// The period of the first row written.
    pub first_period: Option<u32>,
}

impl FromRow for Ledger {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (broadcast, recall, shard, next_offset, blocked, sealed, first_period) =
            FromRow::from_row(row)?;
        let phase = if recall { Phase::Recall } else { Phase::Deliver };
        Ok(Self {
            key: Key { broadcast, phase, shard },
            next_offset,
            blocked,
            sealed,
            first_period,
        })
    }
}

/// The sum of a broadcast's ledgers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tally {
    pub delivered: u64,
    pub blocked: u64,
}

impl<'a> FromIterator<&'a Ledger> for Tally {
    fn from_iter<I: IntoIterator<Item = &'a Ledger>>(ledgers: I) -> Self {
        ledgers.into_iter().fold(Self::default(), |sum, it| Self {
            delivered: sum.delivered + it.next_offset - it.blocked,
            blocked: sum.blocked + it.blocked,
        })
    }
}

fn select(condition: Sql) -> Sql {
    sql!(
        "SELECT broadcast_id, recall, shard, next_offset, blocked, sealed, first_period
         FROM ledgers WHERE {condition}",
        condition,
    )
}

fn select_keys(keys: &[Key]) -> Sql {
    let keys =
        keys.iter().map(|key| key.columns()).map(|(id, recall, shard)| ((id, recall), shard));
    let test = |(id, recall), shards| {
        sql!(
            "broadcast_id = {id} AND recall = {recall} AND shard IN ({shards})",
            id,
            recall,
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
    let reads = per_server(cluster, &[broadcast], phase);
    Ok(try_join_all(reads).await?.concat())
}

/// The ledgers on the servers that answer promptly, for when a low figure beats none.
pub async fn reachable(cluster: &Cluster, broadcasts: &[BroadcastId], phase: Phase) -> Vec<Ledger> {
    let prompt = |read| tokio::time::timeout(Duration::from_secs(2), read);
    let reads = join_all(per_server(cluster, broadcasts, phase).into_iter().map(prompt)).await;
    reads.into_iter().flatten().flatten().flatten().collect()
}

fn per_server<'a>(
    cluster: &'a Cluster,
    broadcasts: &[BroadcastId],
    phase: Phase,
) -> Vec<impl Future<Output = Result<Vec<Ledger>>> + use<'a>> {
    let query = list(broadcasts).if_any(|ids| {
        select(sql!(
            "broadcast_id IN ({ids}) AND recall = {recall}",
            ids,
            recall = phase == Phase::Recall
        ))
    });
    let read = |(pool, shards): (&'a Pool, Vec<Shard>)| {
        let query = query.clone();
        async move {
            let mut ledgers: Vec<Ledger> = pool.all(query).await?;
            // A shard that has moved may have left rows behind.
            ledgers.retain(|it| shards.contains(&it.key.shard));
            Ok(ledgers)
        }
    };
    cluster.by_server(Shard::inboxes(), |shard| *shard).into_iter().map(read).collect()
}

/// Creates the ledgers if need be, and locks them. `keys` is sorted.
pub(crate) async fn lock(transaction: &mut Transaction, keys: &[Key]) -> Result<Vec<Ledger>> {
    let statements = sql!(
        "INSERT INTO ledgers (broadcast_id, recall, shard) VALUES {rows}
         ON DUPLICATE KEY UPDATE shard = shard; {select}",
        rows = list(keys.iter().map(|key| key.columns())),
        select = select_keys(keys),
    );
    transaction.all(statements).await
}

pub(crate) fn save<'a>(ledgers: impl IntoIterator<Item = &'a Ledger>) -> Sql {
    let rows = ledgers.into_iter().map(|it| {
        let (broadcast, recall, shard) = it.key.columns();
        (broadcast, recall, shard, it.next_offset, it.blocked, it.first_period)
    });
    list(rows).if_any(|rows| {
        sql!(
            "INSERT INTO ledgers (broadcast_id, recall, shard, next_offset, blocked, first_period)
         VALUES {rows} ON DUPLICATE KEY UPDATE next_offset = VALUES(next_offset),
            blocked = VALUES(blocked), first_period = VALUES(first_period)",
            rows,
        )
    })
}

/// Ends delivery on every shard, whatever is still in Kafka, and returns the final figures.
pub async fn seal(cluster: &Cluster, broadcast: BroadcastId) -> Result<Tally> {
    let seals =
        cluster.by_server(Shard::inboxes(), |shard| *shard).into_iter().map(|(pool, shards)| {
            let seal = sql!(
                "INSERT INTO ledgers (broadcast_id, recall, shard, sealed) VALUES {rows}
             ON DUPLICATE KEY UPDATE sealed = TRUE",
                rows = list(shards.iter().map(|shard| (broadcast, false, shard, true))),
            );
            retry(move || pool.execute(seal.clone()))
        });
    // Each server is sealed even if another is away.
    join_all(seals).await.into_iter().collect::<Result<Vec<_>>>()?;
    Ok(all(cluster, broadcast, Phase::Deliver).await?.iter().collect())
}

/// Selects `(broadcast_id, user_id)` of those skipped in a range of one shard.
pub(crate) fn select_skips(broadcast: BroadcastId, first: UserId, last: UserId) -> Sql {
    sql!(
        "SELECT broadcast_id, user_id FROM skips
         WHERE broadcast_id = {broadcast} AND shard = {shard} AND user_id BETWEEN {first} AND {last}",
        broadcast, first, last, shard = first.shard(),
    )
}

pub async fn was_skipped(cluster: &Cluster, broadcast: BroadcastId, user: UserId) -> Result<bool> {
    let query = select_skips(broadcast, user, user);
    Ok(cluster.shard(user.shard()).optional::<BroadcastId>(query).await?.is_some())
}

/// Everyone whom these ledgers count as skipped.
pub fn skipped(cluster: &Cluster, ledgers: &[Ledger]) -> Members {
    let mut keys: Vec<_> = ledgers.iter().filter(|it| it.blocked > 0).map(|it| it.key).collect();
    keys.sort();
    let cluster = cluster.clone();
    let shards = stream::iter(keys).map(move |Key { broadcast, shard, .. }| {
        let pages = Member::pages(cluster.shard(shard).clone(), move |after| {
            let after = after.map(|Member(id)| sql!("AND user_id > {id}", id)).unwrap_or_default();
            sql!(
                "SELECT user_id FROM skips WHERE broadcast_id = {broadcast} AND shard = {shard} {after}
                 ORDER BY user_id",
                broadcast, shard, after,
            )
        });
        crate::Result::<_>::Ok(pages)
    });
    shards.try_flatten().boxed()
}
