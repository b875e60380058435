//! A batch of writes as one transaction: lock its rows, run the ledger, and store what changed.
//!
//! A row that does not exist cannot be locked, so new rows are stored with a plain INSERT. If
//! another transaction made one first, that fails, and the whole batch runs again.

use std::collections::BTreeSet;

use fanfare_cache::Key;
use fanfare_db::sql::list;
use fanfare_db::{
    Executor, FromRow, Pool, Result, Row, Sql, TablePlace, Transaction, any_key, delete_by_key,
    retry_races, sql, union,
};
use fanfare_model::{Fingerprint, ItemId, Shard, Timestamp};
use itertools::Itertools;

use crate::gaps::Gaps;
use crate::ledger::{Item, Ledger, Offset, Progress};
use crate::schema::counters;
use crate::{Counts, KindId, LOG, Outcome, Store, Write, catalog};

/// An idempotency key, as one shard remembers it.
struct StoredKey {
    digest: Fingerprint,
    shard: Shard,
    body: Fingerprint,
}

impl FromRow for StoredKey {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            digest: row.take()?,
            shard: row.take()?,
            body: row.take()?,
        })
    }
}

impl Store {
    /// Applies the writes in order. All their shards must be on `server`.
    pub async fn write(&self, server: &Pool, writes: &[Write]) -> Result<Vec<Outcome>> {
        retry_races(|| async {
            let mut transaction = server.begin().await?;
            let (before, place) = self.lock(&mut transaction, writes).await?;
            let mut after = before.clone();
            let shard_of = |item: ItemId| self.shards.of(item.0);
            let outcomes = writes
                .iter()
                .map(|write| after.apply(write, shard_of))
                .collect();
            let statements = [
                offsets(&before, &after, place),
                after.gaps.save_changes_since(&before.gaps),
                keys(&before, &after),
                self.items(&before, &after),
            ];
            transaction.commit(Sql::from_iter(statements)).await?;
            Ok(outcomes)
        })
        .await
    }

    /// Also says where the offsets are, if the writes have any.
    async fn lock(
        &self,
        transaction: &mut Transaction,
        writes: &[Write],
    ) -> Result<(Ledger, Option<TablePlace>)> {
        let changes = writes.iter().flat_map(|write| &write.changes);
        let offsets = writes.iter().filter_map(|write| write.offset);
        let pairs = |offsets: &mut dyn Iterator<Item = Offset>| {
            list(BTreeSet::from_iter(
                offsets.map(|offset| (offset.partition, offset.shard)),
            ))
        };
        let replayed = pairs(&mut offsets.clone().filter(|offset| offset.is_replay));
        let lock = pairs(&mut offsets.clone()).if_any(|pairs| {
            // A table that is locked must be met before the offsets of all shards are held.
            let mut lock =
                (self.shards).hold_tables(changes.clone().map(|change| change.item.0), counters);
            lock.push(sql!(
                "SELECT kafka_partition, shard, last_offset, latest_at, place
                 FROM counter_offsets FORCE INDEX (PRIMARY)
                 WHERE (kafka_partition, shard) IN ({pairs}) FOR UPDATE",
                pairs,
            ));
            lock
        });
        let has_offsets = !lock.is_empty();
        let offsets: Vec<((i32, Shard), Progress, Option<TablePlace>)> =
            transaction.all(lock).await?;
        let place = match has_offsets {
            true => Some(TablePlace::of(&mut *transaction, "counter_offsets").await?),
            false => None,
        };
        let unbroken = offsets.iter().filter(|(.., stored)| *stored == place);
        let unbroken = unbroken.map(|&(pair, ..)| pair).collect();
        let offsets = offsets
            .into_iter()
            .map(|(pair, progress, _)| (pair, progress))
            .collect();
        let gaps = Gaps::read(transaction, replayed).await?;

        let items = BTreeSet::from_iter(
            changes.map(|change| (change.item.0, (change.field.kind, change.item))),
        );
        let items = union(self.shards.each(items, |shard, items| {
            sql!(
                "SELECT type, item_id, counts, like_version FROM {counters} FORCE INDEX (PRIMARY)
                 WHERE {items} FOR UPDATE",
                counters = counters(shard),
                items = any_item(items),
            )
        }));
        let items: Vec<((KindId, ItemId), Counts, u64)> = transaction.all(items).await?;
        let items = items.into_iter().map(|(key, counts, like_version)| {
            (
                key,
                Item {
                    counts,
                    like_version,
                },
            )
        });

        let digests = list(
            writes
                .iter()
                .filter_map(|write| Some(write.claim.as_ref()?.digest)),
        );
        let keys = digests.if_any(|digests| {
            sql!(
                "SELECT digest, shard, fingerprint FROM counter_keys WHERE digest IN ({digests})",
                digests,
            )
        });
        let keys: Vec<StoredKey> = transaction.all(keys).await?;
        let keys = keys
            .into_iter()
            .map(|key| ((key.digest.0, key.shard), key.body));
        let ledger = Ledger {
            items: items.collect(),
            keys: keys.collect(),
            offsets,
            unbroken,
            gaps,
        };
        Ok((ledger, place))
    }

