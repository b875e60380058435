//! What the routes and the consumers share.

use std::sync::Arc;
use std::time::Duration;

use fanfare_cache::{Budget, ItemCache};
use fanfare_counter_store::{Change, Counts, KEY_MARGIN, Kind, Outcome, SCHEMA, Store, Write};
use fanfare_db::{Result, catalogue};
use fanfare_model::ItemId;
use futures::future::join_all;

use crate::fields::Fields;
use crate::requests::Requests;

pub type App = axum::extract::State<Arc<Counters>>;

/// A write to one item, with a tag by which its caller knows it.
pub struct ItemWrite<T> {
    pub item: ItemId,
    pub write: Write,
    pub tag: T,
}

impl ItemWrite<()> {
    /// For changes that can be repeated, and so need neither a key nor an offset.
    pub fn repeatable(item: ItemId, changes: Vec<Change>) -> Self {
        let write = Write {
            changes,
            ..Write::default()
        };
        Self {
            item,
            write,
            tag: (),
        }
    }
}

pub struct Counters {
    pub fields: Fields,
    pub requests: Requests,
    pub reads: Store,
    pub writes: Store,
    /// The same for consumers, who do not wait for a table that is locked.
    pub impatient_writes: Store,
    pub cache: ItemCache,
    pub budget: Budget,
}

impl Counters {
    /// The counts of each item, from the nearest tier that has them.
    pub async fn read(&self, kind: &Kind, ids: &[ItemId]) -> Result<Vec<Counts>> {
        let load = |ids: Vec<ItemId>| {
            let store = self.reads.clone();
            let kind = kind.id;
            async move {
                let rows = store.read(kind, &ids).await?;
                Ok(rows
                    .into_iter()
                    .map(|(id, counts)| (id, counts.0))
                    .collect())
            }
        };
        Ok(self
            .cache
            .read(&kind.scope, ids, load)
            .await?
            .into_iter()
            .map(Counts)
            .collect())
    }

    /// Applies writes of one item each, and returns the tags of those that are in conflict.
    pub async fn write_batch<T: Send>(
        &self,
        store: &Store,
        writes: Vec<ItemWrite<T>>,
    ) -> Result<Vec<T>> {
        self.cache.keep_pace().await;
        let mut transactions = Vec::new();
        for (server, writes) in store.shards.by_server(writes, |write| write.item.0) {
            let (writes, tags): (Vec<_>, Vec<_>) = writes
                .into_iter()
                .map(|write| (write.write, write.tag))
                .unzip();
            transactions.push(async move { (store.write(&server, &writes).await, tags) });
        }
        let mut conflicts = Vec::new();
        for (outcomes, tags) in join_all(transactions).await {
            let tagged = outcomes?.into_iter().zip(tags);
            conflicts.extend(
                tagged
                    .filter(|(outcome, _)| *outcome == Outcome::Conflict)
                    .map(|(_, tag)| tag),
            );
        }
        Ok(conflicts)
    }

    /// Removes what the catalogue gives an age: keys that no record within the horizon can repeat.
    pub async fn remove_old_rows(&self, replay_horizon: Duration) -> Result<()> {
        let shards = &self.writes.shards;
        let horizon = replay_horizon.saturating_add(KEY_MARGIN);
        catalogue::remove_old_rows(SCHEMA.tables, shards.count(), shards.cluster(), horizon).await
    }
}
