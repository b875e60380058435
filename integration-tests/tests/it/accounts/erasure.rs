//! Erasing a user, with users in two databases.

use fanfare_bus::topics;
use fanfare_db::Executor;
use fanfare_testkit::{Deployment, until};
use itertools::Itertools;
use serde_json::json;

use super::{line, tables_with};
use crate::messaging::{Device, World, broadcast, delivered, message, texts, users, with};

#[tokio::test]
async fn m6_a_user_is_erased_mid_send_through_a_restart_and_nothing_brings_them_back() {
    let (mut world, far) = World::in_two_databases(Deployment::new().await).await;
    let api = world.api.clone();
    let values = "user_id,name\n7,PRIVATE-name\n107,Bo";
    let list = api
        .post_csv("/v1/lists?keep=name", values)
        .await
        .expect(201);
    let personal =
        json!({"rate": 5, "personalize": {"list": list["id"], "defaults": {"name": "there"}}});
    let slow = world
        .post(&with(
            broadcast(users((7..20_000).step_by(100)), "Hi {{name}}"),
            personal,
        ))
        .await;
    world.delivers_at_least(&slow, 2).await;
    let live = world.offer(&broadcast(users([7]), "on read")).await;
    let repeat = async |sender, recipient, text| {
        api.post_keyed("/v1/messages", text, &message(sender, recipient, text))
            .await
            .expect(201)
    };
    repeat(7, 57, "PRIVATE-sent").await;
    repeat(57, 7, "PRIVATE-received").await;
    let history = line(7, 57, "PRIVATE-old", 60).to_string();
    world.import("", history.clone()).await.expect(200);
    for path in [
        "7/blocks/9",
        "9/blocks/7",
        "57/followers/7",
        "7/followers/8",
        "7/opt-outs/news",
    ] {
        api.call("PUT", &format!("/v1/users/{path}"))
            .await
            .expect(204);
    }
    api.send(
        "PATCH",
        "/v1/users/7/conversations/57",
        &json!({"muted": true}),
    )
    .await
    .expect(200);
    let mut device = Device::synced(7, &api).await;

    let records = world.export(7).await;
    assert_eq!(
        world.exported(7).await,
        "settings settings message message message message message block opt_out follow follower arrival personal_values"
    );
    assert_eq!(
        records.last().unwrap()["values"],
        json!({"name": "PRIVATE-name"})
    );
    assert!(json!(records).to_string().contains("Hi PRIVATE-name"));

    // These two wait in the queue until after the erasure, which itself has to wait for a row.
    world.hold_the_queue().await;
    let record = |sender, recipient, text| {
        with(
            message(sender, recipient, text),
            json!({"idempotency_key": text}),
        )
    };
    let queued = [
        record(7, 57, "PRIVATE-queued"),
        record(57, 7, "PRIVATE-waiting"),
        record(57, 58, "last"),
    ];
    world
        .deployment
        .produce(topics::MESSAGE_REQUESTS, queued)
        .await;
    let held = world.hold("SELECT 1 FROM mutes FOR UPDATE").await;
    let erasure = api.call("DELETE", "/v1/users/7").await.expect(202);
    until("the erasure to get halfway", async || {
        !world.api.get("/v1/users/7/blocks/9").await.text.is_empty()
    })
    .await;
    world.dm.kill();
    drop(held);
    world.dm.restart().await;
    world.erased(&erasure).await;
    world.set_state(7, "active").await.expect(200);
    world.brake(false).await;
    until("the queue", async || {
        world.inbox(58).await == ["last"] && world.history(57, 7).await.len() == 4
    })
    .await;

    repeat(7, 57, "PRIVATE-sent").await;
    repeat(57, 7, "PRIVATE-received").await;
    world
        .import(
            "",
            format!("{history}\n{}", line(57, 7, "PRIVATE-older", 90)),
        )
        .await
        .expect(200);
    api.post_csv("/v1/lists?keep=name", values)
        .await
        .expect(201);
    for (route, file) in [
        ("blocks", "user_id,blocked_id\n7,9"),
        ("follows", "follower_id,followee_id\n7,57\n8,7"),
        ("opt-outs", "user_id,category\n7,news"),
    ] {
        assert_eq!(
            api.post_csv(&format!("/v1/{route}/import"), file)
                .await
                .expect(200)["added"],
            0
        );
    }
    assert_eq!(
        (
            &*world.exported(7).await,
            world.inbox(7).await,
            world.unread(7).await
        ),
        ("sign_out opt_out arrival", vec![], json!(0))
    );
    assert_eq!(
        texts(&device.sync(&api).await)
            .into_iter()
            .unique()
            .collect_vec(),
        ["clear", "settings"]
    );
    assert_eq!(
        [
            tables_with(&world.deployment.db, "PRIVATE").await,
            tables_with(&far, "PRIVATE").await
        ]
        .concat(),
        ["chat_messages"]
    );
    assert_eq!(
        world.history(57, 7).await,
        [
            "PRIVATE-waiting",
            "PRIVATE-received",
            "PRIVATE-sent",
            "PRIVATE-old",
            "PRIVATE-older"
        ]
    );
    api.get("/v1/users/9/blocks/7").await.expect(204);

    world.patch(&slow, json!({"rate": null})).await;
    assert_eq!(delivered(&world.reaches(&slow, "completed").await), 200);
    assert_eq!(
        [
            world.audit(&slow).await["exactly_once"].take(),
            world.audit(&live).await["exactly_once"].take()
        ],
        [200, 1]
    );
    assert_eq!(world.inbox(107).await, ["Hi Bo"]);
    // While an erasure waits for another user's shard, the account stays closed.
    let mut holder = far.begin().await.unwrap();
    let hold =
        "SET SESSION wait_timeout = 600; SELECT 1 FROM shard_clocks WHERE shard = 57 FOR UPDATE";
    holder.execute(Deployment::raw(hold)).await.unwrap();
    let erasure = api
        .call("DELETE", "/v1/users/7?sent=true")
        .await
        .expect(202);
    until("its second stage", async || {
        world
            .query::<u64>("SELECT COUNT(*) FROM chat_changes")
            .await
            != [0]
    })
    .await;
    world
        .try_chat(8, 7, "later")
        .await
        .problem(403, "recipient_closed");
    world.dm.restart().await;
    holder.rollback().await.unwrap();
    world.erased(&erasure).await;
    assert_eq!(world.inbox(7).await, [""; 0]);
    assert_eq!(
        world.history(57, 7).await,
        ["PRIVATE-waiting", "PRIVATE-received", "PRIVATE-older"]
    );
    assert_eq!(world.unread(57).await, 0);
}

