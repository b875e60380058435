//! Fetching the content that entries point to.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fanfare_audience::values;
use fanfare_broadcast_store::broadcasts::{self, Readable};
use fanfare_chat::{copies, reactions};
use fanfare_db::{Cluster, Result};
use fanfare_model::messaging::MessageReaction;
use fanfare_model::{BroadcastId, MessageId, Timestamp, UserId};
use fanfare_shard::log::{Body, Entry};
use itertools::Itertools;
use moka::sync::Cache;

/// How long any replica may go on showing a broadcast as it was before an edit or a recall.
pub const STALE_FOR: Duration = Duration::from_millis(500);
const CACHE_BYTES: u64 = 32 << 20;

#[derive(Clone)]
pub struct StoredBody {
    pub json: Arc<[u8]>,
    pub expires_at: Option<Timestamp>,
    pub client_ref: Option<String>,
    pub reactions: Vec<MessageReaction>,
}

impl StoredBody {
    /// About what it takes up in a reply.
    pub fn bytes(&self) -> usize {
        self.json.len() + 80 * self.reactions.len()
    }
}

impl From<Arc<[u8]>> for StoredBody {
    fn from(json: Arc<[u8]>) -> Self {
        Self {
            json,
            expires_at: None,
            client_ref: None,
            reactions: Vec::new(),
        }
    }
}

pub struct Bodies {
    cluster: Cluster,
    /// Trusted only briefly, because any broadcast may be edited or recalled.
    broadcasts: Cache<BroadcastId, Cached>,
}

#[derive(Clone)]
struct Cached {
    asked_at: Instant,
    /// `None` if recalled.
    content: Option<Readable>,
}

impl Bodies {
    pub fn new(cluster: Cluster) -> Self {
        let weigh = |_: &_, cached: &Cached| {
            200 + cached.content.as_ref().map_or(0, Readable::bytes) as u32
        };
        let cache = Cache::builder()
            .max_capacity(CACHE_BYTES)
            .weigher(weigh)
            .time_to_live(STALE_FOR);
        Self {
            cluster,
            broadcasts: cache.build(),
        }
    }

    /// The bodies of the user's entries, but for those that have been withdrawn.
    pub async fn of(
        &self,
        user: UserId,
        entries: &[Entry],
        in_memory: impl Fn(MessageId) -> Option<StoredBody>,
    ) -> Result<HashMap<MessageId, StoredBody>> {
        let mut bodies = HashMap::new();
        let mut copies = Vec::new();
        let mut broadcasts = Vec::new();
        for &Entry { kind, id, .. } in entries {
            match (kind.body(), in_memory(id)) {
                (None, _) => {}
                // A user who has deleted a message to all users has a tombstone of it.
                (Some(_), Some(body)) => {
                    bodies.insert(id, body);
                    copies.push(id);
                }
                (Some(Body::Copy), None) => copies.push(id),
                (Some(Body::Broadcast), None) => broadcasts.push(BroadcastId(id.0)),
            }
        }
        let home = self.cluster.shard(user.shard());
        let copies = copies::for_showing(home, user, &copies).await?;
        let with_reactions = copies.iter().filter(|(_, has_reactions)| *has_reactions);
        let mut reactions = reactions::on(
            home,
            &with_reactions.map(|(copy, _)| copy.key()).collect_vec(),
        )
        .await?;
        for (copy, _) in copies {
            if copy.is_tombstone() {
                bodies.remove(&copy.id);
            } else {
                bodies.insert(
                    copy.id,
                    StoredBody {
                        reactions: reactions.remove(&copy.key()).unwrap_or_default(),
                        client_ref: copy.client_ref,
                        ..copy.content.into()
                    },
                );
            }
        }
        let mut templates = Vec::new();
        for (id, content) in self.of_broadcasts(broadcasts).await? {
            match content {
                Some(Readable::Plain(json)) => drop(bodies.insert(id.into(), json.into())),
                Some(Readable::Personal(template)) => templates.push((id, template)),
                None => {}
            }
        }
        let lists = templates
            .iter()
            .map(|(_, template)| template.list)
            .unique()
            .collect_vec();
        let values = values::of(&self.cluster, user, &lists).await?;
        for (id, template) in templates {
            bodies.insert(
                id.into(),
                Arc::<[u8]>::from(template.fill(values.get(&template.list))).into(),
            );
        }
        Ok(bodies)
    }

    async fn of_broadcasts(
        &self,
        ids: Vec<BroadcastId>,
    ) -> Result<Vec<(BroadcastId, Option<Readable>)>> {
        let fresh = |id| {
            let cached = self
                .broadcasts
                .get(&id)
                .filter(|cached| cached.asked_at.elapsed() < STALE_FOR);
            cached.map(|cached| (id, cached.content)).ok_or(id)
        };
        let (mut found, missing): (Vec<_>, Vec<_>) =
            ids.into_iter().unique().map(fresh).partition_result();
        let asked_at = Instant::now();
        let mut read = broadcasts::readable(self.cluster.control(), &missing).await?;
        for id in missing {
            let content = read.remove(&id);
            self.broadcasts.insert(
                id,
                Cached {
                    asked_at,
                    content: content.clone(),
                },
            );
            found.push((id, content));
        }
        Ok(found)
    }
}
