//! Forgetting a group's messages once its members' copies go.

use fanfare_db::{Executor, Pool, Result, retry, sql};
use fanfare_model::{Shard, Timestamp};

use super::managing::LEFT_ALONE_FOR;

const ROWS_IN_A_STEP: u64 = 2000;

/// Removes some of what a shard's groups keep from before `cutoff`, and says whether there may be more.
pub async fn expire(pool: &Pool, shard: Shard, cutoff: Timestamp) -> Result<bool> {
    let delete = sql!(
        "DELETE FROM group_messages WHERE shard = {shard} AND sent_at < {cutoff} LIMIT {ROWS_IN_A_STEP};
         DELETE FROM former_members WHERE shard = {shard} AND left_at < {left_before} LIMIT {ROWS_IN_A_STEP}",
        shard,
        cutoff,
        ROWS_IN_A_STEP,
        left_before = cutoff.min(Timestamp::now() - LEFT_ALONE_FOR),
    );
    Ok(retry(|| pool.execute(delete.clone())).await? >= ROWS_IN_A_STEP)
}
