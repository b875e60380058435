//! Messages from one user to another, exactly once in both inboxes.
//!
//! The two copies share a commit if they can. Otherwise the sender's commits first, with a row in
//! `chat_outbox` that marks it as half delivered, and then the recipient's. A retry or
//! [`Chat::sweep`] finishes what a crash left between.

pub mod claims;
mod commits;
mod copies;

use std::time::Duration;

use fanfare_db::{Cluster, Executor, sql};
use fanfare_model::messaging::{NewMessage, Notification, NotificationKind};
use fanfare_model::{IdempotencyKey, MessageId, Shard, Timestamp, UserId, json};
use futures::future::join_all;

use self::commits::SharedCommits;
use self::copies::MessageCopy;
pub(crate) use self::copies::copies;
use crate::error::stored_content;
use crate::log::Kind;
use crate::{Error, Result};

/// A message that has been half delivered for this long has lost the request that sent it.
const ABANDONED_AFTER: Duration = Duration::from_secs(2);

pub struct Chat {
    commits: SharedCommits,
    cluster: Cluster,
    notify: Box<dyn Fn(Notification) + Send + Sync>,
}

impl Chat {
    /// `cluster` has `connections` to each server, which nothing else uses.
    pub fn new(
        cluster: Cluster,
        connections: u16,
        notify: impl Fn(Notification) + Send + Sync + 'static,
    ) -> Self {
        Self {
            commits: SharedCommits::new(&cluster, connections),
            cluster,
            notify: Box::new(notify),
        }
    }

    /// Returns when the message is in both inboxes, with the time it was first accepted.
    pub async fn send(&self, message: &NewMessage) -> Result<Timestamp> {
        let (sender, recipient) = (message.content.sender_id, message.recipient);
        // A message that was accepted before the block gets its first result.
        if self.commits.blocks(recipient, sender).await?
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
        let stored = self.commits.store(sent.clone(), Kind::Sent).await?;
        if stored.fingerprint != message.fingerprint {
            return Err(IdempotencyKey::conflict().into());
        }
        let is_new = std::mem::replace(&mut sent.sent_at, stored.sent_at) == stored.sent_at;
        if !stored.is_delivered {
            self.deliver(&sent, is_new).await?;
        }
        if is_new {
            let strong_until = message.content.strong_until();
            self.announce(&sent, strong_until.is_some_and(|until| Timestamp::now() < until));
        }
        Ok(stored.sent_at)
    }

    /// Finishes some of the messages that are in their sender's inbox only.
    pub async fn sweep(&self) -> Result<()> {
        let servers = self.cluster.by_server(Shard::inboxes(), |shard| *shard).into_iter();
        let servers = servers.map(async |(pool, shards)| {
            // A shard that has moved may have left rows behind.
            let old = sql!(
                "SELECT user_id, id FROM chat_outbox WHERE sent_at < {before}
                 AND user_id MOD {all} IN ({shards}) ORDER BY sent_at LIMIT 500",
                before = Timestamp::now() - ABANDONED_AFTER,
                all = Shard::INBOXES,
                shards = sql::list(shards),
            );
            let abandoned: Vec<(UserId, MessageId)> = pool.all(old).await?;
            let sent = copies::by_keys(pool, &abandoned).await?.into_iter().map(async |sent| {
                let is_strong = stored_content(&sent.content)?.is_strong(Timestamp::now());
                self.deliver(&sent, true).await?;
                self.announce(&sent, is_strong);
                Ok(())
            });
            join_all(sent).await.into_iter().collect::<Result<()>>()
        });
        join_all(servers).await.into_iter().collect()
    }

    /// A mere repeat does not `confirm`: if the first request died, the sweep has still to announce it.
    async fn deliver(&self, sent: &MessageCopy, confirm: bool) -> Result<()> {
        if let Some(received) = sent.received() {
            self.commits.store(received, Kind::Received).await?;
            if confirm {
                self.commits.confirm(sent.sent_at, sent.user, sent.id);
            }
        }
        Ok(())
    }

    fn announce(&self, sent: &MessageCopy, is_strong: bool) {
        let hint = |kind, user, strong_notify| Notification {
            kind,
            user_ids: vec![user],
            all: false,
            message_id: Some(sent.id),
            broadcast_id: None,
            sender_id: sent.user,
            strong_notify,
        };
        (self.notify)(hint(NotificationKind::Sent, sent.user, false));
        if sent.user != sent.peer {
            (self.notify)(hint(NotificationKind::Message, sent.peer, is_strong));
        }
    }
}
