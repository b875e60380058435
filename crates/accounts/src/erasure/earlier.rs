//! The erasures in `user_erasures`, where version 5 of the schema stored them.

use fanfare_db::{Executor, Pool, Result, Sql, sql};
use fanfare_model::{ErasureId, Timestamp, UserId};

const AT_ONCE: usize = 100;
const FOR_GOOD: i64 = i64::MAX;

/// `None` if there is no such erasure.
pub async fn is_finished(control: &Pool, id: ErasureId) -> Result<Option<bool>> {
    control
        .optional(sql!(
            "SELECT finished_at IS NOT NULL FROM user_erasures WHERE id = {id}",
            id
        ))
        .await
}

/// Lets pods of the previous release answer for a new erasure. They never take up one that is held for good.
pub async fn record_for_previous_release(
    control: &Pool,
    id: ErasureId,
    user: UserId,
    unsends: bool,
) -> Result<()> {
    let insert = sql!(
        "INSERT INTO user_erasures (id, user_id, unsends, held_until) VALUES {row}",
        row = (id, user, unsends, FOR_GOOD),
    );
    control.execute(insert).await.map(drop)
}

/// Stores a job for each one that is unfinished and that no one holds, and then holds it for good.
pub async fn take_over(
    control: &Pool,
    submit: impl Fn(ErasureId, UserId, bool) -> Sql,
) -> Result<()> {
    let left = sql!(
        "SELECT id, user_id, unsends FROM user_erasures
         WHERE finished_at IS NULL AND held_until < {now} LIMIT {AT_ONCE}",
        AT_ONCE,
        now = Timestamp::now(),
    );
    for (id, user, unsends) in control.all(left).await? {
        let mut transaction = control.begin().await?;
        let hold = sql!(
            "UPDATE user_erasures SET held_until = {FOR_GOOD}
             WHERE id = {id} AND finished_at IS NULL AND held_until < {now}",
            id,
            FOR_GOOD,
            now = Timestamp::now(),
        );
        let is_ours = transaction.execute(hold).await? == 1;
        transaction
            .commit(if is_ours {
                submit(id, user, unsends)
            } else {
                Sql::default()
            })
            .await?;
    }
    Ok(())
}

pub async fn finish(control: &Pool, id: ErasureId) -> Result<()> {
    let finish = sql!(
        "UPDATE user_erasures SET finished_at = {now} WHERE id = {id}",
        id,
        now = Timestamp::now()
    );
    control.execute(finish).await.map(drop)
}
