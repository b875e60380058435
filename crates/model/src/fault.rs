//! Why a request did not succeed, in terms that belong to no store and to no protocol.

use crate::Invalid;

/// Every store's error converts into this, so that `http` can answer for stores that it does not know.
#[derive(Debug, Clone)]
pub enum Fault {
    Invalid(Invalid),
    NotFound(String),
    Forbidden {
        code: &'static str,
        detail: String,
    },
    Conflict {
        code: &'static str,
        detail: String,
    },
    /// The user has done this as often as a day allows.
    DailyLimit {
        code: &'static str,
        detail: String,
    },
    /// What the caller last saw has been changed since.
    Stale(String),
    /// There is no room for it just now.
    Overloaded(String),
    /// A server that it needs did not answer. The cause is for the log only.
    Unavailable(String),
    /// Fanfare's own failure. The cause is for the log only.
    Internal(String),
}

impl From<Invalid> for Fault {
    fn from(why: Invalid) -> Self {
        Self::Invalid(why)
    }
}
