//! How far a consumer group has got.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::ensure;
use rdkafka::TopicPartitionList;
use rdkafka::consumer::{BaseConsumer, Consumer};
use tokio::task::spawn_blocking;

use crate::{Bus, Topic};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(100);

/// A group's commits, against the records that a topic held at one moment. Its calls block.
struct Gap {
    /// It never subscribes, so it does not join the group.
    consumer: BaseConsumer,
    topic: String,
    held: Vec<Range<i64>>,
}

impl Bus {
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
        let (gap, group) = (self.gap(topic, group).await?, self.prefixed(group));
        let deadline = Instant::now() + patience;
        let wait = move || {
            while gap.records()? > 0 {
                ensure!(Instant::now() < deadline, "the consumer group {group} is not catching up");
                std::thread::sleep(PAUSE);
            }
            Ok(())
        };
        spawn_blocking(wait).await?
    }

    async fn gap(&self, topic: Topic, group: &str) -> anyhow::Result<Gap> {
        let held = self.offsets(topic).await?;
        let consumer = self.config(&[]).set("group.id", self.prefixed(group)).create()?;
        Ok(Gap { consumer, topic: self.name(topic), held })
    }
}

impl Gap {
    fn records(&self) -> anyhow::Result<i64> {
        let mut all = TopicPartitionList::new();
        all.add_partition_range(&self.topic, 0, self.held.len() as i32 - 1);
        let committed = self.consumer.committed_offsets(all, REQUEST_TIMEOUT)?;
        let offsets = committed.elements().into_iter().map(|it| it.offset().to_raw().unwrap_or(0));
        let left = offsets.zip(&self.held).map(|(offset, held)| held.end - offset.max(held.start));
        Ok(left.map(|records| records.max(0)).sum())
    }
}
