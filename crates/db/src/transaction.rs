//! Transactions that are safe to drop at any point.

use std::time::Duration;

use backon::{ConstantBuilder, Retryable};

use crate::pool::Connection;
use crate::{Error, Executor, FromRow, Pool, Result, Sql, sql};

/// A READ COMMITTED transaction. Dropping it closes its connection, which rolls it back.
pub struct Transaction {
    connection: Connection,
    begun: bool,
}

impl Pool {
    pub async fn begin(&self) -> Result<Transaction> {
        Ok(Transaction { connection: self.acquire().await?, begun: false })
    }
}

impl Transaction {
    /// Runs the last statements, which may be none, and commits in the same round trip.
    pub async fn commit(self, mut last: Sql) -> Result<()> {
        last.push(sql!("COMMIT"));
        self.end(last).await
    }

    /// Like dropping it, but keeps the connection.
    pub async fn rollback(self) -> Result<()> {
        self.end(sql!("ROLLBACK")).await
    }

    async fn end(mut self, statements: Sql) -> Result<()> {
        (&mut self).execute(statements).await?;
        self.connection.release();
        Ok(())
    }
}

impl Executor for &mut Transaction {
    async fn run<T: FromRow>(self, mut sql: Sql) -> Result<(Vec<T>, u64)> {
        if sql.is_empty() {
            return Ok((Vec::new(), 0));
        }
        if !std::mem::replace(&mut self.begun, true) {
            sql.0.insert_str(0, "BEGIN;");
        }
        self.connection.run(sql).await
    }
}

/// Runs a whole transaction again, up to three times, after a deadlock or a lock timeout.
pub async fn retry<T, F: Future<Output = Result<T>>>(transaction: impl FnMut() -> F) -> Result<T> {
    let pauses = ConstantBuilder::new().with_delay(Duration::from_millis(5)).with_jitter();
    transaction.retry(pauses).when(Error::is_lock_conflict).await
}

/// The same, and also after a duplicate key: for one that inserts the rows it found missing.
pub async fn retry_races<T, F>(transaction: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let pauses = ConstantBuilder::new().with_delay(Duration::from_millis(5)).with_jitter();
    let lost_a_race = |error: &Error| error.is_lock_conflict() || error.is_duplicate_key();
    transaction.retry(pauses.with_max_times(8)).when(lost_a_race).await
}
