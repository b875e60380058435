//! The benchmarks of mass sends, chat and inboxes.

pub mod accounts;
pub mod audiences;
mod baselines;
pub mod bounds;
pub mod campaigns;
pub mod chat;
pub mod devices;
pub mod directory;
pub mod erasure;
pub mod groups;
pub mod inbox;
pub mod mass_send;
pub mod moving;
pub mod on_read;
pub mod pacing;
pub mod retention;
pub mod targeting;
pub mod triggers;
pub mod trouble;

use std::fmt::Write;
use std::time::Duration;

use fanfare_db::{Executor, FromRow};
use fanfare_model::{Shard, Timestamp};
use fanfare_testkit::{Build, Client, Deployment, Process, Servers};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde_json::{Value, json};

use crate::report::Report;
use crate::report::Target::AtMost;

const MILLION: u64 = 1_000_000;

/// As `make up` runs them.
fn servers() -> Servers {
    Servers::start_with(&["mysql", "kafka"], &[])
}

/// Empty tables, and one of each service with its defaults.
struct Fanfare {
    deployment: Deployment,
    api: Client,
    dm: Process,
    planner: Process,
    writer: Process,
}

impl Fanfare {
    async fn start(servers: &Servers) -> Self {
        Self::on(migrated(servers).await).await
    }

    /// The same tables, under another build's services.
    async fn restart_as(self, build: Build) -> Self {
        let Self {
            mut deployment,
            mut dm,
            mut planner,
            mut writer,
            ..
        } = self;
        tokio::join!(dm.stop(), planner.stop(), writer.stop());
        deployment.build = build;
        Self::on(deployment).await
    }

    async fn on(deployment: Deployment) -> Self {
        let start = |service| deployment.start(service, &[]);
        let (dm, planner, writer) = tokio::join!(
            start("dm-api"),
            start("broadcast-planner"),
            start("shard-writer")
        );
        let fanfare = Self {
            api: dm.api.clone(),
            deployment,
            dm,
            planner,
            writer,
        };
        // Ready does not mean that the writer has been given its partitions.
        fanfare
            .send(&json!({"users": (u64::MAX - 99..=u64::MAX).collect::<Value>()}))
            .await;
        fanfare
    }

    async fn upload(&self, users: impl Iterator<Item = u64>) -> Value {
        let mut file = String::new();
        users.for_each(|user| writeln!(file, "{user}").unwrap());
        json!({"list": self.api.post_csv("/v1/lists", file).await.expect(201)["id"]})
    }

    async fn post(&self, audience: &Value, options: Value) -> String {
        let mut body = options;
        (body["sender_id"], body["audience"]) = (1.into(), audience.clone());
        if body["parts"].is_null() {
            body["parts"] = parts();
        }
        self.api.post("/v1/broadcasts", &body).await.expect(202)["id"]
            .as_str()
            .unwrap()
            .to_owned()
    }

    async fn get(&self, id: &str) -> Value {
        self.api
            .get(&format!("/v1/broadcasts/{id}"))
            .await
            .expect(200)
    }

    async fn delivered(&self, id: &str) -> u64 {
        self.get(id).await["progress"]["delivered"]
            .as_u64()
            .unwrap_or(0)
    }

    /// Waits for a broadcast to complete.
    async fn finish(&self, id: &str) -> Sent {
        loop {
            let broadcast = self.get(id).await;
            if !broadcast["finished_at"].is_null() {
                assert_eq!(broadcast["state"], "completed");
                let time = |name: &str| {
                    broadcast[name]
                        .as_str()
                        .unwrap()
                        .parse::<Timestamp>()
                        .unwrap()
                };
                let (took, recipients) = (
                    time("finished_at").since(time("created_at")),
                    &broadcast["progress"]["delivered"],
                );
                return Sent {
                    id: id.to_owned(),
                    took,
                    recipients: recipients.as_u64().unwrap(),
                };
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    async fn send(&self, audience: &Value) -> Sent {
        self.finish(&self.post(audience, json!({})).await).await
    }

    /// Checks the rows themselves, and returns recipients per second.
    async fn verify(&self, sent: &Sent, expected: u64) -> f64 {
        let audit: Value =
            serde_json::from_str(&self.deployment.cli(&["audit", "--json", &sent.id]).await)
                .unwrap();
        assert_eq!(
            (sent.recipients, audit["exactly_once"].as_u64()),
            (expected, Some(expected))
        );
        expected as f64 / sent.took.as_secs_f64()
    }

    fn check_peak_memory(&self, report: &mut Report) {
        let services = [
            ("dm-api", &self.dm),
            ("broadcast-planner", &self.planner),
            ("shard-writer", &self.writer),
        ];
        for (name, service) in services {
            report.check(
                &format!("  peak memory of {name}"),
                service.peak_megabytes(),
                "MB",
                AtMost(300.0),
            );
        }
    }

    async fn query<T: FromRow>(&self, statement: impl std::fmt::Display) -> T {
        self.deployment
            .db
            .one(Deployment::raw(statement))
            .await
            .unwrap()
    }

    async fn execute(&self, statements: impl std::fmt::Display) {
        self.deployment
            .db
            .execute(Deployment::raw(statements))
            .await
            .unwrap();
    }

    async fn close_periods(&self) {
        self.execute("UPDATE shard_clocks SET position = ((position >> 32) + 1) << 32")
            .await;
    }

    /// Leaves no dirty pages behind for the next measurement to flush.
    async fn remove(self) {
        let Self {
            deployment,
            dm,
            planner,
            writer,
            ..
        } = self;
        drop((dm, planner, writer));
        remove(deployment).await;
    }
}

struct Sent {
    id: String,
    /// From accepted to completed.
    took: Duration,
    recipients: u64,
}

async fn migrated(servers: &Servers) -> Deployment {
    let deployment = Deployment::on(servers, servers).await;
    deployment.cli(&["migrate", "--parts", "messaging"]).await;
    deployment
}

async fn remove(deployment: Deployment) {
    deployment
        .db
        .execute(Deployment::raw(format!(
            "DROP DATABASE {}",
            deployment.name
        )))
        .await
        .unwrap();
}

async fn inbox_rows(deployment: &Deployment) -> u64 {
    let counts: Vec<_> = Shard::inboxes()
        .map(|shard| format!("(SELECT COUNT(*) FROM inbox_{shard})"))
        .collect();
    deployment
        .db
        .one(Deployment::raw(format!("SELECT {}", counts.join("+"))))
        .await
        .unwrap()
}

/// A body of 200 bytes.
fn text() -> String {
    "0123456789".repeat(20)
}

fn parts() -> Value {
    json!([{"type": "text", "text": text()}])
}

/// Distinct ids all over the 64-bit range, in no order.
fn sparse(count: u64) -> impl Iterator<Item = u64> {
    let mut random = SmallRng::seed_from_u64(1);
    (0..count).map(move |index| random.random::<u64>() << 26 | index)
}

/// The numbered one of a fixed series of chat messages between 100,000 users.
fn chat_message(number: u64) -> Value {
    let mut random = SmallRng::seed_from_u64(number);
    let sender = random.random_range(0..100_000_u64);
    let recipient = (sender + random.random_range(1..100_000)) % 100_000;
    json!({"sender_id": sender, "recipient_id": recipient, "parts": parts()})
}
