//! Giving users their turns one at a time, for many shards of a server in one commit.
//!
//! The members of a send on read have theirs when they come, and those of a triggered send when they are named.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use fanfare_audience::values;
use fanfare_db::{Executor, Pool, Result, Transaction, retry};
use fanfare_model::messaging::Phase;
use fanfare_model::{ListId, Shard, Timestamp, UserId};
use fanfare_relations::MUTES;
use fanfare_shard::log::{Entry, Kind};
use fanfare_shard::{Hints, ReadMarks, UnderClock, UserTransaction};
use itertools::Itertools;

use super::skipping::{self, SkipGrounds};
use crate::arrivals::{self, Arrival};
use crate::broadcasts::Broadcast;
use crate::ledger::{self, Key, Ledger};

/// A user's turn in a live send. Only their first has any effect.
#[derive(Clone)]
pub struct Turn {
    pub send: Arc<Broadcast>,
    pub user: UserId,
    pub trigger: Option<Trigger>,
}

#[derive(Clone)]
pub struct Trigger {
    pub asked_at: Timestamp,
    /// Their values, as JSON.
    pub cells: Option<Vec<u8>>,
}

/// What a commit did.
pub struct Given {
    /// Those whose clocks were free. Turns on any other are still to be had.
    pub shards: HashSet<Shard>,
    pub delivered: u64,
    pub skipped: u64,
}

/// A send, and the sorted members of one shard whose turn it is.
type Due<'a> = (&'a Broadcast, Vec<UserId>);

impl Turn {
    pub fn arrival(&self) -> Arrival {
        (self.send.id, self.user)
    }
}

/// Without `hints`, no one is told: a reader is there already.
///
/// It never waits for a clock, so a shard that chat or a frozen process holds delays no other.
pub async fn give(pool: &Pool, turns: &[Turn], hints: Option<&Hints>) -> Result<Given> {
    let users = turns.iter().map(|turn| turn.user).unique().collect_vec();
    retry(|| async {
        let transaction = UserTransaction::begin(pool)
            .await?
            .take_free_clocks(&users)
            .await?;
        let held = turns
            .iter()
            .filter(|turn| transaction.holds(turn.user.shard()));
        let held = held.unique_by(|turn| turn.arrival()).collect_vec();
        serve(transaction, &held, hints).await
    })
    .await
}

async fn serve(
    mut transaction: UserTransaction<UnderClock>,
    turns: &[&Turn],
    hints: Option<&Hints>,
) -> Result<Given> {
    let now = Timestamp::now();
    let triggers: HashMap<_, _> = turns
        .iter()
        .filter_map(|turn| Some((turn.arrival(), turn.trigger.as_ref()?)))
        .collect();
    let (mut ledgers, due) = lock_what_is_due(&mut transaction, turns).await?;
    let sends = due
        .iter()
        .map(|(send, users)| (*send, users.as_slice()))
        .collect_vec();
    let mut skip_grounds = SkipGrounds::read(&mut transaction, &sends).await?;
    skip_grounds.named_at.extend(
        triggers
            .iter()
            .map(|(&arrival, trigger)| (arrival, trigger.asked_at)),
    );
    let skipped = skip_grounds.skip(&mut transaction, &sends, now).await?;
    let members = sends
        .iter()
        .flat_map(|&(send, users)| users.iter().map(move |&user| (send, user)));
    let (arrived, pairs): (Vec<_>, _) = members
        .map(|(send, user)| ((send.id, user), (user, send.sender)))
        .unzip();
    let read_marks = ReadMarks::read(&mut transaction, pairs).await?;
    let to_tell = sends
        .iter()
        .filter(|_| hints.is_some())
        .map(|&(send, users)| (send.sender, users));
    let mutes = MUTES
        .among(&mut transaction, &to_tell.collect_vec())
        .await?;

    let (mut rows, mut cells) = (Vec::new(), Vec::new());
    for (ledger, (send, mut users)) in ledgers.iter_mut().zip(due) {
        let clock = transaction.clock(ledger.key.shard)?;
        skipping::count_turns(ledger, &clock, &skipped, &mut users);
        for &user in &users {
            let trigger = triggers.get(&(send.id, user));
            let at = send.live_at.filter(|_| trigger.is_none()).unwrap_or(now);
            let entry = Entry::new(Kind::Broadcast, send.id.into(), send.sender, at);
            rows.push((user, read_marks.date_as_unread(user, entry)));
            cells
                .extend(trigger.and_then(|trigger| {
                    Some((ListId(send.id.0), user, trigger.cells.as_deref()?))
                }));
        }
        if let Some(hints) = hints {
            transaction.send_hints(hints, send.hints(Phase::Deliver, users.into_iter(), &mutes));
        }
    }
    let given = Given {
        shards: transaction.shards().collect(),
        delivered: rows.len() as u64,
        skipped: skipped.len() as u64,
    };
    transaction.append(rows)?;
    transaction.write(values::insert(cells));
    transaction.write(arrivals::insert(arrived));
    transaction.write(ledger::save(&ledgers));
    transaction.commit().await.map(|()| given)
}

/// The turns that are still to be had, each with its locked ledger, in the order that they went live.
///
/// Every writer of an arrival holds its shard's clock, so one that is absent now stays absent.
async fn lock_what_is_due<'a>(
    transaction: &mut Transaction,
    turns: &[&'a Turn],
) -> Result<(Vec<Ledger>, Vec<Due<'a>>)> {
    let earlier = arrivals::select(turns.iter().map(|turn| turn.arrival()));
    let arrived = HashSet::<Arrival>::from_iter(transaction.all(earlier).await?);
    let mut due = BTreeMap::<Key, Due>::new();
    let now = Timestamp::now();
    for turn @ Turn { send, user, .. } in turns.iter().copied().sorted_by_key(|turn| turn.user) {
        if !send.has_expired(now) && !arrived.contains(&turn.arrival()) {
            let key = Key {
                broadcast: send.id,
                phase: Phase::Deliver,
                shard: user.shard(),
            };
            due.entry(key).or_insert((send, Vec::new())).1.push(*user);
        }
    }
    let ledgers = ledger::lock(transaction, &due.keys().copied().collect_vec()).await?;
    let open = ledgers
        .into_iter()
        .zip(due.into_values())
        .filter(|(ledger, _)| !ledger.sealed);
    Ok(open
        .sorted_by_key(|(_, (send, _))| send.live_number)
        .unzip())
}
