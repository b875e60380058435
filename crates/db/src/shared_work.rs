//! Jobs of many shards that share statements, and not each other's trouble.

use std::sync::Arc;

use fanfare_model::Shard;
use fanfare_runtime::Batcher;
use futures::future::join;
use itertools::{Either, Itertools};
use parking_lot::Mutex;

use crate::locked::TableState;
use crate::{Error, Locked, Result};

/// Runs one batch at a time, and leaves out of it the jobs that need a table that is locked.
pub struct SharedWork<Job, T>(Batcher<Job, Result<T>>);

struct Runner<Run, Needs> {
    run: Run,
    needs: Needs,
    /// The locks that earlier batches have met.
    locks: Mutex<Vec<Locked>>,
}

impl<Job: Clone + Send + 'static, T: Send + 'static> SharedWork<Job, T> {
    /// `run` gives one outcome for each job, in order, and uses an [impatient](crate::Pool::impatient)
    /// pool. `needs` says whether a job needs a shard's table. At most `capacity` jobs wait.
    pub fn new<F>(
        capacity: usize,
        max_batch: usize,
        needs: impl Fn(&Job, Shard) -> bool + Send + Sync + 'static,
        run: impl Fn(Vec<Job>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<T>>> + Send + 'static,
    {
        Self::weighted(capacity, max_batch, |_| 1, |_| None, needs, run)
    }

    /// The same, where a batch takes no more jobs once they weigh `full_weight`.
    ///
    /// `halve` may say for each job of a batch whether it is in the first half. The halves then run at
    /// once and fail apart, so they must have no shard in common.
    pub fn weighted<F>(
        capacity: usize,
        full_weight: usize,
        weight: fn(&Job) -> usize,
        halve: fn(&[Job]) -> Option<Vec<bool>>,
        needs: impl Fn(&Job, Shard) -> bool + Send + Sync + 'static,
        run: impl Fn(Vec<Job>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<Vec<T>>> + Send + 'static,
    {
        let runner = Arc::new(Runner {
            run,
            needs,
            locks: Mutex::default(),
        });
        Self(Batcher::weighted(
            capacity,
            full_weight,
            weight,
            move |jobs| {
                let runner = runner.clone();
                async move {
                    match halve(&jobs) {
                        Some(is_first) => runner.run_halves(jobs, is_first).await,
                        None => runner.run_batch(jobs).await,
                    }
                }
            },
        ))
    }

    /// A job that meets a brief lock waits for it here, where it holds up no other.
    pub async fn submit(&self, job: Job) -> Result<T> {
        loop {
            match self.0.submit(job.clone()).await? {
                Err(Error::Locked(locked)) => locked.outwait().await?,
                outcome => return outcome,
            }
        }
    }
}

impl<Run, Needs> Runner<Run, Needs> {
    async fn run_halves<Job: Clone, T, F>(
        &self,
        jobs: Vec<Job>,
        is_first: Vec<bool>,
    ) -> Vec<Result<T>>
    where
        Run: Fn(Vec<Job>) -> F,
        Needs: Fn(&Job, Shard) -> bool,
        F: Future<Output = Result<Vec<T>>>,
    {
        let (first, second) = jobs
            .into_iter()
            .zip(&is_first)
            .partition_map(|(job, &is_first)| {
                if is_first {
                    Either::Left(job)
                } else {
                    Either::Right(job)
                }
            });
        let (first, second) = join(self.run_batch(first), self.run_batch(second)).await;
        let (mut first, mut second) = (first.into_iter(), second.into_iter());
        let outcome = |is_first| {
            if is_first {
                first.next()
            } else {
                second.next()
            }
        };
        is_first.into_iter().map_while(outcome).collect()
    }

    async fn run_batch<Job: Clone, T, F>(&self, jobs: Vec<Job>) -> Vec<Result<T>>
    where
        Run: Fn(Vec<Job>) -> F,
        Needs: Fn(&Job, Shard) -> bool,
        F: Future<Output = Result<Vec<T>>>,
    {
        loop {
            let obstacles = {
                let mut locks = self.locks.lock();
                locks.retain(|lock| lock.state() != TableState::Released);
                let obstacle = |job| {
                    locks
                        .iter()
                        .find(|lock| (self.needs)(job, lock.shard()))
                        .cloned()
                };
                jobs.iter().map(obstacle).collect_vec()
            };
            let free = jobs
                .iter()
                .zip(&obstacles)
                .filter(|(_, obstacle)| obstacle.is_none());
            let free = free.map(|(job, _)| job.clone()).collect_vec();
            let outcomes = if free.is_empty() {
                Ok(Vec::new())
            } else {
                (self.run)(free).await
            };
            let mut outcomes = match outcomes {
                Err(Error::Locked(locked)) if self.remember(&locked) => continue,
                outcomes => outcomes.map(Vec::into_iter),
            };
            let outcome = |obstacle: Option<Locked>| match (obstacle, &mut outcomes) {
                (Some(locked), _) => Err(locked.into()),
                (None, Ok(outcomes)) => outcomes.next().ok_or(Error::Corrupt("a row of a batch")),
                (None, Err(error)) => Err(error.clone()),
            };
            return obstacles.into_iter().map(outcome).collect();
        }
    }

    /// False if this lock was known already.
    fn remember(&self, locked: &Locked) -> bool {
        let mut locks = self.locks.lock();
        let is_new = locks.iter().all(|known| known.shard() != locked.shard());
        locks.extend(is_new.then(|| locked.clone()));
        is_new
    }
}
