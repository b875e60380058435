//! Likes through repeats, kills and outages.

use fanfare_bus::topics::{DEAD_LETTERS, LIKE_COUNTS, LIKE_EVENTS};
use fanfare_db::{Executor, sql};
use fanfare_testkit::{Deployment, Proxy, Servers, until};
use futures::future::join_all;
use itertools::Itertools;
use serde_json::json;

use super::{Graph, PARTS, await_recent, like_all, liked, likers, set, status};
use crate::counters::{Setup, answered, await_redis, await_shared, read};

const LOAD_LIKERS: &str = "FORCE INDEX (newest)";
const LOAD_SET: &str = "ORDER BY item_id DESC";

#[tokio::test]
pub async fn l3_a_like_and_its_unlike_in_every_order_twice() {
    let graph = Graph::new().await;
    let event = |item: usize, liked: bool| {
        json!({"type": "post", "item_id": item, "user_id": 1, "liked": liked,
               "version": 2 - u8::from(liked), "cause": "user", "at": "2030-01-01T00:00:00Z"})
    };
    let orders = [true, true, false, false]
        .into_iter()
        .permutations(4)
        .unique()
        .collect_vec();
    // A round at a time, so that each order crosses batches; and then all in one.
    let together = (6..)
        .zip(&orders)
        .flat_map(|(item, order)| order.iter().map(move |&change| event(item, change)));
    let rounds = (0..4).map(|round| {
        (0..)
            .zip(&orders)
            .map(|(item, it)| event(item, it[round]))
            .collect_vec()
    });
    for (marker, events) in (100..).zip(rounds.chain([together.collect()])) {
        let events = events
            .into_iter()
            .chain([json!("garbage"), event(marker, true)]);
        graph.setup.deployment.produce(LIKE_EVENTS, events).await;
        graph.await_likes(marker as u64, 1).await;
    }
    for item in 0..12 {
        graph.await_likes(item, 0).await;
    }
    graph
        .setup
        .deployment
        .records_until(DEAD_LETTERS, |it| it.value == b"\"garbage\"")
        .await;
}

#[tokio::test]
async fn l5_a_slow_refill_cannot_hide_a_like() {
    let graph = Graph::new().await;
    like_all(&graph.service, (1..=5).map(|user| (user, 7))).await;
    graph.await_likes(7, 5).await;

    let (replica, trap) = graph.trapped(LOAD_SET, &[]).await;
    let like = set(&graph.service, 1, 8, true);
    assert_eq!(
        trap.around(status(&replica, 1, [7, 8]), like).await,
        [true, false]
    );
    assert_eq!(status(&replica, 1, [7, 8]).await, [true, true]);

    let (replica, trap) = graph.trapped(LOAD_LIKERS, &[]).await;
    let first_page = async || {
        let page = replica.api.get("/v1/likes/post/7/users").await.expect(200);
        page["items"].as_array().unwrap().len()
    };
    let like = async {
        set(&graph.service, 6, 7, true).await;
        graph.await_likes(7, 6).await;
    };
    assert_eq!(trap.around(first_page(), like).await, 5);
    until("the sixth liker", async || first_page().await == 6).await;
}

#[tokio::test]
async fn l6_l7_no_old_answer_returns_after_redis_is_emptied_or_cut_off() {
    let graph = Graph::new().await;
    graph.import((100..597).map(|user| (user, 7))).await;
    // An import dates its likes shard by shard in no fixed order, so the newest are made one by one.
    for user in 597..600 {
        set(&graph.service, user, 7, true).await;
    }
    graph.await_likes(7, 500).await;
    graph.setup.redis.call(&["flushall"]).await;
    set(&graph.service, 1, 7, true).await;
    graph.await_likes(7, 501).await;

    let proxy = Proxy::to(&graph.setup.redis.url()).await;
    let cut_off = graph
        .replica(&["--redis-url", &proxy.url, "--feed-memory-size", "0"])
        .await;
    until("Redis to hold both answers", async || {
        assert_eq!(status(&cut_off, 1, [7]).await, [true]);
        await_recent(&cut_off, 7, &["1", "599", "598"]).await;
        let hits = async |cache| answered(&cut_off, cache, "redis").await;
        hits("liked").await > 0.0 && hits("recent_likers").await > 0.0
    })
    .await;
    proxy.cut();
    assert!(set(&cut_off, 1, 7, false).await);
    for replica in [&cut_off, &graph.service] {
        assert_eq!(status(replica, 1, [7]).await, [false]);
        await_recent(replica, 7, &["599", "598", "597"]).await;
    }
    proxy.mend();
    await_redis(&cut_off).await;
    assert_eq!(status(&cut_off, 1, [7]).await, [false]);
    let page = cut_off
        .api
        .get("/v1/engagement/post?ids=7&likers=1")
        .await
        .expect(200);
    assert_eq!(page["items"][0]["recent_likers"], json!(["599"]));
    graph.await_likes(7, 500).await;
}

