//! What others do, guess or replay after an erasure brings nothing back.

use std::time::Duration;

use fanfare_bus::topics;
use fanfare_testkit::{Deployment, until};
use itertools::Itertools;
use serde_json::{Value, json};

use super::line;
use crate::messaging::{Device, World, broadcast, from_now, id, message, texts, users, with};

#[tokio::test]
async fn a8_nothing_that_others_do_adds_to_an_erased_inbox() {
    let (world, _far) = World::in_two_databases(Deployment::new().await).await;
    world.chat(7, 57, "mine").await;
    let theirs = world.chat(57, 7, "theirs").await;
    let news = id(&world.deliver(&broadcast(users([7, 8]), "news")).await);
    world.erase(7, "").await;
    let mut device = Device::synced(7, &world.api).await;

    world
        .api
        .post(
            "/v1/users/57/conversations/7/read",
            &json!({"receipt": true}),
        )
        .await
        .expect(204);
    let path = format!("/v1/users/57/messages/{theirs}");
    let edit = json!({"parts": [{"type": "text", "text": "edited"}]});
    world
        .api
        .send("PATCH", &path, &edit)
        .await
        .problem(403, "recipient_closed");
    world
        .api
        .call("POST", &format!("{path}/recall"))
        .await
        .expect(204);
    world
        .import("", line(57, 7, "imported", 0).to_string())
        .await
        .expect(200);
    for path in ["7/blocks/57", "7/followers/57", "57/followers/7"] {
        let path = format!("/v1/users/{path}");
        world
            .api
            .call("PUT", &path)
            .await
            .problem(403, "account_closed");
        world.api.call("DELETE", &path).await.expect(204);
    }
    world.act(&news, "recall").await;
    until("the recall", async || {
        world
            .query::<bool>("SELECT recalling FROM broadcasts")
            .await
            == [false]
    })
    .await;
    world
        .reaches(
            &world.post(&broadcast(json!({"all": true}), "to all")).await,
            "live",
        )
        .await;

    assert_eq!(device.sync(&world.api).await, [Value::Null; 0]);
    assert_eq!(
        (world.exported(7).await, world.unread(7).await),
        ("sign_out account".to_owned(), json!(0))
    );
}

#[tokio::test]
async fn a9_nothing_that_an_erasure_leaves_confirms_a_text() {
    let world = World::start().await;
    world.hold_the_queue().await;
    for key in ["first", "second"] {
        world.enqueue(key, &message(7, 8, "yes")).await.expect(202);
    }
    world
        .enqueue("first", &message(7, 8, "no"))
        .await
        .problem(409, "idempotency_conflict");
    let later = |text| {
        with(
            broadcast(users([8]), text),
            json!({"sender_id": 7, "send_at": "2999-01-01T00:00:00Z"}),
        )
    };
    world
        .api
        .post_keyed("/v1/broadcasts", "key", &later("yes"))
        .await
        .expect(202);
    world.erase(7, "").await;

    for guess in ["yes", "no"] {
        world
            .enqueue("first", &message(7, 8, guess))
            .await
            .problem(403, "account_closed");
    }
    world.set_state(7, "active").await.expect(200);
    for (key, guess) in [("first", "no"), ("second", "yes")] {
        world.enqueue(key, &message(7, 8, guess)).await.expect(202);
        let repeat = world
            .api
            .post_keyed("/v1/broadcasts", "key", &later(guess))
            .await
            .expect(202);
        assert_eq!(
            (&repeat["state"], &repeat["parts"][0]["text"]),
            (&json!("cancelled"), &json!(""))
        );
    }
}

#[tokio::test]
async fn a13_neither_a_dead_letter_nor_a_broadcast_of_an_erased_user_goes_out() {
    let world = World::start().await;
    let own = |text| with(broadcast(users([8]), text), json!({"sender_id": 7}));
    let sent = id(&world.deliver(&own("sent")).await);
    let scheduled = world
        .post(&with(own("scheduled"), json!({"send_at": from_now(3600)})))
        .await;
    world.block(8, 7).await;
    world
        .enqueue("key", &message(7, 8, "refused"))
        .await
        .expect(202);
    until("the dead letter", async || {
        world.deployment.count(topics::DEAD_LETTERS).await == 1
    })
    .await;

    world.erase(7, "").await;
    assert_eq!(world.get(&scheduled).await["state"], "cancelled");
    assert_eq!(world.inbox(8).await, ["sent"]);
    world.set_state(7, "active").await.expect(200);
    world
        .api
        .call("DELETE", "/v1/users/8/blocks/7")
        .await
        .expect(204);
    world
        .deployment
        .cli(&["dead-letters", "replay", "0:0"])
        .await;
    // The replay has the same Kafka key, so it is handled first.
    world
        .enqueue("later", &message(7, 8, "later"))
        .await
        .expect(202);
    until("the queue", async || world.inbox(8).await.len() > 1).await;
    assert_eq!(world.inbox(8).await, ["sent", "later"]);

    world.erase(7, "sent=true").await;
    assert_eq!(world.get(&sent).await["state"], "recalled");
    until("the recall", async || world.history(8, 7).await.is_empty()).await;
}

