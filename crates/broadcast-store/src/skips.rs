//! The recipients whom a broadcast passed over, and why. They are kept on their own shard.

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, Result, Sql, sql};
use fanfare_model::messaging::SkipReason;
use fanfare_model::{BroadcastId, UserId};
use futures::{StreamExt, TryStreamExt, stream};

use crate::ledger::{Key, Ledger};
use crate::sets::{Member, Members};

pub type Skip = ((BroadcastId, UserId), SkipReason);

pub fn insert(skips: impl IntoIterator<Item = Skip>) -> Sql {
    let rows = skips.into_iter().map(|((id, user), reason)| (id, user.shard(), user, reason));
    list(rows).if_any(|rows| {
        sql!("INSERT INTO skips (broadcast_id, shard, user_id, reason) VALUES {rows}", rows)
    })
}

/// Selects each [`Skip`] in a range of one shard's users.
pub fn select(broadcast: BroadcastId, first: UserId, last: UserId) -> Sql {
    sql!(
        "SELECT broadcast_id, user_id, reason FROM skips
         WHERE broadcast_id = {broadcast} AND shard = {shard} AND user_id BETWEEN {first} AND {last}",
        broadcast, first, last, shard = first.shard(),
    )
}

pub async fn reason(
    cluster: &Cluster,
    broadcast: BroadcastId,
    user: UserId,
) -> Result<Option<SkipReason>> {
    let skip = cluster.shard(user.shard()).optional::<Skip>(select(broadcast, user, user)).await?;
    Ok(skip.map(|(_, reason)| reason))
}

/// Everyone whom these ledgers count as skipped.
pub fn members(cluster: &Cluster, ledgers: &[Ledger]) -> Members {
    let mut keys: Vec<_> =
        ledgers.iter().filter(|it| it.skipped.total() > 0).map(|it| it.key).collect();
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
