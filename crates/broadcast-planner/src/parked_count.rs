//! Keeping count of the queued sends or triggers that are parked until a shard is well again.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use fanfare_runtime::Polling;
use metrics::gauge;

/// Once this many are parked, their whole topic waits.
const CAPACITY: u64 = 1_000_000;
const PAUSE_WHILE_PARKED: Duration = Duration::from_secs(1);

pub struct ParkedCount {
    count: AtomicU64,
    gauge_name: &'static str,
    /// Only the leader parks, so this hears of all that is parked, unless a former leader did it.
    pub draining: Polling,
}

impl ParkedCount {
    pub fn new(gauge_name: &'static str, pause_while_empty: Duration) -> Self {
        Self {
            count: AtomicU64::new(0),
            gauge_name,
            draining: Polling::new(PAUSE_WHILE_PARKED, pause_while_empty),
        }
    }

    pub fn has_room(&self) -> bool {
        self.count.load(Relaxed) < CAPACITY
    }

    pub fn add(&self, newly_parked: usize) {
        self.count.fetch_add(newly_parked as u64, Relaxed);
        if newly_parked > 0 {
            self.draining.note_activity();
        }
    }

    /// Replaces the running count with one that was read from MySQL.
    pub fn set(&self, count: u64) {
        self.count.store(count, Relaxed);
        gauge!(self.gauge_name).set(count as f64);
        if count > 0 {
            self.draining.note_activity();
        }
    }
}

/// A planner that no longer leads must not go on reporting its last count.
impl Drop for ParkedCount {
    fn drop(&mut self) {
        gauge!(self.gauge_name).set(0);
    }
}
