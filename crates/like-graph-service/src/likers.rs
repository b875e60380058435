//! The reactions and the newest likers of items.
//!
//! They are believed only at their item's version, and versions are cached as counts are.

use fanfare_cache::{Budget, ByteSize, ItemCache, Key, Redis, Sizes, Snapshots};
use fanfare_db::{Error, Result};
use fanfare_like_store::archive::{damaged, report_damage};
use fanfare_like_store::{LOG, Like, ListOwner, Store, Total, scope};
use fanfare_model::engagement::Name;
use fanfare_model::{Invalid, ItemId};
use itertools::izip;

use crate::args::LikeArgs;
use crate::like_summary::LikeSummary;

/// Enough for the faces beside an item in a feed, and one more in case the viewer's has to go.
const BESIDE_AN_ITEM: usize = 11;
/// A first page of the default size, and one more to tell whether it is the last.
pub const FIRST_PAGE: usize = 51;

/// Enough for a short list and a dozen kinds of reaction.
const LARGEST_IN_MEMORY: usize = 512;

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
        let redis_written = sixteenths(1);
        let redis_only_read = sixteenths(1);
        let sizes = Sizes {
            memory: args.memory_size,
            redis_written,
            redis_only_read,
        };
        let versions = ItemCache::open(LOG, changes.shards, redis, sizes, budget).await?;
        Ok(Self {
            short_lists: Snapshots::new(
                &versions,
                redis,
                "recent_likers",
                sixteenths(10),
                2048,
                budget,
            )
            .with_memory(args.feed_memory().newest_likers, LARGEST_IN_MEMORY),
            first_pages: Snapshots::new(
                &versions,
                redis,
                "liker_pages",
                sixteenths(4),
                8192,
                budget,
            ),
            versions,
            reads,
        })
    }

    /// The version of each item that has one.
    pub async fn versions_of(&self, kind: &Name, ids: &[ItemId]) -> Result<Vec<Option<u64>>> {
        let load = |ids: Vec<ItemId>| {
            let store = self.reads.clone();
            let items = ids.into_iter().map(|id| (id, kind.clone())).collect();
            async move {
                let totals = store.totals(items).await?.into_iter();
                Ok(totals
                    .map(|((id, _), total)| (id, total.cached()))
                    .collect())
            }
        };
        let values = self.versions.read(&scope(kind), ids, load).await?;
        Ok(values
            .iter()
            .map(|value| Total::cached_version(value))
            .collect())
    }

    /// Each with up to `limit` likers, where `limit` is at most [`FIRST_PAGE`].
    pub async fn newest(
        &self,
        kind: &Name,
        ids: &[ItemId],
        limit: usize,
    ) -> Result<Vec<LikeSummary>> {
        let scope = scope(kind);
        let versions = self.versions_of(kind, ids).await?;
        let liked = izip!(0.., ids, versions)
            .filter_map(|(place, id, version)| Some((place, (Key::new(id.0, &scope), version?))));
        let (places, wanted): (Vec<usize>, Vec<_>) = liked.unzip();

        let (cache, depth) = if limit <= BESIDE_AN_ITEM {
            (&self.short_lists, BESIDE_AN_ITEM)
        } else {
            (&self.first_pages, FIRST_PAGE)
        };
        let values = cache.read(&wanted, |ids| {
            load(self.reads.clone(), kind.clone(), ids, depth)
        });
        let mut summaries = vec![LikeSummary::default(); ids.len()];
        for (place, value) in places.into_iter().zip(values.await?) {
            let summary = LikeSummary::decode(&value, limit);
            summaries[place] = summary.ok_or(Error::Corrupt("an item's likers in Redis"))?;
            // The replica that found the damage may have died before it stored the job.
            if summaries[place].is_damaged {
                report_damage(ListOwner::item(&(ids[place], kind.clone())));
            }
        }
        Ok(summaries)
    }

    /// The same for one item, where a list that cannot be read is an error.
    pub async fn first_page(&self, kind: &Name, id: ItemId, limit: usize) -> Result<Vec<Like>> {
        let summary = self
            .newest(kind, &[id], limit)
            .await?
            .pop()
            .unwrap_or_default();
        if summary.is_damaged {
            let owner = ListOwner::item(&(id, kind.clone()));
            return Err(damaged(&owner, "they are being healed"));
        }
        Ok(summary.likers)
    }
}

/// How many of an item's newest likers a call asks for.
pub fn wanted(likers: Option<usize>) -> Result<usize, Invalid> {
    let likers = Some(likers.unwrap_or(3)).filter(|&likers| likers < FIRST_PAGE);
    likers.ok_or_else(|| Invalid::field("likers", "likers is from 0 to 50"))
}

async fn load(store: Store, kind: Name, ids: Vec<u64>, depth: usize) -> Result<Vec<Vec<u8>>> {
    let item = |id: &u64| (ItemId(*id), kind.clone());
    let lists = store.newest_likers(&kind, &ids, depth).await?;
    let totals = store.totals(ids.iter().map(item).collect()).await?;
    let summary = |id| LikeSummary {
        reactions: totals
            .get(&item(id))
            .map(|total| total.likes.clone())
            .unwrap_or_default(),
        likers: lists
            .get(id)
            .into_iter()
            .flatten()
            .flatten()
            .copied()
            .collect(),
        is_damaged: lists.get(id).is_some_and(Result::is_err),
    };
    Ok(ids.iter().map(|id| summary(id).encode()).collect())
}