#[tokio::test]
async fn a6_an_erasure_has_one_moment() {
    let (world, _far) = World::in_two_databases(Deployment::new().await).await;
    let mut device = Device::synced(7, &world.api).await;
    let write = async |sender: u64| {
        for number in 0.. {
            let reply = world.try_chat(sender, 7, &format!("before-{number}")).await;
            if reply.status != 201 {
                return reply.problem(403, "recipient_closed");
            }
        }
        unreachable!()
    };
    let erase = async {
        until("some messages", async || {
            world.unread(7).await.as_u64() > Some(20)
        })
        .await;
        device.sync(&world.api).await;
        let erasure = world.api.call("DELETE", "/v1/users/7").await.expect(202);
        world
            .try_chat(9, 7, "after")
            .await
            .problem(403, "recipient_closed");
        world
            .try_chat(7, 9, "after")
            .await
            .problem(403, "account_closed");
        world.erased(&erasure).await;
    };
    tokio::join!(write(8), write(107), write(57), write(58), erase);

    world.set_state(7, "active").await.expect(200);
    assert_eq!(
        (world.exported(7).await, world.inbox(7).await),
        ("sign_out".to_owned(), vec![])
    );
    let cleared = device
        .sync(&world.api)
        .await
        .into_iter()
        .filter(|item| item["kind"] == "clear");
    let cleared = cleared
        .map(|item| item["peer_id"].as_str().unwrap().to_owned())
        .sorted()
        .collect_vec();
    for peer in ["107", "57", "58", "8"] {
        let has_written = !world.history(peer.parse().unwrap(), 7).await.is_empty();
        assert!(
            cleared.iter().any(|cleared| cleared == peer) || !has_written,
            "{peer} in {cleared:?}"
        );
    }
}

#[tokio::test]
async fn a7_a_stuck_erasure_shows_in_health_holds_up_no_other_and_goes_on_after_a_restart() {
    let mut world = World::start().await;
    let file = (0..1200)
        .map(|peer| line(1000 + peer, 7, "old", 60))
        .join("\n");
    world.import("", file).await.expect(200);
    world.block(7, 9).await;
    world.chat(9, 8, "small").await;
    let mut device = Device::synced(7, &world.api).await;
    world
        .execute(
            "CREATE TRIGGER stuck BEFORE DELETE ON blocks FOR EACH ROW SIGNAL SQLSTATE '45000'",
        )
        .await;
    let large = world.api.call("DELETE", "/v1/users/7").await.expect(202);
    let stalled = "SELECT state FROM jobs WHERE stalled_since IS NOT NULL";
    until("it to fail", async || {
        !world.query::<String>(stalled).await.is_empty()
    })
    .await;

    world.erase(8, "").await;
    world
        .set_state(7, "active")
        .await
        .problem(409, "wrong_state");
    world
        .execute("UPDATE jobs SET stalled_since = stalled_since - INTERVAL 1 MINUTE")
        .await;
    let problems = async |world: &World| world.api.get("/v1/health").await.text;
    assert!(
        problems(&world)
            .await
            .contains("A job is stuck: account erasure.")
    );
    until("the metric", async || {
        world
            .dm
            .metric("fanfare_jobs_stuck{kind=\"account erasure\"}")
            .await
            == 1.0
    })
    .await;

    // If it began again, it would meet this in the stage that empties the copies.
    world.dm.kill();
    world
        .execute("DROP TRIGGER stuck; RENAME TABLE imported_messages TO out_of_reach")
        .await;
    world.dm.restart().await;
    world.erased(&large).await;
    world
        .execute("RENAME TABLE out_of_reach TO imported_messages")
        .await;
    assert!(!problems(&world).await.contains("is stuck"));
    assert_eq!(world.exported(7).await, "sign_out account");
    let mut cleared = 0;
    loop {
        let (items, has_more) = device.page(&world.api, "limit=1000").await;
        cleared += items.len();
        if !has_more {
            break;
        }
    }
    assert_eq!(cleared, 1200);
}
