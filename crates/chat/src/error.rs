//! How a call can fail, or be refused.

use fanfare_model::messaging::{MAX_MEMBERS, Refusal};
use fanfare_model::{Fault, Invalid};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Only `Db` and `GroupBehind` may go away by trying again.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Db(#[from] fanfare_db::Error),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("only a chat message's sender can edit or unsend it")]
    NotSender,
    #[error("there is no such group")]
    NoSuchGroup,
    #[error("{0}")]
    NotAllowed(&'static str),
    #[error("the group has {MAX_MEMBERS} members: remove one first")]
    GroupFull,
    #[error("too much of what was sent to this group has yet to reach its members")]
    GroupBehind,
    #[error("a user can pin {MAX_PINS} conversations: unpin one first")]
    TooManyPins,
}

/// For one user.
pub(crate) const MAX_PINS: u64 = 1000;

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let detail = error.to_string();
        match error {
            Error::Db(error) => error.into(),
            Error::Invalid(why) => why.into(),
            Error::Refused(refusal) => refusal.into(),
            Error::NoSuchGroup => Self::NotFound(detail),
            Error::NotAllowed(_) => Self::Forbidden {
                code: "not_allowed",
                detail,
            },
            Error::GroupFull => Self::Conflict {
                code: "group_full",
                detail,
            },
            Error::GroupBehind => Self::Overloaded(detail),
            Error::TooManyPins => Self::Conflict {
                code: "too_many_pins",
                detail,
            },
            Error::NotSender => Self::Forbidden {
                code: "not_sender",
                detail,
            },
        }
    }
}
