//! Whether a user is in a set, mostly from memory.
//!
//! A test needs one chunk, which the last ids of the shard's chunks point to. Sets never change, so
//! both can be cached for good.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use fanfare_db::sql::list;
use fanfare_db::{Executor, Pool, Result, sql};
use fanfare_model::{Shard, UserId};
use fanfare_runtime::Batcher;
use itertools::Itertools;
use metrics::counter;
use moka::sync::Cache;
use uuid::Uuid;

use super::chunk;
use super::set::{ChunkKey, MISSING, select_chunks};

const CHUNK_BYTES: u64 = 64 << 20;
const LAST_ID_BYTES: u64 = 16 << 20;
const BYTES_FOR_AN_ENTRY: usize = 250;
const MAX_WAITING: usize = 768;
const USERS_AT_ONCE: usize = 50;

/// A user, and the sets to look for them in.
type Question = (UserId, Vec<Uuid>);

/// Runs one statement at a time, so that no crowd of readers can take the control server.
pub struct Membership(Batcher<Question, Result<Vec<bool>>>);

#[derive(Clone)]
struct Caches {
    control: Pool,
    last_ids: Cache<(Uuid, Shard), Arc<[UserId]>>,
    chunks: Cache<ChunkKey, Arc<[u8]>>,
}

impl Membership {
    pub fn new(control: Pool) -> Self {
        counter!("fanfare_audience_chunks_read_total").absolute(0);
        let caches = Caches {
            control,
            last_ids: cache(LAST_ID_BYTES),
            chunks: cache(CHUNK_BYTES),
        };
        Self(Batcher::fallible(
            MAX_WAITING,
            USERS_AT_ONCE,
            move |asked| caches.clone().answer(asked),
        ))
    }

    /// Whether each of the sets has the user. Give few, since each may bring a chunk of 16 KB.
    pub async fn test(&self, user: UserId, sets: Vec<Uuid>) -> Result<Vec<bool>> {
        self.0.submit((user, sets)).await?
    }
}

impl Caches {
    async fn answer(self, questions: Vec<Question>) -> Result<Vec<Vec<bool>>> {
        let tests = questions
            .iter()
            .flat_map(|(user, sets)| sets.iter().map(|&set| (set, *user)));
        let mut answers = self.test(&tests.collect_vec()).await?.into_iter();
        Ok(questions
            .iter()
            .map(|(_, sets)| answers.by_ref().take(sets.len()).collect())
            .collect())
    }

    async fn test(&self, tests: &[(Uuid, UserId)]) -> Result<Vec<bool>> {
        let last_ids = self
            .last_ids(tests.iter().map(|&(set, user)| (set, user.shard())))
            .await?;
        let chunk_of = |&(set, user): &(Uuid, UserId)| {
            let last_ids = last_ids.get(&(set, user.shard()))?;
            let number = last_ids.partition_point(|&last| last < user);
            (number < last_ids.len()).then_some((set, user.shard(), number as u64))
        };
        let chunks = self.chunks(tests.iter().filter_map(chunk_of)).await?;
        let has_user = |test @ &(_, user): &(_, UserId)| match chunk_of(test) {
            Some(key) => chunk::contains(chunks.get(&key).ok_or(MISSING)?, user),
            None => Ok(false),
        };
        tests.iter().map(has_user).collect()
    }

    async fn last_ids(
        &self,
        keys: impl Iterator<Item = (Uuid, Shard)>,
    ) -> Result<HashMap<(Uuid, Shard), Arc<[UserId]>>> {
        let (mut found, missing) = look_up(&self.last_ids, keys);
        let query = list(&missing).if_any(|keys| {
            sql!(
                "SELECT set_id, shard, last_id FROM id_chunks WHERE (set_id, shard) IN ({keys})",
                keys
            )
        });
        let rows: Vec<((Uuid, Shard), UserId)> = self.control.all(query).await?;
        let mut read = rows.into_iter().into_group_map();
        for key in missing {
            let ids: Arc<[UserId]> = read.remove(&key).into_iter().flatten().sorted().collect();
            self.last_ids.insert(key, ids.clone());
            found.insert(key, ids);
        }
        Ok(found)
    }

    async fn chunks(
        &self,
        keys: impl Iterator<Item = ChunkKey>,
    ) -> Result<HashMap<ChunkKey, Arc<[u8]>>> {
        let (mut found, missing) = look_up(&self.chunks, keys);
        counter!("fanfare_audience_chunks_read_total").increment(missing.len() as u64);
        for (key, ids) in self
            .control
            .all::<(ChunkKey, Vec<u8>)>(select_chunks(missing))
            .await?
        {
            let ids = Arc::<[u8]>::from(ids);
            self.chunks.insert(key, ids.clone());
            found.insert(key, ids);
        }
        Ok(found)
    }
}

fn cache<K: Hash + Eq + Send + Sync + 'static, T: Send + Sync + 'static>(
    bytes: u64,
) -> Cache<K, Arc<[T]>> {
    let weigh = |_: &K, values: &Arc<[T]>| (BYTES_FOR_AN_ENTRY + size_of_val(&**values)) as u32;
    Cache::builder().max_capacity(bytes).weigher(weigh).build()
}

/// What the cache has, and the keys that it lacks.
fn look_up<K, V>(cache: &Cache<K, V>, keys: impl Iterator<Item = K>) -> (HashMap<K, V>, Vec<K>)
where
    K: Copy + Hash + Eq + Send + Sync + 'static,
    V: Clone + Send + Sync + 'static,
{
    keys.unique()
        .map(|key| cache.get(&key).map(|cached| (key, cached)).ok_or(key))
        .partition_result()
}
