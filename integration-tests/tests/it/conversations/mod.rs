//! Groups, replies, reactions, requests and reports.

mod erasure;
mod groups;
mod import;
mod order;
mod replies;
mod reports;
mod requests;

use fanfare_bus::topics;
use fanfare_db::Executor;
use fanfare_testkit::{Deployment, Reply, until};
use futures::future::join_all;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::messaging::{Device, World, broadcast, id, message, users, with};

impl World {
    /// With shards 50 to 99 in a database of their own.
    async fn spread() -> Self {
        Self::in_two_databases(Deployment::new().await).await.0
    }

    /// The first is the owner.
    pub async fn group(&self, members: &[u64]) -> u64 {
        let body = json!({"owner_id": members[0], "member_ids": members});
        id(&self.api.post("/v1/groups", &body).await.expect(201))
            .parse()
            .unwrap()
    }

    /// A group of one, among the shards 50 to 99 or among the others. Those that land elsewhere leave no trace in an inbox.
    pub async fn group_on(&self, is_far: bool, owner: u64) -> u64 {
        loop {
            let group = self.group(&[owner]).await;
            if (group % 100 >= 50) == is_far {
                return group;
            }
            self.api
                .call("DELETE", &format!("/v1/groups/{group}"))
                .await
                .expect(204);
            self.await_outboxes().await;
            self.clear(owner, group).await;
        }
    }

    pub async fn member(&self, method: &str, group: u64, user: u64, by: Option<u64>) -> Reply {
        let by = by.map(|by| by.to_string()).unwrap_or_default();
        self.api
            .call(
                method,
                &format!("/v1/groups/{group}/members/{user}?by={by}"),
            )
            .await
    }

    /// Each as `user role`.
    async fn roles(&self, group: u64) -> String {
        let group = self
            .api
            .get(&format!("/v1/groups/{group}"))
            .await
            .expect(200);
        let role =
            |member: &Value| format!("{} {}", member["user_id"], member["role"]).replace('"', "");
        group["members"]
            .as_array()
            .unwrap()
            .iter()
            .map(role)
            .join(", ")
    }

    pub async fn react(&self, user: u64, id: &str, reaction: Option<&str>) -> Reply {
        let path = format!("/v1/users/{user}/messages/{id}/reaction");
        match reaction {
            Some(reaction) => {
                self.api
                    .send("PUT", &path, &json!({"reaction": reaction}))
                    .await
            }
            None => self.api.call("DELETE", &path).await,
        }
    }

    pub async fn prefer(&self, user: u64, messages_from: &str) {
        let (path, body) = (
            format!("/v1/users/{user}/preferences"),
            json!({"messages_from": messages_from}),
        );
        assert_eq!(self.api.send("PUT", &path, &body).await.expect(200), body);
    }

    pub async fn report(&self, user: u64, id: &str) -> Reply {
        let body = json!({"message_id": id, "reason": "spam", "note": "Make it stop"});
        self.api
            .post(&format!("/v1/users/{user}/reports"), &body)
            .await
    }

    /// A reply waits for every member's copy only while their shards are prompt.
    pub async fn await_outboxes(&self) {
        for server in self.deployment.cluster().servers() {
            let is_empty = Deployment::raw("SELECT COUNT(*) = 0 FROM event_outbox");
            until("the outbox to empty", async || {
                server.one(is_empty.clone()).await.unwrap()
            })
            .await;
        }
    }

    /// Oldest first, once every event has arrived.
    pub async fn messages(&self, user: u64, peer: u64) -> Vec<Value> {
        self.await_outboxes().await;
        self.messages_so_far(user, peer).await
    }

    async fn messages_so_far(&self, user: u64, peer: u64) -> Vec<Value> {
        let path = format!("/v1/users/{user}/conversations/{peer}/messages?limit=200");
        self.all_of(&path).await.into_iter().rev().collect()
    }

    async fn transcript(&self, user: u64, peer: u64) -> Vec<String> {
        self.messages(user, peer)
            .await
            .iter()
            .map(text_of)
            .collect()
    }

    /// The kind of the hint that each user has had about a message, once `count` have.
    async fn hints_about(&self, id: &str, count: usize) -> Vec<(u64, String)> {
        let mut found = Vec::new();
        let note = |hint: &Value| {
            let users = hint["user_ids"]
                .as_array()
                .into_iter()
                .flatten()
                .filter(|_| hint["message_id"] == id);
            found.extend(users.map(|user| {
                (
                    user.as_str().unwrap().parse().unwrap(),
                    hint["kind"].as_str().unwrap().to_owned(),
                )
            }));
            found.len() >= count
        };
        self.deployment
            .events_until(topics::INBOX_NOTIFICATIONS, note)
            .await;
        found.into_iter().sorted().collect()
    }
}

/// A message's text, or a group's change with the users whom it concerns.
pub fn text_of(message: &Value) -> String {
    let part = &message["parts"][0];
    let change = [&part["data"]["change"]]
        .into_iter()
        .chain(part["data"]["user_ids"].as_array().into_iter().flatten());
    part["text"]
        .as_str()
        .map_or_else(|| change.filter_map(Value::as_str).join(" "), str::to_owned)
}

fn kinds<const N: usize>(hints: [(u64, &str); N]) -> Vec<(u64, String)> {
    hints.map(|(user, kind)| (user, kind.to_owned())).into()
}
