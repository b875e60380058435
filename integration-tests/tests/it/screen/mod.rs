//! Unsend, edit, delete, clear, mute, pin and seen, with the two users in different databases.

mod actions;
mod model;

use fanfare_bus::topics;
use fanfare_testkit::{Deployment, Reply, until};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::messaging::{Device, World, broadcast, id, message, texts, users, with};

impl World {
    pub async fn unsend(&self, user: u64, id: &str) -> Reply {
        self.api
            .call("POST", &format!("/v1/users/{user}/messages/{id}/recall"))
            .await
    }

    pub async fn rewrite(&self, user: u64, id: &str, text: &str) -> Reply {
        let patch = json!({"parts": [{"type": "text", "text": text}]});
        self.api
            .send("PATCH", &format!("/v1/users/{user}/messages/{id}"), &patch)
            .await
    }

    pub async fn delete(&self, user: u64, id: &str) -> Reply {
        self.api
            .call("DELETE", &format!("/v1/users/{user}/messages/{id}"))
            .await
    }

    pub async fn clear(&self, user: u64, peer: u64) {
        self.api
            .call("DELETE", &format!("/v1/users/{user}/conversations/{peer}"))
            .await
            .expect(204);
    }

    pub async fn set(&self, user: u64, peer: u64, settings: Value) -> Value {
        self.api
            .send(
                "PATCH",
                &format!("/v1/users/{user}/conversations/{peer}"),
                &settings,
            )
            .await
            .expect(200)
    }
}
