//! Each item's row: the length of its likers list, its version and its erasure mark.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fanfare_cache::Key;
use fanfare_db::sql::list;
use fanfare_db::{
    Executor, FromRow, Result, Row, Sql, Transaction, any_key, retry_races, sql, union,
};
use fanfare_model::engagement::LikeCount;
use fanfare_model::{Shard, Timestamp};
use futures::future::try_join_all;

use crate::rules::{next_version, predates};
use crate::schema::totals;
use crate::{Item, LOG, Side, Store, Total, scope};

/// Counting a list of many millions takes a while.
const AUDIT_TIMEOUT: Duration = Duration::from_mins(10);

type Totals = BTreeMap<Item, Total>;

impl FromRow for Total {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self { likes: row.take()?, version: row.take()?, erased_through: row.take()? })
    }
}

impl Total {
    /// What the caches hold of it.
    pub fn cached(self) -> Vec<u8> {
        self.version.to_le_bytes().into()
    }

    /// The version in a cached value, unless the item has never been liked.
    pub fn cached_version(value: &[u8]) -> Option<u64> {
        value.try_into().ok().map(u64::from_le_bytes)
    }

    /// Whether an imported like of this time must stay out.
    pub fn has_erased(self, at: Option<Timestamp>) -> bool {
        predates(at, self.erased_through)
    }

    pub(crate) fn count(self, (item_id, kind): Item) -> LikeCount {
        LikeCount { kind, item_id, count: self.likes, version: self.version }
    }
}

impl Store {
    /// The totals of those items that have one.
    pub async fn totals(&self, items: BTreeSet<Item>) -> Result<Totals> {
        let servers = self.shards.by_server(items, |(id, _)| id.0).into_iter();
        let queries =
            servers.map(|(server, items)| server.all(self.select_totals(items, Sql::default())));
        Ok(try_join_all(Vec::from_iter(queries)).await?.into_iter().flatten().collect())
    }

    /// Up to `limit` of a shard's totals, each with the true length of its list at that instant.
    pub async fn audit_totals(
        &self,
        shard: Shard,
        after: Option<&Item>,
        limit: usize,
    ) -> Result<Vec<(Item, Total, i64)>> {
        let after = after.map_or(sql!("TRUE"), |(id, kind)| {
            sql!("item_id > {id} OR item_id = {id} AND type > {kind}", id, kind)
        });
        let query = sql!(
            "SELECT item_id, type, likes, version, erased_through, (
                SELECT COUNT(*) FROM {edges} e
                WHERE e.item_id = t.item_id AND e.type = t.type AND liked = 1
             ) FROM {totals} t FORCE INDEX (PRIMARY) WHERE {after} ORDER BY item_id, type LIMIT {limit}",
            edges = Side::Item.table(shard),
            totals = totals(shard),
            after,
            limit,
        );
        self.shards.cluster().shard(shard).with_timeout(AUDIT_TIMEOUT).all(query).await
    }

    /// Sets the total to the length of the list, under a new version.
    pub async fn recount(&self, item: &Item) -> Result<LikeCount> {
        let (id, kind) = item;
        let count = sql!(
            "SELECT COUNT(*) FROM {edges} WHERE item_id = {id} AND type = {kind} AND liked = 1",
            edges = Side::Item.table(self.shards.of(id.0)),
            id,
            kind,
        );
        let total = self.edit_total(item, count, |total, likes| total.likes = likes).await?;
        Ok(total.count(item.clone()))
    }

    /// Marks the item's likes so far as erased, and returns the version that covers them.
    pub(crate) async fn mark_item(&self, item: &Item) -> Result<u64> {
        let mark = |total: &mut Total, _| total.erase(Timestamp::now());
        Ok(self.edit_total(item, Sql::default(), mark).await?.erased_through)
    }

    /// Locks the total, and gives `edit` the number that `query` then returns.
    async fn edit_total(
        &self,
        item: &Item,
        query: Sql,
        edit: impl Fn(&mut Total, i64),
    ) -> Result<Total> {
        retry_races(|| async {
            let server = self.shards.pool_of(item.0.0).with_timeout(AUDIT_TIMEOUT);
            let mut transaction = server.begin().await?;
            let locked = self.lock_totals(&mut transaction, [item.clone()].into()).await?;
            let mut total = locked.get(item).copied().unwrap_or_default();
            edit(&mut total, transaction.optional(query.clone()).await?.unwrap_or(0));
            total.version = next_version(total.version, Timestamp::now());
            let save = self.save_totals(&locked, &[(item.clone(), total)].into(), Sql::default());
            transaction.commit(save).await.map(|()| total)
        })
        .await
    }

    pub(crate) async fn lock_totals(
        &self,
        transaction: &mut Transaction,
        items: BTreeSet<Item>,
    ) -> Result<Totals> {
        let lock = self.select_totals(items, sql!("FOR UPDATE"));
        Ok(transaction.all(lock).await?.into_iter().collect())
    }

    /// Stores the totals that changed, then `edges`, then the news for the caches.
    ///
    /// A new total could not be locked, so it is inserted: a rival then fails and runs again.
    pub(crate) fn save_totals(&self, locked: &Totals, after: &Totals, edges: Sql) -> Sql {
        let before = |item| locked.get(item).copied().unwrap_or_default();
        let changed = after.iter().filter(|&(item, total)| before(item) != *total);
        let rows = |is_known: bool| {
            let chosen =
                changed.clone().filter(move |(item, _)| locked.contains_key(item) == is_known);
            chosen
                .map(|((id, kind), it)| (id.0, (id, kind, it.likes, it.version, it.erased_through)))
        };
        let insert = |shard, rows| {
            sql!(
                "INSERT INTO {totals} (item_id, type, likes, version, erased_through) VALUES {rows}",
                totals = totals(shard),
                rows = list(rows),
            )
        };
        let update = |shard, rows| {
            sql!(
                "{insert} ON DUPLICATE KEY UPDATE likes = VALUES(likes), version = VALUES(version),
                 erased_through = VALUES(erased_through)",
                insert = insert(shard, rows),
            )
        };
        let news =
            changed.clone().map(|((id, kind), it)| (Key::new(id.0, &scope(kind)), it.cached()));
        (self.shards.each(rows(false), insert))
            .chain(self.shards.each(rows(true), update))
            .chain([edges, LOG.append(news)])
            .collect()
    }

    fn select_totals(&self, items: impl IntoIterator<Item = Item>, lock: Sql) -> Sql {
        union(self.shards.each(
            items.into_iter().map(|(id, kind)| (id.0, (kind, id))),
            |shard, items| {
                sql!(
                    "SELECT item_id, type, likes, version, erased_through FROM {totals}
                 FORCE INDEX (PRIMARY) WHERE {items} {lock}",
                    totals = totals(shard),
                    items = any_key(items, |kind, ids| sql!(
                        "type = {kind} AND item_id IN ({ids})",
                        kind,
                        ids
                    )),
                    lock,
                )
            },
        ))
    }
}
