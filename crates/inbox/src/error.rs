//! How a call can fail, or be refused.

use fanfare_model::{Fault, Invalid};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Db(#[from] fanfare_db::Error),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Broadcasts(#[from] fanfare_broadcast_store::Error),
    #[error(transparent)]
    Chat(#[from] fanfare_chat::Error),
    #[error("{0}: sync again without a cursor")]
    CursorInvalid(&'static str),
    #[error("{0} has no such message")]
    NoSuchMessage(&'static str),
    #[error("too many syncs are waiting")]
    TooManyWaiting,
    #[error("too many bytes are in flight")]
    NoMemory,
}

impl Error {
    pub(crate) const HISTORY_LOST: Self =
        Self::CursorInvalid("the database has been restored to a time before this cursor");
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let detail = error.to_string();
        match error {
            Error::Db(error) => error.into(),
            Error::Invalid(why) => why.into(),
            Error::Broadcasts(error) => error.into(),
            Error::Chat(error) => error.into(),
            Error::CursorInvalid(_) => Self::Conflict {
                code: "cursor_invalid",
                detail,
            },
            Error::NoSuchMessage(_) => Self::NotFound(detail),
            Error::TooManyWaiting | Error::NoMemory => Self::Overloaded(detail),
        }
    }
}
