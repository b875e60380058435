//! Sending a message to one user.
//!
//! The two copies share a commit if they can. Otherwise the sender's commits first, with a row in
//! the outbox, and then the recipient's. A retry or [`Pairs::sweep`] finishes what a crash left between.

use std::sync::Arc;
use std::time::Duration;

use fanfare_db::{Cluster, Executor, PerGroup, Pool, from_json};
use fanfare_model::messaging::{NewMessage, Notification, NotificationKind, StoredContent};
use fanfare_model::{IdempotencyKey, Shard, Timestamp};
use fanfare_relations::Recipient;
use fanfare_runtime::Batcher;
use fanfare_shard::{Hints, Previews};
use futures::future::join_all;
use itertools::Itertools;

use crate::Result;
use crate::commits::SharedCommits;
use crate::copies::{self, MessageCopy};
use crate::outbox::{self, HalfDelivered};
use crate::recipients::Recipients;
use crate::requests::Requests;
use crate::storing::{Outcome, Side, Write};

/// A message that has been half delivered for this long has lost the request that sent it.
const ABANDONED_AFTER: Duration = Duration::from_secs(2);
const SWEPT_AT_ONCE: usize = 500;
/// Nothing waits for a message to leave the outbox, so they are removed in few commits.
const CONFIRM_PAUSE: Duration = Duration::from_millis(100);

pub struct Pairs {
    cluster: Cluster,
    commits: SharedCommits<Write>,
    /// Notes that both copies exist. If a note is lost, a sweep finds that out again.
    confirms: PerGroup<Batcher<HalfDelivered, ()>>,
    recipients: Arc<Recipients>,
    requests: Requests,
    previews: Previews,
}

impl Pairs {
    pub fn new(
        cluster: Cluster,
        connections: u16,
        recipients: Arc<Recipients>,
        requests: Requests,
        previews: Previews,
        hints: &Hints,
    ) -> Self {
        let confirms = |pool: Pool| {
            Batcher::new(4096, 1000, move |messages| {
                remove_from_outbox(pool.clone(), messages)
            })
        };
        Self {
            commits: SharedCommits::new(&cluster, connections / 2, hints),
            confirms: PerGroup::new(&cluster, Shard::INBOXES, confirms),
            cluster,
            recipients,
            requests,
            previews,
        }
    }

    /// Returns when the message is in both inboxes, with the time it was first accepted.
    pub async fn send(
        &self,
        message: &NewMessage,
        queued_at: Option<Timestamp>,
    ) -> Result<Timestamp> {
        let sender = message.content.sender_id;
        let recipient = self.recipients.read(message.recipient, sender).await?;
        let recipient = self.requests.admit(message, recipient, queued_at).await?;
        let copy = MessageCopy::of(message, Timestamp::now());
        let hints = self.hints(&copy, recipient)?;
        let write = || Write {
            copy: copy.clone(),
            side: Side::Sender(recipient),
            waiting_since: queued_at,
            hints: hints.clone(),
        };
        let mut outcome = self.commits.submit(write()).await?;
        if outcome == Outcome::SenderMustAccept {
            self.requests.accept(sender, message.recipient).await?;
            outcome = self.commits.submit(write()).await?;
        }
        match outcome {
            Outcome::Done(sent_at) => Ok(sent_at),
            Outcome::HalfDelivered {
                sent_at,
                is_refused_now,
            } => {
                let sent = MessageCopy { sent_at, ..copy };
                // A repeat is as old as the first, whenever it was queued.
                let asked_at = queued_at.map_or(sent_at, |queued_at| queued_at.min(sent_at));
                self.deliver(&sent, asked_at, hints, is_refused_now).await?;
                Ok(sent_at)
            }
            Outcome::Refused(refusal) => Err(refusal.into()),
            Outcome::KeyIsTaken => Err(IdempotencyKey::conflict().into()),
            Outcome::ClockIsHeld | Outcome::SenderMustAccept => Err(fanfare_db::Error::Busy.into()),
        }
    }

    /// Finishes the messages that are in their sender's inbox only.
    pub async fn sweep(&self) -> Result<()> {
        let servers = self
            .cluster
            .by_server(Shard::inboxes(), |shard| *shard)
            .into_iter();
        let sweeps = servers.map(async |(pool, shards)| self.sweep_server(&pool, &shards).await);
        join_all(sweeps).await.into_iter().collect()
    }

    /// Goes past those that fail, so that one recipient's server holds up no other's.
    async fn sweep_server(&self, pool: &Pool, shards: &[Shard]) -> Result<()> {
        let before = Timestamp::now() - ABANDONED_AFTER;
        let mut after = None;
        let mut outcome = Ok(());
        loop {
            let page = outbox::page(pool, shards, after, before, SWEPT_AT_ONCE).await?;
            let keys = page
                .iter()
                .map(|message| (message.sender, message.id))
                .collect_vec();
            outcome = outcome.and(self.finish(copies::by_keys(pool, &keys).await?).await);
            let Some(last) = page.get(SWEPT_AT_ONCE - 1) else {
                return outcome;
            };
            after = Some(last.sent_at);
        }
    }

    /// Leaves those that have been altered to the change that is on its way to their recipient.
    async fn finish(&self, messages: Vec<MessageCopy>) -> Result<()> {
        let unaltered = messages.into_iter().filter(|sent| !sent.is_altered());
        let deliveries = unaltered.map(async |sent| {
            let recipient = self.recipients.read(sent.peer, sent.user).await?;
            self.deliver(
                &sent,
                sent.sent_at,
                self.hints(&sent, recipient)?,
                recipient.blocks_sender,
            )
            .await
        });
        join_all(deliveries).await.into_iter().collect()
    }

    async fn deliver(
        &self,
        sent: &MessageCopy,
        asked_at: Timestamp,
        hints: Arc<[Notification]>,
        is_refused_now: bool,
    ) -> Result<()> {
        if let Some(copy) = sent.received() {
            let write = Write {
                copy,
                side: Side::Recipient { is_refused_now },
                waiting_since: Some(asked_at),
                hints,
            };
            self.commits.submit(write).await?;
            drop(
                self.confirms
                    .of(sent.user.shard())
                    .submit(HalfDelivered::of(sent)),
            );
        }
        Ok(())
    }

    /// One for the sender's other devices, and one for the recipient's.
    fn hints(&self, sent: &MessageCopy, recipient: Recipient) -> Result<Arc<[Notification]>> {
        let content = from_json::<StoredContent>(&sent.content)?;
        let visible = self.previews.hint(&content, sent.id, sent.user);
        let for_user = |user| Notification {
            user_ids: vec![user],
            ..visible.clone()
        };
        let for_sender = for_user(sent.user).silenced(NotificationKind::Sent);
        let for_recipient = match recipient {
            _ if sent.user == sent.peer => return Ok([for_sender].into()),
            Recipient {
                mutes_sender: true, ..
            } => for_user(sent.peer).silenced(NotificationKind::Muted),
            Recipient {
                has_request: true, ..
            } => for_user(sent.peer).silenced(NotificationKind::Request),
            _ => for_user(sent.peer),
        };
        Ok([for_sender, for_recipient].into())
    }
}

async fn remove_from_outbox(pool: Pool, messages: Vec<HalfDelivered>) -> Vec<()> {
    if let Err(error) = pool.execute(outbox::delete(messages)).await {
        tracing::debug!(%error, "delivered messages are left in the outbox for the sweep");
    }
    tokio::time::sleep(CONFIRM_PAUSE).await;
    Vec::new()
}
