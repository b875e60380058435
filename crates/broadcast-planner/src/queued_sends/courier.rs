//! Sending queued messages at a rate, in order between any two users.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use fanfare_bus::{Outgoing, Record, Rejection, topics};
use fanfare_chat::parked::Pair;
use fanfare_chat::{Chat, Claim, Error};
use fanfare_db::Cluster;
use fanfare_inbox::{Inbox, Pools, Waiters, check_reply};
use fanfare_model::messaging::NewMessage;
use fanfare_model::{Invalid, Timestamp};
use fanfare_runtime::{CancellationToken, is_news};
use fanfare_shard::Hints;
use futures::future::join_all;
use itertools::Itertools;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::timeout;
use tracing::warn;

use crate::pacing::{Bucket, SharedCeiling};
use crate::settings::Settings;

const CONNECTIONS: u16 = 6;
const TICK: Duration = Duration::from_millis(25);
/// Other users' messages wait meanwhile.
const PATIENCE: Duration = Duration::from_secs(2);

pub type Queued<'a> = (&'a Record, NewMessage);

pub fn pair_of((_, message): &Queued) -> Pair {
    (message.content.sender_id, message.recipient)
}

/// The messages that did not arrive.
#[derive(Default)]
pub struct Undelivered<'a, 'b> {
    pub rejected: Vec<Rejection<'a>>,
    /// A shard that they need is in trouble, or was for an earlier message of the same pair.
    pub waiting: Vec<&'b Queued<'a>>,
}

pub struct Courier {
    pub cluster: Cluster,
    chat: Chat,
    hints: Hints,
    /// It is opened for the first reply to a broadcast.
    inbox: OnceCell<Inbox>,
    rate: f64,
    bucket: Mutex<Bucket>,
    ceiling: Arc<SharedCeiling>,
    term: CancellationToken,
}

impl Courier {
    pub fn new(settings: &Settings, ceiling: Arc<SharedCeiling>, term: CancellationToken) -> Self {
        let cluster = settings.map.pools("singles", 1);
        let producer = settings.bus.producer().clone();
        let hints = Hints::new(move |hint| {
            producer.offer(&Outgoing::json(topics::INBOX_NOTIFICATIONS, hint))
        });
        let chat = Chat::new(
            &settings.map,
            CONNECTIONS,
            settings.previews,
            settings.request_limit,
            &hints,
        );
        let rate = settings.queued_send_rate.get().into();
        Self {
            cluster,
            chat,
            hints,
            inbox: OnceCell::new(),
            rate,
            bucket: Mutex::default(),
            ceiling,
            term,
        }
    }

    pub async fn send<'a, 'b>(
        &self,
        mut messages: &[&'b Queued<'a>],
    ) -> anyhow::Result<Undelivered<'a, 'b>> {
        let mut all = Undelivered::default();
        while !messages.is_empty() {
            let admitted = self
                .term
                .run_until_cancelled(self.admit(messages.len()))
                .await;
            let (now, later) = messages.split_at(admitted.context("this planner no longer leads")?);
            let mut pairs = now
                .iter()
                .copied()
                .into_group_map_by(|message| pair_of(message));
            let mut sends = Vec::new();
            for pair in all
                .waiting
                .iter()
                .map(|message| pair_of(message))
                .collect_vec()
            {
                all.waiting
                    .extend(pairs.remove(&pair).into_iter().flatten());
            }
            sends.extend(
                pairs
                    .into_values()
                    .map(|messages| self.send_in_order(messages)),
            );
            for Undelivered { rejected, waiting } in join_all(sends).await {
                all.rejected.extend(rejected);
                all.waiting.extend(waiting);
            }
            messages = later;
        }
        Ok(all)
    }

    /// Waits until some of `wanted` sends may go, and returns how many.
    async fn admit(&self, wanted: usize) -> usize {
        let mut bucket = self.bucket.lock().await;
        loop {
            let now = Instant::now();
            let count = self
                .ceiling
                .admit(bucket.fill(self.rate, now).min(wanted as u64), now);
            if count > 0 {
                bucket.take(count);
                return count as usize;
            }
            tokio::time::sleep(TICK).await;
        }
    }

    async fn send_in_order<'a, 'b>(
        &self,
        mut messages: Vec<&'b Queued<'a>>,
    ) -> Undelivered<'a, 'b> {
        let mut rejected = Vec::new();
        for (index, (record, message)) in messages.iter().enumerate() {
            let sent = timeout(PATIENCE, self.send_one(message, record.first_at())).await;
            match sent.unwrap_or(Err(fanfare_db::Error::Timeout.into())) {
                Ok(refusal) => rejected.extend(refusal.map(|why| (*record, why))),
                Err(error) => {
                    if is_news(format_args!("queued: {error}")) {
                        warn!(%error, "a queued send will be tried again");
                    }
                    return Undelivered {
                        rejected,
                        waiting: messages.split_off(index),
                    };
                }
            }
        }
        Undelivered {
            rejected,
            waiting: Vec::new(),
        }
    }

    /// Gives the reason if it can never be sent.
    async fn send_one(
        &self,
        message: &NewMessage,
        queued_at: Timestamp,
    ) -> Result<Option<Invalid>, Error> {
        let send = async {
            match check_reply(&self.cluster, message, self.inbox()).await {
                Err(fanfare_inbox::Error::Invalid(why)) => return Err(why.into()),
                Err(fanfare_inbox::Error::Db(error)) => return Err(error.into()),
                checked => checked.or(Err(fanfare_db::Error::Busy))?,
            }
            let to = self.chat.addressee(message).await?;
            self.chat.send(message, to, Some(queued_at)).await
        };
        match send.await {
            Ok(_) => Ok(None),
            Err(Error::Invalid(why)) => Ok(Some(why)),
            Err(Error::Refused(refusal)) => {
                Claim::of(message).release(&self.cluster).await?;
                Ok(Some(refusal.into()))
            }
            Err(error) => Err(error),
        }
    }

    async fn inbox(&self) -> fanfare_db::Result<&Inbox> {
        let open = || {
            let cluster = || self.cluster.clone();
            let pools = Pools {
                reads: cluster(),
                first_reads: cluster(),
                background: cluster(),
            };
            let waiters = Waiters::new(0, self.term.clone()).into();
            Inbox::open(pools, waiters, self.hints.clone(), self.chat.groups.clone())
        };
        let inbox = self.inbox.get_or_try_init(open).await?;
        // No task of this process keeps up with the messages to all users.
        inbox.announcements().await.map(|_| inbox)
    }
}
