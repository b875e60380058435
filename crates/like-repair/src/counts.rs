//! Each item's list, its total and its counter.

use std::collections::BTreeSet;

use fanfare_bus::{Outgoing, topics};
use fanfare_like_store::{AuditedTotal, Edge, Item, Total};
use fanfare_model::engagement::{ItemIds, Name};

use crate::checker::{Checker, MAX_SUSPECTS};
use crate::counter_service::Counters;

/// An item whose counter differed from its total.
struct Suspect {
    item: Item,
    total: Option<Total>,
}

/// How an item's counters differ from its total, if they do.
fn difference(item: &Item, total: Option<&Total>, counters: Option<&Counters>) -> Option<String> {
    let Counters { likes, has_any } = counters.copied().unwrap_or_default();
    if total.is_some_and(Total::is_deleted) {
        return has_any.then(|| "is deleted, and has counts".to_owned());
    }
    let total = total.map_or(0, |total| total.count(item.clone()).count);
    (total != likes).then(|| format!("has a total of {total}, and a counter of {likes}"))
}

impl Checker<'_> {
    /// Returns how many items have a total. `kinds` are the types that have a `like` counter.
    pub async fn check_counts(&mut self, kinds: &[Name]) -> anyhow::Result<usize> {
        let mut checked = 0;
        let mut suspects = Vec::new();
        for shard in self.store.shards.all() {
            let mut after = None;
            while let rows @ [.., AuditedTotal { item: last, .. }] = &*self
                .store
                .audit_totals(shard, after.as_ref(), ItemIds::MAX)
                .await?
            {
                let counters = self
                    .counter
                    .counters(rows.iter().map(|row| &row.item))
                    .await?;
                for AuditedTotal {
                    item,
                    total,
                    listed,
                } in rows
                {
                    let (id, kind) = item;
                    if total.likes != *listed {
                        let likes = &total.likes;
                        self.report(format_args!(
                            "total: {kind}:{id} has {listed} likers, and a total of {likes}"
                        ));
                        self.recount(item).await?;
                    } else if difference(item, Some(total), counters.get(item)).is_some() {
                        suspects.push(Suspect {
                            item: item.clone(),
                            total: Some(total.clone()),
                        });
                    }
                }
                self.judge_counters(&mut suspects, MAX_SUSPECTS).await?;
                checked += rows.len();
                self.pace(
                    rows.iter()
                        .map(|row| 1 + row.listed.sum() as usize / 20)
                        .sum(),
                )
                .await;
                after = Some(last.clone());
            }
        }
        for kind in kinds {
            self.find_stray_counters(kind, &mut suspects).await?;
        }
        self.judge_counters(&mut suspects, 1).await?;
        if self.options.repair && self.differences > 0 {
            self.settle_counters().await?;
        }
        Ok(checked)
    }

    /// An item's first edge commits with its total, so a missing one is drift at first sight.
    ///
    /// Returns the items without one, so that the next page does not report them again.
    pub async fn check_totals_exist(
        &mut self,
        edges: &[Edge],
        reported: &BTreeSet<Item>,
    ) -> anyhow::Result<BTreeSet<Item>> {
        let mut items = BTreeSet::from_iter(edges.iter().map(|(pair, _)| pair.item_key()));
        let totals = self.store.totals(items.clone()).await?;
        items.retain(|item| !totals.contains_key(item));
        for item @ (id, kind) in items.difference(reported) {
            self.report(format_args!("total: {kind}:{id} has likers, and no total"));
            self.recount(item).await?;
        }
        Ok(items)
    }

    /// Counters of items that the like graph has never heard of.
    async fn find_stray_counters(
        &mut self,
        kind: &Name,
        suspects: &mut Vec<Suspect>,
    ) -> anyhow::Result<()> {
        let mut cursor = Some(String::new());
        while let Some(after) = cursor {
            let page = self.counter.page(kind, ("cursor", &after)).await?;
            let liked = page
                .items
                .iter()
                .filter(|(_, counters)| counters.likes != 0)
                .map(|(item, _)| item.clone());
            let totals = self.store.totals(liked.clone().collect()).await?;
            suspects.extend(
                liked
                    .filter(|item| !totals.contains_key(item))
                    .map(|item| Suspect { item, total: None }),
            );
            self.judge_counters(suspects, MAX_SUSPECTS).await?;
            self.pace(page.items.len()).await;
            cursor = page.next_cursor;
        }
        Ok(())
    }

    /// Looks at the suspects again, once there are `enough` of them.
    async fn judge_counters(
        &mut self,
        suspects: &mut Vec<Suspect>,
        enough: usize,
    ) -> anyhow::Result<()> {
        if suspects.len() < enough {
            return Ok(());
        }
        self.settle_counters().await?;
        let items = suspects.iter().map(|suspect| &suspect.item);
        // The counters first: a total that is unchanged afterwards was current when they were read.
        let counters = self.counter.counters(items.clone()).await?;
        let totals = self.store.totals(items.cloned().collect()).await?;
        for Suspect { item, total } in suspects.drain(..) {
            if totals.get(&item) == total.as_ref()
                && let Some(difference) = difference(&item, total.as_ref(), counters.get(&item))
            {
                let (id, kind) = &item;
                self.report(format_args!("counter: {kind}:{id} {difference}"));
                self.recount(&item).await?;
            }
        }
        Ok(())
    }

    async fn settle_counters(&self) -> anyhow::Result<()> {
        self.settle_edges().await?;
        self.bus
            .await_group(
                topics::LIKE_COUNTS.name,
                topics::LIKE_COUNTS,
                self.options.patience,
            )
            .await
    }

    pub async fn recount(&self, item: &Item) -> anyhow::Result<()> {
        if self.options.repair {
            let counts = self.store.recount(item).await?;
            let records = Vec::from_iter(counts.iter().map(Outgoing::like_count));
            self.bus.producer().publish(records).await?;
        }
        Ok(())
    }
}
