//! The broadcasts that are live, held in memory so that they add no round trip to a sync.

mod snapshot;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use fanfare_broadcast_store::broadcasts::Broadcast;
use fanfare_broadcast_store::{live, numbers};
use fanfare_db::map::CONTROL;
use fanfare_db::{Cluster, Result};
use fanfare_fleet::journal::RestoreWatch;
use tokio::sync::{Mutex, Notify, watch};
use tokio::time::timeout;

pub use self::snapshot::Snapshot;

const TRUSTED_FOR: Duration = Duration::from_secs(2);
/// A sync waits no longer than this to hear whether its cursor is ahead of the control tables.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Live {
    cluster: Cluster,
    current: watch::Sender<Arc<Snapshot>>,
    /// When `current` was last known to be so.
    confirmed_at: parking_lot::Mutex<Instant>,
    refreshing: Mutex<()>,
    restores: RestoreWatch,
    /// The control tables have been restored, and may lack a cancel or a recall.
    is_behind: AtomicBool,
    /// A message to all users is due to go live.
    due: Notify,
}

impl Live {
    pub const POLL: Duration = Duration::from_millis(250);

    pub(crate) async fn open(cluster: Cluster) -> Result<Self> {
        let (head, ..) = live::head(cluster.control()).await?;
        let snapshot = Snapshot::default().reload(cluster.control(), head).await?;
        Ok(Self {
            cluster,
            current: watch::Sender::new(Arc::new(snapshot)),
            confirmed_at: Instant::now().into(),
            refreshing: Mutex::new(()),
            restores: RestoreWatch::default(),
            is_behind: false.into(),
            due: Notify::new(),
        })
    }

    /// A replica that has lost touch shows and delivers nothing live, since any may have been recalled.
    pub(crate) fn snapshot(&self) -> Arc<Snapshot> {
        let current = self.current.borrow().clone();
        if self.confirmed_at.lock().elapsed() < TRUSTED_FOR && !self.is_behind.load(Relaxed) {
            return current;
        }
        Arc::new(current.with_nothing_live())
    }

    /// Resolves when there is something after `number` to tell a device.
    pub(crate) async fn passes(&self, number: u64) {
        _ = self
            .current
            .subscribe()
            .wait_for(|snapshot| snapshot.after(number).next().is_some())
            .await;
    }

    /// Whether a send on read after that number was live when this replica last heard.
    pub(crate) fn is_offering(&self, delivered_up_to: u64) -> bool {
        !self
            .current
            .borrow()
            .on_read_after(delivered_up_to)
            .is_empty()
    }

    /// Resolves when [`Self::is_offering`].
    pub(crate) async fn offers(&self, delivered_up_to: u64) {
        _ = self
            .current
            .subscribe()
            .wait_for(|snapshot| !snapshot.on_read_after(delivered_up_to).is_empty())
            .await;
    }

    /// Call this before saying that these broadcasts are live, and the next read here will have them.
    pub async fn catch_up_with(&self, broadcasts: &[Broadcast]) {
        let latest = broadcasts
            .iter()
            .filter_map(|broadcast| broadcast.live_number)
            .max();
        if latest > Some(self.current.borrow().loaded_at.number) {
            self.poll().await;
        }
    }

    /// Never fails, so that it is not backed off from and is current again as soon as it can be.
    pub async fn poll(&self) {
        if let Err(error) = self.refresh().await {
            tracing::debug!(%error, "cannot read the live broadcasts");
        }
    }

    /// Waits until a poll has found a message to all users whose time has come, and makes it live.
    pub async fn start_due(&self) -> fanfare_broadcast_store::Result<()> {
        self.due.notified().await;
        live::start_due(&self.cluster).await
    }

    /// As of this call, for a caller that stores something by it.
    pub(crate) async fn fresh_snapshot(&self) -> Result<Arc<Snapshot>> {
        self.refresh().await?;
        Ok(self.current.borrow().clone())
    }

    /// Whether the control tables have gone back to before this number. While they cannot be asked,
    /// the answer is no, and the number stays in the cursor to be asked about again.
    pub(crate) async fn is_ahead(&self, number: u64) -> bool {
        let is_unseen = || number > self.current.borrow().loaded_at.number;
        if !is_unseen() || self.confirmed_at.lock().elapsed() >= TRUSTED_FOR {
            return false;
        }
        let ask = async {
            self.refresh().await?;
            // Just after a failover, this replica's connections may still lead to the old primary.
            let control = self.cluster.control();
            Result::<_>::Ok(
                is_unseen() && !control.reconnect_if(numbers::has_reached(number)).await?,
            )
        };
        matches!(timeout(PATIENCE, ask).await, Ok(Ok(true)))
    }

    /// Calls that wait for their turn share the next look.
    async fn refresh(&self) -> Result<()> {
        let wanted_at = Instant::now();
        let _only_one = self.refreshing.lock().await;
        if *self.confirmed_at.lock() > wanted_at {
            return Ok(());
        }
        let asked_at = Instant::now();
        let (head, is_any_due, marks) = live::head(self.cluster.control()).await?;
        let is_behind = self.restores.is_behind(CONTROL, marks);
        self.is_behind.fetch_or(is_behind, Relaxed);
        if is_any_due && !is_behind {
            self.due.notify_one();
        }
        let known = self.current.borrow().clone();
        if head != known.loaded_at {
            let reloaded = known.reload(self.cluster.control(), head).await?;
            self.current.send_replace(Arc::new(reloaded));
        }
        self.is_behind.store(is_behind, Relaxed);
        *self.confirmed_at.lock() = asked_at;
        Ok(())
    }
}
