//! Who blocks whom.

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, Result, Sql, any_key, retry, sql};
use fanfare_model::UserId;

pub async fn set(cluster: &Cluster, user: UserId, blocked: UserId, active: bool) -> Result<()> {
    let upsert = sql!(
        "INSERT INTO blocks (blocked_id, shard, user_id, active) VALUES {row}
         ON DUPLICATE KEY UPDATE active = {active}",
        active,
        row = (blocked, user.shard(), user, active),
    );
    retry(|| cluster.shard(user.shard()).execute(upsert.clone())).await.map(drop)
}

/// Adds `(user, blocked)` pairs, and leaves alone those that are known.
pub async fn import(cluster: &Cluster, mut pairs: Vec<(UserId, UserId)>) -> Result<()> {
    pairs.sort_unstable_by_key(|&(user, blocked)| (blocked, user.shard(), user));
    for (pool, pairs) in cluster.by_server(pairs, |(user, _)| user.shard()) {
        let insert = sql!(
            "INSERT INTO blocks (blocked_id, shard, user_id, active) VALUES {rows}
             ON DUPLICATE KEY UPDATE active = active",
            rows = list(pairs.iter().map(|(user, blocked)| (blocked, user.shard(), user, true))),
        );
        retry(|| pool.execute(insert.clone())).await?;
    }
    Ok(())
}

/// Those of one server's `(user, sender)` pairs in which the user blocks the sender.
pub(crate) fn select_pairs(pairs: &[(UserId, UserId)]) -> Sql {
    let keys = pairs.iter().map(|&(user, sender)| ((sender, user.shard()), user));
    let test = |(sender, shard), users| {
        sql!(
            "blocked_id = {sender} AND shard = {shard} AND user_id IN ({users})",
            sender,
            shard,
            users
        )
    };
    any_key(keys, test)
        .if_any(|it| sql!("SELECT user_id, blocked_id FROM blocks WHERE ({it}) AND active", it))
}
