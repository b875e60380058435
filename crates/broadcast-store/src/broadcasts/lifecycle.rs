//! Changing a broadcast. Any process may, at any time: the row's lock puts the changes in order.

use fanfare_db::{Cluster, Fence};
use fanfare_model::messaging::{Action, BroadcastPatch, Delivery, Phase, State};
use fanfare_model::{BroadcastId, Invalid, Timestamp};

use super::Broadcast;
use super::changes::Changes;
use crate::Result;
use crate::ledger::{self, Tally};
use crate::sets::IdSet;

pub async fn act(cluster: &Cluster, id: BroadcastId, action: Action) -> Result<Broadcast> {
    let tally = match action {
        Action::Pause | Action::Resume => {
            Some(ledger::reachable(cluster, &[id], Phase::Deliver).await.iter().collect())
        }
        _ => None,
    };
    change(cluster, id, |broadcast, now| {
        if let (true, Some(tally)) = (broadcast.apply(action, now)?, tally) {
            broadcast.tally = tally;
        }
        Ok(())
    })
    .await
}

/// Ends a broadcast whose `expires_at` has come.
pub async fn expire(cluster: &Cluster, expired: &Broadcast) -> Result<Broadcast> {
    // Being `completed` means that nothing is pending, so its readers are shut out first.
    let tally = match expired.delivery {
        Delivery::OnRead => Some(ledger::seal(cluster, expired.id, expired.delivery).await?),
        _ => None,
    };
    change(cluster, expired.id, |broadcast, now| {
        if let (true, Some(tally)) = (broadcast.apply(Action::Expire, now)?, tally) {
            broadcast.tally = tally;
        }
        Ok(())
    })
    .await
}

pub async fn patch(cluster: &Cluster, id: BroadcastId, patch: BroadcastPatch) -> Result<Broadcast> {
    change(cluster, id, |broadcast, _| broadcast.patch(patch)).await
}

/// What the planner has found out about a broadcast.
#[derive(Clone)]
pub enum Advance {
    /// Whom a phase is for, which is ignored if another planner has named them.
    Freeze(Phase, IdSet),
    Fail(Invalid),
    /// The sum of a phase's ledgers, which ends the phase if that is everyone.
    Complete(Phase, Tally),
}

impl Advance {
    fn apply(self, broadcast: &mut Broadcast, now: Timestamp) -> Result<()> {
        match self {
            Self::Freeze(phase, _) if broadcast.set_of(phase).is_some() => {}
            Self::Freeze(Phase::Recall, set) if broadcast.recalling => {
                broadcast.arrivals_set = Some(set.id)
            }
            Self::Freeze(Phase::Deliver, set) if broadcast.state == State::Planning => {
                broadcast.apply(Action::Freeze, now)?;
                (broadcast.set, broadcast.targeted) = (Some(set.id), Some(set.size()));
            }
            Self::Fail(why) if broadcast.apply(Action::Fail, now)? => {
                broadcast.error = Some(why.into());
            }
            Self::Complete(Phase::Deliver, tally) => {
                let everyone = broadcast.targeted == Some(tally.passed());
                if everyone && broadcast.apply(Action::Complete, now)? {
                    broadcast.tally = tally;
                }
            }
            Self::Complete(Phase::Recall, tally) => {
                broadcast.recalling &= tally.passed() != broadcast.tally.passed()
            }
            Self::Freeze(..) | Self::Fail(_) => {}
        }
        Ok(())
    }
}

/// Records the advances in one commit, unless a later planner holds the lease.
///
/// A broadcast that another process has locked is left as it is, and gets `None`.
pub async fn advance(
    cluster: Cluster,
    fence: Fence,
    advances: Vec<(BroadcastId, Advance)>,
) -> Result<Vec<Option<Result<Broadcast>>>> {
    let mut changes = Changes::lock_unheld(&cluster, advances.iter().map(|(id, _)| *id)).await?;
    let is_entitled = fence.is_current(&mut changes.transaction).await?;
    let mut outcomes = Vec::new();
    for (id, advance) in advances {
        let edit = |it: &mut _, now| if is_entitled { advance.apply(it, now) } else { Ok(()) };
        outcomes.push(if changes.holds(id) { Some(changes.edit(id, edit).await?) } else { None });
    }
    changes.commit().await?;
    Ok(outcomes)
}

/// Seals the shards of a broadcast that was stopped, and only then reports the rest as `stopped`.
pub async fn settle(cluster: &Cluster, stopped: Broadcast) -> Result<Broadcast> {
    if !stopped.is_stopping() {
        return Ok(stopped);
    }
    let tally = ledger::seal(cluster, stopped.id, stopped.delivery).await?;
    change(cluster, stopped.id, |broadcast, _| {
        (broadcast.tally, broadcast.settled) = (tally, true);
        Ok(())
    })
    .await
}

async fn change(
    cluster: &Cluster,
    id: BroadcastId,
    edit: impl FnOnce(&mut Broadcast, Timestamp) -> Result<()>,
) -> Result<Broadcast> {
    let mut changes = Changes::lock(cluster, id).await?;
    let outcome = changes.edit(id, edit).await?;
    changes.commit().await?;
    outcome
}
