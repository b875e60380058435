//! How a statement can fail.

use std::sync::Arc;

use fanfare_model::Fault;
use fanfare_runtime::{NotReady, Overloaded};
use sqlx::mysql::MySqlDatabaseError;

use crate::Locked;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("MySQL error {number}: {message}")]
    Server { number: u16, message: String },
    #[error("the connection to MySQL broke: {0}")]
    Connection(Arc<sqlx::Error>),
    /// Nothing was sent.
    #[error("MySQL is unreachable: {0}")]
    Away(Arc<str>),
    /// Nothing was committed.
    #[error(transparent)]
    Locked(#[from] Locked),
    /// The server no longer holds a shard. Pools act on this, and their callers do not see it.
    #[error("the shard has left this server")]
    GateClosed,
    /// Nothing was committed.
    #[error("the shard is on its way to another server")]
    Moving,
    /// Nothing was committed. The sentence says what an operator has to do.
    #[error("{0}")]
    Misplaced(Arc<str>),
    #[error("MySQL did not answer in time")]
    Timeout,
    #[error("too much work is waiting for MySQL")]
    Busy,
    #[error("a stored value cannot be read: {0}")]
    Corrupt(&'static str),
    /// The same, where it is known which value, and something is going to mend it.
    #[error("{0}")]
    Damaged(Arc<str>),
}

const DUPLICATE_COLUMN: u16 = 1060;
const DUPLICATE_INDEX: u16 = 1061;
const DUPLICATE_KEY: u16 = 1062;
const SYNTAX: u16 = 1064;
const NO_SUCH_TABLE: u16 = 1146;
const LOCK_WAIT_TIMEOUT: u16 = 1205;
const DEADLOCK: u16 = 1213;
const OPTION_PREVENTS_STATEMENT: u16 = 1290;
const OUT_OF_RANGE: u16 = 1690;
const READ_ONLY_TRANSACTION: u16 = 1792;
const READ_ONLY_MODE: u16 = 1836;
const EXECUTION_TIME_EXCEEDED: u16 = 3024;

impl Error {
    /// The transaction lost a race for a lock, was rolled back, and can run again.
    pub fn is_lock_conflict(&self) -> bool {
        matches!(
            self,
            Self::Server {
                number: LOCK_WAIT_TIMEOUT | DEADLOCK,
                ..
            }
        )
    }

    /// The reply was lost, so a write may or may not have been committed.
    pub fn leaves_doubt(&self) -> bool {
        matches!(self, Self::Connection(_) | Self::Timeout)
    }

    /// The server gave up waiting, and the connection is as good as before.
    pub(crate) fn is_wait_exceeded(&self) -> bool {
        matches!(
            self,
            Self::Server {
                number: LOCK_WAIT_TIMEOUT | EXECUTION_TIME_EXCEEDED,
                ..
            }
        )
    }

    pub fn is_read_only(&self) -> bool {
        let Self::Server { number, .. } = self else {
            return false;
        };
        [
            OPTION_PREVENTS_STATEMENT,
            READ_ONLY_TRANSACTION,
            READ_ONLY_MODE,
        ]
        .contains(number)
    }

    pub fn is_duplicate_key(&self) -> bool {
        matches!(
            self,
            Self::Server {
                number: DUPLICATE_KEY,
                ..
            }
        )
    }

    pub(crate) fn is_duplicate_name(&self) -> bool {
        matches!(
            self,
            Self::Server {
                number: DUPLICATE_COLUMN | DUPLICATE_INDEX,
                ..
            }
        )
    }

    pub fn is_missing_table(&self) -> bool {
        matches!(
            self,
            Self::Server {
                number: NO_SUCH_TABLE,
                ..
            }
        )
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let server = error
            .as_database_error()
            .and_then(|error| error.try_downcast_ref());
        match server.map(|error: &MySqlDatabaseError| (error.number(), error.message())) {
            // This is how the check of a gate stops the statements that come after it.
            Some((OUT_OF_RANGE, message)) if message.contains("cast(count(") => Self::GateClosed,
            // These two quote the statement, and errors are logged.
            Some((number @ (SYNTAX | DUPLICATE_KEY), _)) => Self::Server {
                number,
                message: "the statement was refused".to_owned(),
            },
            Some((number, message)) => Self::Server {
                number,
                message: message.to_owned(),
            },
            None => Self::Connection(Arc::new(error)),
        }
    }
}

impl From<Overloaded> for Error {
    fn from(_: Overloaded) -> Self {
        Self::Busy
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        match error {
            Error::Busy => Self::Overloaded(error.to_string()),
            Error::Corrupt(_) => Self::Internal(error.to_string()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}

impl From<Error> for NotReady {
    fn from(error: Error) -> Self {
        match error {
            Error::Misplaced(_) => Self::Refused(error.into()),
            _ => Self::Away(error.into()),
        }
    }
}
