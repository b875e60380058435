//! Who is skipped, and why. Recording, counting and recalling all follow from this.

use std::collections::{HashMap, HashSet};

use fanfare_broadcast_store::broadcasts::Broadcast;
use fanfare_broadcast_store::ledger::Ledger;
use fanfare_db::{Executor, Result, Transaction};
use fanfare_model::messaging::SkipReason;
use fanfare_model::{BroadcastId, UserId};

use crate::blocks;
use crate::log::Clock;

pub type Skips = HashMap<(BroadcastId, UserId), SkipReason>;

/// Decides for broadcasts on one server, each with sorted recipients of one shard.
/// The first reason that applies counts.
pub async fn decide(
    transaction: &mut Transaction,
    sends: &[(&Broadcast, &[UserId])],
) -> Result<Skips> {
    let senders = sends.iter().map(|&(broadcast, users)| (broadcast.sender, users)).collect();
    let blocks = transaction.all(blocks::select_among(senders)).await?;
    let blocks = HashSet::<(UserId, UserId)>::from_iter(blocks);

    let reason = |broadcast: &Broadcast, user: UserId| {
        blocks.contains(&(user, broadcast.sender)).then_some(SkipReason::Blocked)
    };
    let recipients =
        sends.iter().flat_map(|&(broadcast, users)| users.iter().map(move |&it| (broadcast, it)));
    Ok(recipients.filter_map(|(it, user)| Some(((it.id, user), reason(it, user)?))).collect())
}

/// Counts the users' turn in the ledger, and leaves of them those who get a row.
pub fn count_turns(ledger: &mut Ledger, clock: &Clock, skips: &Skips, users: &mut Vec<UserId>) {
    ledger.next_offset += users.len() as u64;
    ledger.first_period.get_or_insert(clock.position.period());
    let id = ledger.key.broadcast;
    users.retain(|&user| skips.get(&(id, user)).map(|&why| ledger.skipped.add(why)).is_none());
}
