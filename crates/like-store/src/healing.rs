//! The job that heals an owner's damaged blocks.
//!
//! A block of a series is mended at once from the other series. An owner's only block has no such
//! copy, so its edges are first gathered from the other side. No index there finds them, and all of it is read.

use fanfare_db::{Executor, Result, Sql, retry_races, sql};
use fanfare_fleet::jobs::{self, Job};
use fanfare_model::engagement::LikeEvent;
use fanfare_model::{Fingerprint, Shard, Timestamp};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::archive::Series;
use crate::scan::IfDamaged;
use crate::{Act, Edge, Item, ListOwner, Pair, Side, Store};

const EDGES_IN_A_STEP: usize = 5000;

#[derive(Serialize, Deserialize)]
pub struct Healing {
    pub owner: ListOwner,
    pub stage: HealingStage,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HealingStage {
    Beginning,
    /// Copying the other side's edges into live rows. The block stays until then, so that no read takes a part for the whole.
    Gathering(Search),
    Closing,
    /// Mending what differs from the other side: tombstones, and changes that the damage kept out.
    Comparing(Search),
    /// A finished job stays for a while, and must not name a pair.
    Done,
}

/// How far a walk through all of the other side has come.
#[derive(Default, Serialize, Deserialize)]
pub struct Search {
    shard: u16,
    after: Option<Pair>,
}

impl Job for Healing {
    const KIND: &'static str = "likes healing";
}

impl Store {
    /// Replicas that find the same damage make one job of it.
    pub async fn submit_healing(&self, owner: ListOwner) -> Result<()> {
        let id = Uuid::from_bytes(Fingerprint::of(&owner).0);
        let stage = HealingStage::Beginning;
        let submit = jobs::submit_again(id, &Healing { owner, stage });
        self.control().execute(submit).await.map(drop)
    }

    /// Makes news of likes that an item's damage keeps out. The healing brings the likes in, but silently.
    pub async fn note_kept_out(&self, item: &Item, events: &[&LikeEvent]) -> Result<()> {
        let totals = retry_races(|| async {
            let mut transaction = self.shards.pool_of(item.0.0).begin().await?;
            let items = [item.clone()].into();
            let locked = self.lock_totals(&mut transaction, items).await?;
            let mut totals = locked.clone();
            if let Some(total) = totals.get_mut(item) {
                total.take_without_edges(events, Timestamp::now());
            }
            let save = self.save_totals(&locked, &totals, Sql::default());
            transaction.commit(save).await.map(|()| totals)
        });
        self.pass_on(totals.await?).await.map(drop)
    }

    /// The stage that the owner's damage calls for. Damage that has gone may still have kept events out.
    pub async fn begin_healing(&self, owner: &ListOwner) -> Result<HealingStage> {
        let mut snapshot = self.shards.pool_of(owner.id).snapshot().await?;
        let holes = self.holes(&mut snapshot, owner).await?;
        snapshot.rollback().await?;
        Ok(if holes.iter().any(|hole| hole.series == Series::Whole) {
            HealingStage::Gathering(Search::default())
        } else {
            HealingStage::Closing
        })
    }

    /// One step of gathering. Returns where to go on, unless it has come to the end.
    pub async fn gather(&self, owner: &ListOwner, search: &Search) -> Result<Option<Search>> {
        let (found, next) = self.search_other_side(owner, search).await?;
        if !found.is_empty() {
            let mut transaction = self.lock_blocks(owner).await?;
            // A repair may have been quicker, and a row must not hide an edge that is packed again.
            if !self.holes(&mut transaction, owner).await?.is_empty() {
                let found = found.into_iter().collect();
                (self.restore_rows(&mut transaction, owner.side, found)).await?;
            }
            transaction.commit(Sql::default()).await?;
        }
        Ok(next)
    }

    /// One step of comparing. Returns where to go on, unless it has come to the end.
    pub async fn compare(&self, owner: &ListOwner, search: &Search) -> Result<Option<Search>> {
        let (found, next) = self.search_other_side(owner, search).await?;
        let pairs = Vec::from_iter(found.iter().map(|(pair, _)| pair.clone()));
        let own_edges = self.edges(owner.side, &pairs).await?;
        let mut repairs = Vec::new();
        for (pair, other_sides) in found {
            let own = own_edges.get(&pair).copied();
            if own != Some(other_sides) {
                let theirs = match owner.side {
                    Side::User => Some(other_sides),
                    Side::Item => own,
                };
                repairs.push((pair, Act::Repair { theirs }));
            }
        }
        self.act_anywhere(repairs).await.map(|_| next)
    }

    /// The owner's edges among the next of the other side, and where to go on.
    async fn search_other_side(
        &self,
        owner: &ListOwner,
        Search { shard, after }: &Search,
    ) -> Result<(Vec<Edge>, Option<Search>)> {
        // Damaged blocks are skipped, or two healings could each wait for the other's.
        let scan = self.scan_within(
            owner.side.opposite(),
            Shard(*shard),
            |_| sql!("TRUE"),
            after.as_ref(),
            EDGES_IN_A_STEP,
            IfDamaged::Skip,
        );
        let mut edges = scan.await?;
        let after = edges.get(EDGES_IN_A_STEP - 1).map(|(pair, _)| pair.clone());
        let shard = shard + u16::from(after.is_none());
        edges.retain(|(pair, _)| ListOwner::of(owner.side, pair) == *owner);
        let next = (shard < self.shards.count()).then_some(Search { shard, after });
        Ok((edges, next))
    }
}
