//! How a call can fail, or be refused.

use fanfare_model::{Fault, Invalid};

use crate::limits::REPORTS_IN_A_DAY;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Db(#[from] fanfare_db::Error),
    #[error(transparent)]
    Inbox(#[from] fanfare_inbox::Error),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("there is no such report")]
    NoSuchReport,
    #[error("the report has been resolved in another way")]
    AlreadyResolved,
    #[error("a user can make {REPORTS_IN_A_DAY} reports in 24 hours")]
    TooManyReports,
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let detail = error.to_string();
        match error {
            Error::Db(error) => error.into(),
            Error::Inbox(error) => error.into(),
            Error::Invalid(why) => why.into(),
            Error::NoSuchReport => Self::NotFound(detail),
            Error::AlreadyResolved => Self::Conflict {
                code: "wrong_state",
                detail,
            },
            Error::TooManyReports => Self::DailyLimit {
                code: "too_many_reports",
                detail,
            },
        }
    }
}
