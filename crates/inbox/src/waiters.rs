//! The syncs and streams that are waiting on this replica.

use std::collections::HashMap;
use std::sync::Arc;

use fanfare_model::UserId;
use fanfare_runtime::CancellationToken;
use metrics::{Gauge, gauge};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use crate::{Error, Result};

pub struct Waiters {
    users: Mutex<HashMap<UserId, watch::Sender<()>>>,
    places: Arc<Semaphore>,
    count: Gauge,
    stop: CancellationToken,
}

pub struct Waiter {
    all: Arc<Waiters>,
    user: UserId,
    /// Empty only while being dropped.
    hints: Option<watch::Receiver<()>>,
    _place: OwnedSemaphorePermit,
}

impl Waiters {
    pub fn new(capacity: u32, stop: CancellationToken) -> Self {
        let (places, count) = (
            Arc::new(Semaphore::new(capacity as usize)),
            gauge!("fanfare_syncs_waiting"),
        );
        Self {
            users: Mutex::default(),
            places,
            count,
            stop,
        }
    }

    /// One of the places that `--max-waiting` gives to backends.
    pub fn place(&self) -> Result<OwnedSemaphorePermit> {
        self.places
            .clone()
            .try_acquire_owned()
            .or(Err(Error::TooManyWaiting))
    }

    /// Call this before the first read, so that nothing can arrive unnoticed between the two.
    pub fn register(self: &Arc<Self>, user: UserId, place: OwnedSemaphorePermit) -> Waiter {
        let hints = self.users.lock().entry(user).or_default().subscribe();
        self.count.increment(1);
        Waiter {
            all: self.clone(),
            user,
            hints: Some(hints),
            _place: place,
        }
    }

    /// Makes these users' waiting syncs look again.
    pub fn wake(&self, users: &[UserId]) {
        let waiting = self.users.lock();
        users
            .iter()
            .filter_map(|user| waiting.get(user))
            .for_each(|hint| hint.send_replace(()));
    }

    /// It is cancelled when the replica begins to drain.
    pub fn stopping(&self) -> &CancellationToken {
        &self.stop
    }
}

impl Waiter {
    /// Resolves at once if a hint has come since the last call.
    pub async fn woken(&mut self) {
        if let Some(hints) = &mut self.hints {
            _ = hints.changed().await;
        }
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut users = self.all.users.lock();
        self.hints = None;
        if users.get(&self.user).is_some_and(watch::Sender::is_closed) {
            users.remove(&self.user);
        }
        self.all.count.decrement(1);
    }
}
