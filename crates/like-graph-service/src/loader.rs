//! Importing likes: as they come, or as a [load](fanfare_like_store::loads).

use std::time::Duration;

use fanfare_bus::{Outgoing, topics};
use fanfare_db::Pool;
use fanfare_fleet::jobs::{self, Held, Progress, Worker};
use fanfare_http::files::{Imported, Next, Rows};
use fanfare_http::{Problem, Result};
use fanfare_like_store::Side;
use fanfare_like_store::loads::{Lane, Load, Spooled};
use fanfare_model::Timestamp;
use fanfare_model::engagement::Name;
use fanfare_runtime::Service;
use futures::future::try_join_all;
use metrics::counter;
use tokio::sync::{Semaphore, oneshot};
use tracing::info;
use uuid::Uuid;

use crate::pipeline::Pipeline;

const ROWS_IN_A_FILING: usize = 100_000;
const EDGES_IN_A_TRANSACTION: usize = 4000;
const LANES: u16 = 2;

/// For all loads together. A round holds some megabytes, and a connection that live likes need too.
static ROUNDS: Semaphore = Semaphore::const_new(LANES as usize);

#[derive(Clone)]
pub struct Loader {
    pub pipeline: Pipeline,
    pub archive_after: Option<Duration>,
    /// The control server, by connections that are kept for the leases of jobs.
    pub jobs: Pool,
}

impl Loader {
    pub fn start(&self, service: &mut Service) {
        service.spawn("loads", |stop| {
            jobs::work(self.jobs.clone(), self.clone(), stop)
        });
    }

    pub async fn import(
        &self,
        kind: Name,
        mut rows: Rows<Spooled>,
        has_events: bool,
    ) -> Result<Imported> {
        let load = Load::new(
            kind,
            self.archive_after.map(|age| Timestamp::now() - age),
            has_events,
        );
        if has_events && load.packs_before.is_none() {
            return rows.import(|batch| self.store_at_once(&load, batch)).await;
        }
        let held = Held::begin(&self.jobs, load.id, &load).await?;
        let (end, ended) = oneshot::channel();
        tokio::spawn(hold(held, ended));
        self.pipeline.store.claim_loads(&[load.id]).await?;
        let imported = self.load(&load, &mut rows).await?;
        _ = end.send(());
        Ok(imported)
    }

    /// The upload keeps its place among the running ones to the end, which bounds the spool.
    async fn load(&self, load: &Load, rows: &mut Rows<Spooled>) -> Result<Imported> {
        let filed = self.file(load, rows).await;
        if filed.is_err() {
            _ = self.pipeline.store.discard(load).await;
        }
        let filed = filed?;
        let added = self.finish(load).await.map_err(problem)?;
        Ok(Imported { added, ..filed })
    }

    /// Stores likes on both sides, so that a long import does not queue ahead of live likes.
    /// Says how many were new.
    async fn store_at_once(&self, load: &Load, mut rows: Vec<Spooled>) -> fanfare_db::Result<u64> {
        let Pipeline { store, bus, .. } = &self.pipeline;
        store.drop_erased(&load.kind, &mut rows).await?;
        let acts = rows.iter().map(|row| load.act(row));
        let events = store.act_anywhere(acts.collect()).await?;
        let counts = self.pipeline.apply(&events, None).await?;
        // The events come round through Kafka too, and their counts are published for sure then.
        counts
            .iter()
            .for_each(|count| bus.producer().offer(&Outgoing::like_count(count)));
        self.pipeline.wake();
        Ok(events.len() as u64)
    }

    async fn file(&self, load: &Load, rows: &mut Rows<Spooled>) -> Result<Imported> {
        let store = &self.pipeline.store;
        let mut buffer = Vec::new();
        let mut imported = 0;
        loop {
            match rows.next().await? {
                Next::Batch(batch) => {
                    imported += batch.len() as u64;
                    buffer.extend(batch);
                }
                Next::End(report) => {
                    store.spool(load, buffer).await?;
                    return Ok(Imported {
                        imported,
                        added: 0,
                        report,
                    });
                }
            }
            if buffer.len() >= ROWS_IN_A_FILING {
                store.spool(load, std::mem::take(&mut buffer)).await?;
            }
        }
    }

