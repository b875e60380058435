//! Removing the tombstones of users who were erased longer ago than the replay horizon.

use std::time::Duration;

use fanfare_db::{Pool, Result};
use fanfare_fleet::jobs::{self, Progress, Worker};
use fanfare_like_store::erasures::{Removal, RemovalStage, Subject};
use fanfare_like_store::{Pair, Store};
use fanfare_model::{Timestamp, UserId};
use fanfare_runtime::Service;
use metrics::counter;
use tokio::time::sleep;
use uuid::Uuid;

use crate::eraser::PacedEdges;
use crate::pipeline::Pipeline;

/// A search goes through an index of all erased users, so there are only so many in a horizon.
const SEARCHES_IN_A_HORIZON: u32 = 200;
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
/// Users wait in their own rows and not as jobs, where a long queue would count as stuck.
const MOST_QUEUED: usize = 8;
const PAUSE_WHILE_QUEUED: Duration = Duration::from_millis(250);

#[derive(Clone)]
pub struct TombstoneRemover {
    pub pipeline: Pipeline,
    pub edges: PacedEdges,
}

impl TombstoneRemover {
    pub fn start(self, control: &Pool, service: &mut Service) {
        counter!("fanfare_like_tombstones_removed_total").absolute(0);
        let horizon = self.pipeline.bus.replay_horizon();
        let pause = SHORTEST_PAUSE.max(horizon / SEARCHES_IN_A_HORIZON);
        service.repeat(
            "finding erased users' tombstones",
            pause,
            &self,
            async |remover| remover.submit_all_due().await,
        );
        service.spawn("tombstones", |stop| jobs::work(control.clone(), self, stop));
    }

    /// A server that is away does not keep the others' users waiting.
    async fn submit_all_due(&self) -> Result<()> {
        let mut outcome = Ok(());
        for (index, server) in self.pipeline.store.shards.servers() {
            outcome = outcome.and(self.submit_due(index, server).await);
        }
        outcome
    }

    async fn submit_due(&self, index: usize, server: &Pool) -> Result<()> {
        let Pipeline { store, bus, .. } = &self.pipeline;
        let cutoff = Timestamp::now() - bus.replay_horizon();
        let mut last = None;
        loop {
            let mut due = Store::removals_due(server, cutoff, last.as_ref(), MOST_QUEUED).await?;
            for removal in &due {
                // A shard that has moved may have left rows behind.
                if store.shards.server_of(removal.user.0) != index {
                    continue;
                }
                while jobs::count_unfinished::<Removal>(store.control()).await?
                    >= MOST_QUEUED as u64
                {
                    sleep(PAUSE_WHILE_QUEUED).await;
                }
                store.submit_removal(removal).await?;
            }
            if due.len() < MOST_QUEUED {
                return Ok(());
            }
            last = due.pop();
        }
    }

    /// Removes the tombstones among the user's next edges, and returns the pair to go on after.
    async fn remove_next(
        &self,
        user: UserId,
        through: u64,
        after: Option<&Pair>,
    ) -> anyhow::Result<Option<Pair>> {
        let store = &self.pipeline.store;
        let page = self.edges.next(&Subject::User(user), after).await?;
        let mut tombstones = page.edges;
        tombstones.retain(|(_, state)| !state.liked && state.version <= through);
        // A count changes if an unlike was lost on its way. All are published, because an earlier
        // attempt may have changed one and then failed.
        let counts = store.remove_from_items(&tombstones).await?;
        self.pipeline.publish(&counts).await?;
        store.remove_from_user(user, &tombstones).await?;
        counter!("fanfare_like_tombstones_removed_total").increment(tombstones.len() as u64);
        Ok(page.next)
    }
}

impl Worker for TombstoneRemover {
    type Job = Removal;

    /// Few, so that most of the rate goes to erasures, which someone is waiting for.
    const AT_ONCE: usize = 2;

    async fn step(&self, _: Uuid, removal: &mut Removal) -> anyhow::Result<Progress> {
        let user = removal.user;
        removal.stage = match removal.stage {
            RemovalStage::Beginning => {
                let store = &self.pipeline.store;
                let Some(through) = store.begin_removal(user, removal.erased_through).await? else {
                    return Ok(Progress::Waiting);
                };
                let after = None;
                RemovalStage::Walking { through, after }
            }
            RemovalStage::Walking { through, ref after } => {
                match self.remove_next(user, through, after.as_ref()).await? {
                    None => RemovalStage::Done,
                    after => RemovalStage::Walking { through, after },
                }
            }
            RemovalStage::Done => return Ok(Progress::Finished),
        };
        Ok(Progress::Advanced)
    }
}
