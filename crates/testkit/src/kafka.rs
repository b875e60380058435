//! What other people do to a deployment's Kafka.

use std::time::{Duration, UNIX_EPOCH};

use fanfare_bus::Topic;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, TopicReplication};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::{Deployment, PATIENCE};

impl Deployment {
    /// With one partition, and the broker's defaults but for `settings`.
    pub async fn create_topic(&self, topic: Topic, settings: &[(&str, &str)]) {
        let bus = self.bus().await;
        let (admin, name): (AdminClient<_>, _) =
            (bus.config(&[]).create().unwrap(), bus.name(topic));
        let mut wanted = NewTopic::new(&name, 1, TopicReplication::Fixed(1));
        wanted.config = settings.to_vec();
        admin
            .create_topics([&wanted], &AdminOptions::new())
            .await
            .unwrap()
            .remove(0)
            .unwrap();
    }

    /// Produces to the first partition, as a producer does whose clock is this far ahead.
    pub async fn produce_ahead(&self, topic: Topic, value: &str, ahead: Duration) {
        let bus = self.bus().await;
        let producer: BaseProducer = bus.config(&[]).create().unwrap();
        let name = bus.name(topic);
        let record = BaseRecord::<(), _>::to(&name).partition(0).payload(value);
        let millis = (UNIX_EPOCH.elapsed().unwrap() + ahead).as_millis() as i64;
        producer.send(record.timestamp(millis)).unwrap();
        producer.flush(PATIENCE).unwrap();
    }

    /// Produces each value to the first partition in a transaction, which commits or aborts.
    pub async fn produce_in_transactions(&self, topic: Topic, values: &[(String, bool)]) {
        let bus = self.bus().await;
        let producer: BaseProducer = bus
            .config(&[("transactional.id", &self.name)])
            .create()
            .unwrap();
        producer.init_transactions(PATIENCE).unwrap();
        for (value, commits) in values {
            producer.begin_transaction().unwrap();
            let name = bus.name(topic);
            producer
                .send(BaseRecord::<(), _>::to(&name).partition(0).payload(value))
                .unwrap();
            producer.flush(PATIENCE).unwrap();
            if *commits {
                producer.commit_transaction(PATIENCE).unwrap();
            } else {
                producer.abort_transaction(PATIENCE).unwrap();
            }
        }
    }
}
