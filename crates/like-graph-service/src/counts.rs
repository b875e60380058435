//! The counts on a feed page: hot items' from memory, and the others' from counter-service.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use fanfare_cache::{ByteSize, Key, Replica};
use fanfare_like_store::scope;
use fanfare_model::ItemId;
use fanfare_model::engagement::Name;
use fanfare_runtime::Monitor;
use itertools::izip;
use metrics::{Counter, counter, gauge};
use tokio::time::sleep;

use crate::counter_client::{CounterClient, Refused};
use crate::item_counts::PackedCounts;

const READS: &str = "fanfare_cache_reads_total";
const FOLLOWING_PAUSE: Duration = Duration::from_millis(100);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// A replica that serves no feed pages has no use for the changes.
const IDLE_AFTER: Duration = Duration::from_mins(1);

pub struct Counts {
    client: Option<CounterClient>,
    memory: Replica,
    was_read: AtomicBool,
    monitor: Monitor,
    /// Items answered by memory, and by counter-service.
    answered: [Counter; 2],
}

impl Counts {
    pub fn new(client: Option<CounterClient>, memory: ByteSize) -> Self {
        counter!("fanfare_counter_service_errors_total").absolute(0);
        Self {
            client,
            memory: Replica::new(memory),
            was_read: AtomicBool::new(false),
            monitor: Monitor::of("counter-service"),
            answered: ["memory", "counter-service"]
                .map(|tier| counter!(READS, "cache" => "feed_counts", "tier" => tier)),
        }
    }

    /// Each item's counts, or none at all.
    pub async fn of(&self, kind: &Name, ids: &[ItemId]) -> Vec<PackedCounts> {
        let Some(client) = &self.client else {
            return Vec::new();
        };
        self.was_read.store(true, Ordering::Relaxed);
        let scope = scope(kind);
        let now = Instant::now();
        let mut values = vec![PackedCounts::default(); ids.len()];
        let mut misses = Vec::new();
        for (place, id) in ids.iter().enumerate() {
            match self.memory.get(Key::new(id.0, &scope), now) {
                Ok(value) => values[place] = PackedCounts(value),
                Err(miss) => misses.push((place, miss)),
            }
        }
        self.answered[0].increment((ids.len() - misses.len()) as u64);
        if misses.is_empty() {
            return values;
        }
        let answers = client
            .counts(
                kind,
                &Vec::from_iter(misses.iter().map(|&(place, _)| ids[place])),
            )
            .await;
        self.monitor.observe(&answers);
        let Ok(answers) = answers else {
            counter!("fanfare_counter_service_errors_total").increment(1);
            return Vec::new();
        };
        self.answered[1].increment(misses.len() as u64);
        for ((place, miss), answer) in izip!(misses, answers) {
            self.memory.fill(miss, &answer.0, Instant::now());
            values[place] = answer;
        }
        values
    }

    /// Keeps memory true. While it cannot, every page asks.
    pub async fn follow(&self) {
        let Some(client) = &self.client else {
            return std::future::pending().await;
        };
        let is_following = gauge!("fanfare_feed_follows_counts");
        let mut cursor = String::new();
        let mut last_read = None;
        loop {
            sleep(FOLLOWING_PAUSE).await;
            let asked = Instant::now();
            if self.was_read.swap(false, Ordering::Relaxed) {
                last_read = Some(asked);
            }
            if last_read.is_none_or(|read| asked - read >= IDLE_AFTER) {
                is_following.set(0);
                self.memory.forget();
                cursor.clear();
                continue;
            }
            let changes = client.changes(&cursor).await;
            is_following.set(u8::from(changes.is_ok()));
            match changes {
                Ok(changes) => {
                    let items = changes.items.into_iter().map(|item| {
                        let key = Key::new(item.id.0, &scope(&item.r#type));
                        (key, item.counts.0)
                    });
                    self.memory.follow(items.collect(), asked, Instant::now());
                    cursor = changes.next_cursor;
                }
                Err(error) => {
                    // The cursor is of no more use once it is refused. An outage may leave it good.
                    let refusal = error.downcast_ref();
                    if refusal.is_some_and(|Refused(status)| !status.is_server_error()) {
                        self.memory.forget();
                        cursor.clear();
                    }
                    sleep(PAUSE_AFTER_FAILURE).await;
                }
            }
        }
    }
}
