//! Holding an idempotency key for a message that is queued, and so has no stored copy yet.

use std::time::Duration;

use backon::Retryable;
use fanfare_db::{Cluster, Executor, Pool, Transaction, sql};
use fanfare_model::messaging::{NewMessage, Parties};
use fanfare_model::{Fingerprint, IdempotencyKey, MessageId, Timestamp, UserId};
use fanfare_runtime::backoff;
use fanfare_shard::{Account, UserTransaction};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use crate::copies::{self, Key};
use crate::{Error, Result};

/// How long a caller waits for a claim that only serves an unsend, and how long that is tried for.
const CALLERS_PATIENCE: Duration = Duration::from_millis(500);
const TRIED_FOR: Duration = Duration::from_mins(15);
static ROOM_TO_KEEP_TRYING: Semaphore = Semaphore::const_new(1000);

/// A queued message, as its sender's shard knows it.
#[derive(Clone, Copy)]
pub struct Claim {
    pub(crate) sender: UserId,
    pub(crate) id: MessageId,
    pub(crate) recipient: UserId,
    pub(crate) fingerprint: Fingerprint,
}

impl Claim {
    pub fn of(message: &NewMessage) -> Self {
        Self {
            sender: message.content.sender_id,
            id: message.id,
            recipient: message.recipient,
            fingerprint: message.fingerprint,
        }
    }

    /// Refuses a key that was used with another body, and a new one of a sender who may not send.
    /// Returns whether this call took the key.
    pub async fn take(self, cluster: &Cluster) -> Result<bool> {
        let Self {
            sender,
            id,
            recipient,
            fingerprint,
        } = self;
        let mut transaction = UserTransaction::begin(cluster.shard(sender.shard())).await?;
        let statements = sql!(
            "INSERT INTO chat_claims (user_id, id, peer_id, fingerprint, at) VALUES {row}
             ON DUPLICATE KEY UPDATE id = id;
             SELECT COALESCE(
               (SELECT fingerprint FROM chat_messages
                WHERE user_id = {sender} AND id = {id} AND fingerprint <> {removed}),
               fingerprint)
             FROM chat_claims WHERE user_id = {sender} AND id = {id}",
            sender,
            id,
            removed = Fingerprint::REMOVED,
            row = (sender, id, recipient, fingerprint, Timestamp::now()),
        );
        let (first, inserted) = transaction.run::<Fingerprint>(statements).await?;
        // This comes after the insert, so an erasure that it misses finds the claim and removes it.
        let account = Account::of(&mut transaction, sender).await?;
        let outcome = match Parties::with_sender(account.state).refusal() {
            Some(refusal) if inserted > 0 || account.is_erased => Err(refusal.into()),
            _ if first.iter().any(|&first| first != fingerprint) => {
                Err(IdempotencyKey::conflict().into())
            }
            _ => return Ok(transaction.commit().await.map(|()| inserted > 0)?),
        };
        transaction.rollback().await?;
        outcome
    }

    /// For a key that no one else can have. The queue checks the sender again, so it can take the
    /// message while their server is away, and the claim follows when that is back.
    pub async fn take_when_possible(self, cluster: &Cluster) -> Result<bool> {
        let cluster = cluster.clone();
        let place = ROOM_TO_KEEP_TRYING.try_acquire();
        let trying = tokio::spawn(async move {
            let patience = if place.is_ok() {
                TRIED_FOR
            } else {
                CALLERS_PATIENCE
            };
            let tries = (|| self.take(&cluster))
                .retry(backoff())
                .when(|error| matches!(error, Error::Db(_)));
            let outcome = timeout(patience, tries).await;
            drop(place);
            outcome
        });
        match timeout(CALLERS_PATIENCE, trying).await {
            Ok(Ok(Ok(outcome))) => outcome,
            _ => Ok(false),
        }
    }

    /// Frees the key of a message that was refused after all.
    pub async fn release(self, cluster: &Cluster) -> fanfare_db::Result<()> {
        let Self {
            sender,
            id,
            fingerprint,
            ..
        } = self;
        let mut transaction = UserTransaction::begin(cluster.shard(sender.shard())).await?;
        transaction.write(sql!(
            "DELETE FROM chat_claims WHERE user_id = {sender} AND id = {id} AND fingerprint = {fingerprint}",
            sender, id, fingerprint,
        ));
        transaction.commit().await
    }

    pub(crate) async fn find(
        transaction: &mut Transaction,
        sender: UserId,
        id: MessageId,
    ) -> fanfare_db::Result<Option<Self>> {
        // The previous release does not note the recipient.
        let query = sql!(
            "SELECT COALESCE(peer_id, user_id), fingerprint FROM chat_claims WHERE user_id = {sender} AND id = {id}",
            sender,
            id,
        );
        let found = transaction.optional(query).await?;
        Ok(found.map(|(recipient, fingerprint)| Self {
            sender,
            id,
            recipient,
            fingerprint,
        }))
    }
}

/// What each key was queued with, if it was.
pub(crate) async fn fingerprints(
    pool: Pool,
    keys: Vec<Key>,
) -> fanfare_db::Result<Vec<Option<Fingerprint>>> {
    let query = copies::join_keys(&keys, |wanted, id| {
        sql!(
            "SELECT fingerprint FROM {wanted}
             LEFT JOIN chat_claims FORCE INDEX (PRIMARY) ON user_id = owner AND id = {id} ORDER BY place",
            wanted,
            id,
        )
    });
    pool.all(query).await
}
