//! Looking up which of some users like each of some items.

use std::collections::BTreeSet;

use fanfare_db::sql::list;
use fanfare_db::{Result, sql, union};
use fanfare_model::engagement::Name;
use fanfare_model::{ItemId, Timestamp, UserId};
use itertools::Itertools;

use crate::schema::totals;
use crate::{Entry, Pair, Side, Store};

impl Store {
    /// The likes of these items by these users. It costs the same however many likes the items have.
    pub async fn likes_among(
        &self,
        kind: &Name,
        items: Vec<ItemId>,
        users: &BTreeSet<UserId>,
    ) -> Result<Vec<(ItemId, Entry)>> {
        if users.is_empty() {
            return Ok(Vec::new());
        }
        // A row with no like says that the item has blocks, and that its live rows are not all.
        let rows_or_blocks = |item: ItemId| {
            let shard = self.shards.of(item.0);
            let rows = sql!(
                "SELECT item_id, changed_at, user_id FROM {edges} FORCE INDEX (PRIMARY)
                 WHERE item_id = {item} AND type = {kind} AND user_id IN ({users}) AND liked = 1",
                edges = Side::Item.table(shard),
                item,
                kind,
                users = list(users),
            );
            let blocks = sql!(
                "SELECT item_id, NULL, NULL FROM {totals}
                 WHERE item_id = {item} AND type = {kind} AND has_blocks",
                totals = totals(shard),
                item,
                kind,
            );
            [rows, blocks]
        };
        let query = |items: Vec<ItemId>| union(items.into_iter().flat_map(rows_or_blocks));
        let rows: Vec<(ItemId, Option<Timestamp>, Option<u64>)> = self
            .shards
            .read_by_server(items, |item| item.0, query)
            .await?;
        let packed = rows.iter().filter(|(_, at, _)| at.is_none());
        let packed = BTreeSet::from_iter(packed.map(|&(item, ..)| item));
        let unpacked = rows.into_iter().filter(|(item, ..)| !packed.contains(item));
        let unpacked = unpacked.filter_map(|(item, at, user)| Some((item, at.zip(user)?)));

        // Such an item has another block for nearly every user, where most users have one block for all items.
        let pairs = users
            .iter()
            .cartesian_product(&packed)
            .map(|(&user, &item)| Pair {
                user,
                kind: kind.clone(),
                item,
            });
        let edges = self.edges(Side::User, &pairs.collect_vec()).await?;
        let likes = edges.into_iter().filter(|(_, state)| state.liked);
        let likes = likes.map(|(pair, state)| (pair.item, (state.at, pair.user.0)));
        Ok(unpacked.chain(likes).collect())
    }
}
