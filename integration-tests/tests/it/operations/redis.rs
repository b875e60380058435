//! A Redis that someone else runs: its failovers and its reshards.

use std::cell::Cell;

use fanfare_testkit::{Forwarder, RedisServer, free_port};
use futures::future::join_all;

use super::doctor::{doctor, line};
use super::*;
use crate::counters::{Setup, add, answered, await_count, await_redis, read};

const ITEMS: u64 = 200;

/// How often the server has answered with this error.
async fn refusals(server: &RedisServer, code: &str) -> u32 {
    let (info, prefix) = (
        server.call(&["info", "errorstats"]).await,
        format!("errorstat_{code}:count="),
    );
    info.lines()
        .find_map(|line| line.strip_prefix(&prefix))
        .map_or(0, |it| it.parse().unwrap())
}

/// The one about the limit on open files depends on the machine.
fn warnings(service: &Process) -> Vec<String> {
    let log = service.log();
    let is_warning = |line: &&str| !line.contains(r#""INFO""#) && !line.contains("open files");
    log.lines().filter(is_warning).map(str::to_owned).collect()
}

#[tokio::test]
async fn a_demoted_server_is_one_outage_that_ends_at_the_new_primary() {
    let (mut setup, mut new) = tokio::join!(Setup::new(), RedisServer::start(&[]));
    let name = Forwarder::new("127.0.0.1", setup.redis.port).await;
    setup
        .deployment
        .set("FANFARE_REDIS_URL", format!("redis://{}", name.address));
    let (old, service) = (&setup.redis, setup.start(&[]).await);
    await_redis(&service).await;

    old.call(&["replicaof", "127.0.0.1", &new.port.to_string()])
        .await;
    until("the outage", async || {
        service.metric("fanfare_redis_up").await == 0.0
    })
    .await;
    until("many more tries", async || {
        assert_eq!(service.metric("fanfare_redis_up").await, 0.0);
        refusals(old, "READONLY").await >= 6
    })
    .await;
    add(&service, [(1, 5)]).await;
    await_count(&service, "view", 1, 5).await;
    let (is_healthy, report) = doctor(&setup.deployment, "--parts counters").await;
    assert!(!is_healthy && line(&report, "Redis").contains("READONLY"));

    name.lead_to(new.port);
    until("the end of the outage", async || {
        service.log().contains("working again")
    })
    .await;
    await_redis(&service).await;
    assert_ne!(new.call(&["dbsize"]).await, "0");
    assert!(
        matches!(&warnings(&service)[..], [it] if it.contains("READONLY")),
        "{}",
        service.log()
    );

    new.kill();
    until("the second outage", async || warnings(&service).len() > 1).await;
    let before = name.connections();
    until("many tries", async || name.connections() >= before + 4).await;
    assert_eq!(warnings(&service).len(), 2, "{}", service.log());
}

/// Changes every item, and asserts that Redis then gives the new counts, with no help from MySQL.
async fn count_through_redis(service: &Process, count: &Cell<i64>) {
    count.set(count.get() + 1);
    add(service, (0..ITEMS).map(|id| (id, 1))).await;
    await_count(service, "view", ITEMS - 1, count.get()).await;
    until("a page from Redis", async || {
        let tiers =
            async || join_all(["redis", "mysql"].map(|it| answered(service, "counter", it))).await;
        let before = tiers().await;
        assert_eq!(
            read(service, "view", 0..ITEMS).await,
            [count.get(); ITEMS as usize]
        );
        assert_eq!(service.metric("fanfare_redis_errors_total").await, 0.0);
        // The smallest memory still holds a few.
        let after = tiers().await;
        after[0] > before[0] + ITEMS as f64 / 2.0 && after[1] == before[1]
    })
    .await;
}

async fn join(member: &RedisServer) -> RedisServer {
    let bus = free_port().to_string();
    let node = RedisServer::start(&["--cluster-enabled", "yes", "--cluster-port", &bus]).await;
    member
        .call(&["cluster", "meet", "127.0.0.1", &node.port.to_string(), &bus])
        .await;
    node
}

async fn await_agreement(nodes: &[RedisServer]) {
    for node in nodes {
        until("the nodes to agree", async || {
            let report = node
                .call(&["--cluster", "check", &format!("127.0.0.1:{}", node.port)])
                .await;
            report.contains(&format!("keys in {} masters", nodes.len()))
                && report.contains("All nodes agree")
                && node.call(&["cluster", "info"]).await.contains("state:ok")
        })
        .await;
    }
}

#[tokio::test]
async fn a_cluster_is_resharded_onto_a_new_node_with_no_error() {
    let (mut setup, mut nodes) = tokio::join!(Setup::new(), RedisServer::cluster());
    nodes.push(join(&nodes[0]).await);
    setup.deployment.set(
        "FANFARE_REDIS_URL",
        nodes[0].url().replace("redis", "redis-cluster"),
    );
    let (service, count) = (setup.start(&["--memory-size", "0"]).await, Cell::new(0));
    await_redis(&service).await;
    count_through_redis(&service, &count).await;
    await_agreement(&nodes).await;
    let (from, to) = (&nodes[0], &nodes[3]);
    let (from_id, to_id) = (
        from.call(&["cluster", "myid"]).await,
        to.call(&["cluster", "myid"]).await,
    );

    // Half-way, where the keys have moved and their slots have not.
    let mut slots = Vec::new();
    for key in from.call(&["keys", "*"]).await.lines().take(5) {
        let slot = from.call(&["cluster", "keyslot", key]).await;
        assert_eq!(
            to.call(&["cluster", "setslot", &slot, "importing", &from_id])
                .await,
            "OK"
        );
        assert_eq!(
            from.call(&["cluster", "setslot", &slot, "migrating", &to_id])
                .await,
            "OK"
        );
        for key in from
            .call(&["cluster", "getkeysinslot", &slot, "100"])
            .await
            .lines()
        {
            from.call(&[
                "migrate",
                "127.0.0.1",
                &to.port.to_string(),
                key,
                "0",
                "5000",
            ])
            .await;
        }
        slots.push(slot);
    }
    count_through_redis(&service, &count).await;
    assert!(refusals(from, "ASK").await > 0);

    for slot in &slots {
        for node in [to, from] {
            assert_eq!(
                node.call(&["cluster", "setslot", slot, "node", &to_id])
                    .await,
                "OK"
            );
        }
    }
    count_through_redis(&service, &count).await;
    assert!(refusals(from, "MOVED").await > 0);

    // As an operator does it, under load.
    await_agreement(&nodes).await;
    let is_over = Cell::new(false);
    let reshard = async {
        let line = format!(
            "--cluster reshard 127.0.0.1:{} --cluster-from all --cluster-to {to_id} --cluster-slots 2000 --cluster-yes",
            to.port
        );
        to.call(&Vec::from_iter(line.split(' '))).await;
        is_over.set(true);
    };
    let load = async {
        while !is_over.get() {
            count_through_redis(&service, &count).await;
        }
    };
    tokio::join!(reshard, load);
    count_through_redis(&service, &count).await;
    assert!(to.call(&["dbsize"]).await.parse::<u32>().unwrap() > 12);
    // The copier's lease lapses if a busy machine holds it up, which is no error of the cluster's.
    let mut warnings = warnings(&service);
    warnings.retain(|line| !line.contains("has taken over writing to Redis"));
    assert_eq!(warnings, [""; 0]);
}

/// A cluster of one primary.
pub async fn lone_cluster(options: &[&str]) -> RedisServer {
    let bus = free_port().to_string();
    let own = ["--cluster-enabled", "yes", "--cluster-port", &bus];
    let announce = ["--cluster-announce-ip", "127.0.0.1"];
    let node = RedisServer::start(&[&own[..], &announce, options].concat()).await;
    node.call(&["cluster", "addslotsrange", "0", "16383"]).await;
    until("the cluster to form", async || {
        node.call(&["cluster", "info"]).await.contains("state:ok")
    })
    .await;
    node
}

#[tokio::test]
async fn e4_a_cluster_is_not_taken_for_one_server_and_its_failover_leaves_no_old_count() {
    let no_delay = ["--repl-diskless-sync-delay", "0"];
    let (mut setup, primary) = tokio::join!(Setup::new(), lone_cluster(&no_delay));
    setup.deployment.set("FANFARE_REDIS_URL", primary.url());
    let (is_healthy, report) = doctor(&setup.deployment, "--parts counters").await;
    assert!(!is_healthy && line(&report, "Redis").contains("redis-cluster://"));
    let mut refused = Process::spawn(setup.deployment.command("counter-service"));
    assert!(!refused.exited().await.success() && refused.log().contains("redis-cluster://"));

    let (replica, id) = (
        join(&primary).await,
        primary.call(&["cluster", "myid"]).await,
    );
    until("the replica to follow", async || {
        replica.call(&["cluster", "replicate", &id]).await == "OK"
    })
    .await;
    let url = primary.url().replace("redis", "redis-cluster");
    setup.deployment.set("FANFARE_REDIS_URL", url);
    let (service, count) = (setup.start(&["--memory-size", "0"]).await, Cell::new(0));
    await_redis(&service).await;
    count_through_redis(&service, &count).await;
    until("the replica to have the counts", async || {
        replica.call(&["dbsize"]).await == primary.call(&["dbsize"]).await
    })
    .await;

    replica
        .call(&["config", "set", "masterauth", "wrong"])
        .await;
    primary.call(&["client", "kill", "type", "replica"]).await;
    count_through_redis(&service, &count).await;
    assert_eq!(
        replica.call(&["cluster", "failover", "takeover"]).await,
        "OK"
    );
    until("the client to follow", async || {
        read(&service, "view", 0..ITEMS).await;
        replica
            .call(&["info", "commandstats"])
            .await
            .contains("cmdstat_evalsha")
    })
    .await;
    until("the new counts, from Redis", async || {
        let before = answered(&service, "counter", "redis").await;
        let counts = read(&service, "view", 0..ITEMS).await;
        let from_redis = answered(&service, "counter", "redis").await - before;
        counts == [2; ITEMS as usize] && from_redis > ITEMS as f64 / 2.0
    })
    .await;
}
