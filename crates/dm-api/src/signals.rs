//! What this replica's streams are told besides their inboxes' news. None of it is stored.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fanfare_model::messaging::Typing;
use fanfare_model::{Timestamp, UserId};
use parking_lot::Mutex;
use serde::Serialize;
use tokio::sync::broadcast;

/// A stream that falls further behind loses the oldest.
const KEPT: usize = 4;
/// Kafka keeps what was published while a replica could not reach it.
const TYPING_LASTS: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
pub enum Signal {
    Typing(Typist),
    SignedOut,
}

#[derive(Clone, Copy, Serialize)]
pub struct Typist {
    peer_id: UserId,
    user_id: UserId,
}

#[derive(Default)]
pub struct Signals(Mutex<HashMap<UserId, broadcast::Sender<Signal>>>);

pub struct Listener {
    all: Arc<Signals>,
    user: UserId,
    /// Empty only while being dropped.
    signals: Option<broadcast::Receiver<Signal>>,
}

impl Signals {
    pub fn listen(self: &Arc<Self>, user: UserId) -> Listener {
        let mut users = self.0.lock();
        let sender = users
            .entry(user)
            .or_insert_with(|| broadcast::Sender::new(KEPT));
        Listener {
            all: self.clone(),
            user,
            signals: Some(sender.subscribe()),
        }
    }

    pub fn send(&self, users: &[UserId], signal: Signal) {
        let listening = self.0.lock();
        for sender in users.iter().filter_map(|user| listening.get(user)) {
            _ = sender.send(signal);
        }
    }

    pub fn tell_of(
        &self,
        Typing {
            user_ids,
            peer_id,
            user_id,
            at,
        }: Typing,
    ) {
        if Timestamp::now().since(at) < TYPING_LASTS {
            self.send(&user_ids, Signal::Typing(Typist { peer_id, user_id }));
        }
    }
}

impl Listener {
    /// Gives `None` in the place of those that were lost.
    pub async fn next(&mut self) -> Option<Signal> {
        self.signals.as_mut()?.recv().await.ok()
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let mut users = self.all.0.lock();
        self.signals = None;
        if users
            .get(&self.user)
            .is_some_and(|sender| sender.receiver_count() == 0)
        {
            users.remove(&self.user);
        }
    }
}
