//! L1: a locked table delays the Kafka records of its own shard alone.

use fanfare_bus::Topic;
use fanfare_bus::topics::{COUNTER_INCREMENTS, DEAD_LETTERS, LIKE_EVENTS};
use fanfare_db::{Executor, Transaction};
use fanfare_model::{Shard, Timestamp};
use fanfare_testkit::{Deployment, Process, Servers, until};
use itertools::Itertools;
use serde_json::{Value, json};

use super::creators::try_like;
use super::{Graph, likers};
use crate::counters::{Setup, read};

/// Enough for the locked shard's items to share partitions with the others.
const ITEMS: u64 = 32;

fn is_on_locked_shard(id: u64) -> bool {
    Shard::by_hash(id, 4) == Shard(1)
}

fn view(item: u64) -> Value {
    json!({"type": "post", "id": item, "field": "view", "delta": 1})
}

/// Rides out the 503s of a shard that is not yet known to be back.
async fn await_views(counter: &Process, item: u64, count: u64) {
    let path = format!("/v1/counters/post?ids={item}");
    until(&format!("{count} views of {item}"), async || {
        let reply = counter.api.insist(|api| api.request("GET", &path));
        reply.await.expect(200)["items"][0]["counts"]["view"] == count
    })
    .await;
}

impl Setup {
    /// Keeps the table locked until the result is dropped.
    async fn lock_table(&self, table: &str) -> Transaction {
        let mut lock = self.deployment.db.begin().await.unwrap();
        let statements = format!("SET SESSION wait_timeout = 600; LOCK TABLES {table} WRITE");
        lock.execute(Deployment::raw(statements)).await.unwrap();
        lock
    }

    async fn assert_records_wait(&self, consumer: &Process, topic: Topic) {
        until("records to be set aside", async || {
            consumer.metric("fanfare_kafka_waiting_records").await > 0.0
        })
        .await;
        let bus = self.deployment.bus().await;
        let uncommitted = bus.lag(topic, topic.name).await.unwrap();
        assert!(uncommitted > 0, "an offset is committed past them");
    }
}

impl Graph {
    /// Likes and views every item for the `round`th time, and waits for the other shards' items.
    async fn go_on_around_the_lock(&self, round: usize) {
        let mut users = (0..).filter(|&user| !is_on_locked_shard(user));
        let user = users.nth(round).unwrap();
        for item in 0..ITEMS {
            try_like(&self.service, user, item).await.expect(200);
        }
        self.setup
            .deployment
            .produce(COUNTER_INCREMENTS, (0..ITEMS).map(view))
            .await;
        let others = (0..ITEMS).filter(|&item| !is_on_locked_shard(item));
        self.await_likes_and_views(&others.collect_vec(), round)
            .await;
    }

    /// Rides out the 503s of a shard that is not yet known to be back.
    async fn await_likes_and_views(&self, items: &[u64], count: usize) {
        let counters = format!("/v1/counters/post?ids={}", items.iter().join(","));
        until(&format!("{count} likes and views"), async || {
            let reply = self.counter.api.insist(|api| api.request("GET", &counters));
            let page = reply.await.expect(200);
            let has_all =
                |item: &Value| item["counts"]["like"] == count && item["counts"]["view"] == count;
            page["items"].as_array().unwrap().iter().all(has_all)
        })
        .await;
        for item in items {
            let list = format!("/v1/likes/post/{item}/users");
            until(&format!("{count} likers of {item}"), async || {
                let reply = self.service.api.insist(|api| api.request("GET", &list));
                reply.await.expect(200)["items"].as_array().unwrap().len() == count
            })
            .await;
        }
    }
}

#[tokio::test]
async fn l1_other_shards_go_on_past_a_locked_table_and_its_own_count_once_after_a_kill() {
    let mut graph = Graph::new().await;
    let items = (0..ITEMS).collect_vec();

    let lock = graph.setup.lock_table("item_likes_01").await;
    graph.go_on_around_the_lock(1).await;
    graph
        .setup
        .assert_records_wait(&graph.service, LIKE_EVENTS)
        .await;
    graph.service.restart().await;
    graph.go_on_around_the_lock(2).await;
    drop(lock);
    graph.await_likes_and_views(&items, 2).await;

    let lock = graph.setup.lock_table("counters_01").await;
    graph.go_on_around_the_lock(3).await;
    graph
        .setup
        .assert_records_wait(&graph.counter, COUNTER_INCREMENTS)
        .await;
    graph.counter.restart().await;
    graph.go_on_around_the_lock(4).await;
    drop(lock);
    graph.await_likes_and_views(&items, 4).await;

    // Once every offset is committed, nothing more can be counted.
    let deployment = &graph.setup.deployment;
    let bus = deployment.bus().await;
    until("the increments to be committed", async || {
        bus.lag(COUNTER_INCREMENTS, COUNTER_INCREMENTS.name)
            .await
            .unwrap()
            == 0
    })
    .await;
    graph.await_idle().await;
    graph.assert_no_drift().await;
    assert_eq!(
        read(&graph.counter, "view", 0..ITEMS).await,
        [4; ITEMS as usize]
    );
    let delayed = (0..ITEMS).find(|&item| is_on_locked_shard(item)).unwrap();
    assert_eq!(likers(&graph.service, delayed).await.len(), 4);
    assert_eq!(deployment.count(DEAD_LETTERS).await, 0);
}

#[tokio::test]
async fn restored_waits_for_a_locked_table_and_brings_back_what_was_counted_past_it() {
    let setup = Setup::split("counters").await;
    let (deployment, mysql) = (&setup.deployment, Servers::shared());
    let counter = setup.start(&[]).await;
    // The locked table is on the first server. The second, with shard 2, is restored.
    let second_server = format!("{}b", deployment.name);
    let item_on = |shard| (0..ITEMS).find(|&item| Shard::by_hash(item, 4) == Shard(shard));
    let delayed = item_on(1).unwrap();
    let lost = item_on(2).unwrap();
    let at = Timestamp::now().to_string();
    let dump = mysql.dump(&second_server).await;

    let lock = setup.lock_table("counters_01").await;
    deployment
        .produce(COUNTER_INCREMENTS, [view(delayed), view(lost)])
        .await;
    setup
        .assert_records_wait(&counter, COUNTER_INCREMENTS)
        .await;
    await_views(&counter, lost, 1).await;
    mysql.load(&second_server, dump).await;
    await_views(&counter, lost, 0).await;

    // The lost view is past the group's commit, so a replay would leave it out now.
    let too_early = deployment
        .try_cli(&["restored", "--at", &at, "--patience", "1s"])
        .await;
    let said = String::from_utf8(too_early.stderr).unwrap();
    assert!(
        !too_early.status.success() && said.contains("is not catching up"),
        "{said}"
    );

    drop(lock);
    deployment.cli(&["restored", "--at", &at]).await;
    await_views(&counter, lost, 1).await;
    await_views(&counter, delayed, 1).await;
}
