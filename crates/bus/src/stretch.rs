//! Reading a known stretch of one partition, outside any group.

use std::ops::Range;
use std::time::Duration;

use anyhow::Context;
use rdkafka::consumer::{Consumer, StreamConsumer};
use rdkafka::error::KafkaError;
use rdkafka::{Offset, TopicPartitionList};
use tokio::time::timeout;

use crate::complaints::Complaints;
use crate::member::FETCHING;
use crate::{Bus, Record, TAIL_GROUP, Topic};

const MAX_BYTES: usize = 8 << 20;
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Stretch {
    /// Each is marked as a replay.
    pub records: Vec<Record>,
    /// The offset to go on from.
    pub next: i64,
}

impl Bus {
    /// The first records among these offsets: up to `limit`, and fewer if they are large.
    pub async fn read(
        &self,
        topic: Topic,
        partition: i32,
        offsets: Range<i64>,
        limit: usize,
    ) -> anyhow::Result<Stretch> {
        let mut config = self.config(&FETCHING);
        config
            .set("group.id", self.prefixed(TAIL_GROUP))
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true");
        let consumer: StreamConsumer<Complaints> =
            config.create_with_context(self.complaints().clone())?;
        let mut start = TopicPartitionList::new();
        start.add_partition_offset(&self.name(topic), partition, Offset::Offset(offsets.start))?;
        consumer.assign(&start)?;
        // Closing it can block for as long as the broker is away.
        let consumer = scopeguard::guard(consumer, |consumer| {
            tokio::task::spawn_blocking(|| drop(consumer));
        });

        let mut records = Vec::new();
        let mut next = offsets.start;
        let mut bytes = 0;
        while next < offsets.end && records.len() < limit && bytes < MAX_BYTES {
            let record = timeout(PATIENCE, next_record(&consumer)).await;
            let record = record.with_context(|| format!("reading {}", topic.name))?;
            match record.filter(|record| record.offset < offsets.end) {
                Some(record) => {
                    (next, bytes) = (record.offset + 1, bytes + record.size());
                    records.push(record);
                }
                // Compaction and transactions leave offsets that have no record.
                None => next = offsets.end,
            }
        }
        Ok(Stretch { records, next })
    }
}

/// `None` at the end of the partition.
async fn next_record(consumer: &StreamConsumer<Complaints>) -> Option<Record> {
    loop {
        match consumer.recv().await {
            Ok(message) => {
                return Some(Record {
                    is_replay: true,
                    ..Record::from(&message)
                });
            }
            Err(KafkaError::PartitionEOF(_)) => return None,
            // The context has heard of it, and the client recovers by itself.
            Err(_) => {}
        }
    }
}
