//! Devices that flood or stall.

use std::time::Instant;

use fanfare_model::page;
use fanfare_testkit::{Proxy, Socket};
use futures::future::join_all;

use super::*;

#[tokio::test]
async fn d5_streams_that_are_never_read_and_a_flood_leave_others_served() {
    let world = start(&[
        ("FANFARE_MAX_WAITING", "2"),
        ("FANFARE_DEVICE_SENDS_PER_SECOND", "1"),
    ])
    .await;
    let mut stalled = Vec::new();
    for user in 1000..1100 {
        for _ in 0..10 {
            let mut socket =
                Socket::get(&world.device(user), &format!("/v1/users/{user}/stream")).await;
            assert_eq!(socket.status().await, 200);
            stalled.push(socket);
        }
    }
    world
        .device(1000)
        .get("/v1/users/1000/stream")
        .await
        .problem(429, "rate_limited");
    // Together the streams are owed more than half a gigabyte. One that is read sets the pace,
    // since a debug build that had to write all that at once would starve itself.
    let (mut reader, _) = stream(&world.api, 1099).await;
    for _ in 0..10 {
        world
            .deliver(&broadcast(users(1000..1100), &"x".repeat(60_000)))
            .await;
        assert_eq!(texts_in(&reader.next().await.unwrap()).len(), 1);
    }
    drop(reader);
    until("a send to be served", async || {
        let send = message(12, 13, "served");
        world.device(12).post("/v1/messages", &send).await.status == 201
    })
    .await;
    for user in 2000..2300 {
        stalled.push(Socket::post(&world.device(user), "/v1/messages", "", 100, b"{").await);
    }

    let (flooder, body) = (world.device(9), message(9, 10, "flood"));
    let flood = join_all((0..100).map(|_| flooder.post("/v1/messages", &body))).await;
    let statuses = flood.iter().map(|reply| reply.status).counts();
    let count = |status| statuses.get(&status).copied().unwrap_or(0);
    assert!(
        count(201) >= 4 && count(429) > 50 && statuses.len() == 2,
        "{statuses:?}"
    );
    world
        .device(11)
        .post("/v1/messages", &message(11, 10, &"x".repeat(200_000)))
        .await
        .problem(413, "too_large");

    let streams = [
        stream(&world.device(7), 7).await,
        stream(&world.api, 7).await,
    ];
    world
        .device(8)
        .post("/v1/messages", &message(8, 7, "still here"))
        .await
        .expect(201);
    for (mut events, _) in streams {
        assert_eq!(texts_in(&events.next().await.unwrap()), ["still here"]);
    }
    assert!(
        world.dm.peak_megabytes() < 300.0,
        "{}",
        world.dm.peak_megabytes()
    );
    drop(stalled);
    until("the streams to close", async || {
        world.dm.metric("fanfare_streams_open").await == 0.0
    })
    .await;
}

#[tokio::test]
async fn a_user_pays_for_each_person_in_a_new_group_and_for_replies_left_unread() {
    let world = start(&[]).await;
    let (device, group) = (
        world.device(7),
        json!({"owner_id": 7, "member_ids": Vec::from_iter(100..300)}),
    );
    device.post("/v1/groups", &group).await.expect(201);
    device
        .post("/v1/groups", &group)
        .await
        .problem(429, "rate_limited");

    let text = "x".repeat(60_000);
    // All at once, they could outlast the timeout of a write on a busy machine.
    for _ in 0..20 {
        join_all((0..10).map(|_| world.chat(9, 9, &text))).await;
    }
    let mut unread = Socket::get(&world.device(9), "/v1/users/9/sync").await;
    assert_eq!(unread.status().await, 200);
    world
        .device(9)
        .get("/v1/users/9/sync")
        .await
        .problem(503, "overloaded");
    world
        .device(9)
        .get("/v1/users/9/sync?limit=5")
        .await
        .expect(200);

    made_up_cursors_share_paced_connections(&world).await;
}

/// A cursor that is ahead of its clock is checked on a new connection to MySQL.
async fn made_up_cursors_share_paced_connections(world: &World) {
    const LOG_POSITION: usize = 3;
    const ROOM_FOR_POOLS_TO_GROW: u64 = 40;
    let proxy = Proxy::to(world.deployment.setting("FANFARE_MYSQL_URL")).await;
    let replica = world
        .deployment
        .start("dm-api", &["--mysql-url", &proxy.url])
        .await;
    let device = replica.devices.with_key(&token(8));
    let synced = device.get("/v1/users/8/sync").await.expect(200);
    let mut fields: Vec<u64> = page::decode(synced["cursor"].as_str().unwrap()).unwrap();
    fields[LOG_POSITION] += 1000;
    let path = format!("/v1/users/8/sync?cursor={}", page::encode(&fields));

    let (before, started) = (proxy.connections(), Instant::now());
    for _ in 0..5 {
        for reply in join_all((0..30).map(|_| device.get(&path))).await {
            reply.problem(409, "cursor_invalid");
        }
    }
    let opened = proxy.connections() - before;
    let paced = 1 + started.elapsed().as_millis() as u64 / 200;
    assert!(
        (5..=paced + ROOM_FOR_POOLS_TO_GROW).contains(&opened),
        "{opened}"
    );
}
