//! Healing the damaged blocks that this replica, or any other, has met.

use std::time::Duration;

use fanfare_db::{Error, Pool, Result};
use fanfare_fleet::jobs::{self, Progress, Worker};
use fanfare_like_store::archive::take_damaged;
use fanfare_like_store::healing::{Healing, HealingStage, Search};
use fanfare_like_store::{ListOwner, Side, Store};
use fanfare_model::ItemId;
use fanfare_runtime::{Service, TimeShare};
use metrics::counter;
use tracing::info;
use uuid::Uuid;

use crate::pipeline::Pipeline;

const PAUSE: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub struct Healer {
    pub pipeline: Pipeline,
    pub time_share: TimeShare,
}

impl Healer {
    pub fn start(self, control: &Pool, service: &mut Service) {
        counter!("fanfare_like_damaged_blocks_total").absolute(0);
        counter!("fanfare_like_blocks_healed_total").absolute(0);
        let store = &self.pipeline.store;
        service.repeat("reporting damaged blocks", PAUSE, store, submit_damaged);
        service.spawn("healing", |stop| jobs::work(control.clone(), self, stop));
    }

    async fn close_holes(&self, owner: &ListOwner) -> anyhow::Result<()> {
        let store = &self.pipeline.store;
        let healed = store.close_holes(owner).await?;
        counter!("fanfare_like_blocks_healed_total").increment(healed as u64);
        info!(blocks = healed, "healed {owner}");
        // The new version also ends what the caches hold of the item as unknown.
        if owner.side == Side::Item {
            let counts = store
                .recount(&(ItemId(owner.id), owner.kind.clone()))
                .await?;
            self.pipeline.publish(&counts).await?;
        }
        Ok(())
    }
}

async fn submit_damaged(store: Store) -> Result<()> {
    for owner in take_damaged() {
        // If this fails, the rest are reported again by whatever next needs them.
        store.submit_healing(owner).await?;
    }
    Ok(())
}

impl Worker for Healer {
    type Job = Healing;

    /// Each reads a whole side of the likes.
    const AT_ONCE: usize = 2;

    async fn step(&self, _: Uuid, healing: &mut Healing) -> anyhow::Result<Progress> {
        let (store, owner) = (&self.pipeline.store, &healing.owner);
        healing.stage = match &healing.stage {
            HealingStage::Beginning => store.begin_healing(owner).await?,
            HealingStage::Gathering(search) => {
                let next = self.time_share.run(store.gather(owner, search)).await?;
                next.map_or(HealingStage::Closing, HealingStage::Gathering)
            }
            HealingStage::Closing => {
                self.close_holes(owner).await?;
                HealingStage::Comparing(Search::default())
            }
            HealingStage::Comparing(search) => {
                match self.time_share.run(store.compare(owner, search)).await {
                    // Another block has been damaged since, and this job stands in the way of a new one.
                    Err(Error::Damaged(_)) => HealingStage::Beginning,
                    next => next?.map_or(HealingStage::Done, HealingStage::Comparing),
                }
            }
            HealingStage::Done => return Ok(Progress::Finished),
        };
        Ok(Progress::Advanced)
    }
}
