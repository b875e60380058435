//! Users' messages, by peer and time.

use fanfare_db::sql::list;
use fanfare_db::{Executor, Result, Sql, Transaction, any_key, delete_by_key, sql, union};
use fanfare_model::{BroadcastId, MessageId, UserId};
use fanfare_shard::conversation::Key;
use fanfare_shard::log::{Entry, Kind};
use itertools::Itertools;

use super::order::{after, before, up_to};

/// The server plans all the parts of a union at once, and holds them in memory.
const MAX_UNION: usize = 200;

/// A message, and the user whose history it is in.
pub type UserMessage = (UserId, Entry);

fn select(index: Sql, condition: Sql) -> Sql {
    sql!(
        "SELECT user_id, kind, id, peer_id, sent_at FROM history FORCE INDEX ({index}) WHERE {condition}",
        index,
        condition,
    )
}

fn select_newest(user: UserId, peer: UserId, condition: Sql, limit: usize) -> Sql {
    let condition = sql!(
        "user_id = {user} AND peer_id = {peer} AND {condition} ORDER BY sent_at DESC, id DESC LIMIT {limit}",
        user,
        peer,
        condition,
        limit
    );
    select(sql!("PRIMARY"), condition)
}

async fn read(db: impl Executor, query: Sql) -> Result<Vec<UserMessage>> {
    let rows = db.all(query).await?.into_iter();
    Ok(rows
        .map(|(user, kind, id, peer, at)| (user, Entry::new(kind, id, peer, at)))
        .collect())
}

async fn read_entries(db: impl Executor, query: Sql) -> Result<Vec<Entry>> {
    Ok(read(db, query)
        .await?
        .into_iter()
        .map(|(_, entry)| entry)
        .collect())
}

pub async fn page(
    db: impl Executor,
    user: UserId,
    peer: UserId,
    key: Option<Key>,
    limit: usize,
) -> Result<Vec<Entry>> {
    read_entries(
        db,
        select_newest(user, peer, before(sql!("sent_at"), sql!("id"), key), limit),
    )
    .await
}

pub async fn last_incoming(db: impl Executor, user: UserId, peer: UserId) -> Result<Option<Entry>> {
    Ok(
        read_entries(db, select_newest(user, peer, Kind::incoming(), 1))
            .await?
            .pop(),
    )
}

pub async fn last_received(
    db: impl Executor,
    user: UserId,
    peer: UserId,
    mark: Key,
) -> Result<Option<Entry>> {
    let covered = sql!(
        "kind = {kind} AND {covered}",
        kind = Kind::Received,
        covered = up_to(mark)
    );
    Ok(read_entries(db, select_newest(user, peer, covered, 1))
        .await?
        .pop())
}

pub async fn has_sent(db: impl Executor, user: UserId, peer: UserId) -> Result<bool> {
    let own = sql!(
        "kind IN ({kinds})",
        kinds = list([Kind::Sent, Kind::GroupSent])
    );
    Ok(!read_entries(db, select_newest(user, peer, own, 1))
        .await?
        .is_empty())
}

/// Oldest first.
pub async fn first(
    db: impl Executor,
    user: UserId,
    peer: UserId,
    limit: usize,
) -> Result<Vec<UserMessage>> {
    let condition = sql!(
        "user_id = {user} AND peer_id = {peer} ORDER BY sent_at, id LIMIT {limit}",
        user,
        peer,
        limit
    );
    read(db, select(sql!("PRIMARY"), condition)).await
}

/// The messages that meet any of these conditions on the primary key.
pub async fn matching(db: impl Executor, conditions: Vec<Sql>) -> Result<Vec<UserMessage>> {
    read(
        db,
        conditions
            .into_iter()
            .map(|condition| select(sql!("PRIMARY"), condition))
            .collect(),
    )
    .await
}

/// A user's messages with every peer, by peer and then oldest first.
pub async fn all_after(
    db: impl Executor,
    user: UserId,
    last: Option<Entry>,
    limit: usize,
) -> Result<Vec<Entry>> {
    let later = last.map(|last| {
        sql!(
            "AND (peer_id > {peer} OR peer_id = {peer} AND {later})",
            peer = last.peer,
            later = after(Some(last.key()))
        )
    });
    let condition = sql!(
        "user_id = {user} {later} ORDER BY peer_id, sent_at, id LIMIT {limit}",
        user,
        limit,
        later = later.unwrap_or_default()
    );
    read_entries(db, select(sql!("PRIMARY"), condition)).await
}

