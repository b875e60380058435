//! Making topics, and checking that they exist.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use fanfare_runtime::NotReady;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode};
use rdkafka::metadata::Metadata;
use rdkafka::producer::Producer as _;

use crate::complaints::Complaints;
use crate::producer::MAX_RECORD_BYTES;
use crate::{Bus, Topic};

const METADATA_TIMEOUT: Duration = Duration::from_secs(3);

impl Bus {
    /// How many partitions a topic has. Refuses a topic that does not exist.
    pub async fn partitions(&self, topic: Topic) -> Result<u16, NotReady> {
        let metadata = self.metadata(topic).await?;
        let count: usize = metadata
            .topics()
            .iter()
            .map(|topic| topic.partitions().len())
            .sum();
        Ok(count.try_into().unwrap_or(u16::MAX))
    }

    /// Of the brokers and of this one topic, which then has partitions.
    pub(crate) async fn metadata(&self, topic: Topic) -> Result<Metadata, NotReady> {
        let name = self.name(topic);
        let producer = self.producer().client();
        let complaints = self.complaints().clone();
        let ask = move || {
            let metadata = producer
                .client()
                .fetch_metadata(Some(&name), METADATA_TIMEOUT);
            let metadata = metadata.map_err(|error| NotReady::Away(complaints.explain(error)))?;
            complaints.forget_cause();
            let found = metadata.topics().first();
            let error = found
                .and_then(|topic| topic.error())
                .map(RDKafkaErrorCode::from);
            match (error, found.map_or(0, |topic| topic.partitions().len())) {
                (None, 1..) => Ok(metadata),
                (Some(RDKafkaErrorCode::UnknownTopicOrPartition), _) => Err(NotReady::Refused(
                    anyhow!("the topic {name} does not exist: run `fanfare migrate`"),
                )),
                (error, _) => {
                    let error = error.unwrap_or(RDKafkaErrorCode::LeaderNotAvailable);
                    Err(NotReady::Away(anyhow!("the topic {name}: {error}")))
                }
            }
        };
        tokio::task::spawn_blocking(ask)
            .await
            .map_err(|panic| NotReady::Refused(panic.into()))?
    }

    /// The offsets of the records that each partition holds.
    pub async fn offsets(&self, topic: Topic) -> anyhow::Result<Vec<Range<i64>>> {
        self.offsets_of(topic, (0..self.partitions(topic).await?.into()).collect())
            .await
    }

    pub async fn offsets_of(
        &self,
        topic: Topic,
        partitions: Vec<i32>,
    ) -> anyhow::Result<Vec<Range<i64>>> {
        let name = self.name(topic);
        let producer = self.producer().client();
        let ask = move |partition| {
            let (first, end) =
                producer
                    .client()
                    .fetch_watermarks(&name, partition, METADATA_TIMEOUT)?;
            Ok(first..end)
        };
        tokio::task::spawn_blocking(|| partitions.into_iter().map(ask).collect()).await?
    }

    pub async fn verify(&self, topics: &[Topic]) -> Result<(), NotReady> {
        for &topic in topics {
            self.partitions(topic).await?;
        }
        Ok(())
    }

    /// Creates the topics that are missing, and leaves the others as they are.
    pub async fn create(&self, topics: &[Topic], replicas: Option<u16>) -> anyhow::Result<()> {
        let refused = self.try_create(topics, replicas, true).await?;
        // Managed services have a least `segment.ms`, or do not let it be set.
        let refused = Vec::from_iter(refused.into_iter().map(|(topic, _)| topic));
        match self.try_create(&refused, replicas, false).await?.pop() {
            Some((topic, error)) => bail!("cannot create the topic {}: {error}", self.name(topic)),
            None => Ok(()),
        }
    }

    /// Returns those that Kafka refuses.
    async fn try_create(
        &self,
        topics: &[Topic],
        replicas: Option<u16>,
        sets_segment_age: bool,
    ) -> anyhow::Result<Vec<(Topic, RDKafkaErrorCode)>> {
        if topics.is_empty() {
            return Ok(Vec::new());
        }
        let broker_default = -1;
        let replicas = replicas.map_or(broker_default, i32::from);
        let max_bytes = MAX_RECORD_BYTES.to_string();
        let millis = |topic: &Topic| Some(topic.retention?.as_millis().to_string());
        let texts = Vec::from_iter(
            topics
                .iter()
                .map(|topic| (self.name(*topic), millis(topic))),
        );
        let wanted = topics.iter().zip(&texts).map(|(topic, (name, retention))| {
            let replicas = TopicReplication::Fixed(replicas);
            let new = NewTopic::new(name, topic.partitions.into(), replicas)
                .set("max.message.bytes", &max_bytes);
            match retention {
                None => new.set("cleanup.policy", "compact"),
                // Retention drops only segments that have been closed.
                Some(age) if sets_segment_age => {
                    new.set("retention.ms", age).set("segment.ms", age)
                }
                Some(age) => new.set("retention.ms", age),
            }
        });
        let wanted: Vec<_> = wanted.collect();
        let timeout = Some(Duration::from_secs(30));
        let options = AdminOptions::new()
            .request_timeout(timeout)
            .operation_timeout(timeout);
        let outcomes = self.admin()?.create_topics(&wanted, &options).await;
        let outcomes = outcomes.map_err(|error| self.complaints().explain(error));
        let refusals = outcomes
            .context("creating topics")?
            .into_iter()
            .filter_map(|outcome| {
                let (name, error) = outcome.err()?;
                let topic = *topics.iter().find(|&&topic| self.name(topic) == name)?;
                (error != RDKafkaErrorCode::TopicAlreadyExists).then_some((topic, error))
            });
        Ok(refusals.collect())
    }

    pub(crate) fn admin(&self) -> KafkaResult<AdminClient<Complaints>> {
        self.config(&[])
            .create_with_context(self.complaints().clone())
    }
}
