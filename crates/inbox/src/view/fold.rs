//! Bringing a view up to the log, a bounded step at a time.

use std::time::Duration;

use fanfare_db::{Cluster, PerGroup, Pool, Result, SharedWork};
use fanfare_model::{MessageId, Shard, UserId};
use fanfare_runtime::Batcher;
use fanfare_shard::conversation::Totals;
use fanfare_shard::log::{Effect, LogReader, Slice};
use tokio::time::timeout;

use super::fold_locks::FoldLocks;
use super::fold_step::FoldStep;
use super::state::{self, ViewState};
use super::{clearing, history};

const WAITING_STATES: usize = 2048;
const STATES_AT_ONCE: usize = 500;
const ROWS_IN_A_STEP: usize = 2000;
/// Most steps have a row or two, and those share commits: after a mass send they come in crowds.
const MAX_ROWS_TO_SHARE: usize = 16;
const STEPS_IN_A_COMMIT: usize = 50;
const MAX_WAITING: usize = 512;
/// After this a step goes alone, since the delay may be another shard's.
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Folds {
    cluster: Cluster,
    locks: FoldLocks,
    states: PerGroup<Batcher<UserId, Result<ViewState>>>,
    shared: PerGroup<SharedWork<FoldStep, Option<Totals>>>,
}

impl Folds {
    pub fn new(cluster: &Cluster) -> Self {
        let server = |pool: Pool| {
            let (pool, needs) = (pool.impatient(), |step: &FoldStep, shard| {
                step.user.shard() == shard
            });
            SharedWork::new(MAX_WAITING, STEPS_IN_A_COMMIT, needs, move |steps| {
                FoldStep::take_together(pool.clone(), steps)
            })
        };
        let states = |pool: Pool| {
            Batcher::fallible(WAITING_STATES, STATES_AT_ONCE, move |users| {
                state::of_each(pool.clone(), users)
            })
        };
        Self {
            cluster: cluster.clone(),
            locks: FoldLocks::default(),
            states: PerGroup::new(cluster, Shard::INBOXES, states),
            shared: PerGroup::new(cluster, Shard::INBOXES, server),
        }
    }

    pub async fn state(&self, user: UserId) -> Result<ViewState> {
        self.states.of(user.shard()).submit(user).await?
    }

    /// Returns the totals.
    pub async fn catch_up(
        &self,
        reader: &LogReader,
        user: UserId,
        mut state: ViewState,
        recalling: &[MessageId],
    ) -> Result<Totals> {
        let pool = self.cluster.shard(user.shard());
        let (_lock, has_waited) = self.locks.take(user).await;
        // A recall changes a view with no row to show it.
        let mut may_have_moved = has_waited || !recalling.is_empty();
        loop {
            if std::mem::replace(&mut may_have_moved, true) {
                state = self.state(user).await?;
            }
            let start = state.position.unwrap_or_default();
            let Slice {
                mut entries,
                mut end,
                ..
            } = reader.after(user, start, ROWS_IN_A_STEP).await?;
            let mut is_last = entries.len() < ROWS_IN_A_STEP;
            match entries
                .iter()
                .position(|(_, entry)| entry.kind.effect() == Effect::Clears)
            {
                Some(0) => {
                    clearing::step(pool, user, start, entries[0]).await?;
                    continue;
                }
                Some(index) => {
                    entries.truncate(index);
                    (end, is_last) = (entries[index - 1].0, false);
                }
                None => {}
            }
            // Even with nothing to add, passing a period saves every later read from probing it.
            let is_current = entries.is_empty() && end.period() <= start.period() + 1;
            if is_current && history::find(pool, user, recalling).await?.is_empty() {
                return Ok(state.totals);
            }
            let step = FoldStep {
                user,
                from: state.position,
                to: end,
                entries,
                recalling: recalling.to_vec(),
            };
            if let Some(totals) = self.take(step).await?.filter(|_| is_last) {
                return Ok(totals);
            }
        }
    }

    async fn take(&self, step: FoldStep) -> Result<Option<Totals>> {
        let shard = step.user.shard();
        if step.entries.len() + step.recalling.len() <= MAX_ROWS_TO_SHARE && !step.might_wait() {
            let shared = self.shared.of(shard);
            if let Ok(Ok(Some(totals))) = timeout(PATIENCE, shared.submit(step.clone())).await {
                return Ok(Some(totals));
            }
        }
        step.take_alone(self.cluster.shard(shard)).await
    }
}
