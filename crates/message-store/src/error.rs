//! How a call can fail, or be refused.

use fanfare_model::Invalid;
use fanfare_model::messaging::WrongState;
use serde::de::DeserializeOwned;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Only `Db` may go away by trying again.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Db(#[from] fanfare_db::Error),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    WrongState(#[from] WrongState),
    #[error("there is no such {0}")]
    NotFound(&'static str),
    #[error("an unfinished broadcast needs this list: wait for it, or cancel it")]
    ListInUse,
    #[error("the recipient blocks the sender")]
    Blocked,
}

/// Parses a JSON column.
pub(crate) fn stored<T: DeserializeOwned>(json: &[u8]) -> fanfare_db::Result<T> {
    serde_json::from_slice(json).or(Err(fanfare_db::Error::Corrupt(std::any::type_name::<T>())))
}
