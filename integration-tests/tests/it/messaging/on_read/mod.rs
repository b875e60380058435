//! Sends that wait for their readers.

mod endings;
mod limits;
mod trouble;

use fanfare_bus::topics;
use fanfare_testkit::until;
use futures::future::join_all;
use futures::{StreamExt, stream};

use super::*;

const READS: [&str; 4] = [
    "sync",
    "conversations",
    "conversations/1/messages",
    "unread",
];

fn progress(delivered: u64, pending: u64, blocked: u64, stopped: u64) -> Value {
    json!({
        "targeted": delivered + pending + blocked + stopped, "delivered": delivered, "pending": pending,
        "skipped": {"closed": 0, "blocked": blocked, "opted_out": 0, "capped": 0, "stopped": stopped},
    })
}

/// Each of the users reads until they have one unread message.
async fn come(world: &World, users: impl IntoIterator<Item = u64>) {
    let come = async |user| until("the message", async || world.unread(user).await == 1).await;
    stream::iter(users).for_each_concurrent(20, come).await;
}

#[tokio::test]
async fn each_kind_of_read_delivers_unless_it_only_looks() {
    let mut world = World::start().await;
    world.block(11, 1).await;
    let id = world.offer(&broadcast(users(7..13), "hello")).await;
    let live = world.get(&id).await;
    assert_eq!(
        (&live["delivery"], &live["progress"]),
        (&json!("on_read"), &progress(0, 6, 0, 0))
    );
    world.writer.kill();

    for (user, read) in (7..).zip(READS) {
        let path = format!("/v1/users/{user}/{read}");
        let has_it = async |query| {
            let reply = world.api.get(&format!("{path}{query}")).await.expect(200);
            reply["total"] == 1 || reply.to_string().contains("hello")
        };
        assert!(!has_it("?deliver=false").await);
        assert_eq!(world.status(&id, user).await, "pending");
        assert!(has_it("").await && has_it("?deliver=false").await, "{read}");
        assert_eq!(world.status(&id, user).await, "delivered");
    }
    assert!(
        world
            .deployment
            .cli(&["inbox", "12"])
            .await
            .contains("empty")
    );
    for (user, status) in [(11, "blocked"), (107, "not_targeted")] {
        assert_eq!(world.inbox(user).await, [""; 0]);
        assert_eq!(world.status(&id, user).await, status);
    }
    world
        .api
        .call("DELETE", "/v1/users/11/blocks/1")
        .await
        .expect(204);
    assert_eq!(
        world.inbox(11).await,
        [""; 0],
        "a block counts at the first read"
    );

    let item = Device::new(7).sync(&world.api).await.remove(0);
    assert_eq!(
        (&item["broadcast_id"], item.get("expires_at")),
        (&json!(id), None)
    );
    assert_eq!(
        time(&live["expires_at"]),
        time(&item["sent_at"]) + Duration::from_hours(7 * 24)
    );
    assert_eq!(world.get(&id).await["progress"], progress(4, 1, 1, 0));
    let audit = world.audit(&id).await;
    assert_eq!(
        [
            &audit["exactly_once"],
            &audit["blocked"],
            &audit["not_reached"]
        ],
        [4, 1, 1]
    );
    world.assert_one_each(7..11).await;
    assert_eq!(world.deployment.count(topics::INBOX_NOTIFICATIONS).await, 0);
    assert_eq!(world.deployment.count(topics::PACKETS).await, 0);

    world.execute("DELETE FROM inbox_07").await;
    assert!(
        !world
            .deployment
            .try_cli(&["audit", &id])
            .await
            .status
            .success()
    );
}