/// The last message of each of these pairs of a user and a peer that has any.
pub async fn last_of_each(
    db: &mut Transaction,
    pairs: &[(UserId, UserId)],
) -> Result<Vec<UserMessage>> {
    // Retention mostly leaves nothing, which one short scan shows for far less than a probe each.
    let limit = 2 * pairs.len();
    let few = |pairs| {
        sql!(
            "(user_id, peer_id) IN ({pairs}) LIMIT {limit}",
            pairs,
            limit
        )
    };
    let left = read(
        &mut *db,
        list(pairs).if_any(|pairs| select(sql!("PRIMARY"), few(pairs))),
    )
    .await?;
    if left.len() < limit {
        let by_pair = left
            .into_iter()
            .into_grouping_map_by(|(user, entry)| (*user, entry.peer));
        return Ok(by_pair
            .max_by_key(|_, (_, entry)| entry.key())
            .into_values()
            .collect());
    }
    let last = |&(user, peer)| select_newest(user, peer, sql!("TRUE"), 1);
    read(
        db,
        pairs
            .chunks(MAX_UNION)
            .map(|pairs| union(pairs.iter().map(last)))
            .collect(),
    )
    .await
}

pub async fn find(db: impl Executor, user: UserId, ids: &[MessageId]) -> Result<Vec<Entry>> {
    let found = by_ids(db, ids.iter().map(|&id| (user, id)).collect()).await?;
    Ok(found.into_iter().map(|(_, entry)| entry).collect())
}

pub async fn by_ids(db: impl Executor, keys: Vec<(UserId, MessageId)>) -> Result<Vec<UserMessage>> {
    let keys = any_key(keys, |user, ids| {
        sql!("user_id = {user} AND id IN ({ids})", user, ids)
    });
    read(db, keys.if_any(|keys| select(sql!("by_id"), keys))).await
}

/// Those of the messages that have been folded, and not withdrawn since.
pub async fn among(db: impl Executor, messages: &[UserMessage]) -> Result<Vec<UserMessage>> {
    read(
        db,
        is_one_of(messages).if_any(|condition| select(sql!("PRIMARY"), condition)),
    )
    .await
}

/// How many incoming messages a read mark covers when it moves from `old` to `new`.
pub async fn count_incoming_between(
    db: impl Executor,
    pair: (UserId, UserId),
    old: Option<Key>,
    new: Key,
) -> Result<u64> {
    let count = sql!(
        "SELECT COUNT(*) FROM {rows} AND {incoming}",
        rows = between(pair, old, new),
        incoming = Kind::incoming()
    );
    db.one(count).await
}

/// The broadcasts that a read mark covers when it moves from `old` to `new`.
pub async fn broadcasts_between(
    db: impl Executor,
    pair: (UserId, UserId),
    old: Option<Key>,
    new: Key,
) -> Result<Vec<BroadcastId>> {
    let query = sql!(
        "SELECT id FROM {rows} AND kind = {kind}",
        rows = between(pair, old, new),
        kind = Kind::Broadcast
    );
    db.all(query).await
}

fn between((user, peer): (UserId, UserId), old: Option<Key>, new: Key) -> Sql {
    sql!(
        "history FORCE INDEX (PRIMARY)
         WHERE user_id = {user} AND peer_id = {peer} AND {unread} AND {covered}",
        user,
        peer,
        unread = after(old),
        covered = up_to(new),
    )
}

pub fn insert(messages: &[UserMessage]) -> Sql {
    let rows = list(
        messages
            .iter()
            .map(|(user, entry)| (user, entry.peer, entry.at, entry.id, entry.kind)),
    );
    rows.if_any(|rows| {
        sql!(
            "INSERT INTO history (user_id, peer_id, sent_at, id, kind) VALUES {rows}",
            rows
        )
    })
}

pub fn delete(messages: &[UserMessage]) -> Sql {
    is_one_of(messages).if_any(|keys| delete_by_key(sql!("history"), keys))
}

fn is_one_of(messages: &[UserMessage]) -> Sql {
    list(
        messages
            .iter()
            .map(|(user, entry)| (user, entry.peer, entry.at, entry.id)),
    )
    .if_any(|keys| sql!("(user_id, peer_id, sent_at, id) IN ({keys})", keys))
}
