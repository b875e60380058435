//! Connections to one server.
//!
//! sqlx's own pool pings on every release, hides a refused connection behind a timeout, and can
//! take back a connection whose transaction is still open. This one takes a connection back only
//! when it is known to be idle. Any other is closed, which makes every call safe to cancel.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt};
use metrics::{Counter, Histogram, counter, histogram};
use parking_lot::Mutex;
use sqlx::mysql::{MySqlConnectOptions, MySqlConnection, MySqlRow};
use sqlx::{AssertSqlSafe, Connection as _, Either};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::{Error, Executor, FromRow, Result, Row, Sql};

/// `wait_timeout` makes the server take a frozen process's locks away from it.
const SESSION: &str = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET SESSION wait_timeout = 10, innodb_lock_wait_timeout = 3, autocommit = 1,
        sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'";
/// Safely below `wait_timeout`.
const MAX_IDLE: Duration = Duration::from_secs(8);
/// A connection that has rested this long is pinged, in case the server has restarted.
const TRUSTED_IDLE: Duration = Duration::from_secs(1);
const ACQUIRE_TIMEOUT: Duration = Duration::from_secs(5);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub struct Pool {
    shared: Arc<Shared>,
    statement_timeout: Duration,
}

struct Shared {
    options: MySqlConnectOptions,
    permits: Arc<Semaphore>,
    idle: Mutex<Vec<(MySqlConnection, Instant)>>,
    waits: Histogram,
    errors: Counter,
}

impl Pool {
    pub(crate) fn new(options: MySqlConnectOptions, name: &'static str, size: usize) -> Self {
        let shared = Shared {
            options,
            permits: Arc::new(Semaphore::new(size)),
            idle: Mutex::default(),
            waits: histogram!("fanfare_mysql_pool_wait_seconds", "lane" => name),
            errors: counter!("fanfare_mysql_errors_total"),
        };
        Self { shared: Arc::new(shared), statement_timeout: STATEMENT_TIMEOUT }
    }

    /// The same connections, for statements that are meant to take long.
    pub fn with_timeout(&self, statement_timeout: Duration) -> Self {
        Self { shared: self.shared.clone(), statement_timeout }
    }

    /// The server and database, without credentials.
    pub fn address(&self) -> String {
        address(&self.shared.options)
    }

    pub async fn ping(&self) -> Result<()> {
        self.execute(crate::sql!("DO 1")).await.map(drop)
    }

    /// Boxed, like `exchange`, so that sqlx is compiled here and not again in every caller's crate.
    pub(crate) fn acquire(&self) -> BoxFuture<'_, Result<Connection>> {
        self.wait_for_connection().boxed()
    }

    async fn wait_for_connection(&self) -> Result<Connection> {
        let asked = Instant::now();
        let permit = timeout(ACQUIRE_TIMEOUT, self.shared.permits.clone().acquire_owned()).await;
        self.shared.waits.record(asked.elapsed());
        let Ok(Ok(permit)) = permit else { return Err(Error::Busy) };
        let raw =
            timeout(ACQUIRE_TIMEOUT, self.reuse_or_open()).await.unwrap_or(Err(Error::Timeout));
        let raw = raw.inspect_err(|_| self.shared.errors.increment(1))?;
        Ok(Connection { raw: Some(raw), pool: self.clone(), _permit: permit })
    }

    async fn reuse_or_open(&self) -> Result<MySqlConnection> {
        loop {
            let Some((mut raw, since)) = self.shared.idle.lock().pop() else { break };
            let rested = since.elapsed();
            if rested < TRUSTED_IDLE || (rested < MAX_IDLE && raw.ping().await.is_ok()) {
                return Ok(raw);
            }
        }
        let mut raw = MySqlConnection::connect_with(&self.shared.options).await?;
        sqlx::raw_sql(SESSION).execute(&mut raw).await?;
        Ok(raw)
    }
}

pub(crate) fn address(options: &MySqlConnectOptions) -> String {
    let database = options.get_database().unwrap_or_default();
    format!("{}:{}/{database}", options.get_host(), options.get_port())
}

impl Executor for &Pool {
    async fn run<T: FromRow>(self, sql: Sql) -> Result<(Vec<T>, u64)> {
        if sql.is_empty() {
            return Ok((Vec::new(), 0));
        }
        let mut connection = self.acquire().await?;
        let outcome = connection.run(sql).await?;
        connection.release();
        Ok(outcome)
    }
}

/// A connection on loan. Dropping it closes it, and the server rolls back what was open.
pub(crate) struct Connection {
    /// Empty while a statement is in flight, and for good if that fails or is cancelled.
    raw: Option<MySqlConnection>,
    pool: Pool,
    _permit: OwnedSemaphorePermit,
}

impl Connection {
    pub(crate) async fn run<T: FromRow>(&mut self, sql: Sql) -> Result<(Vec<T>, u64)> {
        let (rows, changed) = self.exchange(sql).await?;
        Ok((rows.into_iter().map(Row::decode).collect::<Result<_>>()?, changed))
    }

    fn exchange(&mut self, sql: Sql) -> BoxFuture<'_, Result<(Vec<MySqlRow>, u64)>> {
        self.send_and_receive(sql).boxed()
    }

    async fn send_and_receive(&mut self, sql: Sql) -> Result<(Vec<MySqlRow>, u64)> {
        let mut raw = self.raw.take().ok_or(sqlx::Error::WorkerCrashed)?;
        let (mut rows, mut changed) = (Vec::new(), 0);
        let exchange = async {
            let mut results = sqlx::raw_sql(AssertSqlSafe(sql.0)).fetch_many(&mut raw);
            while let Some(result) = results.try_next().await? {
                match result {
                    Either::Left(done) => changed += done.rows_affected(),
                    Either::Right(row) => rows.push(row),
                }
            }
            Ok(())
        };
        let outcome = timeout(self.pool.statement_timeout, exchange).await;
        outcome.unwrap_or(Err(Error::Timeout)).inspect_err(|error| {
            self.pool.shared.errors.increment(1);
            if matches!(error, Error::Connection(_)) {
                // What broke this connection has most likely broken the others.
                self.pool.shared.idle.lock().clear();
            }
        })?;
        // Buffers keep the size of the largest statement otherwise.
        raw.shrink_buffers();
        self.raw = Some(raw);
        Ok((rows, changed))
    }

    pub(crate) fn release(self) {
        if let Some(raw) = self.raw {
            self.pool.shared.idle.lock().push((raw, Instant::now()));
        }
    }
}
