//! The sign-outs that still matter, which are those of the last day.

use std::collections::HashMap;
use std::time::Duration;

use fanfare_accounts::sign_outs::{self, COMMITTED_WITHIN};
use fanfare_db::{Pool, Result};
use fanfare_model::{Timestamp, UserId};
use fanfare_tokens::{LONGEST_LIFE, Token};
use parking_lot::{Mutex, RwLock};

/// A sign-out is dated by the replica that took it.
pub const CLOCKS_DIFFER_BY: Duration = Duration::from_secs(10);
const READ_AT_ONCE: usize = 5000;

#[derive(Default)]
pub struct SignOuts {
    users: RwLock<HashMap<UserId, Timestamp>>,
    read_at: Mutex<Option<Timestamp>>,
}

impl SignOuts {
    pub fn last_of(&self, user: UserId) -> Option<Timestamp> {
        self.users.read().get(&user).copied()
    }

    pub fn cover(&self, token: &Token) -> bool {
        self.last_of(token.user) >= Some(token.issued_at)
    }

    /// Calls `signed_out` for each user whose sign-out is news.
    pub async fn read(&self, control: &Pool, signed_out: impl Fn(UserId)) -> Result<()> {
        let now = Timestamp::now();
        let since = self.read_at.lock().unwrap_or(now - LONGEST_LIFE);
        let mut after = (since - COMMITTED_WITHIN - CLOCKS_DIFFER_BY, UserId(0));
        loop {
            let page = sign_outs::page(control, after, READ_AT_ONCE).await?;
            for &(at, user) in &page {
                if self.last_of(user) < Some(at) {
                    self.users.write().insert(user, at);
                    signed_out(user);
                }
            }
            match page.get(READ_AT_ONCE - 1) {
                Some(&last) => after = last,
                None => break,
            }
        }
        *self.read_at.lock() = Some(now);
        Ok(())
    }

    pub fn forget_the_old(&self) {
        let oldest = Timestamp::now() - LONGEST_LIFE - CLOCKS_DIFFER_BY;
        self.users.write().retain(|_, at| *at > oldest);
    }
}
