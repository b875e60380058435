//! The messages to all users that a user has deleted, cleared or missed.
//!
//! A tombstone hides one. No row of the log leads to it, so a list by broadcast lets it go when its
//! broadcast does.

use std::collections::HashSet;

use fanfare_chat::tombstones;
use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, Pool, Result, Sql, retry, sql};
use fanfare_model::{BroadcastId, MessageId, UserId};
use fanfare_shard::UserTransaction;
use fanfare_shard::log::Entry;

const ROWS_AT_ONCE: usize = 1000;

pub fn hide(user: UserId, announcements: &[Entry]) -> Sql {
    let rows = list(
        announcements
            .iter()
            .map(|entry| (entry.id, user.shard(), user)),
    );
    let note = rows.if_any(|rows| {
        sql!(
            "INSERT INTO hidden_announcements (broadcast_id, shard, user_id) VALUES {rows}
         ON DUPLICATE KEY UPDATE shard = shard",
            rows,
        )
    });
    Sql::from_iter([
        tombstones::insert(announcements.iter().map(|&entry| (user, entry))),
        note,
    ])
}

/// Leaves out those that hide a message to all users, which may be live for longer than retention keeps a row.
pub(crate) async fn others(
    pool: &Pool,
    mut tombstones: Vec<(UserId, MessageId)>,
) -> Result<Vec<(UserId, MessageId)>> {
    let query = list(tombstones.iter().map(|&(user, id)| (id, user.shard(), user))).if_any(|keys| {
        sql!(
            "SELECT user_id, broadcast_id FROM hidden_announcements WHERE (broadcast_id, shard, user_id) IN ({keys})",
            keys,
        )
    });
    let hiding = HashSet::<(UserId, MessageId)>::from_iter(pool.all(query).await?);
    tombstones.retain(|key| !hiding.contains(key));
    Ok(tombstones)
}

/// Removes the tombstones of the broadcasts that have been cleaned up.
pub async fn remove_old(cluster: &Cluster) -> Result<()> {
    for pool in cluster.servers() {
        let hidden = sql!("SELECT broadcast_id FROM hidden_announcements GROUP BY broadcast_id");
        let cleaned = list(pool.all::<BroadcastId>(hidden).await?).if_any(|ids| {
            sql!(
                "SELECT id FROM broadcasts WHERE id IN ({ids}) AND cleaned > 0",
                ids
            )
        });
        for id in cluster.control().all(cleaned).await? {
            while retry(|| remove_some(pool, id)).await? {}
        }
    }
    Ok(())
}

/// Says whether there may be more.
async fn remove_some(pool: &Pool, id: BroadcastId) -> Result<bool> {
    let rows = sql!(
        "hidden_announcements WHERE broadcast_id = {id} ORDER BY shard, user_id LIMIT {ROWS_AT_ONCE}",
        id,
        ROWS_AT_ONCE,
    );
    let mut transaction = UserTransaction::begin(pool).await?;
    let users: Vec<UserId> = transaction
        .all(sql!("SELECT user_id FROM {rows} FOR UPDATE", rows))
        .await?;
    transaction.write(tombstones::delete(
        users.iter().map(|&user| (user, id.into())),
    ));
    transaction.write(sql!("DELETE FROM {rows}", rows));
    transaction
        .commit()
        .await
        .map(|()| users.len() == ROWS_AT_ONCE)
}
