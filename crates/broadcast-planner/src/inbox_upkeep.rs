//! Building the inbox directory and removing old messages, on each server by itself.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fanfare_db::{Cluster, Pool, Result, ShardMap};
use fanfare_fleet::load::{self, Load};
use fanfare_inbox::RetentionPass;
use fanfare_model::{Shard, Timestamp};
use fanfare_runtime::{CancellationToken, every};
use fanfare_shard::directory::{self, Extension, SMALLEST_BLOCK};
use futures::{StreamExt, stream};
use itertools::Itertools;
use metrics::{counter, gauge};
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::housekeeping::Retention;
use crate::pacing::{Tolerance, Upkeep, UpkeepShare};

/// Makes upkeep give way to chat and to sends.
pub struct UpkeepPace(Mutex<UpkeepShare>);

impl UpkeepPace {
    pub fn new(tolerance: Tolerance) -> Self {
        Self(Mutex::new(UpkeepShare::new(tolerance)))
    }

    pub fn observe(&self, load: Load) {
        self.0.lock().observe(load);
    }

    async fn rest_after<T>(&self, upkeep: Upkeep, step: impl Future<Output = T>) -> T {
        let started = Instant::now();
        let outcome = step.await;
        let took = started.elapsed();
        let ended = Instant::now();
        self.0.lock().note_step();
        // With each report of load, since what called for a long rest may be over.
        loop {
            let left = self
                .0
                .lock()
                .rest_after(upkeep, took)
                .saturating_sub(ended.elapsed());
            if left.is_zero() {
                return outcome;
            }
            tokio::time::sleep(left.min(load::INTERVAL)).await;
        }
    }
}

/// The upkeep of one server's shards.
pub struct InboxUpkeep {
    cluster: Cluster,
    pool: Pool,
    shards: Vec<Shard>,
    pace: Arc<UpkeepPace>,
}

impl InboxUpkeep {
    /// In tasks of its own, so that its work in this process never delays the pacing of sends.
    pub async fn run(
        map: &ShardMap,
        retention: Retention,
        pace: Arc<UpkeepPace>,
        term: &CancellationToken,
    ) -> anyhow::Result<()> {
        counter!("fanfare_inbox_directory_rows_written_total").absolute(0);
        counter!("fanfare_inbox_rows_expired_total").absolute(0);
        let cluster = map.pools(
            "upkeep",
            Upkeep::Directory.workers() + Upkeep::Retention.workers(),
        );
        let run = |term| Self::run_on_each_server(&cluster, retention, &pace, term);
        cluster.for_each_layout(term.clone(), run).await
    }

    async fn run_on_each_server(
        cluster: &Cluster,
        retention: Retention,
        pace: &Arc<UpkeepPace>,
        term: CancellationToken,
    ) -> anyhow::Result<()> {
        let mut tasks = JoinSet::new();
        let pause = retention.housekeeping_interval;
        for (pool, shards) in cluster.by_server(Shard::inboxes(), |shard| *shard) {
            let this = Arc::new(Self {
                cluster: cluster.clone(),
                pool,
                shards,
                pace: pace.clone(),
            });
            if let Some(kept) = retention.inbox_retention {
                let this = this.clone();
                let term = term.clone();
                tasks.spawn(async move {
                    every(this.named("retention"), pause, term, || this.expire(kept)).await
                });
            }
            let term = term.clone();
            tasks.spawn(async move {
                let outcome = every(this.named("the directory"), pause, term, || {
                    this.build_directory()
                })
                .await;
                this.report_lag(0);
                outcome
            });
        }
        while let Some(ended) = tasks.join_next().await {
            ended??;
        }
        Ok(())
    }

    fn named(&self, work: &str) -> String {
        format!("{work} on {}", self.pool.address())
    }

    /// Gives each shard a block in turn, until none can go further. A shard that fails holds up no other.
    async fn build_directory(&self) -> Result<()> {
        let mut stuck = Vec::new();
        let mut outcome = Ok(());
        loop {
            let lags = directory::lags(&self.pool, &self.shards).await?;
            self.report_lag(lags.iter().map(|&(_, lag)| lag).max().unwrap_or(0));
            let behind = lags
                .into_iter()
                .filter(|(shard, lag)| *lag >= SMALLEST_BLOCK && !stuck.contains(shard));
            let behind = behind.map(|(shard, _)| shard).collect_vec();
            if behind.is_empty() {
                return outcome;
            }
            for shard in behind {
                let extended = self.extend(shard).await;
                if !matches!(extended, Ok(true)) {
                    stuck.push(shard);
                }
                outcome = outcome.and(extended.map(drop));
            }
        }
    }

    async fn extend(&self, shard: Shard) -> Result<bool> {
        let begun = self
            .pace
            .rest_after(Upkeep::Directory, Extension::begin(&self.pool, shard));
        let Some(mut extension) = begun.await? else {
            return Ok(false);
        };
        while self
            .pace
            .rest_after(Upkeep::Directory, extension.step())
            .await?
        {}
        Ok(true)
    }

    fn report_lag(&self, periods: u32) {
        gauge!("fanfare_inbox_directory_lag_periods", "server" => self.pool.address()).set(periods);
    }

    /// A shard that fails holds up no other.
    async fn expire(&self, kept: Duration) -> Result<()> {
        let shards = self
            .shards
            .iter()
            .map(|&shard| self.expire_shard(shard, kept))
            .collect_vec();
        let outcomes = stream::iter(shards).buffer_unordered(Upkeep::Retention.workers().into());
        outcomes.collect::<Vec<_>>().await.into_iter().collect()
    }

    async fn expire_shard(&self, shard: Shard, kept: Duration) -> Result<()> {
        let mut pass = RetentionPass::begin(&self.cluster, shard, Timestamp::now() - kept).await?;
        while self.pace.rest_after(Upkeep::Retention, pass.step()).await? {}
        Ok(())
    }
}
