//! Each user's copy of a chat message, and the transaction that stores many at once.

use std::collections::HashMap;
use std::collections::hash_map::Entry::Vacant;
use std::sync::Arc;

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, FromRow, Pool, Result, Row, Sql, Transaction, sql};
use fanfare_model::{Fingerprint, MessageId, Timestamp, UserId};

use crate::clock::Clock;
use crate::log::{self, Entry, Kind};

#[derive(Clone)]
pub struct MessageCopy {
    pub user: UserId,
    pub id: MessageId,
    pub peer: UserId,
    pub sent_at: Timestamp,
    pub fingerprint: Fingerprint,
    pub client_ref: Option<String>,
    /// As JSON.
    pub content: Arc<[u8]>,
}

impl FromRow for MessageCopy {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (user, id, peer, sent_at, fingerprint, client_ref) = FromRow::from_row(row)?;
        let content = row.take::<Vec<u8>>()?.into();
        Ok(Self { user, id, peer, sent_at, fingerprint, client_ref, content })
    }
}

/// Those of the messages that the user has.
pub async fn copies(
    cluster: &Cluster,
    user: UserId,
    ids: &[MessageId],
) -> Result<Vec<MessageCopy>> {
    let keys: Vec<_> = ids.iter().map(|&id| (user, id)).collect();
    by_keys(cluster.shard(user.shard()), &keys).await
}

pub(super) async fn by_keys(pool: &Pool, keys: &[(UserId, MessageId)]) -> Result<Vec<MessageCopy>> {
    let query = list(keys).if_any(|keys| {
        sql!(
            "SELECT user_id, id, peer_id, sent_at, fingerprint, client_ref, content
         FROM chat_messages FORCE INDEX (PRIMARY) WHERE (user_id, id) IN ({keys})",
            keys,
        )
    });
    pool.all(query).await
}

#[derive(Clone)]
pub(super) struct Write {
    pub copy: MessageCopy,
    pub is_senders: bool,
}

/// The time and fingerprint that a copy is stored with: its own, or those of an earlier one.
pub(super) type Stored = (Timestamp, Fingerprint);

/// Stores the copies whose shard's clock is held, and commits. The others get `None`.
pub(super) async fn store(
    mut transaction: Transaction,
    mut clocks: Vec<Clock>,
    writes: &[Write],
) -> Result<Vec<Option<Stored>>> {
    let is_held = |it: &&Write| clocks.iter().any(|clock| clock.shard == it.copy.user.shard());
    let key = |it: &Write| (it.copy.user, it.copy.id);
    // Every writer of these rows holds the clock, so what is absent now stays absent.
    let existing = list(writes.iter().filter(is_held).map(key)).if_any(|keys| {
        sql!(
            "SELECT user_id, id, sent_at, fingerprint FROM chat_messages FORCE INDEX (PRIMARY)
         WHERE (user_id, id) IN ({keys})",
            keys,
        )
    });
    let mut stored: HashMap<_, Stored> = transaction.all(existing).await?.into_iter().collect();
    let mut new = Vec::new();
    for write in writes.iter().filter(is_held) {
        if let Vacant(slot) = stored.entry(key(write)) {
            slot.insert((write.copy.sent_at, write.copy.fingerprint));
            new.push(write);
        }
    }

    let mut statements = insert(&new);
    for clock in &mut clocks {
        let shard = clock.shard;
        let entries = new.iter().filter(|it| it.copy.user.shard() == shard).map(
            |Write { copy, is_senders }| {
                let kind = if *is_senders { Kind::Sent } else { Kind::Received };
                (copy.user, Entry::new(kind, copy.id, copy.peer, copy.sent_at))
            },
        );
        statements.push(log::append(clock, entries));
    }
    statements.push(Clock::save(&clocks));
    transaction.commit(statements).await?;
    Ok(writes.iter().map(|write| stored.get(&key(write)).copied()).collect())
}

fn insert(new: &[&Write]) -> Sql {
    let copies = new.iter().map(|Write { copy: it, .. }| {
        (it.user, it.id, it.peer, it.sent_at, it.fingerprint, &it.client_ref, &*it.content)
    });
    let mut statements = list(copies).if_any(|rows| sql!(
        "INSERT INTO chat_messages (user_id, id, peer_id, sent_at, fingerprint, client_ref, content) VALUES {rows}",
        rows,
    ));
    let undelivered = new.iter().filter(|it| it.is_senders && it.copy.user != it.copy.peer);
    let undelivered = list(undelivered.map(|it| (it.copy.sent_at, it.copy.user, it.copy.id)));
    statements.push(
        undelivered.if_any(|rows| {
            sql!("INSERT INTO chat_outbox (sent_at, user_id, id) VALUES {rows}", rows)
        }),
    );
    statements
}
