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
    Inbox(#[from] fanfare_inbox::Error),
    #[error("only a key with the scope `admin` can close an account, or open a closed one")]
    NeedsAdmin,
    #[error("the account is being erased: wait until that has completed")]
    BeingErased,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let detail = error.to_string();
        match error {
            Error::Db(error) => error.into(),
            Error::Invalid(why) => why.into(),
            Error::Inbox(error) => error.into(),
            Error::NeedsAdmin => Self::Forbidden {
                code: "forbidden",
                detail,
            },
            Error::BeingErased => Self::Conflict {
                code: "wrong_state",
                detail,
            },
        }
    }
}
