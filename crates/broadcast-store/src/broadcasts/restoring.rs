//! Bringing broadcasts back into line after a restore.

use std::collections::HashSet;

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, Pool, sql};
use fanfare_model::journal::Stop;
use fanfare_model::messaging::{Action, Delivery, NewBroadcast, Phase, State};
use fanfare_model::{BroadcastId, Timestamp};
use uuid::Uuid;

use super::lifecycle::{act, change};
use super::record::request_digest;
use super::{Broadcast, queries};
use crate::ledger::{self, Ledger, Tally};
use crate::{Error, Result};

/// Cancels or recalls it again, if the control tables have lost that.
pub async fn stop_again(cluster: &Cluster, stop: Stop) -> fanfare_db::Result<()> {
    let action = if stop.is_recall {
        Action::Recall
    } else {
        Action::Cancel
    };
    match act(cluster, stop.broadcast_id, action).await {
        Err(Error::Db(error)) => Err(error),
        // They have lost the broadcast too, and a replay of its request must not send it again.
        Err(Error::NotFound(_)) => {
            let note = list(stop.request).if_any(|request| {
                sql!(
                    "INSERT INTO stopped_requests (digest, at) VALUES ({request}, {now})
                     ON DUPLICATE KEY UPDATE at = at",
                    request,
                    now = Timestamp::now(),
                )
            });
            cluster.control().execute(note).await.map(drop)
        }
        // Any other refusal means that it has ended.
        _ => Ok(()),
    }
}

/// Leaves out the requests whose broadcasts were stopped, and then lost in a restore.
pub async fn leave_out_stopped<T>(
    control: &Pool,
    requests: &mut Vec<(T, NewBroadcast)>,
) -> fanfare_db::Result<()> {
    let digest = |request: &NewBroadcast| {
        Some(request_digest(
            request.content.sender_id,
            request.key.as_ref()?.as_str(),
        ))
    };
    let query = list(requests.iter().filter_map(|(_, request)| digest(request))).if_any(|all| {
        sql!(
            "SELECT digest FROM stopped_requests WHERE digest IN ({all})",
            all
        )
    });
    let stopped = HashSet::<Uuid>::from_iter(control.all(query).await?);
    requests.retain(|(_, request)| digest(request).is_none_or(|key| !stopped.contains(&key)));
    Ok(())
}

/// Those that may have written to a shard since that time.
pub async fn active_since(control: &Pool, time: Timestamp) -> fanfare_db::Result<Vec<BroadcastId>> {
    let query = sql!(
        "SELECT id FROM broadcasts WHERE cleaned = 0 AND (finished_at IS NULL OR finished_at >= {time}
            OR id IN (SELECT broadcast_id FROM broadcast_history WHERE at >= {time}))",
        time,
    );
    control.all(query).await
}

/// Has the planner do again whatever a restored server has lost of this broadcast. Says whether there is any.
pub async fn resume(cluster: &Cluster, id: BroadcastId, server: usize) -> Result<bool> {
    let Some(seen) = queries::by_ids(cluster.control(), &[id]).await?.pop() else {
        return Ok(false);
    };
    if !seen.has_ledgers() || seen.cleaned || seen.state == State::Unknown {
        return Ok(false);
    }
    let delivered = ledger::all(cluster, id, Phase::Deliver).await?;
    let follow_up = match seen.state {
        State::Recalled => Some(Phase::Recall),
        _ => (seen.revision > 0).then_some(Phase::Edit(seen.revision)),
    };
    let mut lacks_follow_up = false;
    if let Some(phase) = follow_up {
        let followed = ledger::all(cluster, id, phase).await?;
        let mut here =
            (delivered.iter()).filter(|ledger| cluster.server_of(ledger.key.shard) == server);
        lacks_follow_up = here.any(|ledger| offset_beside(ledger, &followed) < ledger.next_offset);
    }
    let loss = Loss {
        tally: delivered.iter().collect(),
        follow_up: follow_up.filter(|_| lacks_follow_up),
    };
    let mut has_changed = false;
    change(cluster, id, |broadcast, now| {
        let before = broadcast.clone();
        loss.make_up_for(broadcast, now);
        has_changed = *broadcast != before;
        Ok(())
    })
    .await?;
    Ok(has_changed)
}

fn offset_beside(ledger: &Ledger, others: &[Ledger]) -> u64 {
    let same_shard = others
        .iter()
        .find(|other| other.key.shard == ledger.key.shard);
    same_shard.map_or(0, |other| other.next_offset)
}

struct Loss {
    /// What the ledgers of its delivery add up to now.
    tally: Tally,
    /// The edit or the recall that some who have it are without.
    follow_up: Option<Phase>,
}

impl Loss {
    fn make_up_for(self, broadcast: &mut Broadcast, now: Timestamp) {
        if broadcast.settled && self.tally.passed() < broadcast.tally.passed() {
            // The planner seals the ledgers of one that stays finished, and takes its figures from them.
            broadcast.settled = false;
            let is_pushed = broadcast.delivery == Delivery::Immediate;
            if broadcast.state == State::Completed && is_pushed && !broadcast.has_expired(now) {
                (broadcast.state, broadcast.finished_at) = (State::Sending, None);
            }
        }
        match self.follow_up {
            Some(Phase::Recall) => broadcast.recalling = true,
            Some(_) => broadcast.editing |= broadcast.state != State::Recalled,
            None => {}
        }
    }
}
