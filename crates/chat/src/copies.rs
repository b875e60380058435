//! Each user's copy of a chat message.

use std::sync::Arc;

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, FromRow, Pool, Result, Row, Sql, from_json, sql};
use fanfare_model::messaging::{NewMessage, StoredContent};
use fanfare_model::{Fingerprint, MessageId, Timestamp, UserId, json};
use fanfare_shard::log::{Entry, Kind};

/// The revision that beats every edit.
pub const UNSENT: u32 = u32::MAX;

/// Whose copy it is, and of which message.
pub type Key = (UserId, MessageId);

#[derive(Clone)]
pub struct MessageCopy {
    pub user: UserId,
    pub id: MessageId,
    pub peer: UserId,
    pub sent_at: Timestamp,
    pub fingerprint: Fingerprint,
    pub client_ref: Option<String>,
    /// As JSON. It is empty in a [tombstone](crate::tombstones).
    pub content: Arc<[u8]>,
    /// Counts the sender's edits, and the highest wins.
    pub revision: u32,
}

/// How far a stored copy has been changed.
#[derive(Clone, Copy)]
pub(crate) struct Stored {
    pub revision: u32,
    pub is_tombstone: bool,
}

impl Stored {
    /// The statement that locks these copies, and gives each one's key and state.
    ///
    /// It lists the keys, since MySQL refuses to lock in a statement that has a `JSON_TABLE`.
    pub fn lock(keys: impl IntoIterator<Item = Key>) -> Sql {
        list(keys).if_any(|keys| {
            sql!(
                "SELECT user_id, id, revision, content = '' FROM chat_messages FORCE INDEX (PRIMARY)
                 WHERE (user_id, id) IN ({keys}) FOR UPDATE",
                keys,
            )
        })
    }
}

impl FromRow for Stored {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            revision: row.take()?,
            is_tombstone: row.take()?,
        })
    }
}

impl FromRow for MessageCopy {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            user: row.take()?,
            id: row.take()?,
            peer: row.take()?,
            sent_at: row.take()?,
            fingerprint: row.take()?,
            client_ref: row.take()?,
            content: row.take::<Vec<u8>>()?.into(),
            revision: row.take()?,
        })
    }
}

impl MessageCopy {
    pub(crate) fn columns() -> Sql {
        sql!("user_id, id, peer_id, sent_at, fingerprint, client_ref, content, revision")
    }

    /// The sender's.
    pub fn of(message: &NewMessage, sent_at: Timestamp) -> Self {
        Self {
            user: message.content.sender_id,
            id: message.id,
            peer: message.recipient,
            sent_at,
            fingerprint: message.fingerprint,
            client_ref: message.client_ref.clone(),
            content: json::to_vec(&message.content).into(),
            revision: 0,
        }
    }

    /// The recipient's copy of a sender's. A message to oneself has none.
    pub fn received(&self) -> Option<Self> {
        (self.user != self.peer).then(|| Self {
            user: self.peer,
            peer: self.user,
            client_ref: None,
            ..self.clone()
        })
    }

    /// Its row in the log, as `Sent` or `Received`.
    pub fn entry(&self, kind: Kind) -> Entry {
        Entry::new(kind, self.id, self.peer, self.sent_at)
    }

    /// What its content says of who sent it, and where. A tombstone has none to tell by.
    pub fn kind(&self) -> Result<Kind> {
        let content = from_json::<StoredContent>(&self.content)?;
        let author = content.sender().unwrap_or(self.peer);
        Ok(Kind::of_copy(
            self.user,
            author,
            self.peer,
            content.is_of_group(),
        ))
    }

    pub fn is_tombstone(&self) -> bool {
        self.content.is_empty()
    }

    pub(crate) fn is_unsent(&self) -> bool {
        self.revision == UNSENT
    }

    /// Whether it is no longer as it was sent.
    pub(crate) fn is_altered(&self) -> bool {
        self.is_tombstone() || self.revision > 0
    }

    pub fn key(&self) -> Key {
        (self.user, self.id)
    }
}

/// Those of the messages that the user has.
pub async fn of(cluster: &Cluster, user: UserId, ids: &[MessageId]) -> Result<Vec<MessageCopy>> {
    let keys: Vec<_> = ids.iter().map(|&id| (user, id)).collect();
    by_keys(cluster.shard(user.shard()), &keys).await
}

pub async fn by_keys(pool: &Pool, keys: &[Key]) -> Result<Vec<MessageCopy>> {
    let query = list(keys).if_any(|keys| select(sql!("(user_id, id) IN ({keys})", keys)));
    pool.all(query).await
}