#[tokio::test]
async fn l8_parallel_reads_of_a_cold_item_share_their_queries() {
    let graph = Graph::new().await;
    set(&graph.service, 1, 7, true).await;
    graph.await_likes(7, 1).await;
    for (text, cache, item, likers) in [
        (LOAD_LIKERS, "liker_pages", 7, 1),
        ("IN (404)", "like", 404, 0),
    ] {
        let (replica, trap) = graph.trapped(text, &[]).await;
        let path = format!("/v1/likes/post/{item}/users");
        let reads = join_all((0..1000).map(|_| replica.api.get(&path)));
        let pages = trap.around(reads, await_shared(&replica, cache, 999)).await;
        assert!(
            pages
                .iter()
                .all(|it| it.expect(200)["items"].as_array().unwrap().len() == likers)
        );
        assert_eq!(trap.count(), 1);
    }
}

#[tokio::test]
async fn past_the_budget_cold_reads_get_503_and_cached_ones_go_on() {
    let graph = Graph::new().await;
    graph.import([(1, 7), (2, 7)]).await;
    let replica = graph.replica(&["--read-budget", "1"]).await;
    until("the set to be cached", async || {
        status(&replica, 1, [7]).await == [true]
            && answered(&replica, "liked", "memory").await > 0.0
    })
    .await;
    let deep = async || replica.api.get("/v1/likes/post/7/users?limit=200").await;
    until("the budget to run out", async || deep().await.status == 503).await;
    let cold = format!("/v1/engagement/post?ids={}", (1000..1200).join(","));
    replica.api.get(&cold).await.problem(503, "overloaded");
    for _ in 0..50 {
        assert_eq!(status(&replica, 1, [7, 8]).await, [true, false]);
    }
    assert!(set(&replica, 3, 7, true).await);
}

#[tokio::test]
async fn l9_ten_thousand_likes_count_once_through_kills_and_a_rewind() {
    let mut graph = Graph::split().await;
    let mut other = graph.replica(&[]).await;
    for round in 0..4 {
        let (alive, doomed) = match round % 2 {
            0 => (&graph.service, &mut other),
            _ => (&other, &mut graph.service),
        };
        let users = |half: u64| (0..1250).map(move |user| (round * 2500 + half * 1250 + user, 7));
        // Killed straight after its last reply, with events in its outbox and in hand.
        like_all(doomed, users(0)).await;
        tokio::join!(
            like_all(alive, users(1)),
            doomed.restart(),
            graph.counter.restart()
        );
    }
    graph.await_likes(7, 10_000).await;

    drop(other);
    let deployment = &graph.setup.deployment;
    for (process, topic) in [
        (&mut graph.service, LIKE_EVENTS),
        (&mut graph.counter, LIKE_COUNTS),
    ] {
        process.kill();
        deployment.rewind(topic.name, topic).await;
        let records = deployment.count(topic).await as f64;
        process.restart().await;
        until("the replay", async || {
            process.metric("fanfare_kafka_records_total").await >= records
        })
        .await;
    }
    graph.assert_no_drift().await;
    assert_eq!(read(&graph.counter, "like", [7]).await, [10_000]);
    assert_eq!(
        likers(&graph.service, 7)
            .await
            .into_iter()
            .sorted()
            .collect_vec(),
        (0..10_000).collect_vec()
    );
}

#[tokio::test]
async fn likes_and_an_erasure_made_while_kafka_is_down_all_arrive() {
    let kafka = Servers::start(&["kafka"]);
    let mut graph =
        Graph::on(Setup::install(Deployment::on(Servers::shared(), &kafka).await, PARTS).await)
            .await;
    set(&graph.service, 1, 8, true).await;
    graph.await_likes(8, 1).await;

    kafka.control("kill", "kafka").await;
    like_all(&graph.service, (1..=20).cartesian_product([7, 8])).await;
    assert_eq!(status(&graph.service, 2, [7, 8]).await, [true, true]);
    let erasure = graph.erase("/v1/likes/post/8").await;
    set(&graph.service, 21, 8, true).await;
    assert!(graph.service.is_ready().await);
    graph.service.kill();
    kafka.control("start", "kafka").await;
    graph.service.restart().await;

    graph.await_erasure(&erasure).await;
    for user in 1..=20 {
        assert_eq!(liked(&graph.service, user).await, [7]);
    }
    graph.await_likes(7, 20).await;
    graph.await_likes(8, 1).await;
    assert_eq!(likers(&graph.service, 8).await, [21]);
    let waiting = async || {
        graph
            .setup
            .deployment
            .db
            .one::<u64>(sql!("SELECT COUNT(*) FROM like_outbox"))
            .await
    };
    until("the outbox to be empty", async || {
        waiting().await.unwrap() == 0
    })
    .await;
}