    /// Empties the load's part of the spool, and says how many likes were new.
    async fn finish(&self, load: &Load) -> anyhow::Result<u64> {
        let mut added = 0;
        for side in Side::BOTH {
            let lanes = lanes().map(|lane| self.drain(load, side, lane));
            added += try_join_all(Vec::from_iter(lanes))
                .await?
                .into_iter()
                .sum::<u64>();
        }
        Ok(added)
    }

    async fn drain(&self, load: &Load, side: Side, lane: Lane) -> anyhow::Result<u64> {
        let mut added = 0;
        while let Some(new) = self.store_round(load, side, lane).await? {
            added += new;
        }
        Ok(added)
    }

    /// Stores a lane's next rows, and says how many likes were new. `None` if there were no rows.
    async fn store_round(
        &self,
        load: &Load,
        side: Side,
        lane: Lane,
    ) -> anyhow::Result<Option<u64>> {
        let store = &self.pipeline.store;
        let _permit = ROUNDS.acquire().await?;
        let Some(mut round) = store.next_round(load, side, lane).await? else {
            return Ok(None);
        };
        if side == Side::User {
            store.drop_erased(&load.kind, &mut round.rows).await?;
        }
        let name = if side == Side::User { "user" } else { "item" };
        let mut added = 0;
        for rows in round.rows.chunks(EDGES_IN_A_TRANSACTION) {
            match side {
                Side::User => added += store.accept(load, rows).await?,
                Side::Item => self.apply(load, rows).await?,
            }
            counter!("fanfare_like_rows_loaded_total", "side" => name).increment(rows.len() as u64);
        }
        round.finish().await?;
        Ok(Some(added))
    }

    /// The events go out last, so that their consumer finds the edges packed already.
    async fn apply(&self, load: &Load, rows: &[Spooled]) -> anyhow::Result<()> {
        let events = Vec::from_iter(rows.iter().map(|row| load.event(row)));
        let counts = self.pipeline.apply(&events, load.packs_before).await?;
        let mut records = Vec::from_iter(counts.iter().map(Outgoing::like_count));
        records.extend(events.iter().filter(|_| load.has_events).map(|event| {
            Outgoing::json(topics::LIKE_EVENTS, event).keyed_by_item(&event.kind, event.item_id)
        }));
        Ok(self.pipeline.bus.producer().publish(records).await?)
    }
}

/// Finishes the loads whose request was cut off.
impl Worker for Loader {
    type Job = Load;

    const AT_ONCE: usize = 4;

    async fn step(&self, _: Uuid, load: &mut Load) -> anyhow::Result<Progress> {
        for side in Side::BOTH {
            let rounds = lanes().map(|lane| self.store_round(load, side, lane));
            let stored = try_join_all(Vec::from_iter(rounds)).await?;
            if stored.iter().any(Option::is_some) {
                return Ok(Progress::Advanced);
            }
        }
        info!(r#type = %load.kind, "finished an import that was cut off");
        Ok(Progress::Finished)
    }
}

/// Keeps workers away from a load while its request runs, and leaves it to them if that fails.
///
/// The request goes on even if the lease is lost: an upload cannot be resumed, and a worker that
/// joins in does no harm.
async fn hold(held: Held, ended: oneshot::Receiver<()>) -> fanfare_db::Result<()> {
    let request = async { Ok::<_, fanfare_db::Error>(ended.await) };
    match held.during(request).await? {
        Ok(()) => held.finish().await,
        Err(_) => held.release().await,
    }
}

fn lanes() -> impl Iterator<Item = Lane> {
    (0..LANES).map(|number| Lane { number, of: LANES })
}

/// MySQL's failures have their own replies, and any other is Kafka's.
fn problem(error: anyhow::Error) -> Problem {
    error
        .downcast::<fanfare_db::Error>()
        .map_or_else(Problem::unavailable, Problem::from)
}
