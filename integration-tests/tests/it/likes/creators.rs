//! Helpers for owners, their activity and deleted items. They ride out 503s.

use fanfare_testkit::{Process, Reply, until};
use serde_json::{Value, json};

/// An entry of activity, without its time and its likers.
#[derive(Debug, PartialEq)]
pub struct Entry {
    pub item: u64,
    pub count: u64,
    pub is_unread: bool,
}

impl Entry {
    pub fn unread(item: u64, count: u64) -> Self {
        Self {
            item,
            count,
            is_unread: true,
        }
    }

    pub fn read(item: u64, count: u64) -> Self {
        Self {
            item,
            count,
            is_unread: false,
        }
    }
}

async fn get(service: &Process, path: &str) -> Value {
    let reply = service.api.insist(|api| api.request("GET", path)).await;
    reply.expect(200)
}

pub async fn try_set_owner(service: &Process, item: u64, owner: u64) -> Reply {
    let path = format!("/v1/items/post/{item}");
    let body = json!({"owner_id": owner});
    service
        .api
        .insist(|api| api.request("PUT", &path).json(&body))
        .await
}

pub async fn set_owner(service: &Process, item: u64, owner: u64) {
    try_set_owner(service, item, owner).await.expect(204);
}

pub async fn try_like(service: &Process, user: u64, item: u64) -> Reply {
    let path = format!("/v1/likes/post/{item}/users/{user}");
    service.api.insist(|api| api.request("PUT", &path)).await
}

/// Deletes a post, and waits until that is completed.
pub async fn delete_item(service: &Process, item: u64) {
    let path = format!("/v1/items/post/{item}");
    let reply = service.api.insist(|api| api.request("DELETE", &path)).await;
    let erasure = format!("/v1/erasures/{}", reply.expect(202)["id"].as_str().unwrap());
    until("the deletion", async || {
        get(service, &erasure).await["state"] == "completed"
    })
    .await;
}

/// Waits until a like of the post is refused because it is deleted.
pub async fn await_deleted(service: &Process, item: u64) {
    const LATECOMER: u64 = 999_999;
    until(&format!("likes of {item} to be refused"), async || {
        try_like(service, LATECOMER, item).await.status != 200
    })
    .await;
    try_like(service, LATECOMER, item)
        .await
        .problem(409, "item_deleted");
}

/// The likes that the owner's posts have.
pub async fn received(service: &Process, owner: u64) -> u64 {
    let reply = get(service, &format!("/v1/users/{owner}/received")).await;
    reply["counts"]["post"].as_u64().unwrap_or(0)
}

pub async fn await_received(service: &Process, owner: u64, likes: u64) {
    until(&format!("{owner} to have received {likes}"), async || {
        received(service, owner).await == likes
    })
    .await;
}

pub async fn unread_total(service: &Process, owner: u64) -> u64 {
    let reply = get(service, &format!("/v1/users/{owner}/activity/unread")).await;
    reply["total"].as_u64().unwrap()
}

/// The first page, as the service gives it.
pub async fn activity_page(service: &Process, owner: u64) -> Vec<Value> {
    let page = get(service, &format!("/v1/users/{owner}/activity?limit=200")).await;
    page["items"].as_array().unwrap().clone()
}

pub async fn activity(service: &Process, owner: u64) -> Vec<Entry> {
    let summarize = |entry: &Value| Entry {
        item: entry["item_id"].as_str().unwrap().parse().unwrap(),
        count: entry["count"].as_u64().unwrap(),
        is_unread: entry["unread"].as_bool().unwrap(),
    };
    activity_page(service, owner)
        .await
        .iter()
        .map(summarize)
        .collect()
}

/// Waits for these entries in this order, and for an unread total that agrees with them.
pub async fn await_activity(service: &Process, owner: u64, expected: &[Entry]) {
    let unread = expected.iter().filter(|entry| entry.is_unread).count() as u64;
    until(&format!("{owner} to have {expected:?}"), async || {
        activity(service, owner).await == expected && unread_total(service, owner).await == unread
    })
    .await;
}
