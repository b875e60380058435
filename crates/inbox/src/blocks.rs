//! Who blocks whom.

use fanfare_db::sql::{join, list};
use fanfare_db::{Cluster, Executor, Result, Sql, any_key, retry, sql};
use fanfare_model::{Shard, UserId};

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
    select(pairs.iter().copied(), [])
}

/// The same for senders, each with sorted recipients of one shard. It may select more than those.
pub(crate) fn select_among(sends: Vec<(UserId, &[UserId])>) -> Sql {
    // A few users may span all of a much-blocked sender's range.
    let (listed, ranged): (Vec<_>, _) =
        sends.into_iter().partition(|(_, users)| users.len() <= 100);
    let pairs =
        listed.iter().flat_map(|&(sender, users)| users.iter().map(move |&user| (user, sender)));
    let ranges = ranged.iter().filter_map(|&(sender, users)| {
        let (first, last) = (users.first()?, users.last()?);
        Some(of_sender((sender, first.shard()), sql!("BETWEEN {first} AND {last}", first, last)))
    });
    select(pairs, ranges)
}

fn select(
    pairs: impl Iterator<Item = (UserId, UserId)>,
    ranges: impl IntoIterator<Item = Sql>,
) -> Sql {
    let keys = pairs.map(|(user, sender)| ((sender, user.shard()), user));
    let exact = any_key(keys, |sender, users| of_sender(sender, sql!("IN ({users})", users)));
    let tests = join(" OR ", ranges.into_iter().chain([exact]).filter(|it| !it.is_empty()));
    tests.if_any(|it| sql!("SELECT user_id, blocked_id FROM blocks WHERE ({it}) AND active", it))
}

fn of_sender((sender, shard): (UserId, Shard), users: Sql) -> Sql {
    sql!("blocked_id = {sender} AND shard = {shard} AND user_id {users}", sender, shard, users)
}
