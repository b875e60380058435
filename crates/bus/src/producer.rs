//! Publishing records.

use std::sync::Arc;
use std::time::Duration;

use fanfare_model::engagement::LikeCount;
use fanfare_model::{ItemId, Name, json};
use parking_lot::RwLock;
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{DeliveryFuture, FutureProducer, FutureRecord, Producer as _};
use serde::Serialize;
use tracing::warn;

use crate::complaints::Complaints;
use crate::settings::Settings;
use crate::{Topic, topics};

/// The largest value, with room for a key, headers and framing.
pub const MAX_RECORD_BYTES: usize = json::MAX_BYTES + (256 << 10);

/// Kafka may still have stored the record, so send it again only under the same identity.
#[derive(Debug, Clone, thiserror::Error)]
#[error("Kafka did not acknowledge a record: {0}")]
pub struct PublishError(#[from] KafkaError);

impl PublishError {
    /// Whether the topic refused the record for its size, or for that of the batch it was in.
    pub(crate) fn is_too_large(&self) -> bool {
        use RDKafkaErrorCode::{MessageBatchTooLarge, MessageSizeTooLarge};
        matches!(
            self.0.rdkafka_error_code(),
            Some(MessageSizeTooLarge | MessageBatchTooLarge)
        )
    }
}

#[derive(Debug, Clone)]
pub struct Outgoing {
    pub topic: Topic,
    pub key: Option<Vec<u8>>,
    /// Chosen by the key if `None`.
    pub partition: Option<i32>,
    pub headers: Vec<(String, Vec<u8>)>,
    pub value: Vec<u8>,
}

impl Outgoing {
    pub fn new(topic: Topic, value: Vec<u8>) -> Self {
        Self {
            topic,
            key: None,
            partition: None,
            headers: Vec::new(),
            value,
        }
    }

    pub fn json(topic: Topic, value: &impl Serialize) -> Self {
        Self::new(topic, json::to_vec(value))
    }

    pub fn keyed(self, key: impl ToString) -> Self {
        Self {
            key: Some(key.to_string().into_bytes()),
            ..self
        }
    }

    /// Keeps all of an item's records on one partition, and so in order.
    pub fn keyed_by_item(self, kind: &Name, item: ItemId) -> Self {
        self.keyed(format_args!("{kind}:{item}"))
    }

    /// Passes an item's number of likes on to counter-service.
    pub fn like_count(count: &LikeCount) -> Self {
        Self::json(topics::LIKE_COUNTS, count).keyed_by_item(&count.kind, count.item_id)
    }

    pub fn on_partition(self, partition: u16) -> Self {
        Self {
            partition: Some(partition.into()),
            ..self
        }
    }
}

#[derive(Clone)]
pub struct Producer {
    settings: Arc<Settings>,
    client: Arc<RwLock<FutureProducer<Complaints>>>,
}

impl Producer {
    pub(crate) fn new(settings: Arc<Settings>) -> KafkaResult<Self> {
        Ok(Self {
            client: Arc::new(RwLock::new(connect(&settings)?)),
            settings,
        })
    }

    pub(crate) fn client(&self) -> FutureProducer<Complaints> {
        self.client.read().clone()
    }

    /// Publishes the records in order, and returns when Kafka has acknowledged them all.
    pub async fn publish(
        &self,
        records: impl IntoIterator<Item = Outgoing>,
    ) -> Result<(), PublishError> {
        let records: Vec<_> = records.into_iter().collect();
        let mut unacknowledged = Vec::new();
        for record in records {
            let delivery = match self.enqueue(&record) {
                Err(KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull)) => {
                    acknowledged(std::mem::take(&mut unacknowledged)).await?;
                    self.enqueue(&record)?
                }
                queued => queued?,
            };
            unacknowledged.push(delivery);
        }
        acknowledged(unacknowledged).await
    }

    /// Queues a record whose loss costs only time. Never waits.
    pub fn offer(&self, record: &Outgoing) {
        if self.enqueue(record).is_err() {
            metrics::counter!("fanfare_kafka_dropped_total", "topic" => record.topic.name)
                .increment(1);
        }
    }

    /// Gives what was offered a moment to leave, at shutdown.
    pub async fn flush(&self) {
        let client = self.client();
        _ = tokio::task::spawn_blocking(move || client.flush(Duration::from_secs(1))).await;
    }

    fn enqueue(&self, outgoing: &Outgoing) -> KafkaResult<DeliveryFuture> {
        let topic = self.settings.prefixed(outgoing.topic.name);
        let mut record = FutureRecord::to(&topic).payload(&outgoing.value);
        record.key = outgoing.key.as_ref();
        record.partition = outgoing.partition;
        for (key, value) in &outgoing.headers {
            let headers = record.headers.take().unwrap_or_else(OwnedHeaders::new);
            record.headers = Some(headers.insert(Header {
                key,
                value: Some(value),
            }));
        }
        let queued = self
            .client
            .read()
            .send_result(record)
            .map_err(|(error, _)| error);
        if matches!(
            queued,
            Err(KafkaError::MessageProduction(RDKafkaErrorCode::Fatal))
        ) {
            self.replace_dead_client()?;
        }
        queued
    }

    /// A producer never recovers from a fatal error, and exiting over it would interrupt chat.
    fn replace_dead_client(&self) -> KafkaResult<()> {
        let mut client = self.client.write();
        if let Some((_, reason)) = client.client().fatal_error() {
            warn!(reason, "replacing the Kafka producer");
            let dead = std::mem::replace(&mut *client, connect(&self.settings)?);
            tokio::task::spawn_blocking(|| drop(dead));
        }
        Ok(())
    }
}

fn connect(settings: &Settings) -> KafkaResult<FutureProducer<Complaints>> {
    settings
        .config(&[
            ("enable.idempotence", "true"),
            ("allow.auto.create.topics", "false"),
            ("linger.ms", &settings.linger.as_millis().to_string()),
            ("sticky.partitioning.linger.ms", "200"),
            ("message.max.bytes", &MAX_RECORD_BYTES.to_string()),
            ("message.timeout.ms", "10000"),
            // The same choice of partition as the Java client makes.
            ("partitioner", "murmur2_random"),
            ("queue.buffering.max.kbytes", "32768"),
        ])
        .create_with_context(settings.complaints.clone())
}

async fn acknowledged(deliveries: Vec<DeliveryFuture>) -> Result<(), PublishError> {
    for delivery in deliveries {
        delivery
            .await
            .map_err(|_| KafkaError::Canceled)?
            .map_err(|(error, _)| error)?;
    }
    Ok(())
}
