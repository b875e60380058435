//! Copies whose content has been taken out. The row stays, so that no repeat brings the message back.
//!
//! A sender's tombstone keeps its fingerprint, so that its key is still refused with another text.
//! Only an erasure removes that.

use fanfare_db::sql::list;
use fanfare_db::{Literal, Sql, delete_by_key, sql};
use fanfare_model::{Fingerprint, MessageId, Timestamp, UserId};
use fanfare_shard::log::{Body, Entry};
use itertools::Itertools;

use crate::copies::{self, UNSENT};
use crate::outbox;

/// Empties the user's copies of those of the messages that are chat.
pub fn empty(user: UserId, messages: &[Entry]) -> Sql {
    let copies = messages
        .iter()
        .filter(|message| message.kind.body() == Some(Body::Copy));
    let by_side = copies
        .map(|message| (message.kind.is_own(), message.id))
        .into_group_map();
    let mut statements = Sql::default();
    for (is_own, ids) in by_side {
        let rows = sql!("user_id = {user} AND id IN ({ids})", user, ids = list(ids));
        if is_own {
            // A recipient who is still waiting for one of these needs it as it was.
            let waiting = outbox::has_the_copy();
            statements.push(queue_change(sql!(
                "{rows} AND content <> '' AND {waiting}",
                rows,
                waiting
            )));
        }
        statements.push(empty_rows(rows, is_own, sql!("revision")));
    }
    statements
}

/// Unsends the sender's own copies, and queues that for their recipients.
pub fn unsend(sender: UserId, ids: &[MessageId]) -> Sql {
    list(ids).if_any(|ids| {
        let rows = sql!("user_id = {sender} AND id IN ({ids})", sender, ids);
        Sql::from_iter([empty_rows(rows.clone(), true, UNSENT), queue_change(rows)])
    })
}

/// What an unsend does to these users' copies.
pub(crate) fn unsent(users: &[UserId], id: MessageId, is_own: bool) -> Sql {
    list(users).if_any(|users| {
        empty_rows(
            sql!("user_id IN ({users}) AND id = {id}", users, id),
            is_own,
            UNSENT,
        )
    })
}

/// For messages that these users are not to have. It leaves a copy that exists as it is.
pub fn insert(messages: impl IntoIterator<Item = (UserId, Entry)>) -> Sql {
    insert_with_fingerprints(
        messages
            .into_iter()
            .map(|(user, entry)| (user, entry, Fingerprint::REMOVED)),
    )
}

/// The same, where no erasure is the reason.
pub fn insert_with_fingerprints(
    messages: impl IntoIterator<Item = (UserId, Entry, Fingerprint)>,
) -> Sql {
    let rows = messages.into_iter().map(|(user, entry, fingerprint)| {
        let is_own = entry.kind.is_own();
        let fingerprint = if is_own {
            fingerprint
        } else {
            Fingerprint::REMOVED
        };
        (
            user,
            entry.id,
            entry.peer,
            entry.at,
            fingerprint,
            "",
            is_own,
        )
    });
    list(rows).if_any(|rows| {
        sql!(
            "INSERT INTO chat_messages (user_id, id, peer_id, sent_at, fingerprint, content, is_own)
             VALUES {rows} ON DUPLICATE KEY UPDATE id = id",
            rows,
        )
    })
}

/// For an erasure, since a fingerprint would confirm a guess at the text.
pub fn remove_fingerprints(user: UserId, ids: impl IntoIterator<Item = MessageId>) -> Sql {
    list(ids).if_any(|ids| {
        sql!(
            "UPDATE chat_messages FORCE INDEX (PRIMARY) SET fingerprint = {removed}
             WHERE user_id = {user} AND id IN ({ids})",
            user,
            ids,
            removed = Fingerprint::REMOVED,
        )
    })
}

/// Removes those of these copies that are tombstones.
pub fn delete(keys: impl IntoIterator<Item = (UserId, MessageId)>) -> Sql {
    list(keys).if_any(|keys| {
        copies::delete_where(sql!("(user_id, id) IN ({keys}) AND content = ''", keys))
    })
}

/// Notes these senders' copies as they are now, for their recipients' to follow.
pub(crate) fn queue_change(rows: Sql) -> Sql {
    sql!(
        "INSERT INTO chat_changes
            (user_id, id, revision, peer_id, sent_at, fingerprint, content, is_first, at)
         SELECT user_id, id, revision, peer_id, sent_at, IF(content = '', {removed}, fingerprint), content,
                {is_first}, {now}
         FROM chat_messages FORCE INDEX (PRIMARY) WHERE {rows} AND peer_id <> user_id
         ON DUPLICATE KEY UPDATE at = at",
        rows,
        is_first = outbox::has_the_copy(), removed = Fingerprint::REMOVED,
        now = Timestamp::now(),
    )
}

/// A user's own reactions stay, since an erasure finds by them what to take back from others.
pub(crate) fn empty_rows(rows: Sql, is_own: bool, revision: impl Literal) -> Sql {
    sql!(
        "UPDATE chat_messages FORCE INDEX (PRIMARY)
         SET content = '', client_ref = NULL, is_own = {is_own}, revision = {revision},
             fingerprint = IF({is_own}, fingerprint, {removed})
         WHERE {rows} AND (content <> '' OR revision <> {revision});
         {delete_reactions}",
        is_own,
        revision,
        rows,
        removed = Fingerprint::REMOVED,
        delete_reactions = delete_by_key(
            sql!("reactions"),
            sql!("{rows} AND reactor_id <> user_id", rows)
        ),
    )
}
