//! Keeping conversations and unread totals in line with the history, for any number of users.

use std::collections::{BTreeMap, HashSet};

use fanfare_broadcast_store::reads::{self, Interest};
use fanfare_db::{Executor, Result, Sql, Transaction};
use fanfare_model::{BroadcastId, UserId};
use fanfare_shard::UserTransaction;
use fanfare_shard::conversation::{Conversation, Key, Totals};
use fanfare_shard::log::Kind;
use itertools::Itertools;

use super::history::{self, UserMessage};

/// Takes messages that retention is removing out of the views that have them.
pub async fn forget(transaction: &mut UserTransaction, messages: &[UserMessage]) -> Result<()> {
    let users = messages.iter().map(|&(user, _)| user).dedup().collect_vec();
    let viewers = HashSet::<UserId>::from_iter(transaction.lock_existing_views(&users).await?);
    let viewed = messages
        .iter()
        .copied()
        .filter(|(user, _)| viewers.contains(user))
        .collect_vec();
    let removed = history::among(&mut *transaction, &viewed).await?;
    let writes = apply(transaction, &[], &removed).await?;
    transaction.write(writes);
    Ok(())
}

/// Takes `removed` out of the history, which has `added` already. Their users' views must be locked.
///
/// Returns the statements that bring the rest into line with it.
pub(super) async fn apply(
    transaction: &mut Transaction,
    added: &[UserMessage],
    removed: &[UserMessage],
) -> Result<Sql> {
    transaction.execute(history::delete(removed)).await?;
    let pair = |&(user, message): &UserMessage| (user, message.peer);
    let before = Conversation::load(
        &mut *transaction,
        added.iter().chain(removed).map(pair).collect(),
    )
    .await?;

    // One that lands behind the read mark is read, and no later mark would count it.
    let is_read = |held: &&UserMessage| {
        held.1.kind == Kind::Broadcast && before[&pair(held)].read >= Some(held.1.key())
    };
    let read = added
        .iter()
        .filter(is_read)
        .map(|&(user, entry)| (user, BroadcastId(entry.id.0)))
        .into_group_map();
    let mut writes = Sql::default();
    for (user, broadcasts) in BTreeMap::from_iter(read) {
        writes.push(reads::record(transaction, user, &broadcasts, Interest::Read).await?);
    }

    let mut after = before.clone();
    let mut lost_last = Vec::new();
    for held @ (_, message) in added {
        after
            .entry(pair(held))
            .and_modify(|conversation| conversation.add(*message));
    }
    for held @ (_, message) in removed {
        after.entry(pair(held)).and_modify(|conversation| {
            if conversation.remove(message) {
                lost_last.push(pair(held));
            }
        });
    }
    for held @ (_, message) in history::last_of_each(&mut *transaction, &lost_last).await? {
        after
            .entry(pair(&held))
            .and_modify(|conversation| conversation.last = Some(message));
    }

    writes.push(Conversation::save(after.values()));
    writes.push(Totals::adjust(before.values().zip(after.values())));
    Ok(writes)
}

/// Moves the read mark forward, with the unread count and the broadcasts' statistics. The view must be locked.
pub(super) async fn move_read_mark(
    transaction: &mut Transaction,
    conversation: &mut Conversation,
    mark: Key,
) -> Result<()> {
    let Conversation {
        user, peer, read, ..
    } = *conversation;
    let covered = history::broadcasts_between(&mut *transaction, (user, peer), read, mark).await?;
    let counted = reads::record(transaction, user, &covered, Interest::Read).await?;
    transaction.execute(counted).await?;
    let newly_read = history::count_incoming_between(transaction, (user, peer), read, mark).await?;
    conversation.unread = conversation.unread.saturating_sub(newly_read);
    conversation.read = Some(mark);
    Ok(())
}
