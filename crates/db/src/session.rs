//! One connection, and what passes over it.

use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use futures::{FutureExt, TryStreamExt};
use sqlx::mysql::{MySqlConnection, MySqlRow};
use sqlx::{AssertSqlSafe, Connection, Either};
use tokio::time::timeout;

use crate::url::Url;
use crate::{Error, Result};

/// `wait_timeout` makes the server take a frozen process's locks away from it. `lock_wait_timeout`
/// is for locks on tables, and would be a year.
const SETTINGS: &str = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET SESSION wait_timeout = 10, innodb_lock_wait_timeout = 3, lock_wait_timeout = 1, autocommit = 1,
        sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'";
/// Tells this connection from one of a program that would not notice a move of shards.
const MARK: &str = "DO GET_LOCK(CONCAT('fanfare-', CONNECTION_ID()), 0)";
/// Safely below `wait_timeout`.
const MAX_IDLE: Duration = Duration::from_secs(8);
/// A connection that has rested this long is pinged, in case the server has restarted.
const TRUSTED_IDLE: Duration = Duration::from_secs(1);

const TLS_ADVICE: &str = "; name the authority that signed the server's certificate by adding \
    ?ssl-ca=PATH to its URL, or add ?ssl-mode=preferred to check no certificate";

pub struct Session {
    raw: MySqlConnection,
    pub opened_at: Instant,
    used_at: Instant,
}

#[derive(Default)]
pub struct Reply {
    pub rows: Vec<MySqlRow>,
    pub changed: u64,
}

/// Gives the session back if it can be used again. Boxed, so that sqlx is compiled only here.
pub type Exchange = BoxFuture<'static, (Option<Session>, Result<Reply>)>;

impl Session {
    pub async fn open(Url { options, bundle }: &Url) -> Result<Self> {
        let (opened_at, mut options) = (Instant::now(), options.clone());
        if let Some(bundle) = bundle {
            let authority = bundle
                .authority_of(options.get_host(), options.get_port())
                .await;
            options = options
                .ssl_ca_from_pem(authority.map_err(|error| Error::Away(error.to_string().into()))?);
        }
        let open = async {
            let mut raw = MySqlConnection::connect_with(&options).await?;
            sqlx::raw_sql(SETTINGS).execute(&mut raw).await?;
            // Galera has no such locks, and only a move needs them.
            _ = sqlx::raw_sql(MARK).execute(&mut raw).await;
            Ok::<_, sqlx::Error>(raw)
        };
        match open.await.map_err(Error::from) {
            Ok(raw) => Ok(Self {
                raw,
                opened_at,
                used_at: Instant::now(),
            }),
            Err(Error::Connection(cause)) => {
                if let Some(bundle) = bundle {
                    bundle.forget().await;
                }
                let advice = match *cause {
                    sqlx::Error::Tls(_) => TLS_ADVICE,
                    _ => "",
                };
                Err(Error::Away(format!("{cause}{advice}").into()))
            }
            Err(refusal) => Err(refusal),
        }
    }

    pub async fn is_alive(&mut self) -> bool {
        let rested = self.used_at.elapsed();
        rested < TRUSTED_IDLE || (rested < MAX_IDLE && self.raw.ping().await.is_ok())
    }

    pub fn exchange(mut self, statements: String, patience: Duration) -> Exchange {
        let exchange = async move {
            let reply = timeout(patience, self.send(statements))
                .await
                .unwrap_or(Err(Error::Timeout));
            // Buffers keep the size of the largest statement otherwise.
            self.raw.shrink_buffers();
            self.used_at = Instant::now();
            (
                reply
                    .as_ref()
                    .err()
                    .is_none_or(Error::is_wait_exceeded)
                    .then_some(self),
                reply,
            )
        };
        exchange.boxed()
    }

    async fn send(&mut self, statements: String) -> Result<Reply> {
        let mut results = sqlx::raw_sql(AssertSqlSafe(statements)).fetch_many(&mut self.raw);
        let mut reply = Reply::default();
        while let Some(result) = results.try_next().await? {
            match result {
                Either::Left(done) => reply.changed += done.rows_affected(),
                Either::Right(row) => reply.rows.push(row),
            }
        }
        Ok(reply)
    }
}
