//! One fold of a user's log at a time. Callers that come meanwhile find the work done.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use fanfare_model::UserId;
use tokio::sync::{Mutex, OwnedMutexGuard};

#[derive(Default)]
pub struct Turns(parking_lot::Mutex<HashMap<UserId, Weak<Mutex<()>>>>);

impl Turns {
    /// Also says whether another fold had to end first.
    pub async fn take(&self, user: UserId) -> (OwnedMutexGuard<()>, bool) {
        let turn = self.of(user);
        match turn.clone().try_lock_owned() {
            Ok(turn) => (turn, false),
            Err(_) => (turn.lock_owned().await, true),
        }
    }

    fn of(&self, user: UserId) -> Arc<Mutex<()>> {
        let mut users = self.0.lock();
        users.get(&user).and_then(Weak::upgrade).unwrap_or_else(|| {
            // Instead of growing, which keeps the map as small as the folds in progress.
            if users.len() == users.capacity() {
                users.retain(|_, turn| turn.strong_count() > 0);
            }
            let turn = Arc::default();
            users.insert(user, Arc::downgrade(&turn));
            turn
        })
    }
}
