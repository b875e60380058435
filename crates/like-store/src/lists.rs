//! Reading a user's likes and an item's likers.

use std::collections::HashMap;

use fanfare_db::sql::list;
use fanfare_db::{Executor, Result, Sql, sql, union};
use fanfare_model::engagement::Name;
use fanfare_model::{ItemId, Timestamp, UserId};
use futures::future::try_join_all;
use itertools::Itertools;

use crate::{Side, Store};

/// When, and the id at the other end. Lists fall in this order, and a cursor is one of these.
pub type Entry = (Timestamp, u64);

impl Store {
    /// Up to `limit` entries of an owner's list, newest first.
    pub async fn page(
        &self,
        side: Side,
        kind: &Name,
        owner: u64,
        after: Option<Entry>,
        limit: usize,
    ) -> Result<Vec<Entry>> {
        let query = self.select_page(side, kind, owner, after, limit);
        let rows: Vec<(u64, Entry)> = self.shards.pool_of(owner).all(query).await?;
        Ok(rows.into_iter().map(|(_, entry)| entry).collect())
    }

    /// How many items of each type the user likes.
    pub async fn counts_by_type(&self, user: UserId) -> Result<Vec<(Name, u64)>> {
        let query = sql!(
            "SELECT type, COUNT(*) FROM {edges} WHERE user_id = {user} AND liked = 1 GROUP BY type ORDER BY type",
            user,
            edges = Side::User.table(self.shards.of(user.0)),
        );
        self.shards.pool_of(user.0).all(query).await
    }

    /// The newest likers of each item, with one query to each server.
    pub async fn newest_likers(
        &self,
        kind: &Name,
        items: &[u64],
        limit: usize,
    ) -> Result<HashMap<u64, Vec<Entry>>> {
        let queries = self.shards.by_server(items, |id| **id).into_iter().map(|(server, items)| {
            let pages =
                items.into_iter().map(|&id| self.select_page(Side::Item, kind, id, None, limit));
            server.all::<(u64, Entry)>(union(pages))
        });
        let rows = try_join_all(Vec::from_iter(queries)).await?.into_iter().flatten();
        // A union keeps no order.
        Ok(rows.sorted().rev().into_group_map())
    }

    /// The highest `limit` ids that the user likes, highest first.
    pub async fn highest_liked(&self, user: UserId, kind: &Name, limit: usize) -> Result<Vec<u64>> {
        self.select_liked(user, kind, sql!("ORDER BY item_id DESC LIMIT {limit}", limit)).await
    }

    /// Those of the items that the user likes.
    pub async fn liked_among(
        &self,
        user: UserId,
        kind: &Name,
        items: &[ItemId],
    ) -> Result<Vec<u64>> {
        self.select_liked(user, kind, sql!("AND item_id IN ({items})", items = list(items))).await
    }

    async fn select_liked(&self, user: UserId, kind: &Name, rest: Sql) -> Result<Vec<u64>> {
        let query = sql!(
            "SELECT item_id FROM {edges} FORCE INDEX (PRIMARY)
             WHERE user_id = {user} AND type = {kind} AND liked = 1 {rest}",
            edges = Side::User.table(self.shards.of(user.0)),
            user,
            kind,
            rest,
        );
        self.shards.pool_of(user.0).all(query).await
    }

    fn select_page(
        &self,
        side: Side,
        kind: &Name,
        id: u64,
        after: Option<Entry>,
        limit: usize,
    ) -> Sql {
        let other = side.opposite().owner_column();
        let after = after.map_or(sql!("TRUE"), |(at, last)| {
            sql!("changed_at < {at} OR changed_at = {at} AND {other} < {last}", at, other, last)
        });
        sql!(
            "SELECT {owner}, changed_at, {other} FROM {edges} FORCE INDEX (newest)
             WHERE {owner} = {id} AND type = {kind} AND liked = 1 AND ({after})
             ORDER BY changed_at DESC, {other} DESC LIMIT {limit}",
            owner = side.owner_column(),
            edges = side.table(self.shards.of(id)),
            other,
            id,
            kind,
            after,
            limit,
        )
    }
}
