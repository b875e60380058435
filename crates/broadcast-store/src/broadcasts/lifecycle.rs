//! Changing a broadcast. Any process may, at any time: the row's lock puts the changes in order.

use fanfare_audience::sets::IdSet;
use fanfare_db::{Cluster, Fence};
use fanfare_model::messaging::{Action, Phase, State};
use fanfare_model::{BroadcastId, Invalid, Timestamp};

use super::Broadcast;
use super::history::Caller;
use super::locked::LockedBroadcasts;
use super::timeline;
use crate::Result;
use crate::ledger::{self, Tally};

/// For Fanfare's own actions.
pub async fn act(cluster: &Cluster, id: BroadcastId, action: Action) -> Result<Broadcast> {
    change(cluster, id, |broadcast, now| {
        broadcast.apply(action, now).map(drop)
    })
    .await
}

/// For an operator's, which go into the history.
pub async fn control(
    cluster: &Cluster,
    id: BroadcastId,
    action: Action,
    caller: Caller<'_>,
) -> Result<Broadcast> {
    let tally = match action {
        Action::Pause | Action::Resume => Some(
            ledger::reachable(cluster, &[id], Phase::Deliver)
                .await
                .tally_of(id),
        ),
        _ => None,
    };
    let mut locked = LockedBroadcasts::lock(cluster, id).await?;
    let outcome = locked
        .edit(id, |broadcast, now| {
            apply_with(broadcast, action, tally, now)
        })
        .await?;
    if let Ok(after) = &outcome {
        locked.note_call(after, action.into(), caller);
        let thinning = timeline::thin_out(&mut locked.transaction, &[id]).await?;
        locked.writes.push(thinning);
    }
    locked.commit().await?;
    outcome
}

/// The figures are for the event, so they are kept only if there is one.
fn apply_with(
    broadcast: &mut Broadcast,
    action: Action,
    tally: Option<Tally>,
    now: Timestamp,
) -> Result<()> {
    if let (true, Some(tally)) = (broadcast.apply(action, now)?, tally) {
        broadcast.tally = tally;
    }
    Ok(())
}

/// Ends a broadcast whose `expires_at` has come.
pub async fn expire(cluster: &Cluster, expired: &Broadcast) -> Result<Broadcast> {
    // Being `completed` means that nothing is pending, so its readers are shut out first.
    let tally = if expired.delivery.has_arrivals() {
        Some(ledger::seal(cluster, expired.id, expired.delivery).await?)
    } else {
        None
    };
    change(cluster, expired.id, |broadcast, now| {
        apply_with(broadcast, Action::Expire, tally, now)
    })
    .await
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
            Self::Freeze(phase, set) if broadcast.follow_up() == Some(phase) => {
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
            // Whom it was for is not stored: those whom delivery had passed when the planner looked.
            Self::Complete(Phase::Edit(revision), _) => {
                broadcast.editing &= revision != broadcast.revision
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
    let mut locked =
        LockedBroadcasts::lock_unheld(&cluster, advances.iter().map(|(id, _)| *id)).await?;
    let is_entitled = fence.is_current(&mut locked.transaction).await?;
    let mut outcomes = Vec::new();
    for (id, advance) in advances {
        let edit = |broadcast: &mut _, now| {
            if is_entitled {
                advance.apply(broadcast, now)
            } else {
                Ok(())
            }
        };
        outcomes.push(if locked.holds(id) {
            Some(locked.edit(id, edit).await?)
        } else {
            None
        });
    }
    locked.commit().await?;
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

pub(super) async fn change(
    cluster: &Cluster,
    id: BroadcastId,
    edit: impl FnOnce(&mut Broadcast, Timestamp) -> Result<()>,
) -> Result<Broadcast> {
    let mut locked = LockedBroadcasts::lock(cluster, id).await?;
    let outcome = locked.edit(id, edit).await?;
    locked.commit().await?;
    outcome
}
