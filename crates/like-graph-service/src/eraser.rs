//! Carrying out erasures. Any replica may, and they all share one rate.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use fanfare_bus::topics;
use fanfare_db::Pool;
use fanfare_fleet::jobs::{self, Progress, Worker};
use fanfare_like_store::erasures::{Erasure, Stage, Subject};
use fanfare_like_store::{Edge, FOREVER, Pair, Store};
use fanfare_runtime::{Batcher, Service};
use metrics::{counter, gauge};
use uuid::Uuid;

use crate::pipeline::Pipeline;

const MOST_EDGES_IN_A_STEP: u32 = 500;
const SETTLING_PATIENCE: Duration = Duration::from_secs(30);
const COUNTING_PAUSE: Duration = Duration::from_secs(1);

/// Hands out a subject's edges at `--erasure-rate`.
#[derive(Clone)]
pub struct PacedEdges {
    pub store: Store,
    pub rate: NonZeroU32,
}

pub struct Page {
    pub edges: Vec<Edge>,
    /// The pair to go on after, if there may be more.
    pub next: Option<Pair>,
}

impl PacedEdges {
    fn limit(&self) -> usize {
        self.rate.get().min(MOST_EDGES_IN_A_STEP) as usize
    }

    pub async fn next(&self, subject: &Subject, after: Option<&Pair>) -> fanfare_db::Result<Page> {
        let limit = self.limit();
        let edges = self.store.edges_of(subject, after, limit).await?;
        self.store.pace_erasure(edges.len(), self.rate).await?;
        let next = edges.get(limit - 1).map(|(pair, _)| pair.clone());
        Ok(Page { edges, next })
    }
}

#[derive(Clone)]
pub struct Eraser {
    pipeline: Pipeline,
    edges: PacedEdges,
    /// Erasures that wait for the item side at the same time share one wait.
    settling: Arc<Batcher<(), Result<(), String>>>,
}

impl Eraser {
    pub fn new(pipeline: Pipeline, edges: PacedEdges) -> Self {
        let shared = pipeline.clone();
        // A job that has lost its lease can leave a request behind, so there is room to spare.
        let room = 4 * Self::AT_ONCE;
        let settling = Batcher::fallible(room, room, move |waiting: Vec<()>| {
            let pipeline = shared.clone();
            async move {
                match settle(&pipeline).await {
                    Ok(()) => Ok(waiting),
                    Err(error) => Err(format!("{error:#}")),
                }
            }
        });
        Self {
            pipeline,
            edges,
            settling: Arc::new(settling),
        }
    }

    pub fn start(self, control: &Pool, service: &mut Service) {
        counter!("fanfare_erased_edges_total").absolute(0);
        let store = &self.pipeline.store;
        service.repeat("counting erasures", COUNTING_PAUSE, store, async |store| {
            let walking = store.count_walking_erasures().await;
            walking.map(|count| gauge!("fanfare_erasures_walking").set(count as f64))
        });
        service.spawn("erasures", |stop| jobs::work(control.clone(), self, stop));
    }

    /// Removes some of what the subject has besides likes, and says whether more is left.
    async fn remove_belongings(&self, erasure: &Erasure) -> anyhow::Result<bool> {
        let store = &self.pipeline.store;
        match (&erasure.subject, erasure.through) {
            (Subject::User(user), through) => {
                let limit = self.edges.limit();
                let erased = store.erase_ownerships(*user, through, limit).await?;
                store.pace_erasure(erased, self.edges.rate).await?;
                return Ok(erased == limit);
            }
            (Subject::Item(item), FOREVER) => {
                let counts = store.finish_deleting(item).await?;
                self.pipeline.publish(&counts).await?;
            }
            (Subject::Item(_), _) => {}
        }
        Ok(false)
    }
}

impl Worker for Eraser {
    type Job = Erasure;

    /// Most of an erasure's time is spent waiting, for the rate or for the item side.
    const AT_ONCE: usize = 32;

    async fn step(&self, id: Uuid, erasure: &mut Erasure) -> anyhow::Result<Progress> {
        let store = &self.pipeline.store;
        match &erasure.stage {
            Stage::Walking { after } => {
                if after.is_none() && self.remove_belongings(erasure).await? {
                    return Ok(Progress::Advanced);
                }
                let page = self.edges.next(&erasure.subject, after.as_ref()).await?;
                store.erase(&page.edges, erasure).await?;
                self.pipeline.wake();
                counter!("fanfare_erased_edges_total").increment(page.edges.len() as u64);
                if page.next.is_some() {
                    erasure.stage = Stage::Walking { after: page.next };
                } else {
                    store.record_settling(id).await?;
                    erasure.stage = Stage::Settling;
                }
                Ok(Progress::Advanced)
            }
            Stage::Settling => {
                // An item's erasure takes a load's like back only once that reaches the item side.
                if matches!(erasure.subject, Subject::Item(_)) && store.is_handing_over().await? {
                    return Ok(Progress::Waiting);
                }
                let settled = self.settling.submit(()).await?;
                settled.map_err(anyhow::Error::msg)?;
                store.record_completed(id, erasure).await?;
                Ok(Progress::Finished)
            }
        }
    }
}

/// Waits until the item side has taken every change that has been committed so far.
async fn settle(Pipeline { store, bus, .. }: &Pipeline) -> anyhow::Result<()> {
    store.outboxes_drained(SETTLING_PATIENCE).await?;
    let group = topics::ITEM_SIDE_GROUP;
    bus.await_group(group, topics::LIKE_EVENTS, SETTLING_PATIENCE)
        .await
}
