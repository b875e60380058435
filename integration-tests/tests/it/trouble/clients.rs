//! Clients that are slow, or many.

use std::process::Command;

use super::*;

const IN_FLIGHT: &str = "fanfare_http_bytes_in_flight{";
const MIB: usize = 1 << 20;

async fn with_small_budget() -> World {
    let mut deployment = Deployment::new().await;
    deployment.set("FANFARE_MAX_BYTES_IN_FLIGHT", "64MiB");
    World::of(deployment).await
}

async fn serves_small_requests_and_recovers(world: &World, sockets: Vec<Socket>) {
    let held = world.dm.metric(IN_FLIGHT).await as usize;
    assert!((16 * MIB..=49 * MIB).contains(&held), "{held}");
    world.chat(8, 9, "small").await;
    assert_eq!(world.inbox(9).await, ["small"]);
    drop(sockets);
    until("the memory to come back", async || {
        world.dm.metric(IN_FLIGHT).await == 0.0
    })
    .await;
}

#[tokio::test]
async fn o3_unfinished_bodies_stay_within_the_budget() {
    let world = with_small_budget().await;
    let (mut sockets, body) = (Vec::new(), vec![b' '; 4 * MIB - 1]);
    for count in 1..=12 {
        sockets.push(Socket::post(&world.api, "/v1/broadcasts", "", 4 * MIB, &body).await);
        until("the body to arrive", async || {
            world.dm.metric(IN_FLIGHT).await as usize == count * body.len()
        })
        .await;
    }
    let large = || {
        world
            .api
            .request("POST", "/v1/messages")
            .body(message(1, 2, "large").to_string() + &" ".repeat(MIB))
    };
    Reply::to(large()).await.problem(503, "overloaded");
    serves_small_requests_and_recovers(&world, sockets).await;
    Reply::to(large()).await.expect(201);
}

#[tokio::test]
async fn o3_unread_replies_stay_within_the_budget() {
    let world = with_small_budget().await;
    let parts = vec![json!({"type": "text", "text": "x".repeat(12_000)}); 5];
    let large = json!({"sender_id": 7, "recipient_id": 7, "parts": parts});
    // A few at a time, since one shard takes them all and a loaded machine would time the last out.
    for _ in 0..20 {
        join_all((0..10).map(async |_| world.api.post("/v1/messages", &large).await.expect(201)))
            .await;
    }

    let (mut sockets, mut statuses) = (Vec::new(), Vec::new());
    for _ in 0..5 {
        let mut socket = Socket::get(&world.api, "/v1/users/7/sync").await;
        statuses.push(socket.status().await);
        sockets.push(socket);
    }
    assert_eq!(statuses, [200, 200, 200, 503, 503]);
    serves_small_requests_and_recovers(&world, sockets).await;
    assert_eq!(world.inbox(7).await.len(), 200);
}

#[tokio::test]
async fn o7_the_limit_on_files_is_raised_and_connections_past_it_are_refused() {
    let world = World::start().await;
    let plain = world.deployment.command("dm-api");
    let mut limited = Command::new("sh");
    limited
        .args(["-c", "ulimit -Sn 128 && ulimit -Hn 512 && exec \"$0\""])
        .arg(plain.get_program());
    limited.envs(
        plain
            .get_envs()
            .filter_map(|(name, value)| Some((name, value?))),
    );
    let mut dm = Process::spawn(limited);
    dm.ready().await;
    until("the limit to be stated", async || {
        dm.log().contains(r#""connections":256"#)
    })
    .await;

    let path = Device::synced(7, &dm.api).await.path("wait=30");
    let mut sockets = join_all((0..192).map(|_| Socket::get(&dm.api, &path))).await;
    until("all to wait", async || {
        dm.metric("fanfare_syncs_waiting").await == 192.0
    })
    .await;
    dm.api.get(&path).await.problem(503, "overloaded");
    for _ in 0..63 {
        sockets.push(Socket::connect(&dm.api).await);
    }
    assert_eq!(
        Socket::get(&dm.api, "/v1/sending").await.status().await,
        503
    );
    assert_eq!(
        dm.metric("fanfare_http_connections_refused_total").await,
        1.0
    );
    assert!(dm.is_ready().await);

    dm.api
        .post("/v1/messages", &message(1, 7, "on an open connection"))
        .await
        .expect(201);
    assert_eq!(sockets[0].status().await, 200);
}
