//! Who blocks whom.

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, Result, Sql, retry, sql};
use fanfare_model::{BroadcastId, UserId};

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
    sql!(
        "SELECT user_id, blocked_id FROM blocks WHERE (blocked_id, shard, user_id) IN ({keys}) AND active",
        keys = list(pairs.iter().map(|(user, sender)| (sender, user.shard(), user))),
    )
}

/// Selects `(broadcast, user_id)` of those who block `sender`, in the span of one shard's sorted `users`.
pub(crate) fn select_among(
    broadcast: BroadcastId,
    sender: UserId,
    users: &[UserId],
) -> Option<Sql> {
    let (first, last) = (users.first()?, users.last()?);
    // A few users may span all of a much-blocked sender's range.
    let users = match users.len() {
        ..=100 => sql!("IN ({users})", users = list(users)),
        _ => sql!("BETWEEN {first} AND {last}", first, last),
    };
    Some(sql!(
        "SELECT {broadcast}, user_id FROM blocks
         WHERE blocked_id = {sender} AND shard = {shard} AND user_id {users} AND active",
        broadcast,
        sender,
        users,
        shard = first.shard(),
    ))
}
