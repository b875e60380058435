//! Who is skipped, and why. Recording, counting and recalling all follow from this.

use std::collections::{HashMap, HashSet};

use fanfare_broadcast_store::broadcasts::Broadcast;
use fanfare_db::{Executor, Result, Transaction};
use fanfare_model::messaging::SkipReason;
use fanfare_model::{BroadcastId, Shard, UserId};

use crate::blocks;

pub type Skips = HashMap<(BroadcastId, UserId), SkipReason>;

/// Decides for each broadcast's sorted recipients in one shard. The first reason that applies counts.
pub async fn decide(
    transaction: &mut Transaction,
    shard: Shard,
    sends: &[(&Broadcast, &[UserId])],
) -> Result<Skips> {
    let senders = sends.iter().map(|&(broadcast, users)| (broadcast.sender, users)).collect();
    let blocks = transaction.all(blocks::select_among(shard, senders)).await?;
    let blocks = HashSet::<(UserId, UserId)>::from_iter(blocks);

    let reason = |broadcast: &Broadcast, user: UserId| {
        blocks.contains(&(user, broadcast.sender)).then_some(SkipReason::Blocked)
    };
    let recipients =
        sends.iter().flat_map(|&(broadcast, users)| users.iter().map(move |&it| (broadcast, it)));
    Ok(recipients.filter_map(|(it, user)| Some(((it.id, user), reason(it, user)?))).collect())
}
