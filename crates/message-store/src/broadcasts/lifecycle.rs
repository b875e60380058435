//! Changing a broadcast. Any process may, at any time: the row's lock puts the changes in order.

use fanfare_db::{Cluster, Executor, Fence, Sql, sql};
use fanfare_model::messaging::{Action, BroadcastPatch, Phase, State};
use fanfare_model::{BroadcastId, Invalid, Timestamp};

use super::{Broadcast, events};
use crate::ledger::{self, Tally};
use crate::sets::IdSet;
use crate::{Error, Result, announcements};

pub async fn act(cluster: &Cluster, id: BroadcastId, action: Action) -> Result<Broadcast> {
    let tally = match action {
        Action::Pause | Action::Resume => {
            Some(ledger::reachable(cluster, &[id], Phase::Deliver).await.iter().collect())
        }
        _ => None,
    };
    change(cluster, id, None, |broadcast, now| {
        if broadcast.apply(action, now)? {
            broadcast.tally = tally.unwrap_or(broadcast.tally);
        }
        Ok(())
    })
    .await
}

pub async fn patch(cluster: &Cluster, id: BroadcastId, patch: BroadcastPatch) -> Result<Broadcast> {
    change(cluster, id, None, |broadcast, _| broadcast.patch(patch)).await
}

/// Names the broadcast's audience, unless another planner has or a later one holds the lease.
pub async fn freeze(
    cluster: &Cluster,
    id: BroadcastId,
    fence: Fence,
    set: &IdSet,
) -> Result<Broadcast> {
    change(cluster, id, Some(fence), |broadcast, now| {
        if broadcast.apply(Action::Freeze, now)? {
            (broadcast.set, broadcast.targeted) = (Some(set.id), Some(set.size()));
        }
        Ok(())
    })
    .await
}

pub async fn fail(
    cluster: &Cluster,
    id: BroadcastId,
    fence: Fence,
    why: Invalid,
) -> Result<Broadcast> {
    change(cluster, id, Some(fence), |broadcast, now| {
        if broadcast.apply(Action::Fail, now)? {
            broadcast.error = Some(why.into());
        }
        Ok(())
    })
    .await
}

/// Ends a phase, if the ledgers show that it has reached everyone.
pub async fn complete(cluster: &Cluster, id: BroadcastId, phase: Phase) -> Result<Broadcast> {
    let tally: Tally = ledger::all(cluster, id, phase).await?.iter().collect();
    change(cluster, id, None, |broadcast, now| {
        match phase {
            Phase::Deliver => {
                let everyone = broadcast.targeted == Some(tally.delivered + tally.blocked);
                if everyone && broadcast.apply(Action::Complete, now)? {
                    broadcast.tally = tally;
                }
            }
            Phase::Recall => broadcast.recalling &= tally != broadcast.tally,
        }
        Ok(())
    })
    .await
}

/// Seals the shards of a broadcast that was stopped, and only then reports the rest as `stopped`.
pub async fn settle(cluster: &Cluster, stopped: Broadcast) -> Result<Broadcast> {
    if !stopped.is_stopping() {
        return Ok(stopped);
    }
    let tally = ledger::seal(cluster, stopped.id).await?;
    change(cluster, stopped.id, None, |broadcast, _| {
        (broadcast.tally, broadcast.settled) = (tally, true);
        Ok(())
    })
    .await
}

async fn change(
    cluster: &Cluster,
    id: BroadcastId,
    fence: Option<Fence>,
    edit: impl FnOnce(&mut Broadcast, Timestamp) -> Result<()>,
) -> Result<Broadcast> {
    let mut transaction = cluster.control().begin().await?;
    let before: Option<Broadcast> =
        transaction.optional(Broadcast::select(sql!("id = {id} FOR UPDATE", id))).await?;
    let entitled = match fence {
        Some(fence) => fence.is_current(&mut transaction).await?,
        None => true,
    };
    let edited = before.ok_or(Error::NotFound("broadcast")).and_then(|before| {
        let mut after = before.clone();
        if entitled {
            edit(&mut after, Timestamp::now())?;
        }
        Ok((before, after))
    });
    let (before, mut after) = match edited {
        Ok((before, after)) if before != after => (before, after),
        unchanged => {
            transaction.rollback().await?;
            return unchanged.map(|(before, _)| before);
        }
    };

    after.version += 1;
    let mut writes = Sql::default();
    let moved = after.state != before.state;
    if (moved && after.live_at.is_some()) || after.recalling != before.recalling {
        let number = Some(announcements::next_number(&mut transaction).await?);
        match after.state {
            State::Live => {
                after.live_number = number;
                writes.push(events::notify_all(&after, Phase::Deliver));
            }
            State::Recalled if after.to_all => {
                after.recall_number = number;
                writes.push(events::notify_all(&after, Phase::Recall));
            }
            _ => {}
        }
    }
    // The event of a stop waits for the final figures, unless another state overtakes it.
    let overtaken = (moved && before.is_stopping()).then_some(&before);
    let reached = ((moved || before.is_stopping()) && !after.is_stopping()).then_some(&after);
    writes.push(overtaken.into_iter().chain(reached).map(events::insert).collect());
    writes.push(after.update());
    transaction.commit(writes).await?;
    Ok(after)
}
