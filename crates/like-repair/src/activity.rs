//! Each owned item's total against its row on the owner's shard, and each owner's sums against their rows.

use fanfare_like_store::owners::{AuditedOwner, OwnedItem, Sums};
use fanfare_like_store::{Item, Pair, Side, Store, Total};
use fanfare_model::UserId;
use itertools::Itertools;

use crate::checker::{Checker, MAX_SUSPECTS};

const PAGE: usize = 1000;

/// What both shards say of an item that one of them gives to this user.
#[derive(PartialEq, Eq)]
struct Claim {
    user: UserId,
    item: Item,
    total: Total,
    row: Option<OwnedItem>,
    is_liked_by_user: bool,
}

impl Claim {
    fn is_in_total(&self) -> bool {
        (self.total.ownership).is_some_and(|ownership| ownership.owner == self.user)
    }

    fn difference(&self) -> Option<String> {
        let likes = self.total.likes.sum();
        match self.row {
            None if !self.is_in_total() => None,
            Some(_) if !self.is_in_total() => Some("only the user's shard has it".into()),
            // Its deletion is under way.
            _ if self.total.is_deleted() => None,
            None => Some("only the item's shard has it".into()),
            Some(row) if row.likes != likes => Some(format!(
                "it has {likes} likes, and {} in activity",
                row.likes
            )),
            Some(row) => (!row.shows(&self.total)
                || row.is_liked_by_owner != self.is_liked_by_user)
                .then(|| "the owner's own like is counted wrongly".into()),
        }
    }
}

fn describe(Sums { received, unread }: &Sums) -> String {
    let likes = received
        .iter()
        .map(|(kind, likes)| format!("{likes} of {kind}"));
    format!("likes [{}] and {unread} unread", likes.format(", "))
}

impl Checker<'_> {
    /// The rows come first, since mending one moves its owner's sums.
    pub async fn check_activity(&mut self) -> anyhow::Result<()> {
        let mut suspects = Vec::new();
        for (server, shards) in self.store.shards_by_server() {
            let mut after = None;
            while let keys @ [.., last] =
                &*Store::scan_owned_items(&server, &shards, after.as_ref(), PAGE).await?
            {
                self.suspect(keys, |_| true, &mut suspects).await?;
                after = Some(last.clone());
            }
        }
        for shard in self.store.shards.all() {
            let mut after = None;
            while let keys @ [.., (_, last)] = &*self
                .store
                .scan_ownerships(shard, after.as_ref(), PAGE)
                .await?
            {
                // Those that have a row were compared above.
                self.suspect(keys, |claim| claim.row.is_none(), &mut suspects)
                    .await?;
                after = Some(last.clone());
            }
        }
        self.judge_claims(suspects).await?;
        self.check_sums().await
    }

    async fn suspect(
        &mut self,
        keys: &[(UserId, Item)],
        is_wanted: fn(&Claim) -> bool,
        suspects: &mut Vec<Claim>,
    ) -> anyhow::Result<()> {
        let claims = self.claims(keys).await?.into_iter();
        suspects.extend(claims.filter(|claim| is_wanted(claim) && claim.difference().is_some()));
        if suspects.len() >= MAX_SUSPECTS {
            self.judge_claims(std::mem::take(suspects)).await?;
        }
        self.pace(keys.len()).await;
        Ok(())
    }

    async fn claims(&self, keys: &[(UserId, Item)]) -> anyhow::Result<Vec<Claim>> {
        let pair = |(user, (item, kind)): &(UserId, Item)| Pair {
            user: *user,
            kind: kind.clone(),
            item: *item,
        };
        let rows = self.store.find_owned_items(keys).await?;
        let items = keys.iter().map(|(_, item)| item.clone()).collect();
        let totals = self.store.totals(items).await?;
        let own_likes = keys.iter().map(pair).collect_vec();
        let edges = self.store.edges(Side::Item, &own_likes).await?;
        let claim = |key @ (user, item): &(UserId, Item)| Claim {
            user: *user,
            item: item.clone(),
            total: totals.get(item).cloned().unwrap_or_default(),
            row: rows.get(key).copied(),
            is_liked_by_user: edges.get(&pair(key)).is_some_and(|edge| edge.liked),
        };
        Ok(keys.iter().map(claim).collect())
    }

    async fn judge_claims(&mut self, suspects: Vec<Claim>) -> anyhow::Result<()> {
        if suspects.is_empty() {
            return Ok(());
        }
        self.settle_edges().await?;
        let keys = suspects
            .iter()
            .map(|suspect| (suspect.user, suspect.item.clone()));
        let later = self.claims(&keys.collect_vec()).await?;
        for (claim, later) in suspects.into_iter().zip(later) {
            if let Some(difference) = claim.difference().filter(|_| claim == later) {
                let (user, (id, kind)) = (claim.user, &claim.item);
                self.report(format_args!(
                    "activity: {kind}:{id} of user {user}: {difference}"
                ));
                if self.options.repair {
                    self.mend(claim).await?;
                }
            }
        }
        Ok(())
    }

    /// Only an erasure or a deletion ends an ownership. So one that a total lacks was otherwise lost, and is restored.
    async fn mend(&self, claim: Claim) -> anyhow::Result<()> {
        if let Some(row) = claim.row.filter(|_| !claim.is_in_total()) {
            let Claim {
                user, item, total, ..
            } = &claim;
            let has_ended = total.is_deleted()
                || total.ownership.is_some()
                || self.store.is_ownership_erased(*user, row.since).await?;
            if has_ended {
                let items = std::slice::from_ref(item);
                return Ok(self
                    .store
                    .remove_owned_items(*user, items, row.since)
                    .await?);
            }
            self.store.set_owner(item, *user).await?;
        }
        self.recount(&claim.item).await
    }

    /// The sums commit with the rows, so a difference is drift at first sight.
    async fn check_sums(&mut self) -> anyhow::Result<()> {
        for (server, shards) in self.store.shards_by_server() {
            let mut after = None;
            while let owners @ [.., last] = &*Store::audit_owners(&server, &shards, after).await? {
                for AuditedOwner {
                    user,
                    stored,
                    counted,
                } in owners
                {
                    if stored != counted {
                        let (stored, counted) = (describe(stored), describe(counted));
                        self.report(format_args!(
                            "owner: user {user} has {stored}, and their items have {counted}"
                        ));
                        if self.options.repair {
                            self.store.recount_owner(*user).await?;
                        }
                    }
                }
                self.pace(owners.len()).await;
                after = Some(last.user);
            }
        }
        Ok(())
    }
}