#[tokio::test]
async fn s4_after_the_horizon_the_cut_off_alone_keeps_every_replay_out() {
    let (mut world, _far) = World::in_two_databases(Deployment::new().await).await;
    let history = [line(7, 57, "old sent", 60), line(57, 7, "old received", 50)]
        .iter()
        .join("\n");
    let import_everything = async |world: &World| {
        world.import("", history.clone()).await.expect(200);
        for (route, file) in [
            ("blocks/import", "user_id,blocked_id\n7,9"),
            ("follows/import", "follower_id,followee_id\n7,57\n8,7"),
            ("opt-outs/import", "user_id,category\n7,news"),
            ("lists?keep=name", "user_id,name\n7,Al"),
        ] {
            assert!(
                world
                    .api
                    .post_csv(&format!("/v1/{route}"), file)
                    .await
                    .status
                    < 300
            );
        }
    };
    import_everything(&world).await;
    let keyed = |body, key: &str| with(body, json!({"idempotency_key": key}));
    let queued = [
        keyed(message(7, 57, "sent"), "a"),
        keyed(message(57, 7, "received"), "b"),
    ];
    world
        .deployment
        .produce(topics::MESSAGE_REQUESTS, queued)
        .await;
    world
        .deployment
        .produce(
            topics::BROADCAST_REQUESTS,
            [keyed(broadcast(users([7, 8]), "mass"), "c")],
        )
        .await;
    world
        .reaches(
            &world.post(&broadcast(json!({"all": true}), "to all")).await,
            "live",
        )
        .await;
    until("the queues", async || world.inbox(7).await.len() == 4).await;
    let (mut prompt, slow) = (
        Device::synced(7, &world.api).await,
        Device::synced(7, &world.api).await,
    );

    let unread = world.offer(&broadcast(users([7]), "on read")).await;
    world.erase(7, "").await;
    assert_eq!(
        texts(&prompt.page(&world.api, "deliver=false").await.0),
        ["clear", "clear"]
    );
    world.pass_the_horizon().await;
    assert_eq!(
        world
            .query::<u64>("SELECT COUNT(*) FROM chat_messages WHERE user_id = 7")
            .await,
        [0]
    );
    assert_eq!(
        world
            .query::<u64>("SELECT DISTINCT peer_id FROM inbox_07 ORDER BY 1")
            .await,
        [1, 7]
    );
    world
        .api
        .get(&slow.path("deliver=false"))
        .await
        .problem(409, "cursor_invalid");
    world.set_state(7, "active").await.expect(200);

    tokio::join!(world.planner.stop(), world.writer.stop());
    for (group, topic) in [
        ("single-sends", topics::MESSAGE_REQUESTS),
        ("broadcast-planner", topics::BROADCAST_REQUESTS),
        ("shard-writer", topics::PACKETS),
    ] {
        world.deployment.rewind(group, topic).await;
    }
    tokio::join!(world.planner.restart(), world.writer.restart());
    for (group, topic) in [
        ("single-sends", topics::MESSAGE_REQUESTS),
        ("shard-writer", topics::PACKETS),
    ] {
        let bus = world.deployment.bus().await;
        bus.await_group(group, topic, Duration::from_mins(1))
            .await
            .unwrap();
    }
    import_everything(&world).await;
    world
        .api
        .post_keyed("/v1/messages", "b", &message(57, 7, "received"))
        .await
        .expect(201);

    world
        .enqueue("b", &message(57, 7, "received"))
        .await
        .expect(202);
    let bus = world.deployment.bus().await;
    bus.await_group(
        "single-sends",
        topics::MESSAGE_REQUESTS,
        Duration::from_mins(1),
    )
    .await
    .unwrap();

    assert_eq!(world.exported(7).await, "sign_out opt_out");
    assert_eq!(
        (world.inbox(7).await, world.unread(7).await),
        (vec![], json!(0))
    );
    assert_eq!(world.status(&unread, 7).await, "closed");
    world.chat(57, 7, "new").await;
    assert_eq!(texts(&prompt.sync(&world.api).await), ["new"]);
    let campaign = id(&world
        .deliver(&with(
            broadcast(users([7]), "more"),
            json!({"category": "news"}),
        ))
        .await);
    assert_eq!(world.status(&campaign, 7).await, "opted_out");
}