    fn items(&self, before: &Ledger, after: &Ledger) -> Sql {
        let blank = Item::default();
        let changed = after.items.iter();
        let changed =
            changed.filter(|(key, item)| before.items.get(key).unwrap_or(&blank) != *item);
        let mut inserts = vec![];
        let mut updates = vec![];
        let mut deletes = vec![];
        let mut news = vec![];
        for (key @ &(kind, id), item) in changed {
            let row = (id.0, (kind, id, &item.counts.0, item.like_version));
            match before.items.get(key) {
                None => inserts.push(row),
                Some(_) if *item == blank => deletes.push((id.0, *key)),
                Some(_) => updates.push(row),
            }
            news.push((
                Key {
                    id: id.0,
                    scope: catalog::scope(kind),
                },
                item.counts.0.clone(),
            ));
        }
        let insert = |shard, rows| {
            sql!(
                "INSERT INTO {counters} (type, item_id, counts, like_version) VALUES {rows}",
                counters = counters(shard),
                rows = list(rows),
            )
        };
        let update = |shard, rows| {
            sql!(
                "{insert} ON DUPLICATE KEY UPDATE
                 counts = VALUES(counts), like_version = VALUES(like_version)",
                insert = insert(shard, rows),
            )
        };
        let delete = |shard, keys| delete_by_key(counters(shard), any_item(keys));
        (self.shards.each(inserts, insert))
            .chain(self.shards.each(updates, update))
            .chain(self.shards.each(deletes, delete))
            .chain([LOG.append(news)])
            .collect()
    }
}

fn any_item(items: Vec<(KindId, ItemId)>) -> Sql {
    any_key(items, |kind, ids| {
        sql!("type = {kind} AND item_id IN ({ids})", kind, ids)
    })
}

fn keys(before: &Ledger, after: &Ledger) -> Sql {
    let now = Timestamp::now();
    let new = after
        .keys
        .iter()
        .filter(|(key, _)| !before.keys.contains_key(key));
    list(new.map(|((digest, shard), body)| (&digest[..], shard, body, now))).if_any(|rows| {
        sql!(
            "INSERT INTO counter_keys (digest, shard, fingerprint, created_at) VALUES {rows}",
            rows
        )
    })
}

fn offsets(before: &Ledger, after: &Ledger, place: Option<TablePlace>) -> Sql {
    let moved = after
        .offsets
        .iter()
        .filter(|(key, progress)| before.offsets.get(key) != Some(progress));
    let (known, new): (Vec<_>, Vec<_>) =
        moved.partition(|(key, _)| before.offsets.contains_key(key));
    let [known, new] = [known, new].map(|rows| {
        let rows = rows.into_iter().map(|(key, &(offset, at))| {
            let place = place.filter(|_| after.unbroken.contains(key));
            (key.0, key.1, offset, at, place)
        });
        list(rows.collect_vec()).if_any(|rows| {
            sql!(
                "INSERT INTO counter_offsets (kafka_partition, shard, last_offset, latest_at, place)
                 VALUES {rows}",
                rows,
            )
        })
    });
    let known = known.if_any(|insert| {
        sql!(
            "{insert} ON DUPLICATE KEY UPDATE
             last_offset = VALUES(last_offset), latest_at = VALUES(latest_at), place = VALUES(place)",
            insert,
        )
    });
    Sql::from_iter([new, known])
}
