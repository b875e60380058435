//! Signing a user's devices out. Every dm-api with a device port reads these rows, and holds them in memory.

use std::time::Duration;

use fanfare_broadcast_store::barred_senders;
use fanfare_db::{Cluster, Error, Executor, Pool, Result, sql};
use fanfare_model::messaging::AccountState;
use fanfare_model::{Timestamp, UserId};
use metrics::counter;
use tokio::time::timeout;

/// A row that took longer to commit could be missed by the readers, so it counts as a failure.
pub const COMMITTED_WITHIN: Duration = Duration::from_secs(5);

pub async fn sign_out(control: &Pool, user: UserId) -> Result<()> {
    let write = sql!(
        "INSERT INTO sign_outs (user_id, at) VALUES ({user}, {now})
         ON DUPLICATE KEY UPDATE at = GREATEST(at, VALUES(at))",
        user,
        now = Timestamp::now(),
    );
    timeout(COMMITTED_WITHIN, control.execute(write))
        .await
        .or(Err(Error::Timeout))??;
    counter!("fanfare_sign_outs_total").increment(1);
    Ok(())
}

/// Oldest first, from after this row.
pub async fn page(
    control: &Pool,
    (at, user): (Timestamp, UserId),
    limit: usize,
) -> Result<Vec<(Timestamp, UserId)>> {
    let query = sql!(
        "SELECT at, user_id FROM sign_outs FORCE INDEX (by_age)
         WHERE at > {at} OR (at = {at} AND user_id > {user}) ORDER BY at, user_id LIMIT {limit}",
        at,
        user,
        limit,
    );
    control.all(query).await
}

/// Brings the control tables into line with an account's state, which it returns. A closed account is signed out.
pub(crate) async fn follow_state(cluster: &Cluster, user: UserId) -> Result<AccountState> {
    let state = barred_senders::refresh(cluster, user).await?;
    if state == AccountState::Closed {
        sign_out(cluster.control(), user).await?;
    }
    Ok(state)
}
