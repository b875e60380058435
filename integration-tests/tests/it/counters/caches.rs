//! The three tiers, and the ways that Redis can fail.

use fanfare_db::{Executor, sql};
use fanfare_testkit::{Process, Proxy, RedisServer, Trap, eventually, until};
use futures::future::join_all;
use itertools::Itertools;

use super::{Setup, add, answered, await_count, await_redis, await_shared, read};

const REFILL: &str = "SELECT item_id, counts";

impl Setup {
    async fn start_trapped(&self) -> (Process, Trap) {
        let trap = Trap::set(self.deployment.setting("FANFARE_MYSQL_URL"), REFILL).await;
        (self.start(&["--mysql-url", &trap.url]).await, trap)
    }

    /// Stores views that no cache has seen.
    async fn seed(&self, changes: impl IntoIterator<Item = (u64, i64)>) {
        let writer = self.start(&[]).await;
        for chunk in Vec::from_iter(changes).chunks(1000) {
            add(&writer, chunk.iter().copied()).await;
        }
        drop(writer);
        self.redis.call(&["flushall"]).await;
    }

    /// What a replica with an empty memory reads, which must come from Redis.
    async fn read_from_redis(&self, ids: impl IntoIterator<Item = u64> + Clone) -> Vec<i64> {
        let fresh = self.start(&["--memory-size", "0"]).await;
        eventually("a read that stays out of MySQL", async || {
            let before = answered(&fresh, "counter", "mysql").await;
            let counts = read(&fresh, "view", ids.clone()).await;
            (answered(&fresh, "counter", "mysql").await == before).then_some(counts)
        })
        .await
    }
}

#[tokio::test]
async fn l5_a_slow_refill_cannot_bring_back_an_old_count() {
    let setup = Setup::new().await;
    setup.seed([(1, 5)]).await;
    let (service, trap) = setup.start_trapped().await;
    await_redis(&service).await;
    let change = async {
        add(&service, [(1, 1)]).await;
        assert_eq!(setup.read_from_redis([1]).await, [6]);
    };
    assert_eq!(trap.around(read(&service, "view", [1]), change).await, [5]);
    assert_eq!(read(&service, "view", [1]).await, [6]);
    assert_eq!(setup.read_from_redis([1]).await, [6]);
}

#[tokio::test]
async fn l6_counting_goes_on_from_mysql_after_redis_is_emptied() {
    let setup = Setup::new().await;
    let service = setup.start(&[]).await;
    add(&service, [(1, 1); 500]).await;
    await_count(&service, "view", 1, 500).await;
    setup.redis.call(&["flushall"]).await;
    add(&service, [(1, 1)]).await;
    await_count(&service, "view", 1, 501).await;
    assert_eq!(setup.read_from_redis([1]).await, [501]);
}

#[tokio::test]
async fn l7_no_old_count_returns_after_redis_was_cut_off() {
    let setup = Setup::new().await;
    let proxy = Proxy::to(&setup.redis.url()).await;
    let cut_off = setup.start(&["--redis-url", &proxy.url]).await;
    await_redis(&cut_off).await;
    add(&cut_off, [(1, 5), (2, 5), (3, 5)]).await;
    assert_eq!(setup.read_from_redis(1..=3).await, [5, 5, 5]);

    // While no replica can reach Redis.
    proxy.cut();
    add(&cut_off, [(1, 1)]).await;
    await_count(&cut_off, "view", 1, 6).await;
    assert!(cut_off.is_ready().await);
    proxy.mend();
    until("Redis to be used again", async || {
        assert_eq!(read(&cut_off, "view", [1]).await, [6]);
        cut_off.metric("fanfare_redis_up").await == 1.0
    })
    .await;
    assert_eq!(setup.read_from_redis(1..=3).await, [6, 5, 5]);

    // While another replica still can.
    let other = setup.start(&[]).await;
    await_count(&other, "view", 2, 5).await;
    proxy.cut();
    add(&cut_off, [(2, 1)]).await;
    await_count(&other, "view", 2, 6).await;
    assert_eq!(setup.read_from_redis(1..=3).await, [6, 6, 5]);

    // For longer than the change log is kept.
    drop(other);
    add(&cut_off, [(3, 1)]).await;
    add(&cut_off, [(4, 1)]).await;
    let trim =
        sql!("DELETE FROM counter_log WHERE position < (SELECT position FROM counter_clock)");
    setup.deployment.db.execute(trim).await.unwrap();
    assert_eq!(setup.read_from_redis(1..=3).await, [6, 6, 6]);
    await_count(&cut_off, "view", 3, 6).await;
}

#[tokio::test]
async fn redis_restored_from_an_old_snapshot_catches_up() {
    let mut setup = Setup::new().await;
    let service = setup.start(&[]).await;
    for (count, command) in [(1, "save"), (2, "ping")] {
        add(&service, [(1, 1)]).await;
        assert_eq!(setup.read_from_redis([1]).await, [count]);
        setup.redis.call(&[command]).await;
    }
    setup.redis.restart().await;
    assert_eq!(setup.read_from_redis([1]).await, [2]);
    await_count(&service, "view", 1, 2).await;
}

