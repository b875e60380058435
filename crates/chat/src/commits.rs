//! Concurrent jobs share statements and commits.
//!
//! A server's batch takes only the locks that are free, so a shard that a writer or a frozen
//! process holds delays no other. What it leaves goes to that shard's own queue, which waits.

use std::sync::Arc;
use std::time::Duration;

use fanfare_db::{Cluster, PerGroup, Pool, Result, SharedWork, retry_races};
use fanfare_model::{Shard, UserId};
use fanfare_runtime::Batcher;
use fanfare_shard::{Hints, UnderClock, UserTransaction};
use itertools::Itertools;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use crate::halves::{self, Footprint};

/// A server that hangs fills its queues, and those must not use up `--max-requests`.
pub const SERVER_QUEUE: usize = 768;
const SHARD_QUEUE: usize = 256;
/// Shards that stay locked can hold every turn to wait, so a shard also looks without one.
const TURN_PATIENCE: Duration = Duration::from_millis(100);
const PAUSE_BETWEEN_LOOKS: Duration = Duration::from_millis(5);

/// A kind of work that can share a commit.
pub trait SharesCommit: Clone + Send + Sync + 'static {
    type Outcome: Send + 'static;
    /// A commit takes no more jobs once they weigh this. It keeps a statement within `max_allowed_packet`.
    const FULL: usize;
    /// How many batches a server runs at once, each for shards of its own. More than one suits only jobs
    /// that lock nothing of other shards.
    const LANES: usize = 1;
    /// The least weight of each half, if a batch is to be [divided](halves) between two commits.
    const LEAST_HALF: usize = usize::MAX;

    fn shard(&self) -> Shard;

    /// All whose locks it may take.
    fn shards(&self) -> [Shard; 2] {
        [self.shard(); 2]
    }

    fn needs_log_of(&self, shard: Shard) -> bool;

    fn weight(&self) -> usize;

    /// Gives an outcome for each job, or `None` if another transaction holds what it needs.
    fn commit(
        jobs: &[Self],
        commit: Commit,
    ) -> impl Future<Output = Result<Vec<Option<Self::Outcome>>>> + Send;
}

/// Where and how one batch is committed.
#[derive(Clone, Copy)]
pub struct Commit<'a> {
    pub pool: &'a Pool,
    pub hints: &'a Hints,
    /// The one shard of all the jobs, if they may wait for its locks.
    pub waits_for: Option<Shard>,
}

impl Commit<'_> {
    /// Leaves out the users whose shards the pool does not serve.
    pub async fn take_clocks(self, users: Vec<UserId>) -> Result<UserTransaction<UnderClock>> {
        let users = users
            .into_iter()
            .filter(|user| self.pool.serves(user.shard()));
        let users = users.unique().collect_vec();
        let transaction = UserTransaction::begin(self.pool).await?;
        match self.waits_for {
            Some(shard) => transaction.take_clock(shard, &users).await,
            None => transaction.take_free_clocks(&users).await,
        }
    }
}

pub struct SharedCommits<J: SharesCommit> {
    servers: Arc<PerGroup<Server<J>>>,
    shards: Vec<Batcher<J, Result<J::Outcome>>>,
}

struct Server<J: SharesCommit> {
    lanes: Vec<SharedWork<J, Option<J::Outcome>>>,
    /// Keeps connections free for the batches that do not wait.
    turns_to_wait: Semaphore,
}

impl<J: SharesCommit> SharedCommits<J> {
    /// At most `waiting` of the connections to a server wait for a lock.
    pub fn new(cluster: &Cluster, waiting: u16, hints: &Hints) -> Self {
        let servers = Arc::new(PerGroup::new(cluster, Shard::INBOXES, {
            let hints = hints.clone();
            move |pool| Server::new(pool.impatient(), waiting, hints.clone())
        }));
        let shards = Shard::inboxes().map(|shard| {
            let queue = Arc::new(ShardQueue {
                pool: cluster.shard(shard).clone(),
                shard,
                servers: servers.clone(),
                hints: hints.clone(),
            });
            Batcher::fallible_weighted(SHARD_QUEUE, J::FULL, J::weight, move |jobs| {
                queue.clone().commit(jobs)
            })
        });
        Self {
            shards: shards.collect(),
            servers,
        }
    }

    pub async fn submit(&self, job: J) -> Result<J::Outcome> {
        let shard = job.shard();
        let server = self.servers.of(shard);
        let lane = &server.lanes[shard.index() % server.lanes.len()];
        match lane.submit(job.clone()).await? {
            Some(outcome) => Ok(outcome),
            None => self.shards[shard.index()].submit(job).await?,
        }
    }
}

impl<J: SharesCommit> Server<J> {
    fn new(pool: Pool, waiting: u16, hints: Hints) -> Self {
        let run = move |jobs: Vec<J>| {
            let (pool, hints) = (pool.clone(), hints.clone());
            async move {
                let commit = Commit {
                    pool: &pool,
                    hints: &hints,
                    waits_for: None,
                };
                retry_races(|| J::commit(&jobs, commit)).await
            }
        };
        let lane = |_| {
            SharedWork::weighted(
                SERVER_QUEUE,
                J::FULL,
                J::weight,
                halve,
                J::needs_log_of,
                run.clone(),
            )
        };
        Self {
            lanes: (0..J::LANES).map(lane).collect(),
            turns_to_wait: Semaphore::new(waiting.max(1).into()),
        }
    }
}

fn halve<J: SharesCommit>(jobs: &[J]) -> Option<Vec<bool>> {
    let footprint = |job: &J| Footprint {
        shards: job.shards(),
        weight: job.weight(),
    };
    halves::divide(&jobs.iter().map(footprint).collect_vec(), J::LEAST_HALF)
}

/// Where jobs wait for one shard's locks.
struct ShardQueue<J: SharesCommit> {
    pool: Pool,
    shard: Shard,
    servers: Arc<PerGroup<Server<J>>>,
    hints: Hints,
}

impl<J: SharesCommit> ShardQueue<J> {
    async fn commit(self: Arc<Self>, jobs: Vec<J>) -> Result<Vec<J::Outcome>> {
        let server = self.servers.of(self.shard);
        let mut outcomes = jobs.iter().map(|_| None).collect_vec();
        loop {
            let open = outcomes.iter().positions(Option::is_none).collect_vec();
            let waiting = open.iter().map(|&index| jobs[index].clone()).collect_vec();
            let turn = timeout(TURN_PATIENCE, server.turns_to_wait.acquire()).await;
            let commit = Commit {
                pool: &self.pool,
                hints: &self.hints,
                waits_for: turn.is_ok().then_some(self.shard),
            };
            let reached = retry_races(|| J::commit(&waiting, commit)).await?;
            drop(turn);
            for (index, outcome) in open.into_iter().zip(reached) {
                outcomes[index] = outcome;
            }
            if outcomes.iter().all(Option::is_some) {
                return Ok(outcomes.into_iter().flatten().collect());
            }
            sleep(PAUSE_BETWEEN_LOOKS).await;
        }
    }
}
