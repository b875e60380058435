//! like-graph-service, with counter-service behind it.

mod activity;
mod among;
mod api;
mod archive;
mod check;
pub mod creators;
mod damage;
mod deletion;
mod erasure;
mod faults;
mod feed;
mod import;
mod jobs;
mod loads;
mod locks;
mod owners;
mod packed;
mod races;
mod reactions;
mod tombstones;

use fanfare_testkit::{API_KEY, Process, Trap, eventually, until};
use futures::{StreamExt, stream};
use itertools::Itertools;
use serde_json::Value;

use self::packed::after_a_step;
use crate::counters::{Setup, await_count};

const PARTS: &str = "counters,likes";

pub struct Graph {
    pub service: Process,
    pub counter: Process,
    pub setup: Setup,
}

impl Graph {
    pub async fn new() -> Self {
        Self::on(Setup::install(fanfare_testkit::Deployment::new().await, PARTS).await).await
    }

    /// With imports that make rows however old their likes are, and no packer but a test's own.
    pub async fn without_archive() -> Self {
        let mut deployment = fanfare_testkit::Deployment::new().await;
        deployment.set("FANFARE_ARCHIVE_AFTER", "never");
        Self::on(Setup::install(deployment, PARTS).await).await
    }

    /// With users and items spread over two servers.
    pub async fn split() -> Self {
        Self::on(Setup::split(PARTS).await).await
    }

    pub async fn on(mut setup: Setup) -> Self {
        let quick_takeover = "session.timeout.ms=2000\nheartbeat.interval.ms=300";
        setup
            .deployment
            .set("FANFARE_KAFKA_OPTIONS", quick_takeover);
        let counter = setup.start(&[]).await;
        (setup
            .deployment
            .set("FANFARE_COUNTER_URL", &counter.api.url))
        .set("FANFARE_COUNTER_KEY", API_KEY)
        .set("FANFARE_COUNTER_TIMEOUT", "5s");
        packed::begin(&setup.deployment).await;
        Self {
            service: setup.deployment.start("like-graph-service", &[]).await,
            counter,
            setup,
        }
    }

    pub async fn replica(&self, args: &[&str]) -> Process {
        self.setup
            .deployment
            .start("like-graph-service", args)
            .await
    }

    /// A replica whose statements with this text can be counted and held.
    async fn trapped(&self, text: &'static str, args: &[&str]) -> (Process, Trap) {
        let trap = Trap::set(self.setup.deployment.setting("FANFARE_MYSQL_URL"), text).await;
        (
            self.replica(&[&["--mysql-url", &trap.url], args].concat())
                .await,
            trap,
        )
    }

    /// Waits until the post's count and its list both have this length.
    pub async fn await_likes(&self, item: u64, count: usize) {
        await_count(&self.counter, "like", item, count as i64).await;
        after_a_step().await;
        until("the list", async || {
            likers(&self.service, item).await.len() == count
        })
        .await;
    }

    pub async fn import(&self, pairs: impl IntoIterator<Item = (u64, u64)>) {
        let rows = pairs
            .into_iter()
            .map(|(user, item)| format!("{user},{item}"))
            .join("\n");
        self.import_file(format!("user_id,item_id\n{rows}")).await;
        after_a_step().await;
    }

    /// Each like is a user, a post and a time in seconds since 1970.
    async fn import_dated(&self, likes: impl IntoIterator<Item = (u64, u64, u64)>) {
        let rows = likes
            .into_iter()
            .map(|(user, item, liked_at)| format!("{user},{item},{liked_at}"))
            .join("\n");
        self.import_file(format!("user_id,item_id,liked_at\n{rows}"))
            .await;
    }

    async fn import_file(&self, file: String) {
        let import = self.service.api.post_csv("/v1/likes/post/import", file);
        import.await.expect(200);
    }

    /// Asserts that `fanfare likes check` finds nothing.
    pub async fn assert_no_drift(&self) {
        assert!(
            self.setup
                .deployment
                .cli(&["likes", "check"])
                .await
                .contains(": 0 differences")
        );
    }
}

/// Likes or unlikes a post, and says whether that changed anything.
pub async fn set(service: &Process, user: u64, item: u64, liked: bool) -> bool {
    let changed = call(service, user, item, liked).await;
    after_a_step().await;
    changed
}

async fn call(service: &Process, user: u64, item: u64, liked: bool) -> bool {
    let path = format!("/v1/likes/post/{item}/users/{user}");
    let reply = service
        .api
        .call(if liked { "PUT" } else { "DELETE" }, &path)
        .await
        .expect(200);
    assert_eq!(reply["liked"], liked);
    reply["changed"].as_bool().unwrap()
}

pub async fn like_all(service: &Process, pairs: impl IntoIterator<Item = (u64, u64)>) {
    let likes = stream::iter(pairs).map(|(user, item)| call(service, user, item, true));
    likes.buffer_unordered(128).count().await;
    after_a_step().await;
}

pub async fn status(
    service: &Process,
    user: u64,
    items: impl IntoIterator<Item = u64>,
) -> Vec<bool> {
    let path = format!(
        "/v1/users/{user}/likes/post/status?ids={}",
        items.into_iter().join(",")
    );
    let reply = service.api.get(&path).await.expect(200);
    reply["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["liked"].as_bool().unwrap())
        .collect()
}

/// Every entry of a list.
pub async fn pages(service: &Process, path: &str, limit: usize) -> Vec<Value> {
    let mut entries = Vec::new();
    let mut cursor = Some(String::new());
    while let Some(after) = cursor {
        let page = service
            .api
            .get(&format!("{path}?limit={limit}&cursor={after}"))
            .await
            .expect(200);
        entries.extend(page["items"].as_array().unwrap().iter().cloned());
        cursor = page["next_cursor"].as_str().map(str::to_owned);
    }
    entries
}

pub fn ids(entries: &[Value], field: &str) -> Vec<u64> {
    entries
        .iter()
        .map(|entry| entry[field].as_str().unwrap().parse().unwrap())
        .collect()
}

pub async fn likers(service: &Process, item: u64) -> Vec<u64> {
    ids(
        &pages(service, &format!("/v1/likes/post/{item}/users"), 200).await,
        "user_id",
    )
}

pub async fn liked(service: &Process, user: u64) -> Vec<u64> {
    ids(
        &pages(service, &format!("/v1/users/{user}/likes/post"), 200).await,
        "item_id",
    )
}

/// Waits until the faces beside a post in a feed are these.
pub async fn await_recent(service: &Process, item: u64, users: &[&str]) -> Value {
    eventually("the recent likers", async || {
        let page = service
            .api
            .get(&format!("/v1/engagement/post?ids={item}"))
            .await
            .expect(200);
        Some(page["items"][0].clone()).filter(|it| it["recent_likers"] == Value::from(users))
    })
    .await
}
