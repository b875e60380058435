//! Comparing a broadcast's frozen audience with the inbox rows themselves.

use std::collections::HashMap;

use fanfare_audience::sets::{self, IdSet, Span};
use fanfare_db::{Cluster, Executor, sql};
use fanfare_model::messaging::{Phase, SkipReason};
use fanfare_model::{BroadcastId, Invalid, Shard, UserId};
use fanfare_shard::log::{Clock, Kind};
use fanfare_shard::log_table;
use serde::Serialize;

use crate::broadcasts::{self, Broadcast};
use crate::ledger::{self, Ledger};
use crate::skips::{self, Skip};
use crate::{Result, passed};

const WINDOW: u64 = 100_000;
const MAX_EXAMPLES: usize = 10;

#[derive(Debug, Default, Serialize)]
pub struct Audit {
    pub targeted: u64,
    pub exactly_once: u64,
    /// These four were skipped.
    pub closed: u64,
    pub blocked: u64,
    pub opted_out: u64,
    pub capped: u64,
    /// Pending or stopped.
    pub not_reached: u64,
    /// Counted as delivered, but without a row.
    pub missing: u64,
    pub duplicated: u64,
    /// With a row, though skipped, stopped or not targeted.
    pub unexpected: u64,
    /// Some of the users in those last three.
    pub examples: Vec<UserId>,
}

impl Audit {
    pub fn is_clean(&self) -> bool {
        self.missing + self.duplicated + self.unexpected == 0
    }

    fn skipped_as(&mut self, reason: SkipReason) -> &mut u64 {
        match reason {
            SkipReason::Closed => &mut self.closed,
            SkipReason::Blocked => &mut self.blocked,
            SkipReason::OptedOut => &mut self.opted_out,
            SkipReason::Capped => &mut self.capped,
        }
    }

    fn fault(&mut self, user: UserId) -> &mut Self {
        if self.examples.len() < MAX_EXAMPLES {
            self.examples.push(user);
        }
        self
    }
}

/// Scans each shard from the period in which the broadcast first wrote to it, or else its open period.
pub async fn run(cluster: &Cluster, id: BroadcastId) -> Result<Audit> {
    let broadcast = broadcasts::get(cluster.control(), id).await?;
    broadcast.check_referable()?;
    let set = passed::audience(cluster, &broadcast)
        .await?
        .ok_or_else(|| Invalid::new("the broadcast has no frozen audience"))?;
    let ledgers = ledger::all(cluster, id, Phase::Deliver).await?;
    let mut audit = Audit {
        targeted: set.size(),
        ..Audit::default()
    };
    for shard in Shard::inboxes() {
        let ledger = ledgers.iter().find(|ledger| ledger.key.shard == shard);
        audit_shard(cluster, &broadcast, (&set, shard), ledger, &mut audit).await?;
    }
    Ok(audit)
}

async fn audit_shard(
    cluster: &Cluster,
    broadcast: &Broadcast,
    (set, shard): (&IdSet, Shard),
    ledger: Option<&Ledger>,
    audit: &mut Audit,
) -> Result<()> {
    let (pool, id, size) = (cluster.shard(shard), broadcast.id, set.sizes[shard.index()]);
    let period = match ledger.and_then(|ledger| ledger.first_period) {
        Some(period) => period,
        None => pool
            .one::<Clock>(Clock::select([shard]))
            .await?
            .position
            .period(),
    };
    // The windows' ranges of ids leave no gaps, so a row for a stranger falls into one of them.
    let mut first = UserId(shard.0.into());
    for start in (0..size.max(1)).step_by(WINDOW as usize) {
        let span = Span {
            set: set.id,
            shard,
            offsets: start..size.min(start + WINDOW),
        };
        let users = sets::read(cluster.control(), &[span]).await?.concat();
        let last = users
            .last()
            .copied()
            .filter(|_| start + WINDOW < size)
            .unwrap_or(UserId(u64::MAX));
        // Before the rows, so that whoever has passed has their row by then.
        let passed = passed::among(cluster, broadcast, ledger, (start, &users)).await?;
        let count = sql!(
            "SELECT user_id, COUNT(*) FROM {inbox} WHERE period >= {period} AND user_id BETWEEN {first} AND {last}
                AND message_id = {id} AND kind = {kind} GROUP BY user_id",
            period, first, last, id, inbox = log_table(shard), kind = Kind::Broadcast,
        );
        let mut rows: HashMap<UserId, u64> = pool.all(count).await?.into_iter().collect();
        let skipped: Vec<Skip> = pool.all(skips::select(id, first, last)).await?;
        let skipped: HashMap<_, _> = skipped
            .into_iter()
            .map(|((_, user), reason)| (user, reason))
            .collect();

        for user in users {
            let is_passed = passed.contains(&user);
            match (rows.remove(&user).unwrap_or(0), skipped.get(&user)) {
                (0, Some(&reason)) => *audit.skipped_as(reason) += 1,
                (0, None) if is_passed => audit.fault(user).missing += 1,
                (0, None) => audit.not_reached += 1,
                // A send that is still going may have passed the ledger that was read.
                (1, None) if is_passed || !broadcast.settled => audit.exactly_once += 1,
                (1, _) => audit.fault(user).unexpected += 1,
                _ => audit.fault(user).duplicated += 1,
            }
        }
        // More users may have been named for a triggered send since its audience was read.
        let may_grow = broadcast.set.is_none() && !broadcast.settled;
        rows.retain(|_, &mut copies| !may_grow || copies > 1);
        rows.into_keys()
            .for_each(|stranger| audit.fault(stranger).unexpected += 1);
        first = UserId(last.0.saturating_add(Shard::INBOXES.into()));
    }
    Ok(())
}
