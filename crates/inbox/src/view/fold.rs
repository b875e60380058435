//! Bringing a view up to the log, a bounded step at a time.

use std::time::Duration;

use fanfare_db::{Cluster, Executor, Pool, Result, SharedWork, sql};
use fanfare_model::{MessageId, UserId};
use tokio::time::timeout;

use super::history;
use super::step::Step;
use super::turns::Turns;
use crate::log::{Position, Reader, Slice};

const ROWS_IN_A_STEP: usize = 2000;
/// Most steps have a row or two, and those share commits: after a mass send they come in crowds.
const MAX_ROWS_TO_SHARE: usize = 16;
const STEPS_IN_A_COMMIT: usize = 50;
const MAX_WAITING: usize = 512;
/// After this a step goes alone, since the delay may be another shard's.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Folds {
    turns: Turns,
    /// For each server.
    shared: Vec<SharedWork<Step, Option<u64>>>,
}

impl Folds {
    pub fn new(cluster: &Cluster) -> Self {
        let server = |pool: &Pool| {
            let (pool, needs) = (pool.impatient(), |step: &Step, shard| step.user.shard() == shard);
            SharedWork::new(MAX_WAITING, STEPS_IN_A_COMMIT, needs, move |steps| {
                Step::take_together(pool.clone(), steps)
            })
        };
        Self { turns: Turns::default(), shared: cluster.servers().iter().map(server).collect() }
    }

    /// Returns the unread total.
    pub async fn catch_up(
        &self,
        reader: &Reader,
        user: UserId,
        recalling: &[MessageId],
    ) -> Result<u64> {
        let pool = reader.cluster().shard(user.shard());
        let _turn = self.turns.take(user).await;
        loop {
            let state =
                sql!("SELECT position, unread FROM inbox_views WHERE user_id = {user}", user);
            let (from, unread) =
                pool.optional(state).await?.map(|(it, unread)| (Position(it), unread)).unzip();
            let start = from.unwrap_or_default();
            let Slice { entries, end, .. } = reader.after(user, start, ROWS_IN_A_STEP).await?;
            // Even with nothing to add, passing a period saves every later read from probing it.
            let is_current = entries.is_empty() && end.period() <= start.period() + 1;
            if is_current && history::find(pool, user, recalling).await?.is_empty() {
                return Ok(unread.unwrap_or(0));
            }
            let is_last = entries.len() < ROWS_IN_A_STEP;
            let step = Step { user, from, to: end, entries, recalling: recalling.to_vec() };
            if let Some(unread) = self.take(reader.cluster(), step).await?.filter(|_| is_last) {
                return Ok(unread);
            }
        }
    }

    async fn take(&self, cluster: &Cluster, step: Step) -> Result<Option<u64>> {
        let shard = step.user.shard();
        if step.entries.len() + step.recalling.len() <= MAX_ROWS_TO_SHARE {
            let shared = self.shared[cluster.server_of(shard)].submit(step.clone());
            if let Ok(Ok(Some(unread))) = timeout(PATIENCE, shared).await {
                return Ok(Some(unread));
            }
        }
        step.take_alone(cluster.shard(shard)).await
    }
}
