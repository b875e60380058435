//! Which of some users like each of some items.
//!
//! An item with few likes has its list read, and a popular one has each of the users looked up.
//! So the cost follows the smaller of the two.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use fanfare_db::Result;
use fanfare_model::engagement::Name;
use fanfare_model::{ItemId, UserId};
use itertools::Itertools;

use crate::archive::Series;
use crate::{Like, Owner, Side, Store};

/// Looking one user up costs about as much as reading this many entries of a list.
const ENTRIES_PER_LOOKUP: usize = 2;

impl Store {
    /// The likes that each item has from these users, newest first.
    ///
    /// Each item comes with about how many likes it has. A wrong figure costs only time.
    pub async fn likes_among(
        &self,
        kind: &Name,
        items: &[(ItemId, usize)],
        users: &BTreeSet<UserId>,
    ) -> Result<HashMap<ItemId, Vec<Like>>> {
        let too_long = ENTRIES_PER_LOOKUP * users.len() + 1;
        let short = items.iter().filter(|(_, likes)| *likes < too_long);
        let short = short.map(|(item, _)| item.0).collect_vec();
        let popular = items.iter().filter(|(_, likes)| *likes >= too_long);
        let mut popular = popular.map(|(item, _)| *item).collect_vec();

        let mut found = HashMap::<ItemId, Vec<Like>>::new();
        let lists = self.likers_of_each(kind, &short, Series::ById, too_long);
        for (item, likes) in lists.await? {
            let mut likes = likes?;
            if likes.len() == too_long {
                popular.push(ItemId(item));
            } else {
                likes.retain(|like| users.contains(&UserId(like.other)));
                found.insert(ItemId(item), likes);
            }
        }

        let owners = popular
            .iter()
            .map(|&item| Owner::item(&(item, kind.clone())));
        let pairs = owners.flat_map(|owner| users.iter().map(move |user| owner.pair(user.0)));
        for (pair, state) in self.edges(Side::Item, &pairs.collect_vec()).await? {
            let like = state.like().map(|reaction| Like {
                at: state.at,
                other: pair.user.0,
                reaction,
            });
            found.entry(pair.item).or_default().extend(like);
        }
        for likes in found.values_mut() {
            likes.sort_unstable_by_key(|like| Reverse((like.at, like.other)));
        }
        Ok(found)
    }
}
