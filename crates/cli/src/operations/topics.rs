//! `fanfare topics`.

use fanfare_bus::{MAX_RECORD_BYTES, TAIL_GROUP, Topic};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::catalog::{Parts, Service};
use crate::output::print;

/// Print the topics, groups and access rights that Fanfare needs, for a Kafka that someone else runs
#[derive(clap::Args)]
pub struct Topics {
    #[command(flatten)]
    parts: Parts,

    /// What the names of topics and consumer groups begin with
    #[arg(long, env = "FANFARE_PREFIX", default_value = "fanfare.")]
    prefix: String,

    /// Print them as JSON
    #[arg(long)]
    json: bool,
}

impl Topics {
    pub fn run(self) -> anyhow::Result<()> {
        let parts = self.parts.chosen();
        let topics =
            parts.iter().flat_map(|part| part.topics()).unique_by(|it| it.name).collect_vec();
        let services = parts.iter().flat_map(|part| part.services()).collect_vec();
        if self.json {
            let topics: Value = topics.into_iter().map(|topic| self.topic(&topic)).collect();
            let access: Value = services.into_iter().map(|service| self.access(service)).collect();
            return print(&format!("{:#}", json!({"topics": topics, "access": access})));
        }
        print(&format!(
            "{:<34}{:>10}{:>11}  Must be replicated",
            "Topic", "Partitions", "Retention"
        ))?;
        for Topic { name, partitions, retention, durable } in topics {
            let (hours, durable) = (retention.as_secs() / 3600, if durable { "yes" } else { "no" });
            print(&format!("{:<34}{partitions:>10}{hours:>9} h  {durable}", self.name(name)))?;
        }
        for service in services {
            let access = self.access(service);
            let names = |right: &str| {
                access[right].as_array().into_iter().flatten().filter_map(Value::as_str).join(", ")
            };
            print(&format!(
                "\n{}\n  reads   {}\n  writes  {}\n  groups  {}",
                service.name,
                names("read"),
                names("write"),
                names("groups")
            ))?;
        }
        Ok(())
    }

    fn topic(&self, topic: &Topic) -> Value {
        json!({
            "name": self.name(topic.name),
            "partitions": topic.partitions,
            "retention_ms": topic.retention.as_millis() as u64,
            "max_message_bytes": MAX_RECORD_BYTES,
            "must_be_replicated": topic.durable,
        })
    }

    fn access(&self, service: &Service) -> Value {
        let tails = service.tails.iter().map(|&topic| (topic, TAIL_GROUP));
        let (read, groups): (Vec<_>, Vec<_>) = service
            .consumes
            .iter()
            .copied()
            .chain(tails)
            .map(|(topic, group)| (self.name(topic.name), self.name(group)))
            .unzip();
        let write = service.writes.iter().map(|topic| self.name(topic.name)).collect_vec();
        json!({"service": service.name, "read": read, "write": write, "groups": groups})
    }

    fn name(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }
}
