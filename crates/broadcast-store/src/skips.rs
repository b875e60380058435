//! The recipients whom a broadcast passed over, and why. They are kept on their own shard.

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, Result, Sql, sql};
use fanfare_model::messaging::SkipReason;
use fanfare_model::{BroadcastId, UserId};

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
