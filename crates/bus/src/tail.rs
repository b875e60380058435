//! A reader outside any group.

use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::{Offset, TopicPartitionList};
use tracing::warn;

use crate::member::FETCHING;
use crate::{Bus, Record, Topic};

/// librdkafka insists on a group for a [`Tail`], which never joins it.
pub const TAIL_GROUP: &str = "tail";

/// Reads every partition of a topic, and keeps no position: for news that each replica needs.
pub struct Tail(StreamConsumer);

impl Tail {
    /// Starts with what is published from now on.
    pub async fn from_now(bus: &Bus, topic: Topic) -> anyhow::Result<Self> {
        // `Offset::End` is looked up later, and would miss what comes in between.
        let ends = bus.offsets(topic).await?.into_iter().map(|it| Offset::Offset(it.end));
        Self::open(bus, topic, (0..).zip(ends))
    }

    pub async fn from_start(bus: &Bus, topic: Topic) -> anyhow::Result<Self> {
        let partitions = 0..bus.partitions(topic).await?.into();
        Self::open(bus, topic, partitions.map(|partition| (partition, Offset::Beginning)))
    }

    /// Reads one partition only.
    pub fn at(bus: &Bus, topic: Topic, partition: i32, offset: i64) -> anyhow::Result<Self> {
        Self::open(bus, topic, [(partition, Offset::Offset(offset))])
    }

    fn open(
        bus: &Bus,
        topic: Topic,
        starts: impl IntoIterator<Item = (i32, Offset)>,
    ) -> anyhow::Result<Self> {
        let mut list = TopicPartitionList::new();
        for (partition, start) in starts {
            list.add_partition_offset(&bus.name(topic), partition, start)?;
        }
        let mut config = bus.config(&FETCHING);
        config.set("group.id", bus.prefixed(TAIL_GROUP)).set("enable.auto.commit", "false");
        let consumer: StreamConsumer = config.create()?;
        consumer.assign(&list)?;
        Ok(Self(consumer))
    }

    /// The next record, however long Kafka is away.
    pub async fn next(&self) -> Record {
        loop {
            match self.0.recv().await {
                Ok(message) => return Record::from(&message),
                Err(error) => warn!(%error, "cannot read from Kafka"),
            }
        }
    }

    /// Lets go without waiting for the broker.
    pub fn close(self) {
        tokio::task::spawn_blocking(|| drop(self));
    }
}
