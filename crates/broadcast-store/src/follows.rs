//! Who follows whom, for deployments with no follower service of their own.

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, Result, retry, sql};
use fanfare_model::UserId;

use crate::sets::{Member, Members};

pub async fn set(
    cluster: &Cluster,
    followee: UserId,
    follower: UserId,
    active: bool,
) -> Result<()> {
    let upsert = sql!(
        "INSERT INTO follows (followee_id, follower_shard, follower_id, active) VALUES {row}
         ON DUPLICATE KEY UPDATE active = {active}",
        active,
        row = (followee, follower.shard(), follower, active),
    );
    retry(|| cluster.shard(followee.shard()).execute(upsert.clone())).await.map(drop)
}

/// Adds `(followee, follower)` pairs, leaves alone those that are known, and counts the rest.
pub async fn import(cluster: &Cluster, mut pairs: Vec<(UserId, UserId)>) -> Result<u64> {
    let mut added = 0;
    pairs.sort_unstable_by_key(|&(followee, follower)| (followee, Member(follower)));
    for (pool, pairs) in cluster.by_server(pairs, |(followee, _)| followee.shard()) {
        let insert = sql!(
            "INSERT INTO follows (followee_id, follower_shard, follower_id, active) VALUES {rows}
             ON DUPLICATE KEY UPDATE active = active",
            rows = list(pairs.iter().map(|(followee, it)| (followee, it.shard(), it, true))),
        );
        added += retry(|| pool.execute(insert.clone())).await?;
    }
    Ok(added)
}

/// Stops counting at `limit`.
pub async fn count_up_to(cluster: &Cluster, followee: UserId, limit: u64) -> Result<u64> {
    let count = sql!(
        "SELECT COUNT(*) FROM (SELECT 1 FROM follows WHERE followee_id = {followee} LIMIT {limit}) first",
        followee,
        limit,
    );
    cluster.shard(followee.shard()).one(count).await
}

pub fn followers(cluster: &Cluster, followee: UserId) -> Members {
    Member::pages(cluster.shard(followee.shard()).clone(), move |after| {
        let after = after.map(|Member(id)| sql!(
            "AND (follower_shard > {shard} OR (follower_shard = {shard} AND follower_id > {id}))",
            id, shard = id.shard(),
        ));
        sql!(
            "SELECT follower_id FROM follows FORCE INDEX (PRIMARY) WHERE followee_id = {followee} AND active {after}
             ORDER BY follower_shard, follower_id",
            followee, after = after.unwrap_or_default(),
        )
    })
}