/// The same as [`of`], each with whether it may have reactions.
pub async fn for_showing(
    pool: &Pool,
    user: UserId,
    ids: &[MessageId],
) -> Result<Vec<(MessageCopy, bool)>> {
    let query = list(ids).if_any(|ids| {
        sql!(
            "SELECT {columns}, EXISTS (SELECT 1 FROM reactions WHERE user_id = {user} AND id = copy.id)
             FROM chat_messages copy FORCE INDEX (PRIMARY) WHERE user_id = {user} AND id IN ({ids})",
            user,
            ids,
            columns = MessageCopy::columns(),
        )
    });
    pool.all(query).await
}

/// Gives `query` a table of the keys, with the columns `place`, from 1, and `owner`, and the expression
/// for a row's message id. MySQL plans a long list of keys far more slowly than it reads such a table.
pub(crate) fn join_keys(keys: &[Key], query: impl FnOnce(Sql, Sql) -> Sql) -> Sql {
    let ids = Vec::from_iter(keys.iter().flat_map(|(_, id)| id.0.into_bytes()));
    list(keys.iter().map(|(user, _)| user)).if_any(|users| {
        let wanted = sql!(
            "JSON_TABLE('[{users}]', '$[*]' COLUMNS (
                place FOR ORDINALITY, owner BIGINT UNSIGNED PATH '$' ERROR ON ERROR)) wanted",
            users,
        );
        query(wanted, sql!("SUBSTRING({ids}, 16 * place - 15, 16)", ids))
    })
}

/// How much of a shared commit a message takes up.
pub(crate) fn weight(content: &[u8]) -> usize {
    1 + content.len() / (4 << 10)
}

/// Removes copies, with their reactions.
pub fn delete(keys: impl IntoIterator<Item = Key>) -> Sql {
    list(keys).if_any(|keys| delete_where(sql!("(user_id, id) IN ({keys})", keys)))
}

pub(crate) fn delete_where(condition: Sql) -> Sql {
    sql!(
        "DELETE chat_messages, reactions FROM chat_messages FORCE INDEX (PRIMARY)
         LEFT JOIN reactions FORCE INDEX (PRIMARY) USING (user_id, id) WHERE {condition}",
        condition,
    )
}

/// Gives these users' copies of a message another content, unless they are tombstones.
pub(crate) fn replace_content(
    users: &[UserId],
    id: MessageId,
    content: &[u8],
    revision: u32,
) -> Sql {
    list(users).if_any(|users| {
        sql!(
            "UPDATE chat_messages FORCE INDEX (PRIMARY) SET content = {content}, revision = {revision}
             WHERE user_id IN ({users}) AND id = {id} AND content <> ''",
            content,
            revision,
            users,
            id,
        )
    })
}

pub(crate) fn select_if_stored(user: UserId, id: MessageId) -> Sql {
    sql!(
        "SELECT 1 FROM chat_messages WHERE user_id = {user} AND id = {id}",
        user,
        id
    )
}

/// The user's next copies, tombstones among them, by id.
pub async fn page(
    db: impl Executor,
    user: UserId,
    after: Option<MessageId>,
    limit: usize,
) -> Result<Vec<MessageCopy>> {
    let after = list(after).if_any(|id| sql!("AND id > {id}", id));
    db.all(select(sql!(
        "user_id = {user} {after} ORDER BY id LIMIT {limit}",
        user,
        after,
        limit
    )))
    .await
}

/// The ids of the user's next own messages that meet the condition.
pub async fn sent_by(
    pool: &Pool,
    user: UserId,
    condition: &Sql,
    after: Option<MessageId>,
    limit: usize,
) -> Result<Vec<MessageId>> {
    let query = sql!(
        "SELECT id FROM chat_messages WHERE user_id = {user} {after} AND is_own AND {condition}
         ORDER BY id LIMIT {limit}",
        user,
        condition,
        limit,
        after = list(after).if_any(|id| sql!("AND id > {id}", id)),
    );
    pool.all(query).await
}

fn select(condition: Sql) -> Sql {
    sql!(
        "SELECT {columns} FROM chat_messages FORCE INDEX (PRIMARY) WHERE {condition}",
        columns = MessageCopy::columns(),
        condition,
    )
}

pub fn insert<'a>(copies: impl IntoIterator<Item = &'a MessageCopy>) -> Sql {
    let rows = copies.into_iter().map(|copy| {
        let MessageCopy {
            user,
            id,
            peer,
            sent_at,
            fingerprint,
            client_ref,
            content,
            revision,
        } = copy;
        (
            user,
            id,
            peer,
            sent_at,
            fingerprint,
            client_ref,
            &**content,
            revision,
        )
    });
    list(rows).if_any(|rows| {
        sql!(
            "INSERT INTO chat_messages ({columns}) VALUES {rows}",
            columns = MessageCopy::columns(),
            rows,
        )
    })
}
