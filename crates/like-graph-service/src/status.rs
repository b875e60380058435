//! "Has this user liked these?"
//!
//! The answer comes from a set in memory or Redis, believed only at the user's current version. That version
//! is read from MySQL after the request arrives, so users see their own changes on any replica.

use std::collections::HashMap;
use std::sync::Arc;

use fanfare_cache::{Budget, ItemCache, Key, Redis, Snapshots};
use fanfare_db::{PerGroup, Pool, Result};
use fanfare_like_store::{Store, Written, scope};
use fanfare_model::engagement::{Name, Reaction};
use fanfare_model::{ItemId, UserId};
use fanfare_runtime::Batcher;
use itertools::Itertools;

use crate::args::LikeArgs;
use crate::liked_set::{self, LikedSet};

const BUCKET_BYTES: usize = 16 << 10;
const LARGEST_IN_MEMORY: usize = 1024;
const MAX_WAITING: usize = 1024;
/// Transactions waiting to be reflected in Redis. One that is dropped costs its users a refill.
const MAX_UNFOLLOWED: usize = 64;

pub struct Status {
    reads: Store,
    budget: Budget,
    sets: Arc<Snapshots>,
    /// One query at a time to each server, however many ask, so these need no budget.
    versions: PerGroup<Batcher<UserId, Result<Option<u64>>>>,
    updates: Batcher<Written, ()>,
}

impl Status {
    pub fn new(
        args: &LikeArgs,
        reads: Store,
        versions: &Store,
        items: &ItemCache,
        redis: &Redis,
        budget: &Budget,
    ) -> Self {
        let sets = Snapshots::new(
            items,
            redis,
            "liked",
            args.redis_users_size,
            BUCKET_BYTES,
            budget,
        );
        let memory = args.feed_memory().viewers_likes;
        let sets = Arc::new(sets.with_memory(memory, LARGEST_IN_MEMORY));
        let shards = &versions.shards;
        let versions = PerGroup::new(shards.cluster(), shards.count(), |server| {
            let read = move |users| read_versions(server.clone(), users);
            Batcher::fallible(MAX_WAITING, MAX_WAITING, read)
        });
        let shared = sets.clone();
        let updates = Batcher::new(MAX_UNFOLLOWED, 8, move |batch| {
            advance(shared.clone(), batch)
        });
        Self {
            reads,
            budget: budget.clone(),
            sets,
            versions,
            updates,
        }
    }

    /// The reaction to each item, if the user likes it.
    pub async fn liked(
        &self,
        user: UserId,
        kind: &Name,
        ids: &[ItemId],
    ) -> Result<Vec<Option<Reaction>>> {
        let server = self.versions.of(self.reads.shards.of(user.0));
        let Some(version) = server.submit(user).await?? else {
            return Ok(vec![None; ids.len()]);
        };
        let load = |_| {
            let store = self.reads.clone();
            let kind = kind.clone();
            async move {
                let highest = store.highest_liked(user, &kind, liked_set::MAX_IDS).await?;
                Ok(vec![
                    LikedSet::of_highest(highest.iter().map(|like| (like.other, like.reaction)))
                        .encode(),
                ])
            }
        };
        let set = self
            .sets
            .read(&[(Key::new(user.0, &scope(kind)), version)], load)
            .await?;
        let set = LikedSet::decode(&set[0]);

        let below = ids
            .iter()
            .copied()
            .filter(|id| !set.covers(id.0))
            .collect_vec();
        let mut liked_below = HashMap::new();
        if !below.is_empty() {
            let _permit = self.budget.admit(below.len())?;
            liked_below = self.reads.liked_among(user, kind, &below).await?;
        }
        Ok(ids
            .iter()
            .map(|id| set.reaction(id.0).or_else(|| liked_below.get(id).copied()))
            .collect())
    }

    /// Brings the cached sets along with a transaction, in the background.
    pub fn follow(&self, written: Written) {
        drop(self.updates.submit(written));
    }
}

async fn read_versions(server: Pool, users: Vec<UserId>) -> Result<Vec<Option<u64>>> {
    let versions = Store::user_versions(&server, &users).await?;
    Ok(users
        .iter()
        .map(|user| versions.get(user).copied())
        .collect())
}

async fn advance(sets: Arc<Snapshots>, batch: Vec<Written>) -> Vec<()> {
    let mut keys = Vec::new();
    let mut steps = Vec::new();
    for written in &batch {
        let by_set = written
            .events
            .iter()
            .into_group_map_by(|event| (event.user_id, &event.kind));
        for ((user, kind), events) in by_set {
            if let Some(advance) = written.users.get(&user).filter(|advance| advance.from > 0) {
                keys.push((Key::new(user.0, &scope(kind)), advance.from));
                steps.push((advance.to, events));
            }
        }
    }
    let next = |position: usize, set: &[u8]| {
        let (version, events) = &steps[position];
        let mut set = LikedSet::decode(set);
        events
            .iter()
            .for_each(|event| set.set(event.item_id.0, event.reaction));
        (*version, set.encode())
    };
    sets.advance(&keys, next).await;
    vec![(); batch.len()]
}
