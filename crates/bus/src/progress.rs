//! How far a consumer group has got.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::ensure;
use fanfare_model::Timestamp;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Offset, TopicPartitionList};
use tokio::task::spawn_blocking;

use crate::complaints::Complaints;
use crate::lag::records_after;
use crate::{Bus, TAIL_GROUP, Topic};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(100);

/// A group's commits, against the records that a topic held at one moment. Its calls block.
struct Gap {
    /// It never subscribes, so it does not join the group.
    consumer: BaseConsumer<Complaints>,
    topic: String,
    held: Vec<Range<i64>>,
}

/// What a consumer group is doing.
pub struct GroupStatus {
    /// `None` if Kafka would not say.
    pub members: Option<usize>,
    /// The records that it had yet to commit.
    pub lag: i64,
    /// Whether it went on to commit any of them.
    pub has_moved: bool,
}

impl Bus {
    /// Takes up to `patience` if records wait, and the group has members that might handle them.
    pub async fn group_status(
        &self,
        topic: Topic,
        group: &str,
        patience: Duration,
    ) -> anyhow::Result<GroupStatus> {
        let gap = self.gap(topic, group).await?;
        let group = self.prefixed(group);
        let started = Instant::now();
        let observe = move || {
            let lag = gap.records()?;
            loop {
                let members = gap.members(&group);
                let has_moved = gap.records()? < lag;
                if lag == 0 || has_moved || members == Some(0) || started.elapsed() >= patience {
                    return Ok(GroupStatus {
                        members,
                        lag,
                        has_moved,
                    });
                }
                std::thread::sleep(5 * PAUSE);
            }
        };
        spawn_blocking(observe).await?
    }

    /// How many of the topic's records the group has yet to commit.
    pub async fn lag(&self, topic: Topic, group: &str) -> anyhow::Result<i64> {
        let gap = self.gap(topic, group).await?;
        spawn_blocking(move || gap.records()).await?
    }

    /// Waits until the group has handled every record that the topic holds now.
    pub async fn await_group(
        &self,
        group: &str,
        topic: Topic,
        patience: Duration,
    ) -> anyhow::Result<()> {
        let gap = self.gap(topic, group).await?;
        let group = self.prefixed(group);
        let deadline = Instant::now() + patience;
        let wait = move || {
            while gap.records()? > 0 {
                ensure!(
                    Instant::now() < deadline,
                    "the consumer group {group} is not catching up"
                );
                std::thread::sleep(PAUSE);
            }
            Ok(())
        };
        spawn_blocking(wait).await?
    }

    /// For each partition, the offsets from that time up to where the group has committed.
    pub async fn handled_since(
        &self,
        topic: Topic,
        group: &str,
        time: Timestamp,
    ) -> anyhow::Result<Vec<Range<i64>>> {
        let gap = self.gap(topic, group).await?;
        spawn_blocking(move || gap.since(time, gap.committed()?)).await?
    }

    /// The offsets of each partition's records, from that time to its end.
    pub async fn written_since(
        &self,
        topic: Topic,
        time: Timestamp,
    ) -> anyhow::Result<Vec<Range<i64>>> {
        let gap = self.gap(topic, TAIL_GROUP).await?;
        let ends = gap.held.iter().map(|held| held.end).collect();
        spawn_blocking(move || gap.since(time, ends)).await?
    }

    async fn gap(&self, topic: Topic, group: &str) -> anyhow::Result<Gap> {
        let held = self.offsets(topic).await?;
        let config = self.config(&[("group.id", &self.prefixed(group))]);
        let consumer = config.create_with_context(self.complaints().clone())?;
        Ok(Gap {
            consumer,
            topic: self.name(topic),
            held,
        })
    }
}

impl Gap {
    fn records(&self) -> anyhow::Result<i64> {
        Ok(records_after(self.committed()?.into_iter(), &self.held))
    }

    fn since(&self, time: Timestamp, ends: Vec<i64>) -> anyhow::Result<Vec<Range<i64>>> {
        let mut times = self.partitions();
        times.set_all_offsets(Offset::Offset(time.micros() / 1000))?;
        let firsts = self.consumer.offsets_for_times(times, REQUEST_TIMEOUT)?;
        let bounds = firsts.elements().into_iter().zip(ends);
        let offsets = bounds.map(|(first, end)| match first.offset() {
            Offset::Offset(first) => first..end,
            _ => end..end,
        });
        Ok(offsets.collect())
    }

    fn committed(&self) -> anyhow::Result<Vec<i64>> {
        let committed = (self.consumer).committed_offsets(self.partitions(), REQUEST_TIMEOUT)?;
        let offsets = committed.elements().into_iter();
        Ok(offsets
            .map(|partition| partition.offset().to_raw().unwrap_or(0))
            .collect())
    }

    fn partitions(&self) -> TopicPartitionList {
        let mut all = TopicPartitionList::new();
        all.add_partition_range(&self.topic, 0, self.held.len() as i32 - 1);
        all
    }

    fn members(&self, group: &str) -> Option<usize> {
        let list = self
            .consumer
            .fetch_group_list(Some(group), REQUEST_TIMEOUT)
            .ok()?;
        Some(
            list.groups()
                .iter()
                .map(|group| group.members().len())
                .sum(),
        )
    }
}
