//! The reactions on each user's copy of a message.
//!
//! Each is a row of its own, whose highest version wins. So they need no order, and leave the copy alone.

use std::collections::HashMap;

use fanfare_db::sql::list;
use fanfare_db::{Executor, FromRow, Result, Row, Sql, sql};
use fanfare_model::messaging::{Emoji, MessageReaction};
use fanfare_model::{MessageId, Timestamp, UserId};
use itertools::Itertools;

use crate::copies::{self, Key};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Reaction {
    pub copy: Key,
    pub reactor: UserId,
    /// `None` once it has been taken back.
    pub emoji: Option<Emoji>,
    pub version: Timestamp,
}

impl FromRow for Reaction {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (copy, reactor, emoji, version) = FromRow::from_row(row)?;
        Ok(Self {
            copy,
            reactor,
            emoji,
            version,
        })
    }
}

/// What these copies show, oldest first.
pub async fn on(db: impl Executor, keys: &[Key]) -> Result<HashMap<Key, Vec<MessageReaction>>> {
    let query = copies::join_keys(keys, |wanted, id| {
        sql!(
            "SELECT user_id, id, reactor_id, reaction, version FROM {wanted}
             STRAIGHT_JOIN reactions FORCE INDEX (PRIMARY) ON user_id = owner AND id = {id}",
            wanted,
            id,
        )
    });
    let mut found: Vec<Reaction> = db.all(query).await?;
    found.sort_unstable_by_key(|found| (found.version, found.reactor));
    let shown = found.into_iter().filter_map(|found| {
        Some((
            found.copy,
            MessageReaction {
                user_id: found.reactor,
                reaction: found.emoji?,
            },
        ))
    });
    Ok(shown.into_group_map())
}

/// Those that exist, of these reactors on these copies.
pub(crate) async fn find(db: impl Executor, keys: Vec<(Key, UserId)>) -> Result<Vec<Reaction>> {
    let keys = keys
        .into_iter()
        .map(|((user, id), reactor)| (user, id, reactor));
    let query = list(keys).if_any(|keys| {
        sql!(
            "SELECT user_id, id, reactor_id, reaction, version FROM reactions FORCE INDEX (PRIMARY)
             WHERE (user_id, id, reactor_id) IN ({keys})",
            keys,
        )
    });
    db.all(query).await
}

/// Leaves a later version as it is.
pub fn save<'a>(reactions: impl IntoIterator<Item = &'a Reaction>) -> Sql {
    let row = |saved: &'a Reaction| {
        (
            saved.copy.0,
            saved.copy.1,
            saved.reactor,
            &saved.emoji,
            saved.version,
        )
    };
    list(reactions.into_iter().map(row)).if_any(|rows| {
        sql!(
            "INSERT INTO reactions (user_id, id, reactor_id, reaction, version) VALUES {rows}
             ON DUPLICATE KEY UPDATE reaction = IF(VALUES(version) > version, VALUES(reaction), reaction),
                version = GREATEST(version, VALUES(version))",
            rows,
        )
    })
}

/// For an erasure. The rows stay, so that those reactions can still be taken back from others.
pub fn empty_own(user: UserId, ids: impl IntoIterator<Item = MessageId>) -> Sql {
    list(ids).if_any(|ids| {
        sql!(
            "UPDATE reactions FORCE INDEX (PRIMARY) SET reaction = NULL WHERE user_id = {user} AND id IN ({ids})",
            user,
            ids,
        )
    })
}

/// Deletes up to `limit` of those whose copy has gone.
pub fn delete_orphans(user: UserId, limit: usize) -> Sql {
    sql!(
        "DELETE FROM reactions WHERE user_id = {user}
            AND NOT EXISTS (SELECT 1 FROM chat_messages WHERE user_id = {user} AND id = reactions.id)
         LIMIT {limit}",
        user,
        limit,
    )
}
