//! One table, server or client is in trouble, and the rest goes on.

mod clients;
mod engagement;
mod failover;
mod health;
mod hints;
mod locks;
mod lost_history;
mod planning;
mod restores;

use fanfare_bus::topics;
use fanfare_testkit::{Deployment, Process, Proxy, Reply, Servers, Socket, eventually, until};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::messaging::{Device, World, broadcast, id, message, texts, users, with};

impl World {
    /// Shards 50 to 99 are in a database of their own, behind the proxy.
    pub async fn split() -> (Self, Proxy) {
        let mut deployment = Deployment::new().await;
        let name = format!("{}_second", deployment.name);
        Deployment::create_database(Servers::shared(), &name).await;
        let proxy = Proxy::to(&Servers::shared().mysql_url(&name)).await;
        deployment.set("FANFARE_MYSQL_SHARDS", format!("50-99={}", proxy.url));
        (Self::of(deployment).await, proxy)
    }

    pub async fn dump(&self) -> std::fs::File {
        Servers::shared().dump(&self.deployment.name).await
    }

    pub async fn load(&self, dump: std::fs::File) {
        Servers::shared().load(&self.deployment.name, dump).await;
    }

    /// Waits for a report of health that satisfies `check`.
    async fn health(&self, what: &str, check: impl Fn(&Value) -> bool) -> Value {
        eventually(what, async || {
            Some(self.api.get("/v1/health").await.expect(200)).filter(&check)
        })
        .await
    }

    async fn is_healthy(&self) -> Value {
        self.health("health", |it| it["ok"] == true && it["pace"].is_object())
            .await
    }

    async fn has_problem(&self, text: &str) -> Value {
        let health = self
            .health(text, |it| it["problems"].to_string().contains(text))
            .await;
        assert_eq!(health["ok"], false);
        health
    }

    /// Sends a message, with its text as its key, until it is stored.
    pub async fn chat_at_last(&self, sender: u64, recipient: u64, text: &str) -> String {
        let body = message(sender, recipient, text);
        let send = |api: &fanfare_testkit::Client| {
            api.request("POST", "/v1/messages")
                .header("Idempotency-Key", text)
                .json(&body)
        };
        id(&self.api.insist(send).await.expect(201))
    }
}

fn lines_with(process: &Process, text: &str) -> usize {
    process
        .log()
        .lines()
        .filter(|line| line.contains(text))
        .count()
}
