//! The newest likers of items.
//!
//! Lists in Redis are believed only at their item's version, and versions are cached as counts are.

use fanfare_cache::{Budget, ByteSize, ItemCache, Key, Redis, Sizes, Snapshots};
use fanfare_db::Result;
use fanfare_like_store::{Entry, LOG, Store, Total, scope};
use fanfare_model::engagement::Name;
use fanfare_model::{ItemId, Timestamp};
use itertools::Itertools;

use crate::args::LikeArgs;

/// Enough for the faces beside an item in a feed.
const BESIDE_AN_ITEM: usize = 10;
/// A first page of the default size, and one more to tell whether it is the last.
pub const FIRST_PAGE: usize = 51;

pub struct Likers {
    pub versions: ItemCache,
    reads: Store,
    short_lists: Snapshots,
    first_pages: Snapshots,
}

impl Likers {
    pub async fn open(
        args: &LikeArgs,
        reads: Store,
        changes: Store,
        redis: &Redis,
        budget: &Budget,
    ) -> Result<Self> {
        let sixteenths = |share: u64| ByteSize(args.redis_items_size.as_u64() / 16 * share);
        let (redis_written, redis_only_read) = (sixteenths(1), sixteenths(1));
        let sizes = Sizes { memory: args.memory_size, redis_written, redis_only_read };
        Ok(Self {
            versions: ItemCache::open(LOG, changes.shards, redis, sizes, budget).await?,
            short_lists: Snapshots::new(redis, "recent_likers", sixteenths(10), 2048, budget),
            first_pages: Snapshots::new(redis, "liker_pages", sixteenths(4), 8192, budget),
            reads,
        })
    }

    /// Up to `limit` likers of each item, newest first, where `limit` is at most [`FIRST_PAGE`].
    pub async fn newest(
        &self,
        kind: &Name,
        ids: &[ItemId],
        limit: usize,
    ) -> Result<Vec<Vec<Entry>>> {
        let mut lists = vec![Vec::new(); ids.len()];
        if limit == 0 {
            return Ok(lists);
        }
        let scope = scope(kind);
        let versions = self.versions.read(&scope, ids, |ids| {
            let (store, items) = (self.reads.clone(), ids.into_iter().map(|id| (id, kind.clone())));
            let items = items.collect();
            async move {
                let totals = store.totals(items).await?.into_iter();
                Ok(totals.map(|((id, _), total)| (id, total.cached())).collect())
            }
        });
        let liked = versions.await?.into_iter().enumerate().filter_map(|(place, version)| {
            Some((place, (Key::new(ids[place].0, &scope), Total::cached_version(&version)?)))
        });
        let (places, wanted): (Vec<_>, Vec<_>) = liked.unzip();

        let (cache, depth) = if limit <= BESIDE_AN_ITEM {
            (&self.short_lists, BESIDE_AN_ITEM)
        } else {
            (&self.first_pages, FIRST_PAGE)
        };
        let values = cache.read(&wanted, |ids| {
            let (store, kind) = (self.reads.clone(), kind.clone());
            async move {
                let lists = store.newest_likers(&kind, &ids, depth).await?;
                Ok(ids
                    .iter()
                    .map(|id| lists.get(id).map_or_else(Vec::new, |it| encode(it)))
                    .collect())
            }
        });
        for (place, value) in places.into_iter().zip(values.await?) {
            lists[place] = decode(&value).take(limit).collect();
        }
        Ok(lists)
    }
}

fn encode(entries: &[Entry]) -> Vec<u8> {
    entries
        .iter()
        .flat_map(|(at, id)| [at.micros().to_le_bytes(), id.to_le_bytes()])
        .flatten()
        .collect()
}

fn decode(bytes: &[u8]) -> impl Iterator<Item = Entry> {
    let words = bytes.as_chunks().0.iter().tuples();
    words.map(|(&at, &id)| (Timestamp::from_micros(i64::from_le_bytes(at)), u64::from_le_bytes(id)))
}
