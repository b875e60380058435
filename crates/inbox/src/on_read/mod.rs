//! First reads, which bring a user the sends on read that are live.
//!
//! A read is served whether or not this succeeds. The user's number then stays below the first send
//! that is undecided, so a later read tries again.

mod commits;
mod delivered_up_to;

mod pace;
mod stall;

use std::sync::Arc;
use std::time::{Duration, Instant};

use fanfare_audience::sets::Membership;
use fanfare_broadcast_store::broadcasts::Broadcast;
use fanfare_db::{Cluster, Error, Pool, Result};
use fanfare_model::UserId;
use metrics::counter;
use tokio::time::timeout;

use self::commits::{SharedCommits, Visitor};
use self::delivered_up_to::DeliveredUpTo;

use self::pace::Pace;
use self::stall::Stall;
use crate::live::Snapshot;

/// How long a read waits for its messages. Their delivery goes on after that.
const PATIENCE: Duration = Duration::from_secs(1);
/// By then the brake may be on, so the rest is left for another read.
const LAST_COMMIT_AFTER: Duration = Duration::from_secs(2);
/// Keeps shared statements short, however many sends each of their readers is due.
const SENDS_AT_ONCE: usize = 10;

pub struct FirstReads {
    pub pace: Arc<Pace>,
    delivered_up_to: DeliveredUpTo,
    membership: Membership,
    commits: SharedCommits,
}

impl FirstReads {
    pub fn new(reads: &Cluster, writes: Cluster, reports: &Pool) -> Arc<Self> {
        counter!("fanfare_on_read_deferred_total").absolute(0);
        counter!("fanfare_on_read_turns_total", "outcome" => "delivered").absolute(0);
        let pace = Arc::new(Pace::new(reports.clone()));
        Arc::new(Self {
            delivered_up_to: DeliveredUpTo::new(reads, &writes),
            membership: Membership::new(reads.control().clone()),
            commits: SharedCommits::new(&writes, &pace),
            pace,
        })
    }

    /// Gives the user their turn in the live sends, unless `delivered_up_to` is past them, and then moves it there.
    ///
    /// Says whether some are still on their way, so that it is worth reading again at once.
    pub async fn deliver(
        self: &Arc<Self>,
        user: UserId,
        live: &Snapshot,
        delivered_up_to: &mut u64,
    ) -> bool {
        let Some(&(last, _)) = live.on_read_after(*delivered_up_to).last() else {
            return false;
        };
        let clock_wait = Arc::new(Stall::default());
        let outcome = timeout(PATIENCE, self.catch_up(user, live, clock_wait.clone())).await;
        let is_slow = outcome.is_err();
        match outcome.unwrap_or(Err(Error::Timeout)) {
            Ok(()) => *delivered_up_to = last,
            Err(error) => {
                counter!("fanfare_on_read_deferred_total").increment(1);
                tracing::debug!(%error, "a send on read is left for a later read");
            }
        }
        is_slow && self.commits.are_moving_for(user) && !clock_wait.has_lasted(PATIENCE / 2)
    }

    /// Goes by the stored number alone, since a cursor's may be from before a restore.
    async fn catch_up(
        self: &Arc<Self>,
        user: UserId,
        live: &Snapshot,
        clock_wait: Arc<Stall>,
    ) -> Result<()> {
        let undecided = live.on_read_after(self.delivered_up_to.get(user).await?);
        if undecided.is_empty() {
            return Ok(());
        }
        // It outlives a read that gives up, or a crowd would repeat work that had been done.
        tokio::spawn(self.clone().decide(user, undecided.to_vec(), clock_wait))
            .await
            .or(Err(Error::Busy))?
    }

    async fn decide(
        self: Arc<Self>,
        user: UserId,
        undecided: Vec<(u64, Arc<Broadcast>)>,
        clock_wait: Arc<Stall>,
    ) -> Result<()> {
        let started = Instant::now();
        for some in undecided.chunks(SENDS_AT_ONCE) {
            if started.elapsed() > LAST_COMMIT_AFTER {
                return Err(Error::Busy);
            }
            let (sends, sets): (Vec<_>, _) = some
                .iter()
                .filter_map(|(_, send)| Some((send.clone(), send.set?)))
                .unzip();
            let due = sends
                .into_iter()
                .zip(self.membership.test(user, sets).await?);
            let sends =
                Vec::from_iter(due.filter_map(|(send, is_member)| is_member.then_some(send)));
            if !sends.is_empty() {
                self.commits
                    .serve(Visitor { user, sends }, &clock_wait)
                    .await?;
            }
            if let Some(&(number, _)) = some.last() {
                self.delivered_up_to.advance(user, number);
            }
        }
        Ok(())
    }
}
