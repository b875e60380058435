//! dm-api, broadcast-planner and shard-writer together.

mod announcements;
mod audiences;
mod chat;
mod cli;
mod control;
mod conventions;
mod conversations;
mod device;
mod faults;
mod follower_service;
mod housekeeping;
mod kafka;
mod late;
mod limits;
mod mass_send;
mod model;
mod old_inboxes;
mod on_read;
mod rates;
pub mod retention;
mod sync;
mod world;

use std::collections::BTreeMap;
use std::time::Duration;

use fanfare_db::{Executor, FromRow, Pool, Transaction};
use fanfare_model::{Shard, Timestamp};
use fanfare_testkit::{Client, Deployment, Process, Servers, eventually};
use serde_json::{Value, json};

pub use self::device::Device;
pub use self::world::{World, rows};

/// A broadcast from user 1.
pub fn broadcast(audience: Value, text: &str) -> Value {
    json!({"sender_id": "1", "audience": audience, "parts": [{"type": "text", "text": text}]})
}

pub fn on_read(body: Value) -> Value {
    with(body, json!({"delivery": "on_read"}))
}

pub fn users(ids: impl IntoIterator<Item = u64>) -> Value {
    json!({"users": ids.into_iter().collect::<Value>()})
}

pub fn message(sender: u64, recipient: u64, text: &str) -> Value {
    json!({"sender_id": sender, "recipient_id": recipient, "parts": [{"type": "text", "text": text}]})
}

/// `body` with more fields.
pub fn with(mut body: Value, more: Value) -> Value {
    body.as_object_mut()
        .unwrap()
        .extend(more.as_object().unwrap().clone());
    body
}

pub fn id(reply: &Value) -> String {
    reply["id"].as_str().unwrap().to_owned()
}

pub fn delivered(broadcast: &Value) -> u64 {
    broadcast["progress"]["delivered"].as_u64().unwrap_or(0)
}

/// Each message's first text, or the kind of an item that is not a message.
pub fn texts(items: &[Value]) -> Vec<String> {
    items
        .iter()
        .map(|it| {
            it["parts"][0]["text"]
                .as_str()
                .or(it["kind"].as_str())
                .unwrap()
                .to_owned()
        })
        .collect()
}

pub fn from_now(seconds: u64) -> Timestamp {
    Timestamp::now() + Duration::from_secs(seconds)
}

pub fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}
