//! Settings, and the clients that are made from them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use fanfare_runtime::{Secret, parse_duration};
use rdkafka::ClientConfig;
use rdkafka::error::KafkaError;

use crate::{Producer, Topic};

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Kafka")]
pub struct KafkaArgs {
    /// Bootstrap brokers, as `HOST:PORT,HOST:PORT`
    #[arg(long, env = "FANFARE_KAFKA_BROKERS")]
    pub kafka_brokers: String,

    /// librdkafka settings, TLS and SASL among them: a `NAME=VALUE` on each line, or `file:PATH`
    #[arg(long, env = "FANFARE_KAFKA_OPTIONS", hide_env_values = true)]
    pub kafka_options: Option<Secret>,

    /// What the names of topics, consumer groups and Redis keys begin with
    #[arg(long, env = "FANFARE_PREFIX", default_value = "fanfare.")]
    pub prefix: String,

    /// Records older than this are dead-lettered as `too_old`; deduplication records outlive it
    #[arg(long, env = "FANFARE_REPLAY_HORIZON", default_value = "7d", value_parser = parse_duration)]
    pub replay_horizon: Duration,
}

/// Settings that exactly-once delivery depends on.
const FIXED: [&str; 6] = [
    "acks",
    "auto.offset.reset",
    "enable.auto.offset.store",
    "enable.idempotence",
    "group.id",
    "request.required.acks",
];

/// One Kafka cluster. Making it connects to nothing.
#[derive(Clone)]
pub struct Bus {
    settings: Arc<Settings>,
    producer: Producer,
}

pub(crate) struct Settings {
    args: KafkaArgs,
    options: Vec<(String, String)>,
    pub linger: Duration,
}

impl Settings {
    /// The operator's options win over `defaults`.
    pub(crate) fn config(&self, defaults: &[(&str, &str)]) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.args.kafka_brokers);
        config.set("client.id", "fanfare").set("reconnect.backoff.max.ms", "1000");
        config.extend(defaults.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())));
        config.extend(self.options.iter().cloned());
        config
    }

    pub(crate) fn prefixed(&self, name: &str) -> String {
        format!("{}{name}", self.args.prefix)
    }
}

impl Bus {
    pub fn new(args: &KafkaArgs) -> anyhow::Result<Self> {
        Self::with_linger(args, Duration::from_millis(2))
    }

    /// Records wait up to `linger` for others to share a request with.
    pub fn with_linger(args: &KafkaArgs, linger: Duration) -> anyhow::Result<Self> {
        let options = parse_options(args.kafka_options.as_ref().map_or("", Secret::expose));
        let options = options.context("--kafka-options")?;
        let settings = Arc::new(Settings { args: args.clone(), options, linger });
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
}

fn parse_options(text: &str) -> anyhow::Result<Vec<(String, String)>> {
    let lines = (1..).zip(text.lines().map(str::trim));
    lines
        .filter(|(_, line)| !line.is_empty() && !line.starts_with('#'))
        .map(|(number, line)| {
            let (name, value) =
                line.split_once('=').with_context(|| format!("line {number}: write NAME=VALUE"))?;
            let name = name.trim();
            ensure!(!FIXED.contains(&name), "{name} cannot be changed: delivery depends on it");
            Ok((name.to_owned(), value.trim().to_owned()))
        })
        .collect()
}

/// librdkafka's error quotes the value, which may be a password under a mistyped name.
fn without_value(error: KafkaError) -> anyhow::Error {
    match error {
        KafkaError::ClientConfig(_, reason, ..) => anyhow!("--kafka-options: {reason}"),
        other => other.into(),
    }
}
