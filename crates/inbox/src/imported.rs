//! The list of imported copies, by which retention finds them.
//!
//! Rows are in the order of time, so each lands on a page of its own. That is why a row lists many.

use fanfare_db::sql::list;
use fanfare_db::{Executor, Pool, Result, Sql, delete_by_key, sql};
use fanfare_model::{MessageId, Shard, Timestamp, UserId};
use fanfare_shard::log::{Entry, Kind};
use itertools::Itertools;
use uuid::Uuid;

const MESSAGES_IN_A_ROW: usize = 32;
const ROWS_AT_ONCE: usize = 500;
/// A time and an id.
const MESSAGE_BYTES: usize = 24;

type UserMessage = (UserId, Entry);

pub fn insert(messages: impl Iterator<Item = UserMessage>) -> Sql {
    let conversations = messages.into_group_map_by(|(user, message)| (*user, message.peer));
    let mut rows = Vec::new();
    for ((user, peer), mut messages) in conversations {
        messages.sort_unstable_by_key(|(_, message)| message.key());
        rows.extend(messages.chunks(MESSAGES_IN_A_ROW).map(|messages| {
            let (_, oldest) = messages[0];
            (
                user.shard(),
                oldest.at,
                user,
                oldest.id,
                peer,
                encode(messages),
            )
        }));
    }
    list(rows.into_iter().sorted()).if_any(|rows| {
        sql!(
            "INSERT INTO imported_messages (shard, sent_at, user_id, id, peer_id, messages) VALUES {rows}
             ON DUPLICATE KEY UPDATE id = id",
            rows,
        )
    })
}

/// About `limit` of a shard's copies from before `cutoff`, and the statements that strike them off.
pub async fn oldest(
    pool: &Pool,
    shard: Shard,
    cutoff: Timestamp,
    limit: usize,
) -> Result<(Vec<UserMessage>, Sql)> {
    let query = sql!(
        "SELECT sent_at, user_id, id, peer_id, messages FROM imported_messages
         WHERE shard = {shard} AND sent_at < {cutoff} ORDER BY sent_at LIMIT {ROWS_AT_ONCE}",
        shard,
        cutoff,
        ROWS_AT_ONCE,
    );
    let rows: Vec<(Timestamp, UserId, MessageId, UserId, Vec<u8>)> = pool.all(query).await?;
    let mut keys = Vec::new();
    let mut old = Vec::new();
    let mut rest = Vec::new();
    for (at, user, id, peer, messages) in rows {
        keys.push((user, at, id));
        for message in decode(&messages, peer) {
            let side = if message.at < cutoff {
                &mut old
            } else {
                &mut rest
            };
            side.push((user, message));
        }
        if old.len() >= limit {
            break;
        }
    }
    old.sort_unstable_by_key(|&(user, message)| (user, message.id));
    old.dedup_by_key(|&mut (user, message)| (user, message.id));
    Ok((
        old,
        Sql::from_iter([delete(keys), insert(rest.into_iter())]),
    ))
}

/// Deletes the rows that are keyed by any of these copies.
pub fn delete(copies: impl IntoIterator<Item = (UserId, Timestamp, MessageId)>) -> Sql {
    let keys = copies
        .into_iter()
        .map(|(user, at, id)| (user.shard(), at, user, id));
    list(keys).if_any(|keys| {
        let keys = sql!("(shard, sent_at, user_id, id) IN ({keys})", keys);
        delete_by_key(sql!("imported_messages"), keys)
    })
}

fn encode(messages: &[UserMessage]) -> Vec<u8> {
    let bytes = |(_, message): &UserMessage| {
        message
            .at
            .micros()
            .to_be_bytes()
            .into_iter()
            .chain(message.id.0.into_bytes())
    };
    messages.iter().flat_map(bytes).collect()
}

fn decode(bytes: &[u8], peer: UserId) -> impl Iterator<Item = Entry> {
    bytes
        .as_chunks::<MESSAGE_BYTES>()
        .0
        .iter()
        .filter_map(move |message| {
            let (at, id) = message.split_first_chunk()?;
            let at = Timestamp::from_micros(i64::from_be_bytes(*at));
            Some(Entry::new(
                Kind::Received,
                MessageId(Uuid::from_slice(id).ok()?),
                peer,
                at,
            ))
        })
}
