//! The handle that every Kafka client is made from.

use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;

use crate::complaints::Complaints;
use crate::settings::{KafkaArgs, Settings};
use crate::{Producer, Topic};

/// One Kafka cluster. Making it connects to nothing.
#[derive(Clone)]
pub struct Bus {
    settings: Arc<Settings>,
    producer: Producer,
}

impl Bus {
    pub fn new(args: &KafkaArgs) -> anyhow::Result<Self> {
        Self::with_linger(args, Duration::from_millis(2))
    }

    /// Records wait up to `linger` for others to share a request with.
    pub fn with_linger(args: &KafkaArgs, linger: Duration) -> anyhow::Result<Self> {
        // If librdkafka were the first to use OpenSSL, that would free its memory at exit, under
        // the threads that still run, and a clean stop could end in a crash.
        openssl::init();
        let settings = Arc::new(Settings::new(args, linger)?);
        let producer = Producer::new(settings.clone()).map_err(without_value)?;
        Ok(Self { settings, producer })
    }

    pub fn producer(&self) -> &Producer {
        &self.producer
    }

    /// The topic's full name.
    pub fn name(&self, topic: Topic) -> String {
        self.prefixed(topic.name)
    }

    pub fn prefixed(&self, name: &str) -> String {
        self.settings.prefixed(name)
    }

    pub fn replay_horizon(&self) -> Duration {
        self.settings.args.replay_horizon
    }

    /// For a client of one's own, with the operator's connection settings.
    pub fn config(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        self.settings.config(defaults)
    }

    pub(crate) fn complaints(&self) -> &Complaints {
        &self.settings.complaints
    }
}

/// librdkafka's error quotes the value, which may be a password under a mistyped name.
fn without_value(error: KafkaError) -> anyhow::Error {
    match error {
        KafkaError::ClientConfig(_, reason, ..) => anyhow!("--kafka-options: {reason}"),
        other => other.into(),
    }
}
