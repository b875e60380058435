//! Reading a stored set.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use fanfare_db::sql::list;
use fanfare_db::{Error, Executor, Pool, Result, Sql, from_json, sql, union};
use fanfare_model::{Shard, Timestamp, UserId};
use futures::{StreamExt, stream};
use uuid::Uuid;

use super::{Member, Members, chunk};

const CHUNKS_PER_READ: usize = 25;
/// How long a set that nothing refers to is kept, for whoever is still writing or reading it.
pub(super) const GRACE: Duration = Duration::from_hours(24);

#[derive(Debug, Clone)]
pub struct IdSet {
    pub id: Uuid,
    /// How many members each shard has.
    pub sizes: Arc<[u64]>,
}

/// Some of one shard's members, by their offsets.
#[derive(Debug, Clone)]
pub struct Span {
    pub set: Uuid,
    pub shard: Shard,
    pub offsets: Range<u64>,
}

impl Span {
    fn chunks(&self) -> impl Iterator<Item = ChunkKey> + use<> {
        let (set, shard) = (self.set, self.shard);
        let numbers = self.offsets.start / chunk::IDS..self.offsets.end.div_ceil(chunk::IDS);
        numbers.map(move |number| (set, shard, number))
    }
}

/// A set, a shard, and the number of a chunk there.
pub(super) type ChunkKey = (Uuid, Shard, u64);

pub(super) const MISSING: Error = Error::Corrupt("part of a stored set of ids is missing");

impl IdSet {
    pub async fn load(pool: &Pool, id: Uuid) -> Result<Self> {
        let sizes: Vec<u8> = pool
            .one(sql!("SELECT sizes FROM id_sets WHERE id = {id}", id))
            .await?;
        Ok(Self {
            id,
            sizes: from_json(&sizes)?,
        })
    }

    pub fn size(&self) -> u64 {
        self.sizes.iter().sum()
    }

    /// The same set, cut to the first so many members of each shard.
    pub fn prefix(&self, lengths: impl IntoIterator<Item = (Shard, u64)>) -> Self {
        let lengths: HashMap<_, _> = lengths.into_iter().collect();
        let cut = |(shard, &size): (Shard, &u64)| {
            lengths.get(&shard).map_or(0, |&length| size.min(length))
        };
        let sizes = Shard::inboxes().zip(self.sizes.iter()).map(cut);
        Self {
            id: self.id,
            sizes: sizes.collect(),
        }
    }

    /// All of it in order, up to `length` members at a time.
    pub fn spans(&self, length: u64) -> impl Iterator<Item = Span> + use<> {
        let set = self.id;
        Shard::inboxes()
            .zip(self.sizes.to_vec())
            .flat_map(move |(shard, size)| {
                let starts = (0..size).step_by(length as usize);
                starts.map(move |start| Span {
                    set,
                    shard,
                    offsets: start..size.min(start + length),
                })
            })
    }

    pub fn members(&self, pool: &Pool) -> Members {
        let (chunks, pool) = (self.spans(chunk::IDS), pool.clone());
        let batches = stream::iter(chunks)
            .chunks(CHUNKS_PER_READ)
            .then(move |spans| {
                let pool = pool.clone();
                async move {
                    Ok(read(&pool, &spans)
                        .await?
                        .into_iter()
                        .flatten()
                        .map(Member)
                        .collect())
                }
            });
        batches.boxed()
    }

    /// Where the user stands among the members of their shard, in those of the sets that have them.
    pub async fn offsets_of(
        pool: &Pool,
        sets: &[Uuid],
        user: UserId,
    ) -> Result<HashMap<Uuid, u64>> {
        let chunk_of = |set| {
            sql!(
                "SELECT set_id, number, ids FROM id_chunks
                 WHERE set_id = {set} AND shard = {shard} AND last_id >= {user} ORDER BY number LIMIT 1",
                set, user, shard = user.shard(),
            )
        };
        let mut offsets = HashMap::new();
        for (set, number, ids) in pool
            .all::<(Uuid, u64, Vec<u8>)>(union(sets.iter().map(chunk_of)))
            .await?
        {
            if let Ok(index) = chunk::decode(user.shard(), &ids)?.binary_search(&user) {
                offsets.insert(set, number * chunk::IDS + index as u64);
            }
        }
        Ok(offsets)
    }

    /// Lets housekeeping remove the set after `grace`, if nothing refers to it by then.
    pub(crate) fn review(id: Uuid, grace: Duration) -> Sql {
        sql!(
            "UPDATE id_sets SET review_at = {at} WHERE id = {id}",
            id,
            at = Timestamp::now() + grace
        )
    }

    pub fn release_all(ids: &[Uuid]) -> Sql {
        list(ids).if_any(|ids| {
            sql!(
                "UPDATE id_sets SET review_at = {at} WHERE id IN ({ids})",
                ids,
                at = Timestamp::now() + GRACE
            )
        })
    }

    pub fn release(id: Uuid) -> Sql {
        Self::review(id, GRACE)
    }
}

/// The ids of each span, in one query.
pub async fn read(pool: &Pool, spans: &[Span]) -> Result<Vec<Vec<UserId>>> {
    let keys: BTreeSet<_> = spans.iter().flat_map(Span::chunks).collect();
    let mut chunks = HashMap::new();
    for (key, ids) in pool.all::<(ChunkKey, Vec<u8>)>(select_chunks(keys)).await? {
        chunks.insert(key, chunk::decode(key.1, &ids)?);
    }
    let ids_of = |span: &Span| {
        let (skip, count) = (
            span.offsets.start % chunk::IDS,
            span.offsets.end - span.offsets.start,
        );
        let ids = span
            .chunks()
            .map_while(|key| chunks.get(&key))
            .flatten()
            .copied();
        let ids: Vec<_> = ids.skip(skip as usize).take(count as usize).collect();
        if ids.len() as u64 == count {
            Ok(ids)
        } else {
            Err(MISSING)
        }
    };
    spans.iter().map(ids_of).collect()
}

pub(super) fn select_chunks(keys: impl IntoIterator<Item = ChunkKey>) -> Sql {
    list(keys).if_any(|keys| sql!(
        "SELECT set_id, shard, number, ids FROM id_chunks WHERE (set_id, shard, number) IN ({keys})",
        keys,
    ))
}
