//! The stream, and typing.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use fanfare_testkit::Process;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::*;

/// Reads a stream's first bytes, and gives the events that are whole among them.
async fn cut_after(address: &str, cursor: &str, bytes: usize) -> Option<Vec<Value>> {
    let mut socket = TcpStream::connect(address).await.ok()?;
    let head = format!(
        "GET /v1/users/7/stream?cursor=ignored HTTP/1.1\r\nHost: fanfare\r\nAuthorization: Bearer {}\r\nLast-Event-ID: {cursor}\r\n\r\n",
        token(7)
    );
    socket.write_all(head.as_bytes()).await.ok()?;
    let (mut read, mut socket) = (Vec::new(), socket.take(bytes as u64));
    let fill = async { while socket.read_buf(&mut read).await.is_ok_and(|more| more > 0) {} };
    _ = tokio::time::timeout(std::time::Duration::from_millis(500), fill).await;
    let text = String::from_utf8_lossy(&read);
    let (whole, _) = text.rsplit_once("\n\n")?;
    let pages = whole.lines().filter_map(|line| line.strip_prefix("data: "));
    Some(pages.map(|page| page.parse().unwrap()).collect())
}

#[tokio::test]
async fn d3_a_stream_that_is_cut_anywhere_has_every_message_once() {
    let world = start(&[]).await;
    let mut other = world.deployment.start("dm-api", &[]).await;
    let addresses =
        [&world.dm, &other].map(|Process { devices, .. }| devices.url.replace("http://", ""));
    let (_, first) = stream(&world.device(7), 7).await;
    let (sent, is_done) = (RefCell::new(Vec::new()), Cell::new(false));
    let send = async {
        for number in 0..120 {
            let text = number.to_string();
            match number % 40 {
                10 => drop(world.deliver(&broadcast(users(0..500), &text)).await),
                _ => drop(world.chat(57, 7, &text).await),
            }
            sent.borrow_mut().push(text);
            if number % 40 == 20 {
                other.kill();
                other.restart().await;
            }
        }
        is_done.set(true);
    };
    let follow = async {
        let (mut random, mut cursor, mut seen) =
            (SmallRng::seed_from_u64(3), first.id.unwrap(), Vec::new());
        while !is_done.get() || seen.len() < sent.borrow().len() {
            let most = 1 << random.random_range(9..17);
            let (address, bytes) = (
                &addresses[random.random_range(0..2)],
                random.random_range(1..most),
            );
            for page in cut_after(address, &cursor, bytes).await.unwrap_or_default() {
                seen.extend(texts(page["items"].as_array().unwrap()));
                cursor = page["cursor"].as_str().unwrap().to_owned();
            }
        }
        seen
    };
    let ((), seen) = tokio::join!(send, follow);
    assert_eq!(seen, sent.take());
}

#[tokio::test]
async fn it_brings_every_kind_of_send_from_any_replica_and_ends_with_a_shutdown() {
    let world = start(&[]).await;
    let mut other = world.deployment.start("dm-api", &[]).await;
    world.chat(8, 7, "before").await;
    let (mut device, first) = stream(&other.devices.with_key(&token(7)), 7).await;
    let (mut backend, _) = stream(&other.api, 7).await;
    assert_eq!(
        (&*first.name, texts_in(&first)),
        ("sync", vec!["before".to_owned()])
    );
    assert_eq!(json!(first.id), first.data["cursor"]);
    world
        .device(8)
        .get(&format!("/v1/users/8/stream?cursor={}", first.id.unwrap()))
        .await
        .problem(409, "cursor_invalid");

    let spread_out = "{\"sender_id\": 8, \"recipient_id\": 7, \"parts\": [{\"type\": \"text\", \"text\": \"chat\", \"data\": {\n\n\"id\": 1}}]}";
    Reply::to(world.api.request("POST", "/v1/messages").body(spread_out))
        .await
        .expect(201);
    world.post(&broadcast(json!({"all": true}), "to all")).await;
    world.offer(&broadcast(users([7]), "on read")).await;
    for events in [&mut device, &mut backend] {
        let mut seen = Vec::new();
        while seen.len() < 3 {
            seen.extend(texts_in(&events.next().await.unwrap()));
        }
        assert_eq!(
            seen.iter().sorted().collect_vec(),
            ["chat", "on read", "to all"]
        );
    }

    // A drain alone spreads the ends over ten seconds, so it would hardly end ten streams in five.
    let mut streams = vec![device];
    while streams.len() < 10 {
        streams.push(stream(&other.devices.with_key(&token(7)), 7).await.0);
    }
    other.signal("TERM");
    until("the drain", async || !other.is_ready().await).await;
    world
        .api
        .call("POST", "/v1/users/7/sign-out")
        .await
        .expect(204);
    let signed_out_at = Instant::now();
    for mut events in streams {
        while events.next().await.is_some() {}
    }
    assert!(signed_out_at.elapsed() < Duration::from_secs(5));
    while backend.next().await.is_some() {}
    assert!(other.exited().await.success());
}

#[tokio::test]
async fn typing_reaches_only_those_whom_a_message_would_reach_in_the_open() {
    let world = start(&[]).await;
    let other = world.deployment.start("dm-api", &[]).await;
    let (ours, theirs) = (world.group(&[8, 57]).await, world.group(&[9, 57]).await);
    world.prefer(57, "followed").await;
    let request = world.group(&[13, 57]).await;
    for followed in [7, 10, 11] {
        world
            .api
            .call("PUT", &format!("/v1/users/{followed}/followers/57"))
            .await
            .expect(204);
    }
    world.block(57, 10).await;
    world
        .api
        .send("PUT", "/v1/users/11/state", &json!({"state": "suspended"}))
        .await
        .expect(200);
    world.await_outboxes().await;
    let (mut events, _) = stream(&other.devices.with_key(&token(57)), 57).await;

    // These keep their order, so the first two that arrive show that none before them did.
    for (user, peer) in [
        (10, 57),
        (11, 57),
        (12, 57),
        (8, theirs),
        (13, request),
        (7, 57),
        (8, ours),
    ] {
        let path = format!("/v1/users/{user}/conversations/{peer}/typing");
        world.device(user).call("POST", &path).await.expect(204);
    }
    for (peer, user) in [(7, "7"), (ours, "8")] {
        let typing = loop {
            if let Event {
                id: None,
                name,
                data,
            } = events.next().await.unwrap()
            {
                break (name, data);
            }
        };
        assert_eq!(
            typing,
            (
                "typing".to_owned(),
                json!({"peer_id": peer.to_string(), "user_id": user})
            )
        );
    }
}
