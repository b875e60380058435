//! The numbers that going live and being recalled take.
//!
//! They come from a row that is locked until commit, so a reader that has seen a number has seen
//! all before it.

use fanfare_db::{Executor, Pool, Result, Sql, Transaction, sql};
use fanfare_model::Timestamp;

pub(super) async fn next(transaction: &mut Transaction) -> Result<u64> {
    let next = sql!(
        "UPDATE messaging_state SET announcements = announcements + 1; {head}",
        head = select_head()
    );
    transaction.one(next).await
}

fn select_head() -> Sql {
    sql!("SELECT announcements FROM messaging_state")
}

/// The latest number. It also moves when any broadcast is recalled, or its recall finishes.
pub async fn head(pool: &Pool) -> Result<u64> {
    pool.one(select_head()).await
}

/// After a restore: replicas that are still running have seen numbers that it took back.
pub async fn leap_ahead(pool: &Pool) -> Result<()> {
    let leap = sql!(
        "UPDATE messaging_state SET announcements = GREATEST(announcements + 1, {now})",
        now = Timestamp::now(),
    );
    pool.execute(leap).await.map(drop)
}
