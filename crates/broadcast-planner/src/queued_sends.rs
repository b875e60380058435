//! Draining the queue of single sends, at a rate. Only the leader does, so the rate is the deployment's.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use backon::Retryable;
use fanfare_bus::{Failure, Handler, Outgoing, Record, Rejection, Topic, topics};
use fanfare_db::Cluster;
use fanfare_inbox::Error;
use fanfare_inbox::chat::{Chat, claims};
use fanfare_model::messaging::{MessageRequest, NewMessage};
use fanfare_model::{Invalid, Timestamp};
use fanfare_runtime::{CancellationToken, backoff};
use futures::future::try_join_all;
use itertools::Itertools;
use tokio::sync::Mutex;
use tracing::warn;

use crate::pacing::{Bucket, SharedCeiling};
use crate::settings::Settings;

const CONNECTIONS: u16 = 6;
const TICK: Duration = Duration::from_millis(25);

pub struct QueuedSends {
    cluster: Cluster,
    chat: Chat,
    rate: f64,
    bucket: Mutex<Bucket>,
    ceiling: Arc<SharedCeiling>,
    term: CancellationToken,
}

impl QueuedSends {
    pub fn new(settings: &Settings, ceiling: Arc<SharedCeiling>, term: CancellationToken) -> Self {
        let (cluster, producer) =
            (settings.map.pools("singles", CONNECTIONS), settings.bus.producer().clone());
        let notify =
            move |hint| producer.offer(&Outgoing::json(topics::INBOX_NOTIFICATIONS, &hint));
        let chat = Chat::new(cluster.clone(), CONNECTIONS, notify);
        let rate = settings.queued_send_rate.get().into();
        Self { cluster, chat, rate, bucket: Mutex::default(), ceiling, term }
    }

    /// Waits until some of `wanted` sends may go, and returns how many.
    async fn admit(&self, wanted: usize) -> usize {
        let mut bucket = self.bucket.lock().await;
        loop {
            let rate = self.rate.min(self.ceiling.rate_for_queued_sends());
            let count = bucket.fill(rate, Instant::now()).min(wanted as u64);
            if count > 0 && rate > 0.0 {
                bucket.take(count);
                self.ceiling.spend(count as u32);
                return count as usize;
            }
            tokio::time::sleep(TICK).await;
        }
    }

    /// Retries here, because repeating the whole batch would spend the rate on it again.
    async fn send_with_retries(&self, message: &NewMessage) -> Result<Timestamp, Error> {
        (|| self.chat.send(message))
            .retry(backoff())
            .when(|error| matches!(error, Error::Db(_)) && !self.term.is_cancelled())
            .notify(|error, _| {
                metrics::counter!("fanfare_kafka_retries_total", "topic" => Self::TOPIC.name)
                    .increment(1);
                warn!(%error, "a queued send will be tried again");
            })
            .await
    }

    async fn send_in_order<'a>(
        &self,
        messages: Vec<&(&'a Record, NewMessage)>,
    ) -> Result<Vec<Rejection<'a>>, Error> {
        let mut rejections = Vec::new();
        for (record, message) in messages {
            match self.send_with_retries(message).await {
                Ok(_) => {}
                Err(Error::Invalid(why)) => rejections.push((*record, why)),
                Err(refusal @ Error::Blocked) => {
                    claims::release(&self.cluster, message).await?;
                    rejections.push((*record, Invalid::new(refusal).with_code("blocked")));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(rejections)
    }
}

impl Handler for QueuedSends {
    const TOPIC: Topic = topics::MESSAGE_REQUESTS;
    const GROUP: &'static str = "single-sends";
    const MAX_BATCH: usize = 200;

    async fn handle<'a>(&self, batch: &[&'a Record]) -> Result<Vec<Rejection<'a>>, Failure> {
        let (messages, mut rejections) = Record::sift(batch, MessageRequest::validate_record);
        let mut waiting = messages.as_slice();
        while !waiting.is_empty() {
            let admitted = self.term.run_until_cancelled(self.admit(waiting.len())).await;
            let admitted = admitted
                .ok_or_else(|| Failure::Passing(anyhow!("this planner no longer leads")))?;
            let (now, later) = waiting.split_at(admitted);
            // Messages between the same two users keep their order.
            let pairs =
                now.iter().into_group_map_by(|(_, it)| (it.content.sender_id, it.recipient));
            let sends =
                pairs.into_values().map(|messages| self.send_in_order(messages)).collect_vec();
            rejections.extend(try_join_all(sends).await?.into_iter().flatten());
            waiting = later;
        }
        Ok(rejections)
    }
}
