//! Which of some users like each of some items.
//!
//! An item with few likes has its whole list read, and kept in memory for the next viewer. A popular one
//! has each of the users looked up. So the cost follows the smaller of the two.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use fanfare_cache::{Budget, ByteSize};
use fanfare_db::Result;
use fanfare_like_store::{Entry, Item, Store};
use fanfare_model::engagement::Name;
use fanfare_model::{ItemId, UserId};
use itertools::{Itertools, izip};
use moka::sync::Cache;

use crate::likers::Likers;
use crate::read_cost;

/// A list is read whole if it has up to this many likes for each of the users.
const LIKES_PER_USER: usize = 8;
/// What memory takes for a list besides its entries.
const BYTES_BESIDE_A_LIST: usize = 256;

pub struct Among {
    likers: Arc<Likers>,
    reads: Store,
    budget: Budget,
    lists: Cache<Item, Arc<List>>,
}

/// All of an item's likers, believed only at this version.
struct List {
    version: u64,
    /// Lowest id first.
    likes: Vec<Entry>,
}

impl List {
    fn among(&self, users: &BTreeSet<UserId>) -> Vec<Entry> {
        let likes = self.likes.iter();
        let both = likes.merge_join_by(users, |(_, liker), user| liker.cmp(&user.0));
        both.filter_map(|pair| Some(*pair.both()?.0)).collect()
    }
}

impl Among {
    pub fn new(likers: Arc<Likers>, reads: Store, budget: Budget, memory: ByteSize) -> Self {
        let bytes = |_: &Item, list: &Arc<List>| {
            (BYTES_BESIDE_A_LIST + size_of_val(&list.likes[..])) as u32
        };
        let lists = Cache::builder()
            .max_capacity(memory.as_u64())
            .weigher(bytes);
        Self {
            likers,
            reads,
            budget,
            lists: lists.build(),
        }
    }

    /// The likes that each item has from these users, newest first. One that has none may be left out.
    pub async fn find(
        &self,
        kind: &Name,
        ids: &[ItemId],
        users: &BTreeSet<UserId>,
    ) -> Result<HashMap<ItemId, Vec<Entry>>> {
        let ids = ids.iter().copied().unique().collect_vec();
        let versions = self.likers.versions_of(kind, &ids).await?;
        let summaries = self.likers.newest(kind, &ids, 0).await?;
        let era = u64::from(self.likers.versions.era());
        let too_long = LIKES_PER_USER * users.len() + 1;

        let mut found = HashMap::new();
        let mut unread = HashMap::new();
        let mut popular = Vec::new();
        let mut lookups = 0;
        for (id, version, summary) in izip!(ids, versions, summaries) {
            let (item, likes) = (
                (id, kind.clone()),
                summary.reactions.sum().unsigned_abs() as usize,
            );
            let Some(version) = version.filter(|_| likes > 0).map(|version| version ^ era) else {
                continue;
            };
            if let Some(list) = self
                .lists
                .get(&item)
                .filter(|cached| cached.version == version)
            {
                found.insert(id, list.among(users));
            } else if likes < too_long {
                lookups += read_cost::of_range(likes);
                unread.insert(id.0, version);
            } else {
                lookups += users.len();
                popular.push(id);
            }
        }

        let _permit = self.budget.admit(lookups)?;
        let ids = unread.keys().copied().collect_vec();
        for (id, likes) in self.reads.highest_likers(kind, &ids, too_long).await? {
            let (item, likes) = ((ItemId(id), kind.clone()), likes?);
            // It may have grown since it was counted.
            if likes.len() == too_long {
                popular.push(item.0);
            } else if let Some(&version) = unread.get(&id) {
                let likes = likes
                    .iter()
                    .rev()
                    .map(|like| (like.at, like.other))
                    .collect();
                let list = List { version, likes };
                found.insert(item.0, list.among(users));
                self.lists.insert(item, Arc::new(list));
            }
        }
        for (item, like) in self.reads.likes_among(kind, popular, users).await? {
            found.entry(item).or_insert_with(Vec::new).push(like);
        }
        for likes in found.values_mut() {
            likes.sort_unstable_by_key(|&like| Reverse(like));
        }
        Ok(found)
    }
}
