//! One fold of a user's log at a time. Callers that come meanwhile find the work done.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use fanfare_model::UserId;
use tokio::sync::{Mutex, OwnedMutexGuard};

#[derive(Default)]
pub struct Turns(parking_lot::Mutex<HashMap<UserId, Weak<Mutex<()>>>>);

impl Turns {
    pub async fn take(&self, user: UserId) -> OwnedMutexGuard<()> {
        self.of(user).lock_owned().await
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
