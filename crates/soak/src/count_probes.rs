//! Likes and increments on healthy shards, which must be counted while another shard is locked.

use std::time::{Duration, Instant};

use fanfare_bus::Outgoing;
use fanfare_bus::topics::COUNTER_INCREMENTS;
use fanfare_checker::bystanders::{self, Request};
use fanfare_model::Shard;
use fanfare_testkit::{API_KEY, Client, Reply, until};
use futures::future::join_all;
use serde_json::json;
use tokio::time::{sleep, timeout};

use crate::stack::{ITEM_SHARDS, Stack};

/// No other client of the soak knows this user, or items from here on.
const USER: u64 = 30_000_000;
const FIRST_ITEM: u64 = 1 << 40;
/// Enough for a round to come to nearly every partition of the topics.
const PROBES_OF_EACH_KIND: usize = 8;
const PAUSE: Duration = Duration::from_millis(100);
const TIMEOUT: Duration = Duration::from_secs(5);

pub struct CountProbes<'a> {
    stack: &'a Stack,
    counters: Client,
    likes: Client,
    locked: Shard,
}

impl<'a> CountProbes<'a> {
    /// Returns once they are being counted, so that an earlier fault is not held against this one.
    pub async fn away_from(stack: &'a Stack, locked: Shard) -> Self {
        let [counters, likes] = [2, 4].map(|door| Client::new(&stack.doors[door].url, API_KEY));
        let probes = Self {
            stack,
            counters,
            likes,
            locked,
        };
        until("calm", async || {
            let requests = probes.watch(Duration::from_secs(2)).await;
            bystanders::check("calm", &requests).is_empty()
        })
        .await;
        probes
    }

    pub async fn watch(&self, span: Duration) -> Vec<Request> {
        let started = Instant::now();
        let mut requests = Vec::new();
        while started.elapsed() < span {
            let fields = ["like", "view"].repeat(PROBES_OF_EACH_KIND);
            requests.extend(join_all(fields.into_iter().map(|field| self.probe(field))).await);
            sleep(PAUSE).await;
        }
        requests
    }

    /// Times a change of a new item until a read of its counters shows it.
    async fn probe(&self, field: &str) -> Request {
        let item = std::iter::repeat_with(|| rand::random_range(FIRST_ITEM..2 * FIRST_ITEM))
            .find(|&item| Shard::by_hash(item, ITEM_SHARDS) != self.locked)
            .unwrap();
        let started = Instant::now();
        let status = timeout(TIMEOUT, self.change_until_counted(item, field)).await;
        Request {
            what: format!("the {field} count of item {item}"),
            status: status.ok().flatten(),
            took: started.elapsed(),
        }
    }

    /// Gives the status of the first request that failed, or else of the read that had the count.
    async fn change_until_counted(&self, item: u64, field: &str) -> Option<u16> {
        if field == "like" {
            let path = format!("/v1/likes/post/{item}/users/{USER}");
            let reply = Reply::try_to(self.likes.request("PUT", &path)).await.ok()?;
            if reply.status != 200 {
                return Some(reply.status);
            }
        } else {
            let record = json!({"type": "post", "id": item, "field": field, "delta": 1});
            let producer = self.stack.deployment.bus().await.producer();
            let records = [Outgoing::json(COUNTER_INCREMENTS, &record)];
            producer.publish(records).await.ok()?;
        }
        let path = format!("/v1/counters/post/{item}");
        loop {
            let read = self.counters.request("GET", &path);
            let reply = Reply::try_to(read).await.ok()?;
            if reply.status != 200 || reply.expect(200)["counts"][field] != 0 {
                return Some(reply.status);
            }
            sleep(PAUSE).await;
        }
    }
}
