//! The steps of a broadcast other than sending. Each is a task, so a slow one holds up no other.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use fanfare_audience::Resolver;
use fanfare_db::{Cluster, Fence};
use fanfare_message_store::broadcasts::{self, Broadcast, Step};
use fanfare_message_store::sets::IdSet;
use fanfare_message_store::{Error, Result, ledger};
use fanfare_model::messaging::{Action, Phase};
use fanfare_model::{BroadcastId, Timestamp};
use tokio::sync::Semaphore;
use tokio::task::{AbortHandle, JoinSet};
use tracing::{info, warn};

const MAX_CHORES: usize = 1000;
/// A chore that is still running after this is waiting for something, and lets the next one begin.
const TURN: Duration = Duration::from_millis(500);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(500);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Chore {
    Take(Step),
    Complete(Phase),
}

/// A phase of a broadcast that is ready to be sent.
pub struct Loaded {
    pub id: BroadcastId,
    pub phase: Phase,
    /// Whom this phase is for.
    pub set: IdSet,
    pub ledgers: Vec<ledger::Ledger>,
}

pub struct Chores {
    worker: Arc<Worker>,
    tasks: JoinSet<Option<Loaded>>,
    running: HashMap<BroadcastId, (Chore, AbortHandle)>,
}

struct Worker {
    cluster: Cluster,
    resolver: Arc<Resolver>,
    fence: Fence,
    turns: Semaphore,
}

impl Chores {
    pub const CONNECTIONS: u16 = 6;

    pub fn new(cluster: Cluster, resolver: Arc<Resolver>, fence: Fence) -> Self {
        let turns = Semaphore::new(Self::CONNECTIONS.into());
        let worker = Arc::new(Worker { cluster, resolver, fence, turns });
        Self { worker, tasks: JoinSet::new(), running: HashMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.running.is_empty()
    }

    /// Does nothing if the broadcast has a chore already. The next scan asks again.
    pub fn start(&mut self, broadcast: &Broadcast, chore: Chore) {
        let has_room = self.running.len() < MAX_CHORES || chore != Chore::Take(Step::Freeze);
        if has_room && !self.running.contains_key(&broadcast.id) {
            let task = self.tasks.spawn(self.worker.clone().run(broadcast.clone(), chore));
            self.running.insert(broadcast.id, (chore, task));
        }
    }

    /// Stops resolving the audiences of broadcasts that have been paused or stopped.
    pub fn abandon_freezes(&self, is_wanted: impl Fn(BroadcastId) -> bool) {
        for (&id, (chore, task)) in &self.running {
            if *chore == Chore::Take(Step::Freeze) && !is_wanted(id) {
                task.abort();
            }
        }
    }

    pub fn collect(&mut self) -> Vec<Loaded> {
        self.running.retain(|_, (_, task)| !task.is_finished());
        std::iter::from_fn(|| self.tasks.try_join_next()).flatten().flatten().collect()
    }
}

impl Worker {
    async fn run(self: Arc<Self>, broadcast: Broadcast, chore: Chore) -> Option<Loaded> {
        let id = broadcast.id;
        let turn = self.turns.acquire().await;
        let mut work = std::pin::pin!(self.work(broadcast, chore));
        let prompt = tokio::time::timeout(TURN, &mut work).await;
        drop(turn);
        let outcome = match prompt {
            Ok(outcome) => outcome,
            Err(_) => work.await,
        };
        if let Err(error) = &outcome {
            warn!(broadcast = %id, ?chore, %error, "a step failed and will be tried again");
            tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
        }
        outcome.ok().flatten()
    }

    async fn work(&self, broadcast: Broadcast, chore: Chore) -> Result<Option<Loaded>> {
        let (cluster, id) = (&self.cluster, broadcast.id);
        let after = match chore {
            Chore::Take(Step::Expire) => broadcasts::act(cluster, id, Action::Expire).await?,
            Chore::Take(Step::Start) => broadcasts::act(cluster, id, Action::Start).await?,
            Chore::Take(Step::Settle) => broadcasts::settle(cluster, broadcast).await?,
            Chore::Take(Step::Freeze) => match self.resolver.freeze(id).await {
                Ok(set) => broadcasts::freeze(cluster, id, self.fence, &set).await?,
                Err(Error::Invalid(why)) => broadcasts::fail(cluster, id, self.fence, why).await?,
                Err(error) => return Err(error),
            },
            Chore::Take(Step::Send(_)) => return self.load(&broadcast).await,
            Chore::Complete(phase) => broadcasts::complete(cluster, id, phase).await?,
        };
        info!(broadcast = %id, state = %after.state, targeted = after.targeted, "took a step");
        self.load(&after).await
    }

    async fn load(&self, broadcast: &Broadcast) -> Result<Option<Loaded>> {
        let (Some(Step::Send(phase)), Some(set)) =
            (broadcast.step(Timestamp::now()), broadcast.set)
        else {
            return Ok(None);
        };
        let (id, mut set) = (broadcast.id, IdSet::load(self.cluster.control(), set).await?);
        if phase == Phase::Recall {
            let passed = ledger::all(&self.cluster, id, Phase::Deliver).await?;
            set = set.prefix(passed.iter().map(|it| (it.key.shard, it.next_offset)));
        }
        // A shard whose server is away starts from 0, and catches up with its ledger later.
        let ledgers = ledger::reachable(&self.cluster, &[id], phase).await;
        Ok(Some(Loaded { id, phase, set, ledgers }))
    }
}
