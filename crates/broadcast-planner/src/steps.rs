//! The steps of a broadcast other than sending. Each is a task, so a slow one holds up no other.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use fanfare_audience::Resolver;
use fanfare_broadcast_store::broadcasts::{self, Advance, Broadcast, Step};
use fanfare_broadcast_store::sets::IdSet;
use fanfare_broadcast_store::{Error, Result, ledger};
use fanfare_db::{Cluster, Fence};
use fanfare_model::messaging::{Action, Phase};
use fanfare_model::{BroadcastId, Timestamp};
use fanfare_runtime::Batcher;
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinSet};
use tracing::{info, warn};
use uuid::Uuid;

use crate::pacing::LoadedPhase;

const MAX_JOBS: usize = 1000;
const ADVANCES_IN_A_COMMIT: usize = 200;
/// Work that is still running after this is waiting for something, and lets the next begin.
const TURN: Duration = Duration::from_millis(500);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(500);
/// Together these outlast the lock of a frozen process, so that no frozen audience is thrown away.
const PAUSE_WHILE_LOCKED: Duration = Duration::from_millis(100);
const TRIES_WHILE_LOCKED: usize = 150;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Job {
    Take(Step),
    Complete(Phase),
}

type Ready = (Broadcast, LoadedPhase);

pub struct StepRunner {
    worker: Arc<Worker>,
    tasks: JoinSet<Option<Ready>>,
    running: HashMap<BroadcastId, (Job, AbortHandle)>,
}

struct Worker {
    cluster: Cluster,
    resolver: Arc<Resolver>,
    turns: Semaphore,
    /// The outer error is the commit's, and the inner one the broadcast's own.
    advances: Batcher<(BroadcastId, Advance), Result<Option<Result<Broadcast>>>>,
}

impl StepRunner {
    pub const CONNECTIONS: u16 = 6;

    pub fn new(cluster: Cluster, resolver: Arc<Resolver>, fence: Fence) -> Self {
        let turns = Semaphore::new(usize::from(Self::CONNECTIONS) - 1);
        let shared = cluster.clone();
        let advances = Batcher::fallible(10 * MAX_JOBS, ADVANCES_IN_A_COMMIT, move |batch| {
            broadcasts::advance(shared.clone(), fence, batch)
        });
        let worker = Arc::new(Worker { cluster, resolver, turns, advances });
        Self { worker, tasks: JoinSet::new(), running: HashMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    /// Does nothing if the broadcast has a job already. The next scan asks again.
    pub fn start(&mut self, broadcast: &Broadcast, job: Job) {
        let has_room = self.running.len() < MAX_JOBS || job != Job::Take(Step::Freeze);
        if has_room && !self.running.contains_key(&broadcast.id) {
            let task = self.tasks.spawn(self.worker.clone().run(broadcast.clone(), job));
            self.running.insert(broadcast.id, (job, task));
        }
    }

    /// Stops resolving the audiences of broadcasts that have been paused or stopped.
    pub fn abandon_freezes(&self, is_wanted: impl Fn(BroadcastId) -> bool) {
        for (&id, (job, task)) in &self.running {
            if *job == Job::Take(Step::Freeze) && !is_wanted(id) {
                task.abort();
            }
        }
    }

    pub fn collect(&mut self) -> Vec<Ready> {
        self.running.retain(|_, (_, task)| !task.is_finished());
        std::iter::from_fn(|| self.tasks.try_join_next()).flatten().flatten().collect()
    }
}

impl Worker {
    async fn run(self: Arc<Self>, broadcast: Broadcast, job: Job) -> Option<Ready> {
        let id = broadcast.id;
        let outcome = self.work(broadcast, job).await;
        if let Err(error) = &outcome {
            warn!(broadcast = %id, ?job, %error, "a step failed and will be tried again");
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
        }
        outcome.ok().flatten()
    }

    async fn work(&self, broadcast: Broadcast, job: Job) -> Result<Option<Ready>> {
        let (cluster, id) = (&self.cluster, broadcast.id);
        let act = |action| self.in_turn(broadcasts::act(cluster, id, action));
        let mut frozen = None;
        let after = match job {
            Job::Take(Step::Expire) => act(Action::Expire).await?,
            Job::Take(Step::Start) => act(Action::Start).await?,
            Job::Take(Step::Settle) => self.in_turn(broadcasts::settle(cluster, broadcast)).await?,
            Job::Take(Step::Freeze) => match self.in_turn(self.resolver.freeze(id)).await {
                Ok(set) => self.advance(id, Advance::Freeze(frozen.insert(set).clone())).await?,
                Err(Error::Invalid(why)) => self.advance(id, Advance::Fail(why)).await?,
                Err(error) => return Err(error),
            },
            Job::Take(Step::Send(_)) => return self.load(broadcast, None).await,
            Job::Complete(phase) => {
                let ledgers = self.in_turn(ledger::all(cluster, id, phase)).await?;
                self.advance(id, Advance::Complete(phase, ledgers.iter().collect())).await?
            }
        };
        info!(broadcast = %id, state = %after.state, targeted = after.targeted, "took a step");
        self.load(after, frozen).await
    }

    async fn in_turn<T>(&self, work: impl Future<Output = T>) -> T {
        let (turn, mut work) = (self.turns.acquire().await, std::pin::pin!(work));
        if let Ok(outcome) = tokio::time::timeout(TURN, &mut work).await {
            return outcome;
        }
        drop(turn);
        work.await
    }

    async fn advance(&self, id: BroadcastId, advance: Advance) -> Result<Broadcast> {
        let attempt = || async {
            let submitted = self.advances.submit((id, advance.clone())).await;
            let outcome =
                submitted.unwrap_or_else(|full| Err(fanfare_db::Error::from(full).into()));
            // `None` means that its row is locked.
            outcome.transpose().ok_or(fanfare_db::Error::Timeout)
        };
        let pauses = ConstantBuilder::new().with_delay(PAUSE_WHILE_LOCKED).with_jitter();
        attempt.retry(pauses.with_max_times(TRIES_WHILE_LOCKED)).await??
    }

    async fn load(&self, broadcast: Broadcast, frozen: Option<IdSet>) -> Result<Option<Ready>> {
        let (Some(Step::Send(phase)), Some(set)) =
            (broadcast.step(Timestamp::now()), broadcast.set)
        else {
            return Ok(None);
        };
        let id = broadcast.id;
        let loaded = match frozen.filter(|it| it.id == set && phase == Phase::Deliver) {
            Some(set) => LoadedPhase { id, phase, set, ledgers: Vec::new() },
            None => self.in_turn(self.resume(id, phase, set)).await?,
        };
        Ok(Some((broadcast, loaded)))
    }

    async fn resume(&self, id: BroadcastId, phase: Phase, set: Uuid) -> Result<LoadedPhase> {
        let mut set = IdSet::load(self.cluster.control(), set).await?;
        if phase == Phase::Recall {
            let passed = ledger::all(&self.cluster, id, Phase::Deliver).await?;
            set = set.prefix(passed.iter().map(|it| (it.key.shard, it.next_offset)));
        }
        // A shard whose server is away starts from 0, and catches up with its ledger later.
        let ledgers = ledger::reachable(&self.cluster, &[id], phase).await;
        Ok(LoadedPhase { id, phase, set, ledgers })
    }
}
