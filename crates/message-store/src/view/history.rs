//! A user's messages, by peer and time.

use fanfare_db::sql::list;
use fanfare_db::{Executor, Result, Sql, sql};
use fanfare_model::{MessageId, UserId};

use super::{Key, before};
use crate::log::{Entry, Kind};

async fn select(db: impl Executor, user: UserId, index: Sql, rest: Sql) -> Result<Vec<Entry>> {
    let query = rest.if_any(|rest| sql!(
        "SELECT kind, id, peer_id, sent_at FROM history FORCE INDEX ({index}) WHERE user_id = {user} AND {rest}",
        user, index, rest,
    ));
    let rows = db.all(query).await?.into_iter();
    Ok(rows.map(|(kind, id, peer, at)| Entry::new(kind, id, peer, at)).collect())
}

async fn newest(
    db: impl Executor,
    user: UserId,
    peer: UserId,
    condition: Sql,
    limit: usize,
) -> Result<Vec<Entry>> {
    let rest = sql!(
        "peer_id = {peer} AND {condition} ORDER BY sent_at DESC, id DESC LIMIT {limit}",
        peer,
        condition,
        limit
    );
    select(db, user, sql!("PRIMARY"), rest).await
}

pub async fn page(
    db: impl Executor,
    user: UserId,
    peer: UserId,
    key: Option<Key>,
    limit: usize,
) -> Result<Vec<Entry>> {
    newest(db, user, peer, before(sql!("sent_at"), sql!("id"), key), limit).await
}

pub async fn last_incoming(db: impl Executor, user: UserId, peer: UserId) -> Result<Option<Entry>> {
    Ok(newest(db, user, peer, incoming(), 1).await?.pop())
}

pub async fn find(db: impl Executor, user: UserId, ids: &[MessageId]) -> Result<Vec<Entry>> {
    select(db, user, sql!("by_id"), list(ids).if_any(|ids| sql!("id IN ({ids})", ids))).await
}

pub async fn count_incoming_after(
    db: impl Executor,
    user: UserId,
    peer: UserId,
    (at, id): Key,
) -> Result<u64> {
    let count = sql!(
        "SELECT COUNT(*) FROM history FORCE INDEX (PRIMARY) WHERE user_id = {user} AND peer_id = {peer}
            AND (sent_at > {at} OR (sent_at = {at} AND id > {id})) AND {incoming}",
        user, peer, at, id, incoming = incoming(),
    );
    db.one(count).await
}

/// [`Entry::is_incoming`], in SQL.
fn incoming() -> Sql {
    sql!("kind <> {sent} AND peer_id <> user_id", sent = Kind::Sent)
}

pub fn insert(user: UserId, messages: &[Entry]) -> Sql {
    let rows = list(messages.iter().map(|it| (user, it.peer, it.at, it.id, it.kind)));
    rows.if_any(|rows| {
        sql!("INSERT INTO history (user_id, peer_id, sent_at, id, kind) VALUES {rows}", rows)
    })
}

pub fn delete(user: UserId, messages: &[Entry]) -> Sql {
    let one = |Entry { peer, at, id, .. }: &Entry| {
        sql!(
            "DELETE FROM history WHERE user_id = {user} AND peer_id = {peer} AND sent_at = {at} AND id = {id}",
            user,
            peer,
            at,
            id,
        )
    };
    messages.iter().map(one).collect()
}
