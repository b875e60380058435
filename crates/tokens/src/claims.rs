//! What a token says, and the rules that its signature does not settle.

use std::time::Duration;

use fanfare_model::{Timestamp, UserId};
use serde::{Deserialize, Serialize};

pub const LONGEST_LIFE: Duration = Duration::from_hours(24);
/// The signer's clock may be this far ahead.
const MOST_AHEAD: Duration = Duration::from_secs(5);

/// Times are seconds since 1970, which some libraries write with a fraction.
#[derive(Serialize, Deserialize)]
pub struct Claims<Seconds = f64> {
    pub sub: String,
    pub iat: Seconds,
    pub exp: Seconds,
    #[serde(default)]
    pub scope: String,
}

/// A token that has passed every check.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Token {
    pub user: UserId,
    /// The start of the second in which it was issued.
    pub issued_at: Timestamp,
    pub expires_at: Timestamp,
    pub may_send: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("the token has expired: get a new one")]
    Expired,
    #[error("{0}")]
    Invalid(&'static str),
}

impl Claims {
    pub(crate) fn check(&self, now: Timestamp) -> Result<Token, Refusal> {
        let require = |holds: bool, rule| holds.then_some(()).ok_or(Refusal::Invalid(rule));
        let time = |seconds: f64| Timestamp::from_micros((seconds * 1e6) as i64);
        let has_scope = |wanted| self.scope.split_whitespace().any(|scope| scope == wanted);
        let user = self.sub.parse();
        let token = Token {
            user: user.or(Err(Refusal::Invalid("a token's `sub` is a user's id")))?,
            issued_at: time(self.iat.floor()),
            expires_at: time(self.exp),
            may_send: has_scope("send"),
        };
        require(
            token.issued_at <= now + MOST_AHEAD,
            "the token's `iat` is in the future",
        )?;
        require(
            self.exp - self.iat <= LONGEST_LIFE.as_secs_f64(),
            "a token's `exp` is at most 24 hours after its `iat`",
        )?;
        require(
            has_scope("inbox"),
            "a token's `scope` is `inbox` or `inbox send`",
        )?;
        (now < token.expires_at)
            .then_some(token)
            .ok_or(Refusal::Expired)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_checked_at_their_edges() {
        let passes = |iat: f64, exp: f64| {
            let claims = Claims {
                sub: "7".into(),
                iat,
                exp,
                scope: "inbox".into(),
            };
            claims.check(Timestamp::from_micros(1_000_000_000)).is_ok()
        };
        assert!(passes(1005.9, 2000.0) && !passes(1006.0, 2000.0));
        assert!(passes(900.0, 87_300.0) && !passes(900.0, 87_301.0));
        assert!(passes(900.0, 1000.5) && !passes(900.0, 1000.0));
        assert!(!passes(-1e300, 1e300) && !passes(1e300, 1e300) && !passes(-1e300, -1e300));
    }
}
