//! Looking up which of some users like each of some items.

use std::collections::BTreeSet;

use fanfare_db::Result;
use fanfare_model::UserId;

use crate::{Edge, Item, Owner, Side, Store};

impl Store {
    /// The edges between these items and these users. It costs the same however many likes the items have.
    pub async fn edges_among(
        &self,
        items: BTreeSet<Item>,
        users: &BTreeSet<UserId>,
    ) -> Result<Vec<Edge>> {
        let totals = self.totals(items).await?;
        let mut found = Vec::new();
        // A packed item has a block of its own for nearly every user, where most users have one block for all items.
        for (side, has_blocks) in [(Side::Item, false), (Side::User, true)] {
            let items = totals.iter().filter(|(_, it)| it.has_blocks == has_blocks);
            let lists = items.map(|(item, _)| Owner::item(item));
            let pairs = lists.flat_map(|list| users.iter().map(move |user| list.pair(user.0)));
            found.extend(self.edges(side, &Vec::from_iter(pairs)).await?);
        }
        Ok(found)
    }
}