#[tokio::test]
async fn r1_twenty_first_reads_at_once_on_two_replicas_leave_one_copy() {
    let world = World::start().await;
    let id = world.offer(&broadcast(users(7..17), "once")).await;
    let other = world.deployment.start("dm-api", &[]).await;
    for user in 7..17 {
        let read = async |number: usize| {
            let api = [&world.api, &other.api][number / 4 % 2];
            api.get(&format!("/v1/users/{user}/{}", READS[number % 4]))
                .await
                .expect(200)
        };
        join_all((0..20).map(read)).await;
    }
    assert_eq!(delivered(&world.get(&id).await), 10);

    // A mark only saves work, so losing it doubles nothing.
    until("the marks", async || {
        world
            .query::<u64>("SELECT user_id FROM reader_marks")
            .await
            .len()
            == 10
    })
    .await;
    world.execute("DELETE FROM reader_marks").await;
    come(&world, 7..17).await;
    world.assert_one_each(7..17).await;
}

#[tokio::test]
async fn every_kind_of_audience_and_of_request_works() {
    let world = World::start().await;
    world
        .api
        .call("PUT", "/v1/users/1/followers/107")
        .await
        .expect(204);
    let earlier = id(&world.deliver(&broadcast(users([107]), "earlier")).await);
    // Three chunks in shard 7, with a gap after each member.
    let list = world.list((0..5000).map(|it| it * 200 + 107)).await;
    let audiences = [
        list.clone(),
        json!({"followers_of": "1"}),
        json!({"recipients_of": earlier}),
        json!({"intersection": [list, users([107, 207])]}),
        users([]),
    ];
    for (number, audience) in audiences.into_iter().enumerate() {
        world.offer(&broadcast(audience, &number.to_string())).await;
    }
    let record = with(
        on_read(broadcast(users([107]), "kafka")),
        json!({"idempotency_key": "k"}),
    );
    world
        .deployment
        .produce(topics::BROADCAST_REQUESTS, [record])
        .await;
    world
        .deployment
        .events_until(topics::BROADCAST_EVENTS, |it| {
            it["idempotency_key"] == "k" && it["state"] == "live"
        })
        .await;
    let send = "send --sender 1 --users 107 --text command --delivery on_read --watch";
    let printed = world.deployment.cli(&Vec::from_iter(send.split(' '))).await;
    assert!(
        printed.contains("on_read") && printed.contains("0 of 1 delivered, 1 pending"),
        "{printed}"
    );

    assert_eq!(
        world.inbox(107).await,
        ["earlier", "0", "1", "2", "3", "kafka", "command"]
    );
    for (user, count) in [
        (7, 0),
        (399_907, 1),
        (400_007, 0),
        (400_107, 1),
        (999_907, 1),
        (1_000_107, 0),
    ] {
        assert_eq!(world.unread(user).await, count, "{user}");
    }
}

#[tokio::test]
async fn waiting_syncs_wake_for_it_and_its_schedule_and_the_brake_hold() {
    let world = World::start().await;
    let mut devices = join_all([7, 8, 9].map(|user| Device::synced(user, &world.api))).await;
    let body = with(
        on_read(broadcast(users([7, 8, 10]), "news")),
        json!({"send_at": from_now(3600)}),
    );
    let id = world.post(&body).await;
    assert_eq!(world.get(&id).await["state"], "scheduled");
    world.patch(&id, json!({"send_at": from_now(1)})).await;

    let [member, looking, stranger] = &mut devices[..] else {
        unreachable!()
    };
    assert_eq!(texts(&member.woken(&world.api).await), ["news"]);
    assert!(
        looking
            .page(&world.api, "wait=1&deliver=false")
            .await
            .0
            .is_empty()
    );
    assert!(stranger.page(&world.api, "wait=1").await.0.is_empty());

    world.brake(true).await;
    let held = world.post(&on_read(broadcast(users([8]), "held"))).await;
    world
        .when(&held, "its audience", |it| !it["progress"].is_null())
        .await;
    assert!(looking.page(&world.api, "wait=1").await.0.is_empty());
    assert_eq!(world.get(&held).await["state"], "planning");
    let release = async {
        until("it to wait", async || {
            world.dm.metric("fanfare_syncs_waiting").await == 1.0
        })
        .await;
        world.brake(false).await;
    };
    let (items, ()) = tokio::join!(looking.woken(&world.api), release);
    assert_eq!(texts(&items)[0], "news");
    world.reaches(&held, "live").await;
    assert_eq!(world.inbox(8).await, ["news", "held"]);
}
