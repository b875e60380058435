//! Applying packets to one shard, exactly once.

use std::collections::HashSet;
use std::iter::zip;

use fanfare_db::{Cluster, Executor, Result, Sql, Transaction, retry};
use fanfare_model::messaging::{Notification, Packet, Phase};
use fanfare_model::{Shard, Timestamp, UserId};
use fanfare_relations::MUTES;
use fanfare_shard::log::{Entry, Kind, PERIOD_ROWS};
use fanfare_shard::{Hints, UserTransaction};
use itertools::{Itertools, izip};

use super::skipping::{self, SkipGrounds, Skips};
use crate::broadcasts::Broadcast;
use crate::ledger::{self, Key, Ledger};
use crate::skips;

/// A send with this many rows for each shard begins a period, unless the open one has fewer. Its rows
/// then fill new pages in order, where among another send's they would split every page.
const ROWS_FOR_A_PERIOD: u32 = PERIOD_ROWS / 10;

/// One broadcast's waiting packets for one shard and phase, by offset.
pub struct Work<'a> {
    pub broadcast: &'a Broadcast,
    pub phase: Phase,
    pub packets: Vec<&'a Packet>,
}

/// What a commit did.
pub struct Applied {
    pub rows: usize,
    /// For the caller to publish, before it lets the packets go.
    pub hints: Vec<Notification>,
}

/// Who has the broadcast's row now, of those in its packets.
#[derive(Debug, Default)]
struct Reached {
    /// By this transaction.
    now: Vec<UserId>,
    /// By an earlier one, whose writer may have died before telling anyone.
    before: Vec<UserId>,
}

impl Work<'_> {
    fn key(&self, shard: Shard) -> Key {
        Key {
            broadcast: self.broadcast.id,
            phase: self.phase,
            shard,
        }
    }

    fn begins_a_period(&self, ledger: &Ledger) -> bool {
        let rows = match self.phase {
            Phase::Deliver => self.broadcast.targeted.unwrap_or(0),
            Phase::Recall | Phase::Edit(_) => self.broadcast.tally.delivered,
        };
        ledger.first_period.is_none()
            && rows / u64::from(Shard::INBOXES) >= ROWS_FOR_A_PERIOD.into()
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

    /// Selects those whom delivery has passed over before.
    fn select_skips(&self, reached: &Reached) -> Sql {
        let id = self.broadcast.id;
        let followed_up = self.phase.follows_up().then_some(&reached.now);
        let select = |users: &Vec<_>| Some(skips::select(id, *users.first()?, *users.last()?));
        [&reached.before]
            .into_iter()
            .chain(followed_up)
            .filter_map(select)
            .collect()
    }
}

/// Applies what continues each ledger, in one transaction. `work` is sorted by broadcast and phase.
///
/// `hints` is used only if the commit's reply is lost: its packets never come again to notify.
pub async fn apply(
    cluster: &Cluster,
    shard: Shard,
    work: &[Work<'_>],
    hints: &Hints,
) -> Result<Applied> {
    retry(|| attempt(cluster, shard, work, hints)).await
}

async fn attempt(
    cluster: &Cluster,
    shard: Shard,
    work: &[Work<'_>],
    hints: &Hints,
) -> Result<Applied> {
    let mut transaction = UserTransaction::begin(cluster.shard(shard)).await?;
    let keys = work.iter().map(|work| work.key(shard)).collect_vec();
    let mut ledgers = ledger::lock(&mut transaction, &keys).await?;
    let mut reached = zip(work, &ledgers)
        .map(|(work, ledger)| work.split(ledger))
        .collect_vec();
    let earlier_skips = leave_out_earlier_skips(&mut transaction, work, &mut reached).await?;
    let mutes = read_mutes(&mut transaction, work, &reached).await?;
    let skip_grounds = SkipGrounds::read(&mut transaction, &deliveries(work, &reached)).await?;

    let users = reached
        .iter()
        .flat_map(|reached| reached.now.iter().chain(&reached.before))
        .copied()
        .collect_vec();
    let mut transaction = transaction.take_clock(shard, &users).await?;
    if zip(work, &ledgers).any(|(work, ledger)| work.begins_a_period(ledger)) {
        transaction.close_period_of(shard, ROWS_FOR_A_PERIOD)?;
    }
    let now = Timestamp::now();
    for (work, reached) in zip(work, &mut reached) {
        if work.phase == Phase::Deliver && work.broadcast.has_expired(now) {
            reached.now.clear();
        }
    }
    let new_skips = skip_grounds
        .skip(&mut transaction, &deliveries(work, &reached), now)
        .await?;

    let clock = transaction.clock(shard)?;
    let mut entries = Vec::new();
    for (work, ledger, reached) in izip!(work, &mut ledgers, &mut reached) {
        let (kind, skips) = match work.phase {
            Phase::Deliver => (Kind::Broadcast, &new_skips),
            Phase::Recall => (Kind::Recall, &earlier_skips),
            Phase::Edit(_) => (Kind::Edit, &earlier_skips),
        };
        skipping::count_turns(ledger, &clock, skips, &mut reached.now);
        let Broadcast { id, sender, .. } = *work.broadcast;
        entries.push((
            Entry::new(kind, id.into(), sender, now),
            reached.now.clone(),
        ));
    }
    let rows = entries.iter().map(|(_, users)| users.len()).sum();
    transaction.append_for_each(shard, entries)?;
    transaction.write(ledger::save(&ledgers));
    transaction.send_hints(
        hints,
        zip(work, reached).flat_map(|(work, reached)| {
            work.broadcast.hints(
                work.phase,
                reached.before.into_iter().chain(reached.now),
                &mutes,
            )
        }),
    );
    let hints = transaction.commit_and_return_hints().await?;
    Ok(Applied { rows, hints })
}

/// The broadcasts that are being delivered, each with those whose turn it is.
fn deliveries<'a>(
    work: &'a [Work<'_>],
    reached: &'a [Reached],
) -> Vec<(&'a Broadcast, &'a [UserId])> {
    let delivering = zip(work, reached).filter(|(work, _)| work.phase == Phase::Deliver);
    delivering
        .map(|(work, reached)| (work.broadcast, &*reached.now))
        .collect()
}

/// Takes those whom delivery has passed over out of `before`, and returns their skips.
async fn leave_out_earlier_skips(
    transaction: &mut Transaction,
    work: &[Work<'_>],
    reached: &mut [Reached],
) -> Result<Skips> {
    let selects = zip(work, &*reached)
        .map(|(work, reached)| work.select_skips(reached))
        .collect();
    let skips = Skips::from_iter(transaction.all(selects).await?);
    for (work, reached) in zip(work, reached) {
        reached
            .before
            .retain(|&user| !skips.contains_key(&(work.broadcast.id, user)));
    }
    Ok(skips)
}

async fn read_mutes(
    transaction: &mut Transaction,
    work: &[Work<'_>],
    reached: &[Reached],
) -> Result<HashSet<(UserId, UserId)>> {
    let mut groups = Vec::new();
    for (work, reached) in zip(work, reached) {
        if work.phase == Phase::Deliver {
            groups.push((work.broadcast.sender, &*reached.before));
            groups.push((work.broadcast.sender, &*reached.now));
        }
    }
    MUTES.among(transaction, &groups).await
}
