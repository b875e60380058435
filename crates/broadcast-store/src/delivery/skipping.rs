//! Who is skipped, and why. Recording, counting and recalling all follow from this.

use std::collections::{HashMap, HashSet};

use fanfare_db::{Result, Transaction};
use fanfare_model::messaging::{AccountState, SkipReason};
use fanfare_model::{BroadcastId, Name, Timestamp, UserId};
use fanfare_relations::{BLOCKS, OPT_OUTS};
use fanfare_shard::erased::CutOffs;
use fanfare_shard::log::Clock;
use fanfare_shard::{UnderClock, UserTransaction};

use super::caps::Counts;
use crate::broadcasts::Broadcast;
use crate::ledger::Ledger;
use crate::skips;

pub type Skips = HashMap<(BroadcastId, UserId), SkipReason>;

/// Broadcasts on one server, each with sorted recipients of one shard.
type Sends<'a> = [(&'a Broadcast, &'a [UserId])];

/// What recipients have said that they do not want. It can be read before the clock is taken.
pub struct SkipGrounds {
    blockers: HashMap<UserId, HashSet<UserId>>,
    opted_out: HashMap<Name, HashSet<UserId>>,
    /// Of the members of sends on read, which wait for their readers and so may predate an erasure.
    cut_offs: CutOffs,
    /// When each was named for a triggered send, which counts in place of its going live.
    pub(super) named_at: HashMap<(BroadcastId, UserId), Timestamp>,
}

impl SkipGrounds {
    pub async fn read(transaction: &mut Transaction, sends: &Sends<'_>) -> Result<Self> {
        let senders = Vec::from_iter(sends.iter().map(|&(send, users)| (send.sender, users)));
        let categories = sends
            .iter()
            .filter_map(|&(send, users)| Some((send.category.clone()?, users)));
        let categories = Vec::from_iter(categories);
        let on_read = sends.iter().filter(|(send, _)| send.live_at.is_some());
        let readers = Vec::from_iter(on_read.flat_map(|&(_, users)| users).copied());
        Ok(Self {
            named_at: HashMap::new(),
            cut_offs: CutOffs::read(&mut *transaction, readers).await?,
            blockers: BLOCKS.among(transaction, &senders).await?,
            opted_out: OPT_OUTS.among(transaction, &categories).await?,
        })
    }

    /// Decides who is skipped, records that, and counts the sends against the others' caps.
    pub async fn skip(
        &self,
        transaction: &mut UserTransaction<UnderClock>,
        sends: &Sends<'_>,
        now: Timestamp,
    ) -> Result<Skips> {
        let mut counts = Counts::load(transaction, sends, now).await?;
        let mut skips = Skips::new();
        for &(send, users) in sends {
            let blockers = self.blockers.get(&send.sender);
            let opted_out = send
                .category
                .as_ref()
                .and_then(|category| self.opted_out.get(category));
            let mut willing = Vec::new();
            for &user in users {
                let asked_at = self
                    .named_at
                    .get(&(send.id, user))
                    .copied()
                    .or(send.live_at);
                let predates_erasure = asked_at.is_some_and(|at| self.cut_offs.cover(user, at));
                let state = if predates_erasure {
                    AccountState::Closed
                } else {
                    transaction.accounts().of(user).state
                };
                let is_blocked = blockers.is_some_and(|blockers| blockers.contains(&user));
                let has_opted_out = opted_out.is_some_and(|opted_out| opted_out.contains(&user));
                match SkipReason::of_recipient(state, is_blocked, has_opted_out) {
                    Some(reason) => drop(skips.insert((send.id, user), reason)),
                    None => willing.push(user),
                }
            }
            let capped = counts.admit(send, willing);
            skips.extend(
                capped
                    .into_iter()
                    .map(|user| ((send.id, user), SkipReason::Capped)),
            );
        }
        transaction.write(skips::insert(
            skips.iter().map(|(&key, &reason)| (key, reason)),
        ));
        transaction.write(counts.save());
        Ok(skips)
    }
}

/// Counts the users' turn in the ledger, and leaves of them those who get a row.
pub fn count_turns(ledger: &mut Ledger, clock: &Clock, skips: &Skips, users: &mut Vec<UserId>) {
    ledger.next_offset += users.len() as u64;
    ledger.first_period.get_or_insert(clock.position.period());
    users.retain(|&user| {
        let reason = skips.get(&(ledger.key.broadcast, user));
        reason
            .inspect(|&&reason| ledger.skipped.add(reason))
            .is_none()
    });
}
