//! The item side. An item's total is the lock on all its edges, and commits with them.

use std::collections::BTreeMap;

use fanfare_db::{Executor, Pool, Result, retry_races};
use fanfare_model::Timestamp;
use fanfare_model::engagement::{LikeCount, LikeEvent};
use futures::future::join_all;

use crate::rules::Verdict;
use crate::{Act, Pair, Side, Store};

#[derive(Default)]
pub struct Applied {
    /// Of every item that the events named, changed or not: an earlier attempt may have changed it.
    pub counts: Vec<LikeCount>,
    /// What the user side must do about likes that arrived after their item was erased.
    pub late: Vec<(Pair, Act)>,
}

impl Store {
    /// Applies events in any order and any number of times, with a transaction on each server.
    pub async fn apply(&self, events: &[LikeEvent]) -> Result<Applied> {
        let servers = self.shards.by_server(events, |event| event.item_id.0);
        let mut transactions = Vec::new();
        for (server, events) in &servers {
            transactions.push(retry_races(|| self.try_apply(server, events)));
        }
        let mut all = Applied::default();
        for applied in join_all(transactions).await {
            let Applied { counts, late } = applied?;
            all.counts.extend(counts);
            all.late.extend(late);
        }
        Ok(all)
    }

    async fn try_apply(&self, server: &Pool, events: &[&LikeEvent]) -> Result<Applied> {
        let pairs = Vec::from_iter(events.iter().map(|event| Pair::of(event)));
        let mut transaction = server.begin().await?;
        let locked =
            self.lock_totals(&mut transaction, pairs.iter().map(Pair::item_key).collect()).await?;
        let stored =
            BTreeMap::from_iter(transaction.all(self.select_edges(Side::Item, &pairs)).await?);

        let (mut totals, mut edges, now) = (locked.clone(), stored.clone(), Timestamp::now());
        let mut late = Vec::new();
        for (pair, event) in pairs.into_iter().zip(events) {
            let total = totals.entry(pair.item_key()).or_default();
            match total.take(edges.get(&pair).copied(), event, now) {
                Verdict::Known => {}
                Verdict::Store(state) => _ = edges.insert(pair, state),
                Verdict::Late => late.push((pair, Act::Erase { through: total.erased_through })),
            }
        }
        let edges = self.save_edges(Side::Item, &stored, &edges);
        transaction.commit(self.save_totals(&locked, &totals, edges)).await?;
        // A total that had no row to lock may have been written meanwhile, with these very edges.
        let unseen = totals.iter().filter(|(_, it)| it.version == 0).map(|(item, _)| item.clone());
        let unseen = unseen.collect();
        totals.extend(self.totals(unseen).await?);
        Ok(Applied { counts: totals.into_iter().map(|(item, it)| it.count(item)).collect(), late })
    }
}
