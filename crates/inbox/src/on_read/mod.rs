//! First reads, which bring a user the sends on read that are live.
//!
//! A read is served whether or not this succeeds. The reader's mark then stays below the first send
//! that is undecided, so a later read tries again.

mod commits;
mod marks;

use std::sync::Arc;
use std::time::{Duration, Instant};

use fanfare_broadcast_store::broadcasts::Broadcast;
use fanfare_broadcast_store::sets::Membership;
use fanfare_db::{Cluster, Error, Pool, Result};
use fanfare_model::UserId;
use itertools::Itertools;
use metrics::counter;
use tokio::time::timeout;

use self::commits::SharedCommits;
use self::marks::Marks;
use crate::delivery::arrivals::Reader;
use crate::live::Snapshot;

/// How long a read waits for each step.
const PATIENCE: Duration = Duration::from_secs(1);
/// A read that has many sends due begins no commit after this long.
const LAST_COMMIT_AFTER: Duration = Duration::from_secs(3);
/// Keeps a shared commit short, however many sends each of its readers is due.
const SENDS_IN_A_COMMIT: usize = 10;

pub struct FirstReads {
    marks: Marks,
    membership: Membership,
    commits: SharedCommits,
}

impl FirstReads {
    pub fn new(reads: &Cluster, writes: Cluster, reports: &Pool) -> Self {
        counter!("fanfare_on_read_deferred_total").absolute(0);
        counter!("fanfare_on_read_turns_total", "outcome" => "delivered").absolute(0);
        Self {
            marks: Marks::new(reads, &writes),
            membership: Membership::new(reads.control().clone()),
            commits: SharedCommits::new(writes, reports.clone()),
        }
    }

    /// Gives the user their turn in the sends after `mark`, and moves it past those that are decided.
    pub async fn deliver(&self, user: UserId, live: &Snapshot, mark: &mut u64) {
        if live.on_read_after(*mark).is_empty() {
            return;
        }
        if let Err(error) = self.try_to_deliver(user, live, mark).await {
            counter!("fanfare_on_read_deferred_total").increment(1);
            tracing::debug!(%error, "a send on read is left for a later read");
        }
    }

    pub async fn watch_chat(&self) -> Result<()> {
        self.commits.watch_chat().await
    }

    async fn try_to_deliver(&self, user: UserId, live: &Snapshot, mark: &mut u64) -> Result<()> {
        let started = Instant::now();
        *mark = patiently(self.marks.get(user)).await?.max(*mark);
        let undecided = live.on_read_after(*mark);
        let Some(&(last, _)) = undecided.last() else { return Ok(()) };
        let due = patiently(self.due_to(user, undecided)).await?;
        for sends in due.chunks(SENDS_IN_A_COMMIT) {
            if started.elapsed() > LAST_COMMIT_AFTER {
                return Err(Error::Busy);
            }
            patiently(self.commits.serve(Reader { user, sends: sends.to_vec() })).await?;
            self.advance(user, mark, sends.last().and_then(|it| it.live_number).unwrap_or(0));
        }
        self.advance(user, mark, last);
        Ok(())
    }

    /// Those of the sends that have the user as a member.
    async fn due_to(
        &self,
        user: UserId,
        sends: &[(u64, Arc<Broadcast>)],
    ) -> Result<Vec<Arc<Broadcast>>> {
        let (sends, sets): (Vec<_>, _) =
            sends.iter().filter_map(|(_, it)| Some((it, it.set?))).unzip();
        let is_member = self.membership.test(user, sets).await?;
        Ok(sends
            .into_iter()
            .zip(is_member)
            .filter(|&(_, it)| it)
            .map(|(send, _)| send.clone())
            .collect_vec())
    }

    fn advance(&self, user: UserId, mark: &mut u64, number: u64) {
        if number > *mark {
            *mark = number;
            self.marks.advance(user, number);
        }
    }
}

async fn patiently<T>(step: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(PATIENCE, step).await.or(Err(Error::Timeout))?
}