#[tokio::test]
async fn l8_parallel_reads_of_a_cold_item_share_one_query() {
    let setup = Setup::new().await;
    setup.seed([(1, 5)]).await;
    let (service, trap) = setup.start_trapped().await;
    await_redis(&service).await;
    for (queries, id, count) in [(1, 1, 5), (2, 404, 0)] {
        let reads = join_all((0..1000).map(|_| read(&service, "view", [id])));
        let all_wait = await_shared(&service, "counter", 999 * queries);
        assert_eq!(trap.around(reads, all_wait).await, vec![[count]; 1000]);
        assert_eq!(trap.count(), queries);
    }
}

#[tokio::test]
async fn past_the_budget_cold_reads_get_503_with_or_without_redis() {
    let mut setup = Setup::new().await;
    setup.seed((0..2000).map(|id| (id, 7))).await;
    for redis_is_up in [true, false] {
        if !redis_is_up {
            setup.redis.kill();
        }
        let service = setup.start(&["--read-budget", "1"]).await;
        assert_eq!(read(&service, "view", 0..200).await, [7; 200]);
        let cold = format!("/v1/counters/post?ids={}", (1000..1200).join(","));
        service.api.get(&cold).await.problem(503, "overloaded");
        let cached = format!("/v1/counters/post?ids={}", (0..200).join(","));
        let cached = eventually("a cached page", async || {
            Some(service.api.get(&cached).await).filter(|reply| reply.status == 200)
        });
        assert_eq!(cached.await.text.matches("\"view\":7").count(), 200);
        add(&service, [(5000, 1)]).await;
    }
}

#[tokio::test]
async fn cached_counts_are_served_while_mysql_is_away() {
    let setup = Setup::new().await;
    let proxy = Proxy::to(setup.deployment.setting("FANFARE_MYSQL_URL")).await;
    let (cut_off, other) = (
        setup.start(&["--mysql-url", &proxy.url]).await,
        setup.start(&[]).await,
    );
    add(&other, [(1, 5)]).await;
    await_count(&cut_off, "view", 1, 5).await;
    assert_eq!(setup.read_from_redis([1]).await, [5]);
    proxy.cut();
    add(&other, [(1, 1)]).await;
    until("the change to come by way of Redis", async || {
        cut_off
            .api
            .get("/v1/counters/post/1")
            .await
            .text
            .contains("\"view\":6")
    })
    .await;
    cut_off
        .api
        .get("/v1/counters/post/2")
        .await
        .problem(503, "unavailable");
    assert!(cut_off.is_ready().await);
}

#[tokio::test]
async fn a_crawl_neither_outgrows_redis_nor_displaces_what_was_written() {
    let mut setup = Setup::new().await;
    for size in ["MEMORY", "REDIS_WRITTEN", "REDIS_READ"] {
        setup
            .deployment
            .set(&format!("FANFARE_COUNTER_{size}_SIZE"), "16KiB");
    }
    let service = setup.start(&[]).await;
    await_redis(&service).await;
    add(&service, (0..400).map(|id| (id, 1))).await;
    await_count(&service, "view", 399, 1).await;
    // A stall sends reads around Redis. Each try crawls again, which displaces whatever was refilled.
    until("what was written to outlast a crawl", async || {
        read(&service, "view", 1000..21_000).await;
        await_redis(&service).await;
        let before = answered(&service, "counter", "mysql").await;
        assert_eq!(read(&service, "view", 0..400).await, [1; 400]);
        answered(&service, "counter", "mysql").await == before
    })
    .await;
    let usage = "local sum = 0
        for _, key in ipairs(redis.call('KEYS', '*')) do sum = sum + redis.call('MEMORY', 'USAGE', key) end
        return sum";
    let bytes: u32 = setup
        .redis
        .call(&["eval", usage, "0"])
        .await
        .parse()
        .unwrap();
    assert!((16 << 10..=32 << 10).contains(&bytes), "{bytes}");
}

#[tokio::test]
async fn works_on_a_three_node_cluster() {
    let (mut setup, nodes) = tokio::join!(Setup::new(), RedisServer::cluster());
    setup.deployment.set(
        "FANFARE_REDIS_URL",
        nodes[0].url().replace("redis", "redis-cluster"),
    );
    let service = setup.start(&[]).await;
    await_redis(&service).await;
    add(&service, (0..300).map(|id| (id, id as i64))).await;
    assert_eq!(
        setup.read_from_redis(0..400).await,
        (0..300).chain([0; 100]).collect_vec()
    );
    for node in &nodes {
        assert!(node.call(&["dbsize"]).await.parse::<u32>().unwrap() > 50);
        node.call(&["script", "flush"]).await;
    }
    nodes[1].call(&["flushall"]).await;
    add(&service, (0..300).map(|id| (id, 1))).await;
    assert_eq!(setup.read_from_redis(0..300).await, (1..=300).collect_vec());
}

#[tokio::test]
async fn a_redis_password_is_used_and_never_logged() {
    let (setup, redis) = tokio::join!(
        Setup::new(),
        RedisServer::start(&["--requirepass", "hunter2"])
    );
    let url = |password| redis.url().replace("//", &format!("//:{password}@"));
    let right = setup.start(&["--redis-url", &url("hunter2")]).await;
    await_redis(&right).await;
    let wrong = setup.start(&["--redis-url", &url("hunter3")]).await;
    until("the refusal to be logged", async || {
        wrong.log().contains("WRONGPASS")
    })
    .await;
    assert_eq!(read(&wrong, "view", [1]).await, [0]);
    assert!(!(right.log() + &wrong.log()).contains("hunter"));
}
