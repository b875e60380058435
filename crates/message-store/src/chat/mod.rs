//! Messages from one user to another, exactly once in both inboxes.
//!
//! The two inboxes may be on different servers. The sender's copy commits first, with an outbox
//! row; then the recipient's. A retry or [`Chat::sweep`] finishes what a crash left in between.

pub mod claims;
mod copies;
mod lane;

use std::time::Duration;

use fanfare_db::{Cluster, Executor, sql};
use fanfare_model::messaging::{Content, NewMessage, Notification, NotificationKind};
use fanfare_model::{IdempotencyKey, MessageId, Timestamp, UserId, json};
use futures::future::join_all;

pub use self::copies::{MessageCopy, copies};
use self::lane::Lane;
use crate::error::stored;
use crate::{Error, Result};

/// An outbox row older than this has lost the request that wrote it.
const ABANDONED_AFTER: Duration = Duration::from_secs(2);

pub struct Chat {
    lane: Lane,
    cluster: Cluster,
    notify: Box<dyn Fn(Notification) + Send + Sync>,
}

impl Chat {
    /// `cluster` is a lane of `connections` to each server that nothing else uses.
    pub fn new(
        cluster: Cluster,
        connections: u16,
        notify: impl Fn(Notification) + Send + Sync + 'static,
    ) -> Self {
        Self { lane: Lane::new(&cluster, connections), cluster, notify: Box::new(notify) }
    }

    /// Returns when the message is in both inboxes, with the time it was first accepted.
    pub async fn send(&self, message: &NewMessage) -> Result<Timestamp> {
        let (sender, recipient) = (message.content.sender_id, message.recipient);
        // A message that was accepted before the block gets its first result.
        if self.lane.blocks(recipient, sender).await?
            && copies(&self.cluster, sender, &[message.id]).await?.is_empty()
        {
            return Err(Error::Blocked);
        }
        let mut sent = MessageCopy {
            user: sender,
            id: message.id,
            peer: recipient,
            sent_at: Timestamp::now(),
            fingerprint: message.fingerprint,
            client_ref: message.client_ref.clone(),
            content: json::to_vec(&message.content).into(),
        };
        let (sent_at, fingerprint) = self.lane.store(sent.clone(), true).await?;
        if fingerprint != message.fingerprint {
            return Err(IdempotencyKey::conflict().into());
        }
        let is_new = std::mem::replace(&mut sent.sent_at, sent_at) == sent_at;
        self.deliver(sent, &message.content, is_new).await?;
        Ok(sent_at)
    }

    /// Finishes some of the messages that are in their sender's inbox only.
    pub async fn sweep(&self) -> Result<()> {
        let old = sql!(
            "SELECT user_id, id FROM chat_outbox WHERE sent_at < {before} ORDER BY sent_at LIMIT 500",
            before = Timestamp::now() - ABANDONED_AFTER,
        );
        let servers = self.cluster.servers().iter().enumerate().map(async |(server, pool)| {
            let mut abandoned: Vec<(UserId, MessageId)> = pool.all(old.clone()).await?;
            abandoned.retain(|(user, _)| self.cluster.server_of(user.shard()) == server);
            let sent = copies::by_keys(pool, &abandoned).await?.into_iter().map(async |sent| {
                let content = stored(&sent.content)?;
                self.deliver(sent, &content, true).await
            });
            join_all(sent).await.into_iter().collect::<Result<()>>()
        });
        join_all(servers).await.into_iter().collect()
    }

    /// `unannounced`: the caller is the one to notify, even if the recipient's copy exists.
    async fn deliver(&self, sent: MessageCopy, content: &Content, unannounced: bool) -> Result<()> {
        let MessageCopy { user: sender, peer: recipient, id, sent_at, .. } = sent;
        if sender != recipient {
            let received = MessageCopy { user: recipient, peer: sender, client_ref: None, ..sent };
            self.lane.store(received, false).await?;
        }
        if !unannounced {
            return Ok(());
        }
        let hint = |kind, user, strong_notify| Notification {
            kind,
            user_ids: vec![user],
            all: false,
            message_id: Some(id),
            broadcast_id: None,
            sender_id: sender,
            strong_notify,
        };
        (self.notify)(hint(NotificationKind::Sent, sender, false));
        if sender != recipient {
            let strong = content.strong_until().is_some_and(|until| Timestamp::now() < until);
            (self.notify)(hint(NotificationKind::Message, recipient, strong));
            self.lane.confirm(sent_at, sender, id);
        }
        Ok(())
    }
}
