//! Applying packets to one shard, exactly once.

use std::collections::HashSet;

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, Result, Sql, retry, sql};
use fanfare_model::messaging::{Packet, Phase};
use fanfare_model::{BroadcastId, Shard, Timestamp, UserId};

use crate::blocks;
use crate::broadcasts::Broadcast;
use crate::clock::Clock;
use crate::ledger::{self, Key, Ledger};
use crate::log::{self, Entry, Kind};

/// One broadcast's waiting packets for one shard and phase, by offset.
pub struct Work<'a> {
    pub broadcast: &'a Broadcast,
    pub phase: Phase,
    pub packets: Vec<&'a Packet>,
}

/// Who has the broadcast's row now, of those in its packets.
#[derive(Debug, Default)]
pub struct Reached {
    /// By this transaction.
    pub now: Vec<UserId>,
    /// By an earlier one, whose writer may have died before telling anyone.
    pub before: Vec<UserId>,
}

impl Work<'_> {
    fn key(&self, shard: Shard) -> Key {
        Key { broadcast: self.broadcast.id, phase: self.phase, shard }
    }

    /// Splits the users at the ledger. Packets after a gap are dropped, and will be sent again.
    fn split(&self, ledger: &Ledger) -> Reached {
        let mut reached = Reached::default();
        for packet in &self.packets {
            for (offset, &user) in (packet.offset..).zip(&packet.user_ids) {
                if offset < ledger.next_offset {
                    reached.before.push(user);
                } else if !ledger.sealed && offset == ledger.next_offset + reached.now.len() as u64
                {
                    reached.now.push(user);
                }
            }
        }
        reached.before.sort_unstable();
        reached.before.dedup();
        reached
    }

    /// Selects `(broadcast_id, user_id)` of those whom delivery has passed over before.
    fn select_skips(&self, reached: &Reached) -> Sql {
        let id = self.broadcast.id;
        let recalled = (self.phase == Phase::Recall).then_some(&reached.now);
        let select =
            |users: &Vec<_>| Some(ledger::select_skips(id, *users.first()?, *users.last()?));
        [&reached.before].into_iter().chain(recalled).filter_map(select).collect()
    }
}

/// Applies what continues each ledger, in one transaction. `work` is sorted by broadcast and phase.
pub async fn apply(cluster: &Cluster, shard: Shard, work: &[Work<'_>]) -> Result<Vec<Reached>> {
    retry(|| attempt(cluster, shard, work)).await
}

async fn attempt(cluster: &Cluster, shard: Shard, work: &[Work<'_>]) -> Result<Vec<Reached>> {
    let mut transaction = cluster.shard(shard).begin().await?;
    let keys: Vec<_> = work.iter().map(|it| it.key(shard)).collect();
    let mut ledgers = ledger::lock(&mut transaction, &keys).await?;
    ledgers.sort_unstable_by_key(|it| it.key);
    if !ledgers.iter().map(|it| &it.key).eq(&keys) {
        return Err(fanfare_db::Error::Corrupt("a locked ledger is missing"));
    }
    let mut reached: Vec<_> =
        work.iter().zip(&ledgers).map(|(it, ledger)| it.split(ledger)).collect();
    let skips = work.iter().zip(&reached).map(|(it, reached)| it.select_skips(reached)).collect();
    let skipped = HashSet::<(BroadcastId, UserId)>::from_iter(transaction.all(skips).await?);
    let deliveries = work.iter().zip(&reached).filter(|(it, _)| it.phase == Phase::Deliver);
    let sends = deliveries.map(|(it, reached)| (it.broadcast.sender, &*reached.now)).collect();
    let blocks = HashSet::<(UserId, UserId)>::from_iter(
        transaction.all(blocks::select_among(shard, sends)).await?,
    );

    let mut clock = Clock::lock(&mut transaction, shard).await?;
    let (mut entries, mut skips, now) = (Vec::new(), Vec::new(), Timestamp::now());
    for ((work, ledger), reached) in work.iter().zip(&mut ledgers).zip(&mut reached) {
        let Broadcast { id, sender, .. } = *work.broadcast;
        let is_left_out = |user: &UserId| match work.phase {
            Phase::Deliver => blocks.contains(&(*user, sender)),
            Phase::Recall => skipped.contains(&(id, *user)),
        };
        reached.before.retain(|user| !skipped.contains(&(id, *user)));
        if work.phase == Phase::Deliver && work.broadcast.has_expired(now) {
            reached.now.clear();
        }
        ledger.next_offset += reached.now.len() as u64;
        for user in reached.now.extract_if(.., |user| is_left_out(user)) {
            ledger.blocked += 1;
            skips.extend((work.phase == Phase::Deliver).then_some((id, shard, user)));
        }
        let kind = if work.phase == Phase::Deliver { Kind::Broadcast } else { Kind::Recall };
        ledger.first_period.get_or_insert(clock.position.period());
        entries.push((Entry::new(kind, id.into(), sender, now), &*reached.now));
    }
    let mut writes = log::append_for_each(&mut clock, entries);
    writes.push(list(skips).if_any(|rows| {
        sql!("INSERT INTO skips (broadcast_id, shard, user_id) VALUES {rows}", rows)
    }));
    writes.push(ledger::save(&ledgers));
    writes.push(Clock::save(&[clock]));
    transaction.commit(writes).await?;
    Ok(reached)
}
