//! The brake and the ceiling.

use fanfare_db::{Executor, FromRow, Pool, Result, Sql, sql};
use fanfare_model::messaging::{Rate, Sending};

pub async fn get(pool: &Pool) -> Result<Sending> {
    get_with::<bool>(pool, sql!("TRUE"))
        .await
        .map(|(sending, _)| sending)
}

/// Also answers these questions, in the same statement.
pub async fn get_with<T: FromRow>(pool: &Pool, questions: Sql) -> Result<(Sending, T)> {
    let (paused, rate, answers) = pool
        .one(sql!(
            "SELECT paused, rate, {questions} FROM messaging_state",
            questions
        ))
        .await?;
    Ok((
        Sending {
            paused,
            rate: rate_of(rate),
        },
        answers,
    ))
}

pub async fn set(pool: &Pool, Sending { paused, rate }: Sending) -> Result<()> {
    let rate = rate.map(|rate| rate.0.get());
    let update = sql!(
        "UPDATE messaging_state SET paused = {paused}, rate = {rate}",
        paused,
        rate
    );
    pool.execute(update).await.map(drop)
}

pub(crate) fn rate_of(column: Option<u32>) -> Option<Rate> {
    column?.try_into().ok().map(Rate)
}
