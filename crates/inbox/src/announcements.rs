//! The messages to all users, held in memory so that they add no round trip to a sync.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fanfare_broadcast_store::announcements;
use fanfare_broadcast_store::broadcasts::{self, numbers};
use fanfare_db::{Cluster, Pool, Result};
use fanfare_model::messaging::State;
use fanfare_model::{MessageId, Timestamp};
use tokio::sync::{Mutex, watch};

use crate::log::{Entry, Kind};

const TRUSTED_FOR: Duration = Duration::from_secs(2);

pub struct Announcements {
    cluster: Cluster,
    current: watch::Sender<Arc<Snapshot>>,
    /// When `current` was last known to be so.
    confirmed_at: parking_lot::Mutex<Instant>,
    refreshing: Mutex<()>,
}

/// Everything up to `loaded_at`, and nothing after it.
#[derive(Default)]
pub struct Snapshot {
    /// How far a cursor may go: to `loaded_at`, but not past a later release's state.
    pub head: u64,
    loaded_at: u64,
    /// Goings-live and recalls, by number.
    changes: Vec<(u64, Entry)>,
    announcements: HashMap<MessageId, Announcement>,
    /// Ordinary broadcasts whose recall rows are still being sent.
    pub recalling: Vec<MessageId>,
}

pub struct Announcement {
    pub expires_at: Option<Timestamp>,
    /// As JSON.
    pub content: Arc<[u8]>,
}

impl Announcements {
    pub const POLL: Duration = Duration::from_millis(200);

    pub(crate) async fn open(cluster: Cluster) -> Result<Self> {
        let head = numbers::head(cluster.control()).await?;
        let snapshot = Snapshot::load(cluster.control(), head).await?;
        Ok(Self {
            cluster,
            current: watch::Sender::new(Arc::new(snapshot)),
            confirmed_at: Instant::now().into(),
            refreshing: Mutex::new(()),
        })
    }

    /// A replica that has lost touch shows no announcements, since any may have been recalled.
    pub(crate) fn snapshot(&self) -> Arc<Snapshot> {
        let current = self.current.borrow().clone();
        if self.confirmed_at.lock().elapsed() < TRUSTED_FOR {
            return current;
        }
        Arc::new(Snapshot { recalling: current.recalling.clone(), ..Snapshot::default() })
    }

    /// Resolves when there is something after `number` to tell a device.
    pub(crate) async fn passes(&self, number: u64) {
        _ = self.current.subscribe().wait_for(|it| it.after(number).next().is_some()).await;
    }

    /// Never fails, so that it is not backed off from and is current again as soon as it can be.
    pub async fn poll(&self) -> Result<()> {
        if let Err(error) = self.refresh().await {
            tracing::debug!(%error, "cannot read the announcements");
        }
        Ok(())
    }

    pub async fn start_due(&self) -> fanfare_broadcast_store::Result<()> {
        announcements::start_due(&self.cluster).await
    }

    pub async fn refresh(&self) -> Result<()> {
        let _only_one = self.refreshing.lock().await;
        let asked_at = Instant::now();
        let head = numbers::head(self.cluster.control()).await?;
        if head != self.current.borrow().loaded_at {
            self.current
                .send_replace(Arc::new(Snapshot::load(self.cluster.control(), head).await?));
        }
        *self.confirmed_at.lock() = asked_at;
        Ok(())
    }
}

impl Snapshot {
    /// The number was read first, so every change up to it has committed. Later ones wait for the next load.
    async fn load(control: &Pool, loaded_at: u64) -> Result<Self> {
        let current = announcements::current(control).await?;
        let unknown =
            current.iter().filter(|it| it.state == State::Unknown).filter_map(|it| it.live_number);
        let head = unknown.map(|number| number.saturating_sub(1)).fold(loaded_at, u64::min);
        let live: Vec<_> =
            current.iter().filter(|it| it.state == State::Live).map(|it| it.id).collect();
        let mut contents: HashMap<_, _> =
            broadcasts::readable(control, &live).await?.into_iter().collect();

        let mut snapshot = Self { head, loaded_at, ..Self::default() };
        let seen = |number: Option<u64>| number.filter(|&number| number <= loaded_at);
        for broadcast in current {
            let Some(live_at) = broadcast.live_at else {
                snapshot.recalling.push(broadcast.id.into());
                continue;
            };
            let entry = |kind| Entry::new(kind, broadcast.id.into(), broadcast.sender, live_at);
            if let Some(number) = seen(broadcast.recall_number) {
                snapshot.changes.push((number, entry(Kind::Recall)));
            } else if let Some((number, content)) =
                seen(broadcast.live_number).zip(contents.remove(&broadcast.id))
            {
                let (entry, expires_at) = (entry(Kind::Broadcast), broadcast.expires_at);
                snapshot.changes.push((number, entry));
                snapshot
                    .announcements
                    .insert(entry.id, Announcement { expires_at, content: content.into() });
            }
        }
        snapshot.changes.sort_unstable_by_key(|&(number, _)| number);
        Ok(snapshot)
    }

    /// What a device that has seen up to `number` has yet to hear.
    pub fn after(&self, number: u64) -> impl Iterator<Item = (u64, Entry)> {
        let unseen = &self.changes[self.changes.partition_point(|&(it, _)| it <= number)..];
        unseen
            .iter()
            .copied()
            .take_while(|&(number, _)| number <= self.head)
            .filter(|(_, entry)| entry.kind == Kind::Recall || self.is_live(entry.id))
    }

    pub fn live(&self) -> impl Iterator<Item = Entry> {
        self.changes.iter().map(|&(_, entry)| entry).filter(|entry| self.is_live(entry.id))
    }

    /// By this replica's clock, so expiry holds with no planner running.
    pub fn is_live(&self, id: MessageId) -> bool {
        self.get(id).is_some_and(|it| it.expires_at.is_none_or(|end| Timestamp::now() < end))
    }

    pub fn get(&self, id: MessageId) -> Option<&Announcement> {
        self.announcements.get(&id)
    }
}
