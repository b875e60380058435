//! Each user's copy of a chat message, and the transaction that stores many at once.

use std::collections::HashMap;
use std::sync::Arc;

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, FromRow, Pool, Result, Row, Sql, Transaction, sql};
use fanfare_model::{Fingerprint, MessageId, Shard, Timestamp, UserId};

use super::claims;
use crate::log::{self, Clock, Entry, Kind};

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

impl MessageCopy {
    /// The recipient's copy of a sender's. A message to oneself has none.
    pub(super) fn received(&self) -> Option<Self> {
        (self.user != self.peer).then(|| Self {
            user: self.peer,
            peer: self.user,
            client_ref: None,
            ..self.clone()
        })
    }

    fn key(&self) -> (UserId, MessageId) {
        (self.user, self.id)
    }
}

#[derive(Clone)]
pub(super) struct Write {
    pub copy: MessageCopy,
    /// `Sent` or `Received`.
    pub kind: Kind,
}

impl Write {
    /// The shards that it may write to.
    pub fn shards(&self) -> impl Iterator<Item = Shard> + use<> {
        let recipient = (self.kind == Kind::Sent).then_some(self.copy.peer);
        [self.copy.user].into_iter().chain(recipient).map(UserId::shard)
    }
}

/// What a copy is stored with: its own time and fingerprint, or those of an earlier one.
#[derive(Clone, Copy)]
pub(super) struct Stored {
    pub sent_at: Timestamp,
    pub fingerprint: Fingerprint,
    /// This commit stored the recipient's copy too, so it was never half delivered.
    pub is_delivered: bool,
    pub is_new: bool,
}

type Found = HashMap<(UserId, MessageId), (Timestamp, Fingerprint)>;

/// Stores the copies whose shard's clock is held, and commits. The others get `None`.
///
/// Where the recipient's clock is held too, both copies go in this one commit.
pub(super) async fn store(
    mut transaction: Transaction,
    mut clocks: Vec<Clock>,
    writes: &[Write],
) -> Result<Vec<Option<Stored>>> {
    let is_held = |user: UserId| clocks.iter().any(|clock| clock.shard == user.shard());
    let held: Vec<_> = writes.iter().filter(|it| is_held(it.copy.user)).collect();
    let (mut existing, claims) = find(&mut transaction, &held).await?;

    let (mut new, mut undelivered, mut outcomes) = (Vec::new(), Vec::new(), Vec::new());
    for write @ Write { copy, kind } in writes {
        let claimed = claims.get(&copy.key()).filter(|(_, it)| *it != copy.fingerprint);
        let earlier = existing.get(&copy.key()).or(claimed).copied();
        let mut is_delivered = false;
        if is_held(copy.user) && earlier.is_none() {
            existing.insert(copy.key(), (copy.sent_at, copy.fingerprint));
            new.push(write.clone());
            match copy.received().filter(|_| *kind == Kind::Sent) {
                Some(copy) if is_held(copy.user) && !existing.contains_key(&copy.key()) => {
                    existing.insert(copy.key(), (copy.sent_at, copy.fingerprint));
                    new.push(Write { copy, kind: Kind::Received });
                    is_delivered = true;
                }
                Some(_) => undelivered.push((copy.sent_at, copy.user, copy.id)),
                None => {}
            }
        }
        let (sent_at, fingerprint) = earlier.unwrap_or((copy.sent_at, copy.fingerprint));
        let stored = Stored { sent_at, fingerprint, is_delivered, is_new: earlier.is_none() };
        outcomes.push(is_held(copy.user).then_some(stored));
    }

    let mut statements = insert(&new);
    statements.push(
        list(undelivered).if_any(|rows| {
            sql!("INSERT INTO chat_outbox (sent_at, user_id, id) VALUES {rows}", rows)
        }),
    );
    for clock in &mut clocks {
        let shard = clock.shard;
        let here = new.iter().filter(|it| it.copy.user.shard() == shard);
        let entries = here.map(|Write { copy, kind }| {
            (copy.user, Entry::new(*kind, copy.id, copy.peer, copy.sent_at))
        });
        statements.push(log::append(clock, entries));
    }
    statements.push(Clock::save(&clocks));
    transaction.commit(statements).await?;
    Ok(outcomes)
}

/// The copies and the key claims that these writes could collide with.
///
/// Every writer of a copy holds its shard's clock, so one that is absent now stays absent.
async fn find(transaction: &mut Transaction, writes: &[&Write]) -> Result<(Found, Found)> {
    let of_kind = |kind| writes.iter().filter(move |it| it.kind == kind).map(|it| &it.copy);
    // A new message without a key has an id that no one has seen.
    let keyed = || of_kind(Kind::Sent).filter(|it| it.id.is_from_key());
    let both_sides = keyed().flat_map(|it| [it.key(), (it.peer, it.id)]);
    let existing =
        list(both_sides.chain(of_kind(Kind::Received).map(MessageCopy::key))).if_any(|keys| {
            sql!(
                "SELECT user_id, id, sent_at, fingerprint FROM chat_messages FORCE INDEX (PRIMARY)
         WHERE (user_id, id) IN ({keys})",
                keys,
            )
        });
    let claims = claims::select(keyed().map(MessageCopy::key));
    let existing = transaction.all(existing).await?.into_iter().collect();
    Ok((existing, transaction.all(claims).await?.into_iter().collect()))
}

fn insert(new: &[Write]) -> Sql {
    let copies = new.iter().map(|Write { copy: it, .. }| {
        (it.user, it.id, it.peer, it.sent_at, it.fingerprint, &it.client_ref, &*it.content)
    });
    list(copies).if_any(|rows| {
        sql!(
        "INSERT INTO chat_messages (user_id, id, peer_id, sent_at, fingerprint, client_ref, content)
         VALUES {rows}",
        rows,
    )
    })
}
