//! Putting imported messages straight into views, past the log.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use fanfare_chat::notes;
use fanfare_db::sql::{join, list};
use fanfare_db::{Executor, Pool, Result, Sql, Transaction, sql};
use fanfare_model::messaging::{Folder, OldSettings};
use fanfare_model::{MessageId, Timestamp, UserId};
use fanfare_shard::conversation::{Conversation, Key, Totals};
use fanfare_shard::log::{Entry, Settings};
use itertools::Itertools;
use uuid::Uuid;

use super::{edit, history};

const INSTANTS_AT_ONCE: usize = 300;

#[derive(Clone, Copy)]
pub struct Imported {
    pub user: UserId,
    pub message: Entry,
    /// It moves the read mark up to itself.
    pub is_read: bool,
}

/// The users who have ever cleared a conversation that one of these belongs in.
pub async fn who_cleared(
    pool: &Pool,
    messages: impl Iterator<Item = Imported>,
) -> Result<Vec<UserId>> {
    let query = sql!(
        "SELECT DISTINCT user_id FROM conversations FORCE INDEX (PRIMARY)
         WHERE (user_id, peer_id) IN ({pairs}) AND cleared_at IS NOT NULL",
        pairs = list(
            messages
                .map(|imported| (imported.user, imported.message.peer))
                .unique()
        ),
    );
    pool.all(query).await
}

/// Drops from `new` what its user has cleared since, and returns the statements that add the rest.
///
/// Their views must be locked.
pub async fn import(transaction: &mut Transaction, new: &mut Vec<Imported>) -> Result<Sql> {
    let pair = |imported: &Imported| (imported.user, imported.message.peer);
    let before = Conversation::load(&mut *transaction, new.iter().map(pair).collect()).await?;
    new.retain(|imported| before[&pair(imported)].cleared_at < Some(imported.message.at));

    let mut after = BTreeMap::new();
    for (pair, messages) in new.iter().into_group_map_by(|imported| pair(imported)) {
        let mut conversation = before[&pair];
        let mark = messages
            .iter()
            .filter(|imported| imported.is_read)
            .map(|imported| imported.message.key())
            .max();
        read_up_to(transaction, &mut conversation, mark).await?;
        // It is older than any preference.
        conversation.is_accepted |= !conversation.settings.is_request();
        for imported in messages {
            conversation.add(imported.message);
        }
        after.insert(pair, conversation);
    }
    let messages = new
        .iter()
        .map(|imported| (imported.user, imported.message))
        .sorted_by_key(|(user, message)| (*user, message.peer, message.at));
    Ok(Sql::from_iter([
        history::insert(&messages.collect_vec()),
        Conversation::save(after.values()),
        Conversation::save_notes(after.values()),
        Totals::adjust(
            after
                .iter()
                .map(|(pair, conversation)| (&before[pair], conversation)),
        ),
    ]))
}

/// Returns the statements that store what no live call has chosen, and how many lines changed something.
///
/// Their users' views must be locked.
pub async fn import_settings(
    transaction: &mut Transaction,
    lines: &[&OldSettings],
) -> Result<(Sql, u64)> {
    let pair = |line: &OldSettings| (line.user, line.peer);
    let before = Conversation::load(
        &mut *transaction,
        lines.iter().map(|line| pair(line)).collect(),
    )
    .await?;
    let mut after = before.clone();
    let mut changed = 0;
    for line in lines {
        let Some(conversation) = after.get_mut(&pair(line)) else {
            continue;
        };
        let old = *conversation;
        // The previous release did not note what was chosen, so whatever is set counts as that.
        let is_open = |bit| (old.chosen | old.settings.bits()) & bit == 0;
        let has_replied = line.folder == Some(Folder::Requests)
            && history::has_sent(&mut *transaction, line.user, line.peer).await?;
        let settings = &mut conversation.settings;
        settings.muted = line
            .muted
            .filter(|_| is_open(Settings::MUTED))
            .unwrap_or(settings.muted);
        settings.pinned = line
            .pinned
            .filter(|_| is_open(Settings::PINNED))
            .unwrap_or(settings.pinned);
        if let Some(folder) = line
            .folder
            .filter(|_| is_open(Settings::REQUESTS) && !has_replied)
        {
            settings.folder = folder;
            conversation.is_accepted = folder == Folder::Inbox;
        }
        let mark = line.read_at.map(|at| (at, MessageId(Uuid::max())));
        read_up_to(transaction, conversation, mark).await?;
        changed += u64::from(*conversation != old);
    }
    let pairs = before.into_values().zip(after.into_values());
    let pairs = pairs
        .filter(|(before, after)| before != after)
        .collect_vec();
    let writes = [
        Conversation::save(pairs.iter().map(|(_, after)| after)),
        notes::save(&pairs),
    ];
    Ok((Sql::from_iter(writes), changed))
}

async fn read_up_to(
    transaction: &mut Transaction,
    conversation: &mut Conversation,
    mark: Option<Key>,
) -> Result<()> {
    match mark.filter(|&mark| conversation.read < Some(mark)) {
        Some(mark) if conversation.unread > 0 => {
            edit::move_read_mark(transaction, conversation, mark).await?
        }
        Some(mark) => conversation.read = Some(mark),
        None => {}
    }
    Ok(())
}

/// A time in a user's conversation with a peer.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Instant {
    pub user: UserId,
    pub peer: UserId,
    pub at: Timestamp,
}

/// Leaves out the instants that have no message.
pub async fn messages_at(
    pool: &Pool,
    instants: &[Instant],
) -> Result<HashMap<Instant, Vec<Entry>>> {
    let condition = |instants: &[Instant]| {
        let keys = instants
            .iter()
            .map(|instant| (instant.user, instant.peer, instant.at));
        sql!("(user_id, peer_id, sent_at) IN ({keys})", keys = list(keys))
    };
    let found = history::matching(
        pool,
        instants.chunks(INSTANTS_AT_ONCE).map(condition).collect(),
    )
    .await?;
    Ok(found
        .into_iter()
        .map(|(user, entry)| {
            (
                Instant {
                    user,
                    peer: entry.peer,
                    at: entry.at,
                },
                entry,
            )
        })
        .into_group_map())
}

/// The messages from each instant until a second later, oldest first.
pub async fn messages_just_after(
    pool: &Pool,
    instants: &[Instant],
) -> Result<HashMap<Instant, Vec<Entry>>> {
    let span = |instant: &Instant| instant.at..instant.at + Duration::from_secs(1);
    let condition = |instant: &Instant| {
        sql!(
            "user_id = {user} AND peer_id = {peer} AND sent_at >= {start} AND sent_at < {end}",
            user = instant.user,
            peer = instant.peer,
            start = instant.at,
            end = span(instant).end
        )
    };
    let mut all = HashMap::new();
    for instants in instants.chunks(INSTANTS_AT_ONCE) {
        let found =
            history::matching(pool, vec![join(" OR ", instants.iter().map(condition))]).await?;
        let by_pair = found
            .into_iter()
            .into_group_map_by(|(user, entry)| (*user, entry.peer));
        for instant in instants {
            let entries = by_pair
                .get(&(instant.user, instant.peer))
                .into_iter()
                .flatten()
                .map(|&(_, entry)| entry);
            all.insert(
                *instant,
                entries
                    .filter(|entry| span(instant).contains(&entry.at))
                    .sorted_by_key(Entry::key)
                    .collect(),
            );
        }
    }
    Ok(all)
}
