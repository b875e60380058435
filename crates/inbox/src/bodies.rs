//! Fetching the content that entries point to.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fanfare_broadcast_store::broadcasts;
use fanfare_db::{Cluster, Result};
use fanfare_model::{BroadcastId, MessageId, Timestamp, UserId};
use itertools::Itertools;
use moka::sync::Cache;

use crate::chat;
use crate::log::{Body, Entry};

/// How long any replica may go on showing a broadcast that has been withdrawn.
pub const STALE_FOR: Duration = Duration::from_millis(500);
const CACHE_BYTES: u64 = 32 << 20;

#[derive(Clone)]
pub struct StoredBody {
    pub json: Arc<[u8]>,
    pub expires_at: Option<Timestamp>,
    pub client_ref: Option<String>,
}

impl From<Arc<[u8]>> for StoredBody {
    fn from(json: Arc<[u8]>) -> Self {
        Self { json, expires_at: None, client_ref: None }
    }
}

pub struct Bodies {
    cluster: Cluster,
    /// Trusted only briefly, because any broadcast may be recalled.
    broadcasts: Cache<BroadcastId, Cached>,
}

#[derive(Clone)]
struct Cached {
    asked_at: Instant,
    /// `None` if recalled.
    json: Option<Arc<[u8]>>,
}

impl Bodies {
    pub fn new(cluster: Cluster) -> Self {
        let weigh = |_: &_, it: &Cached| 200 + it.json.as_ref().map_or(0, |json| json.len() as u32);
        let cache =
            Cache::builder().max_capacity(CACHE_BYTES).weigher(weigh).time_to_live(STALE_FOR);
        Self { cluster, broadcasts: cache.build() }
    }

    /// The bodies of the user's entries, but for those that have been withdrawn.
    pub async fn of(
        &self,
        user: UserId,
        entries: &[Entry],
        in_memory: impl Fn(MessageId) -> Option<StoredBody>,
    ) -> Result<HashMap<MessageId, StoredBody>> {
        let (mut bodies, mut copies, mut broadcasts) = (HashMap::new(), Vec::new(), Vec::new());
        for &Entry { kind, id, .. } in entries {
            match (kind.body(), in_memory(id)) {
                (None, _) => {}
                (Some(_), Some(body)) => drop(bodies.insert(id, body)),
                (Some(Body::Copy), None) => copies.push(id),
                (Some(Body::Broadcast), None) => broadcasts.push(BroadcastId(id.0)),
            }
        }
        for copy in chat::copies(&self.cluster, user, &copies).await? {
            bodies
                .insert(copy.id, StoredBody { client_ref: copy.client_ref, ..copy.content.into() });
        }
        for (id, json) in self.of_broadcasts(broadcasts).await? {
            bodies.extend(json.map(|json| (id.into(), json.into())));
        }
        Ok(bodies)
    }

    async fn of_broadcasts(
        &self,
        ids: Vec<BroadcastId>,
    ) -> Result<Vec<(BroadcastId, Option<Arc<[u8]>>)>> {
        let fresh = |id| {
            let cached = self.broadcasts.get(&id).filter(|it| it.asked_at.elapsed() < STALE_FOR);
            cached.map(|it| (id, it.json)).ok_or(id)
        };
        let (mut found, missing): (Vec<_>, Vec<_>) = ids.into_iter().map(fresh).partition_result();
        let asked_at = Instant::now();
        let mut read = HashMap::<_, _>::from_iter(
            broadcasts::readable(self.cluster.control(), &missing).await?,
        );
        for id in missing {
            let json = read.remove(&id).map(Arc::from);
            self.broadcasts.insert(id, Cached { asked_at, json: json.clone() });
            found.push((id, json));
        }
        Ok(found)
    }
}
