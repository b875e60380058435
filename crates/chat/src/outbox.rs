//! The messages that are in their sender's inbox, and not yet known to be in their recipient's.

use fanfare_db::sql::list;
use fanfare_db::{Executor, Pool, Result, Sql, delete_by_key, is_on_shards, sql};
use fanfare_model::{MessageId, Shard, Timestamp, UserId};

use crate::copies::MessageCopy;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct HalfDelivered {
    pub sent_at: Timestamp,
    pub sender: UserId,
    pub id: MessageId,
}

impl HalfDelivered {
    pub fn of(sent: &MessageCopy) -> Self {
        Self {
            sent_at: sent.sent_at,
            sender: sent.user,
            id: sent.id,
        }
    }
}

pub fn insert(messages: impl IntoIterator<Item = HalfDelivered>) -> Sql {
    rows(messages).if_any(|rows| {
        sql!(
            "INSERT INTO chat_outbox (sent_at, user_id, id) VALUES {rows}",
            rows
        )
    })
}

pub fn delete(messages: impl IntoIterator<Item = HalfDelivered>) -> Sql {
    rows(messages).if_any(|keys| {
        delete_by_key(
            sql!("chat_outbox"),
            sql!("(sent_at, user_id, id) IN ({keys})", keys),
        )
    })
}

/// The oldest of these shards' that were sent between two times.
pub async fn page(
    pool: &Pool,
    shards: &[Shard],
    after: Option<Timestamp>,
    before: Timestamp,
    limit: usize,
) -> Result<Vec<HalfDelivered>> {
    let query = sql!(
        "SELECT sent_at, user_id, id FROM chat_outbox
         WHERE sent_at < {before} {after} AND {is_here}
         ORDER BY sent_at LIMIT {limit}",
        before,
        limit,
        after = list(after).if_any(|last| sql!("AND sent_at > {last}", last)),
        is_here = is_on_shards(sql!("user_id"), shards),
    );
    let rows = pool.all(query).await?.into_iter();
    Ok(rows
        .map(|(sent_at, sender, id)| HalfDelivered {
            sent_at,
            sender,
            id,
        })
        .collect())
}

/// The condition that a row of `chat_messages` is in the outbox.
pub fn has_the_copy() -> Sql {
    sql!(
        "EXISTS (SELECT 1 FROM chat_outbox WHERE chat_outbox.sent_at = chat_messages.sent_at
            AND chat_outbox.user_id = chat_messages.user_id AND chat_outbox.id = chat_messages.id)"
    )
}

fn rows(messages: impl IntoIterator<Item = HalfDelivered>) -> Sql {
    list(
        messages
            .into_iter()
            .map(|message| (message.sent_at, message.sender, message.id)),
    )
}
