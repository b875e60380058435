//! Who has read or clicked a broadcast: a row for each on their own shard, and a total for each shard.

use std::collections::HashMap;

use fanfare_audience::sets::{Member, Members};
use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, Result, Sql, Transaction, sql};
use fanfare_model::messaging::{Phase, Stats};
use fanfare_model::{BroadcastId, Shard, UserId};
use itertools::Itertools;

use crate::everywhere;

const BROADCASTS_AT_ONCE: usize = 1000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interest {
    Read,
    /// Which is also a read.
    Click,
}

type Total = (BroadcastId, Shard, u64, u64);

/// The statements that count the user once in each of these. The caller holds a lock on the user.
pub async fn record(
    transaction: &mut Transaction,
    user: UserId,
    broadcasts: &[BroadcastId],
    interest: Interest,
) -> Result<Sql> {
    let shard = user.shard();
    let is_click = interest == Interest::Click;
    let mut writes = Sql::default();
    for ids in broadcasts.chunks(BROADCASTS_AT_ONCE) {
        // One that has been cleaned up has no ledger, and nothing would remove its rows.
        let earlier = sql!(
            "SELECT ledgers.broadcast_id, clicked FROM ledgers LEFT JOIN broadcast_reads known
                ON known.broadcast_id = ledgers.broadcast_id AND known.shard = {shard} AND user_id = {user}
             WHERE ledgers.broadcast_id IN ({ids}) AND recall = {deliver} AND ledgers.shard = {shard}",
            user, shard, ids = list(ids), deliver = Phase::Deliver,
        );
        let earlier: Vec<(BroadcastId, Option<bool>)> = transaction.all(earlier).await?;
        let new = earlier
            .into_iter()
            .filter(|&(_, clicked)| clicked < Some(is_click))
            .sorted()
            .collect_vec();
        writes.push(list(new.iter().map(|(id, _)| (id, shard, user, is_click))).if_any(|rows| sql!(
            "INSERT INTO broadcast_reads (broadcast_id, shard, user_id, clicked) VALUES {rows}
             ON DUPLICATE KEY UPDATE clicked = VALUES(clicked);
             INSERT INTO broadcast_read_totals (broadcast_id, shard, readers, clickers) VALUES {totals}
             ON DUPLICATE KEY UPDATE readers = readers + VALUES(readers), clickers = clickers + VALUES(clickers)",
            rows,
            totals = list(new.iter().map(|(id, clicked)| (id, shard, clicked.is_none(), is_click))),
        )));
    }
    Ok(writes)
}

pub async fn total(cluster: &Cluster, broadcast: BroadcastId) -> Result<Stats> {
    Ok(totals(cluster, &[broadcast])
        .await?
        .remove(&broadcast)
        .unwrap_or_default())
}

/// Of those that anyone has read.
pub(crate) async fn totals(
    cluster: &Cluster,
    broadcasts: &[BroadcastId],
) -> Result<HashMap<BroadcastId, Stats>> {
    everywhere::all(cluster, select_totals(broadcasts), |total: &Total| total.1)
        .await
        .map(sum)
}

/// The totals on the servers that answer promptly, and whether a server is left out.
pub(crate) async fn reachable(
    cluster: &Cluster,
    broadcasts: &[BroadcastId],
) -> (HashMap<BroadcastId, Stats>, bool) {
    let totals =
        everywhere::reachable(cluster, select_totals(broadcasts), |total: &Total| total.1).await;
    (sum(totals.rows), totals.is_partial)
}

/// Those who have shown at least this much interest.
pub fn members(cluster: &Cluster, broadcast: BroadcastId, interest: Interest) -> Members {
    let rows = sql!(
        "broadcast_reads WHERE broadcast_id = {broadcast} AND clicked >= {is_click}",
        broadcast,
        is_click = interest == Interest::Click,
    );
    Member::listed_in(rows, cluster, Shard::inboxes().collect())
}

/// Selects the readers in a range of one shard's users, each with whether they clicked.
pub(crate) fn select_between(broadcast: BroadcastId, first: UserId, last: UserId) -> Sql {
    sql!(
        "SELECT user_id, clicked FROM broadcast_reads
         WHERE broadcast_id = {broadcast} AND shard = {shard} AND user_id BETWEEN {first} AND {last}",
        broadcast, first, last, shard = first.shard(),
    )
}

fn select_totals(broadcasts: &[BroadcastId]) -> Sql {
    list(broadcasts).if_any(|ids| sql!(
        "SELECT broadcast_id, shard, readers, clickers FROM broadcast_read_totals WHERE broadcast_id IN ({ids})",
        ids,
    ))
}

fn sum(totals: Vec<Total>) -> HashMap<BroadcastId, Stats> {
    let mut sums = HashMap::<_, Stats>::new();
    for (broadcast, _, readers, clickers) in totals {
        let sum = sums.entry(broadcast).or_default();
        sum.read += readers;
        sum.clicked += clickers;
    }
    sums
}
