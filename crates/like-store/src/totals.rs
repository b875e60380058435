//! Each item's row: how many like it with each reaction, its version, its owner and the cut-off of its last erasure.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fanfare_cache::Key;
use fanfare_db::sql::list;
use fanfare_db::{
    Error, Executor, FromRow, Result, Row, Sql, Transaction, retry_races, sql, union,
};
use fanfare_model::engagement::LikeCount;
use fanfare_model::{Shard, Timestamp};

use crate::edge::any_item;
use crate::rules::{Ownership, predates};
use crate::schema::totals;
use crate::{Item, LOG, Side, Store, Tally, Total, scope};

/// Counting a list of many millions takes a while.
pub const LONG_TIMEOUT: Duration = Duration::from_mins(10);

pub type Totals = BTreeMap<Item, Total>;

impl FromRow for Total {
    fn from_row(row: &mut Row) -> Result<Self> {
        let likes = Tally::from_stored(row.take()?, row.take()?)
            .ok_or(Error::Corrupt("an item's reactions"))?;
        Ok(Self {
            likes,
            version: row.take()?,
            erased_through: row.take()?,
            has_blocks: row.take()?,
            ownership: Ownership::from_stored(row.take()?, row.take()?)?,
        })
    }
}

impl Total {
    /// What the caches hold of it.
    pub fn cached(&self) -> Vec<u8> {
        self.version.to_le_bytes().into()
    }

    /// The version in a cached value, unless the item has never been liked.
    pub fn cached_version(value: &[u8]) -> Option<u64> {
        value.try_into().ok().map(u64::from_le_bytes)
    }

    /// Whether an imported like of this time must stay out.
    pub fn has_erased(&self, at: Option<Timestamp>) -> bool {
        predates(at, self.erased_through)
    }

    /// What counter-service is to have.
    pub fn count(&self, (item_id, kind): Item) -> LikeCount {
        let (count, version) = if self.is_deleted() {
            (0, LikeCount::DELETED)
        } else {
            (self.likes.sum(), self.version)
        };
        LikeCount {
            kind,
            item_id,
            count,
            version,
        }
    }

    pub(crate) fn select(shard: Shard, rest: Sql) -> Sql {
        sql!(
            "SELECT item_id, type, likes, reactions, version, erased_through, has_blocks,
                owner_id, ownership
             FROM {totals} FORCE INDEX (PRIMARY) WHERE {rest}",
            totals = totals(shard),
            rest,
        )
    }
}

impl Store {
    /// The totals of those items that have one.
    pub async fn totals(&self, items: BTreeSet<Item>) -> Result<Totals> {
        let query = |items| self.select_totals(items, Sql::default());
        let totals = self
            .shards
            .read_by_server(items, |(id, _)| id.0, query)
            .await?;
        Ok(totals.into_iter().collect())
    }

    /// Declares the item's likes so far erased, and returns the version that covers them.
    /// `given` is the cut-off of a deletion, or of an erasure that a restore has lost.
    pub(crate) async fn cut_off_item(&self, item: &Item, given: Option<u64>) -> Result<u64> {
        retry_races(|| async {
            let (transaction, locked) = self.lock_total(item).await?;
            let mut total = locked.clone().unwrap_or_default();
            let now = Timestamp::now();
            match given {
                Some(through) => total.erased_through = through.max(total.erased_through),
                None => total.erase(now),
            }
            total.advance(now);
            self.commit_total(transaction, item, locked, &total)
                .await
                .map(|()| total.erased_through)
        })
        .await
    }

    pub(crate) async fn lock_total(&self, item: &Item) -> Result<(Transaction, Option<Total>)> {
        let mut transaction = self
            .shards
            .pool_of(item.0.0)
            .with_timeout(LONG_TIMEOUT)
            .begin()
            .await?;
        let mut locked = self
            .lock_totals(&mut transaction, [item.clone()].into())
            .await?;
        Ok((transaction, locked.remove(item)))
    }

    pub(crate) async fn commit_total(
        &self,
        transaction: Transaction,
        item: &Item,
        before: Option<Total>,
        after: &Total,
    ) -> Result<()> {
        let before = Totals::from_iter(before.map(|total| (item.clone(), total)));
        let after = Totals::from([(item.clone(), after.clone())]);
        transaction
            .commit(self.save_totals(&before, &after, Sql::default()))
            .await
    }

    pub(crate) async fn lock_totals(
        &self,
        transaction: &mut Transaction,
        items: BTreeSet<Item>,
    ) -> Result<Totals> {
        // A table of edges that is locked must be met before any total is held.
        let ids = items.iter().map(|(id, _)| id.0);
        let mut lock = self
            .shards
            .hold_tables(ids, |shard| Side::Item.table(shard));
        lock.push(self.select_totals(items, sql!("FOR UPDATE")));
        Ok(transaction.all(lock).await?.into_iter().collect())
    }

    /// Stores the totals that changed, then `edges`, then the news for the caches.
    ///
    /// A new total could not be locked, so it is inserted: a rival then fails and runs again.
    pub(crate) fn save_totals(&self, locked: &Totals, after: &Totals, edges: Sql) -> Sql {
        let blank = Total::default();
        let changed = after
            .iter()
            .filter(|&(item, total)| locked.get(item).unwrap_or(&blank) != total);
        let rows = |is_known: bool| {
            let chosen = changed
                .clone()
                .filter(move |(item, _)| locked.contains_key(item) == is_known);
            chosen.map(|((id, kind), total)| {
                (
                    id.0,
                    (
                        id,
                        kind,
                        total.likes.sum(),
                        total.likes.others(),
                        total.version,
                        total.erased_through,
                        total.has_blocks,
                        total.ownership.map(|ownership| ownership.owner),
                        total.ownership.map(Ownership::stored),
                    ),
                )
            })
        };
        let insert = |shard, rows| {
            sql!(
                "INSERT INTO {totals}
                    (item_id, type, likes, reactions, version, erased_through, has_blocks,
                     owner_id, ownership)
                 VALUES {rows}",
                totals = totals(shard),
                rows = list(rows),
            )
        };
        let update = |shard, rows| {
            sql!(
                "{insert} ON DUPLICATE KEY UPDATE
                    likes = VALUES(likes),
                    reactions = VALUES(reactions),
                    version = VALUES(version),
                    erased_through = VALUES(erased_through),
                    has_blocks = VALUES(has_blocks),
                    owner_id = VALUES(owner_id),
                    ownership = VALUES(ownership)",
                insert = insert(shard, rows),
            )
        };
        let news = changed
            .clone()
            .map(|((id, kind), total)| (Key::new(id.0, &scope(kind)), total.cached()));
        (self.shards.each(rows(false), insert))
            .chain(self.shards.each(rows(true), update))
            .chain([edges, LOG.append(news)])
            .collect()
    }

    fn select_totals(&self, items: impl IntoIterator<Item = Item>, lock: Sql) -> Sql {
        let items = items.into_iter().map(|(id, kind)| (id.0, (kind, id)));
        union(self.shards.each(items, |shard, items| {
            let items = any_item(items);
            Total::select(shard, sql!("{items} {lock}", items, lock))
        }))
    }
}

/// For rows in the order of `item_id` and `type`. It is spelled out, because MySQL does not seek to a comparison of rows.
pub(crate) fn comes_after((id, kind): &Item) -> Sql {
    sql!(
        "item_id > {id} OR item_id = {id} AND type > {kind}",
        id,
        kind
    )
}
