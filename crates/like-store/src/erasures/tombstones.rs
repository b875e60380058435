//! The job that removes an erased user's tombstones, so that nothing says what they liked.
//!
//! It first raises the user's `forgotten_through`, which from then on keeps the item side from
//! storing those tombstones again. The item side goes before the user side, which lists the pairs.

use std::collections::BTreeSet;
use std::time::Duration;

use fanfare_db::{Executor, Pool, Result, retry_races, sql};
use fanfare_fleet::jobs::{self, Job};
use fanfare_model::engagement::LikeCount;
use fanfare_model::{Timestamp, UserId, scramble};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::records::Completion;
use crate::stored_edges::{Holdings, StoredEdges};
use crate::totals::{LONG_TIMEOUT, Totals};
use crate::{Edge, ListOwner, Pair, Side, Store};

/// An erasure whose record is gone is taken to have been completed within this time.
const LONGEST_ERASURE: Duration = Duration::from_hours(24);

#[derive(Serialize, Deserialize)]
pub struct Removal {
    pub user: UserId,
    pub erased_through: u64,
    pub stage: RemovalStage,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RemovalStage {
    Beginning,
    /// Removing the tombstones up to this version, from the edges that come after this pair.
    Walking {
        through: u64,
        after: Option<Pair>,
    },
    /// A finished job stays for a while, and must not name an item.
    Done,
}

impl Job for Removal {
    const KIND: &'static str = "likes tombstone removal";
}

impl Store {
    /// The next users on `server` who were erased before `cutoff`, and still have their tombstones.
    pub async fn removals_due(
        server: &Pool,
        cutoff: Timestamp,
        after: Option<&Removal>,
        limit: usize,
    ) -> Result<Vec<Removal>> {
        let after = after.map_or(sql!("erased_through > 0"), |last| {
            sql!(
                "erased_through > {through} OR erased_through = {through} AND user_id > {user}",
                through = last.erased_through,
                user = last.user,
            )
        });
        let query = sql!(
            "SELECT user_id, erased_through FROM like_users FORCE INDEX (by_erasure)
             WHERE ({after}) AND erased_through < {cutoff} AND forgotten_through < erased_through
             ORDER BY erased_through, user_id LIMIT {limit}",
            after,
            cutoff,
            limit,
        );
        let rows = server.with_timeout(LONG_TIMEOUT).all(query).await?;
        let removals = rows.into_iter().map(|(user, erased_through)| Removal {
            user,
            erased_through,
            stage: RemovalStage::Beginning,
        });
        Ok(removals.collect())
    }

    /// Replicas that find the same removal make one job of it.
    pub async fn submit_removal(&self, removal: &Removal) -> Result<()> {
        let id = Uuid::from_u64_pair(removal.erased_through, scramble(removal.user.0));
        let submit = jobs::submit_again(id, removal);
        self.control().execute(submit).await.map(drop)
    }

    /// Returns the version up to which the user's tombstones may go, unless they are being erased.
    ///
    /// Tombstones from after the erasure's end are of new unlikes, and must still keep imports out.
    pub async fn begin_removal(&self, user: UserId, erased_through: u64) -> Result<Option<u64>> {
        let end = match self.completion(user, erased_through).await? {
            Completion::Pending => return Ok(None),
            Completion::At(at) => at,
            Completion::Unknown => {
                Timestamp::from_micros(erased_through.cast_signed()) + LONGEST_ERASURE
            }
        };
        self.forget_last_items(user).await?;
        // It stays within the user's version, so that it covers no change that is yet to be made.
        let raise = sql!(
            "UPDATE like_users
             SET forgotten_through = GREATEST(forgotten_through, LEAST(version, {end}))
             WHERE user_id = {user};
             SELECT forgotten_through FROM like_users WHERE user_id = {user}",
            end = erased_through.max(end.micros().unsigned_abs()),
            user,
        );
        let through = self.shards.pool_of(user.0).optional(raise).await?;
        Ok(Some(through.unwrap_or(0)))
    }

    /// Removes what the item side has of these tombstones, and returns their items' counts.
    pub async fn remove_from_items(&self, tombstones: &[Edge]) -> Result<Vec<LikeCount>> {
        let mut counts = Vec::new();
        for (server, tombstones) in self.shards.by_server(tombstones, |(pair, _)| pair.item.0) {
            let totals = retry_races(|| self.try_remove_from_items(&server, &tombstones)).await?;
            counts.extend(self.pass_on(totals).await?);
        }
        Ok(counts)
    }

    async fn try_remove_from_items(&self, server: &Pool, tombstones: &[&Edge]) -> Result<Totals> {
        let mut transaction = server.begin().await?;
        let items = tombstones.iter().map(|(pair, _)| pair.item_key()).collect();
        let locked = self.lock_totals(&mut transaction, items).await?;
        let pairs = tombstones
            .iter()
            .map(|(pair, _)| (pair, Holdings::RowsAndBlocks))
            .collect();
        let mut edges = StoredEdges::read(self, &mut transaction, Side::Item, pairs).await?;

        let mut totals = locked.clone();
        let now = Timestamp::now();
        for (pair, tombstone) in tombstones {
            let Some(edge) = edges
                .get(pair)
                .filter(|edge| edge.version <= tombstone.version)
            else {
                continue;
            };
            edges.remove(pair);
            if let Some(total) = totals.get_mut(&pair.item_key()) {
                total.forget(pair.user, edge, now);
            }
        }
        let (rows, _) = edges.save(&mut transaction, None).await?;
        transaction
            .commit(self.save_totals(&locked, &totals, rows))
            .await?;
        Ok(totals)
    }

    /// Removes those of the user's tombstones that have not changed since they were read.
    pub async fn remove_from_user(&self, user: UserId, tombstones: &[Edge]) -> Result<()> {
        if tombstones.is_empty() {
            return Ok(());
        }
        retry_races(|| self.try_remove_from_user(user, tombstones)).await
    }

    async fn try_remove_from_user(&self, user: UserId, tombstones: &[Edge]) -> Result<()> {
        let mut transaction = self.shards.pool_of(user.0).begin().await?;
        self.lock_users(&mut transaction, [user].into()).await?;
        let pairs = tombstones
            .iter()
            .map(|(pair, _)| (pair, Holdings::RowsAndBlocks))
            .collect();
        let mut edges = StoredEdges::read(self, &mut transaction, Side::User, pairs).await?;
        for (pair, tombstone) in tombstones {
            if edges.get(pair) == Some(*tombstone) {
                edges.remove(pair);
            }
        }
        let (mut statements, _) = edges.save(&mut transaction, None).await?;
        let owners = tombstones
            .iter()
            .map(|(pair, _)| ListOwner::of(Side::User, pair));
        for owner in BTreeSet::from_iter(owners) {
            statements.push(self.delete_empty_series(&mut transaction, &owner).await?);
        }
        transaction.commit(statements).await
    }
}
