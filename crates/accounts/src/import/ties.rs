//! Putting the messages of a conversation in order where a file gives them the same time.
//!
//! A conversation is ordered by time and then by id, and ids are digests. So each message of a tie
//! is dated a microsecond after the one before it.

use std::collections::HashMap;
use std::time::Duration;

use fanfare_db::{Cluster, Result};
use fanfare_inbox::view::{self, Instant};
use fanfare_model::messaging::OldMessage;
use fanfare_model::{MessageId, Timestamp, UserId};
use fanfare_shard::log::Entry;
use itertools::Itertools;

const STEP: Duration = Duration::from_micros(1);

/// A conversation's two users, the lower first, or its group twice, and a time.
pub type Moment = (UserId, UserId, Timestamp);

pub fn moment_of(old: &OldMessage) -> Moment {
    let (sender, recipient) = (old.message.content.sender_id, old.message.recipient);
    if old.message.content.group {
        return (recipient, recipient, old.sent_at);
    }
    (sender.min(recipient), sender.max(recipient), old.sent_at)
}

/// Messages that are stored already keep their times, so importing them again changes nothing.
pub async fn break_all(cluster: &Cluster, messages: &mut [OldMessage]) -> Result<()> {
    let ties = messages.iter_mut().into_group_map_by(|old| moment_of(old));
    // A sender's copy is stored first, so theirs is the history to look in.
    let instant_of = |tie: &[&mut OldMessage]| Instant {
        user: tie[0].message.content.sender_id,
        peer: tie[0].message.recipient,
        at: tie[0].sent_at,
    };
    for (pool, ties) in cluster.by_server(ties.into_values(), |tie| instant_of(tie).user.shard()) {
        let mut stored =
            view::messages_at(&pool, &ties.iter().map(|tie| instant_of(tie)).collect_vec()).await?;
        let may_run_on = |tie: &&Vec<&mut OldMessage>| {
            stored.get(&instant_of(tie)).is_some_and(|found| {
                tie.iter()
                    .any(|old| found.iter().all(|entry| entry.id != old.message.id))
            })
        };
        let running_on = ties
            .iter()
            .filter(may_run_on)
            .map(|tie| instant_of(tie))
            .collect_vec();
        stored.extend(view::messages_just_after(&pool, &running_on).await?);
        for mut tie in ties {
            let stored = stored.remove(&instant_of(&tie)).unwrap_or_default();
            put_in_order(&mut tie, &stored);
        }
    }
    Ok(())
}

/// `stored` is what the conversation has from the tie's time on, oldest first.
fn put_in_order(tie: &mut [&mut OldMessage], stored: &[Entry]) {
    if tie.iter().all(|old| old.number.is_some()) {
        tie.sort_by_key(|old| old.number);
    }
    let mut others: HashMap<MessageId, Timestamp> =
        stored.iter().map(|entry| (entry.id, entry.at)).collect();
    let known = tie
        .iter()
        .map(|old| others.remove(&old.message.id))
        .collect_vec();
    // What an earlier part of the file, or another file, had at this time comes first.
    let start = tie[0].sent_at;
    let unbroken = (0..)
        .zip(stored)
        .take_while(|&(steps, entry)| entry.at <= start + STEP * steps);
    let earlier = unbroken
        .filter(|(_, entry)| others.contains_key(&entry.id))
        .count() as u32;
    for (steps, (old, known)) in (earlier..).zip(tie.iter_mut().zip(known)) {
        old.sent_at = known.unwrap_or(start + STEP * steps);
    }
}
