//! How far a consumer group has got.

use std::time::{Duration, Instant};

use anyhow::ensure;
use rdkafka::TopicPartitionList;
use rdkafka::consumer::{BaseConsumer, Consumer};

use crate::{Bus, Topic};

const REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(100);

impl Bus {
    /// Waits until the group has handled every record that the topic holds now.
    pub async fn await_group(
        &self,
        group: &str,
        topic: Topic,
        patience: Duration,
    ) -> anyhow::Result<()> {
        let (name, partitions) = (self.name(topic), self.offsets(topic).await?);
        let (config, group) = (self.config(&[]), self.prefixed(group));
        let wait = move || {
            let deadline = Instant::now() + patience;
            // It never subscribes, so it does not join the group.
            let consumer: BaseConsumer = config.clone().set("group.id", &group).create()?;
            let (mut list, mut ends) = (TopicPartitionList::new(), Vec::new());
            for (partition, held) in (0..).zip(partitions).filter(|(_, held)| !held.is_empty()) {
                list.add_partition(&name, partition);
                ends.push(held.end);
            }
            while !ends.is_empty() {
                let committed = consumer.committed_offsets(list.clone(), REQUEST_TIMEOUT)?;
                let offsets = committed.elements().into_iter().map(|it| it.offset().to_raw());
                if offsets.zip(&ends).all(|(offset, &end)| offset >= Some(end)) {
                    break;
                }
                ensure!(Instant::now() < deadline, "the consumer group {group} is not catching up");
                std::thread::sleep(PAUSE);
            }
            Ok(())
        };
        tokio::task::spawn_blocking(wait).await?
    }
}
