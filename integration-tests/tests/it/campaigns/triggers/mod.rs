//! Triggered sends.

mod refusals;

use fanfare_bus::dead_letter;
use fanfare_testkit::Reply;
use futures::future::join_all;

use super::*;
use crate::messaging::{from_now, message, time};

fn welcome() -> Value {
    json!({"sender_id": 1, "delivery": "triggered", "parts": [{"type": "text", "text": "Hi {{name}}"}], "personalize": {"defaults": {"name": "there"}}})
}

fn named(user: u64, name: &str) -> Value {
    json!({"user_id": user, "values": {"name": name}})
}

fn record(id: &str, recipient: Value) -> Value {
    json!({"broadcast_id": id, "recipients": [recipient]})
}

impl World {
    async fn trigger(&self, id: &str, recipients: impl IntoIterator<Item = Value>) -> Reply {
        self.api
            .post(
                &format!("/v1/broadcasts/{id}/recipients"),
                &json!({"recipients": Value::from_iter(recipients)}),
            )
            .await
    }

    async fn has_targeted(&self, id: &str, count: u64) -> Value {
        self.when(id, "their turns", |send| {
            send["progress"]["targeted"] == count
        })
        .await
    }

    async fn await_triggers(&self) {
        let bus = self.deployment.bus().await;
        until("the topic to be read", async || {
            bus.lag(topics::BROADCAST_TRIGGERS, topics::TRIGGERS_GROUP)
                .await
                .is_ok_and(|lag| lag == 0)
        })
        .await;
    }
}

#[tokio::test]
async fn k1_a_user_who_is_named_twenty_times_gets_one_message_that_never_changes() {
    let (mut world, _far) = World::in_two_databases(Deployment::new().await).await;
    let send = world
        .api
        .post("/v1/broadcasts", &welcome())
        .await
        .expect(202);
    assert_eq!(
        json!([
            send["state"],
            send["delivery"],
            send["expires_at"],
            send["progress"]["targeted"]
        ]),
        json!(["live", "triggered", null, 0])
    );
    let id = id(&send);
    let mut device = Device::synced(57, &world.api).await;

    let over_http =
        join_all((0..10).map(|number| world.trigger(&id, [named(57, &format!("http {number}"))])));
    let records = (0..10).map(|number| record(&id, named(57, &format!("kafka {number}"))));
    let (replies, ()) = tokio::join!(
        over_http,
        world
            .deployment
            .produce(topics::BROADCAST_TRIGGERS, records)
    );
    assert!(replies.iter().all(|reply| reply.status == 202));
    let first = device.woken(&world.api).await;
    assert!(
        first.len() == 1 && time(&first[0]["sent_at"]) > time(&send["started_at"]),
        "{first:?}"
    );
    let hint = world
        .deployment
        .events_until(topics::INBOX_NOTIFICATIONS, |_| true)
        .await
        .remove(0);
    assert_eq!(
        json!([hint["kind"], hint["user_ids"], hint["broadcast_id"]]),
        json!(["message", ["57"], id])
    );

    world.planner.kill();
    world
        .deployment
        .rewind(topics::TRIGGERS_GROUP, topics::BROADCAST_TRIGGERS)
        .await;
    world
        .trigger(&id, [named(57, "later"), json!({"user_id": 8})])
        .await
        .expect(202);
    world.planner.restart().await;
    world.await_triggers().await;
    assert_eq!(
        [world.inbox(57).await, world.inbox(8).await],
        [texts(&first), vec!["Hi there".to_owned()]]
    );
    assert_eq!(delivered(&world.has_targeted(&id, 2).await), 2);
    assert_eq!(world.audit(&id).await["exactly_once"], 2);
}

#[tokio::test]
async fn k2_triggers_wait_under_the_brake_and_a_cancel_or_a_recall_ends_them() {
    let world = World::start().await;
    world.hold_the_queue().await;
    let (kept, cancelled) = (world.post(&welcome()).await, world.post(&welcome()).await);
    for id in [&kept, &cancelled] {
        world
            .trigger(id, (7..10).map(|user| named(user, "Ann")))
            .await
            .expect(202);
    }
    world.chat(2, 3, "chat ignores the brake").await;
    assert_eq!(
        world.act(&cancelled, "cancel").await["progress"]["targeted"],
        0
    );
    world
        .trigger(&cancelled, [named(7, "Ann")])
        .await
        .problem(409, "wrong_state");
    world.assert_one_each([2, 3]).await;

    world.brake(false).await;
    let letter = world
        .deployment
        .records_until(topics::DEAD_LETTERS, |_| true)
        .await
        .remove(0);
    assert_eq!(letter.header(dead_letter::REASON), Some("wrong_state"));
    world.has_targeted(&kept, 3).await;
    world.assert_one_each([2, 3, 7, 8, 9]).await;

    let mut device = Device::synced(7, &world.api).await;
    world.edit(&kept, "Hello {{name}}").await;
    assert_eq!(texts(&device.next(&world.api).await), ["Hello Ann"]);
    assert_eq!(delivered(&world.act(&kept, "recall").await), 3);
    assert_eq!(texts(&device.next(&world.api).await), ["recall"]);
    assert_eq!(world.status(&kept, 7).await, "recalled");
}

#[tokio::test]
async fn a_triggered_send_has_skips_results_and_audiences_like_any_other() {
    let world = World::start().await;
    world.cap("tips", json!({"messages": 1, "per": "1d"})).await;
    world
        .deliver(&in_category(broadcast(users([12]), "earlier"), "tips"))
        .await;
    world.block(10, 1).await;
    world
        .api
        .call("PUT", "/v1/users/11/opt-outs/tips")
        .await
        .expect(204);
    world.set_state(13, "closed").await.expect(200);
    world.set(15, 1, json!({"muted": true})).await;
    let id = world
        .deployment
        .cli(&[
            "send",
            "--sender",
            "1",
            "--delivery",
            "triggered",
            "--category",
            "tips",
            "--text",
            "Hi {{name}}",
            "--default",
            "name=there",
        ])
        .await;
    let id = id.trim();
    assert_eq!(
        world
            .deployment
            .cli(&["trigger", id, "10,11,12,13,14,15", "--value", "name=Bo"])
            .await,
        "6 accepted\n"
    );

    let skipped = json!({"blocked": 1, "opted_out": 1, "capped": 1, "closed": 1, "stopped": 0});
    assert_eq!(
        world.has_targeted(id, 6).await["progress"],
        json!({"targeted": 6, "delivered": 2, "pending": 0, "skipped": skipped})
    );
    world
        .deployment
        .events_until(topics::INBOX_NOTIFICATIONS, |hint| {
            hint["kind"] == "muted" && hint["user_ids"] == json!(["15"])
        })
        .await;
    world
        .api
        .call("DELETE", "/v1/users/10/blocks/1")
        .await
        .expect(204);
    world.trigger(id, [named(10, "again")]).await.expect(202);
    world.await_triggers().await;
    assert_eq!(
        [world.status(id, 10).await, world.status(id, 16).await],
        ["blocked", "not_targeted"]
    );

    world
        .api
        .call("POST", &format!("/v1/users/14/messages/{id}/click"))
        .await
        .expect(204);
    assert_eq!(
        world.get(id).await["stats"],
        json!({"read": 1, "clicked": 1})
    );
    assert_eq!(
        world.recipients(id, "status=delivered").await,
        ["14,delivered,true,true", "15,delivered,false,false"]
    );
    for (kind, count) in [("targeted_by", 6), ("recipients_of", 2), ("clickers_of", 1)] {
        assert_eq!(world.count(&json!({kind: id})).await, count, "{kind}");
    }
    let [delivery] = &world.all_of("/v1/users/14/deliveries").await[..] else {
        panic!()
    };
    let summary =
        ["sender_id", "category", "delivery", "state"].map(|name| &delivery["broadcast"][name]);
    assert_eq!(summary, ["1", "tips", "triggered", "live"]);
}

#[tokio::test]
async fn an_erasure_removes_the_values_and_keeps_out_the_triggers_from_before_it() {
    let world = World::start().await;
    let id = world.post(&welcome()).await;
    world.trigger(&id, [named(7, "Secret")]).await.expect(202);
    world.has_targeted(&id, 1).await;
    let export = world.export(7).await;
    assert!(
        export
            .iter()
            .any(|line| line["record"] == "personal_values" && line.to_string().contains("Secret")),
        "{export:?}"
    );

    world.hold_the_queue().await;
    world.trigger(&id, [named(8, "Secret")]).await.expect(202);
    for user in [7, 8, 9] {
        world.erase(user, "").await;
        world.set_state(user, "active").await.expect(200);
    }
    world.trigger(&id, [named(9, "again")]).await.expect(202);
    world.brake(false).await;
    world.has_targeted(&id, 3).await;
    assert_eq!(
        (world.status(&id, 8).await, world.inbox(9).await),
        (json!("closed"), vec!["Hi again".to_owned()])
    );
    assert_eq!(
        crate::accounts::tables_with(&world.deployment.db, "Secret").await,
        [""; 0]
    );
}

#[tokio::test]
async fn only_the_triggers_that_need_a_server_wait_for_it() {
    let (mut world, second) = World::split().await;
    let id = world.post(&welcome()).await;
    second.cut();
    world
        .trigger(&id, [named(57, "far"), named(7, "near"), named(58, "far")])
        .await
        .expect(202);
    until("the near one", async || world.inbox(7).await == ["Hi near"]).await;
    until("the rest to be parked", async || {
        world
            .planner
            .metric("fanfare_planner_parked_triggers")
            .await
            == 2.0
    })
    .await;
    world.planner.stop().await;
    second.mend();
    world
        .api
        .insist(|api| api.request("GET", "/v1/users/58/sync"))
        .await
        .expect(200);
    assert!(
        world
            .export(58)
            .await
            .iter()
            .any(|line| line["record"] == "parked_trigger" && line["values"] == json!(["far"]))
    );
    world.erase(58, "").await;
    world.planner.restart().await;
    world.has_targeted(&id, 2).await;
    assert_eq!(world.inbox(57).await, ["Hi far"]);
    until("the table to empty", async || {
        world.rows_in("parked_triggers").await == 0
    })
    .await;
}

#[tokio::test]
async fn it_starts_and_expires_on_time_and_keeps_to_the_ceiling() {
    let world = World::start().await;
    let id = world
        .post(&with(welcome(), json!({"send_at": from_now(3600)})))
        .await;
    world
        .trigger(&id, [named(7, "early")])
        .await
        .problem(409, "wrong_state");
    world.patch(&id, json!({"send_at": null})).await;
    world.reaches(&id, "live").await;

    world.hold_the_queue().await;
    world
        .trigger(&id, (100..300).map(|user| named(user, "Ann")))
        .await
        .expect(202);
    let released = fanfare_model::Timestamp::now();
    world
        .api
        .send("PUT", "/v1/sending", &json!({"rate": 100}))
        .await
        .expect(200);
    world.has_targeted(&id, 200).await;
    assert!(
        fanfare_model::Timestamp::now()
            .since(released)
            .as_secs_f64()
            > 1.7
    );

    // If repeats counted, these would take over three minutes at this ceiling.
    for _ in 0..100 {
        world
            .trigger(&id, (100..300).map(|user| named(user, "Bo")))
            .await
            .expect(202);
    }
    world.await_triggers().await;

    world
        .execute("UPDATE broadcasts SET expires_at = 1, due_at = 1")
        .await;
    assert_eq!(delivered(&world.reaches(&id, "completed").await), 200);
    world
        .trigger(&id, [named(7, "late")])
        .await
        .problem(409, "wrong_state");
}

#[tokio::test]
async fn the_rest_of_a_large_record_keeps_to_a_cap_that_came_meanwhile() {
    let world = World::start().await;
    let id = world.post(&in_category(welcome(), "tips")).await;
    world.hold_the_queue().await;
    world
        .trigger(&id, (100..1100).map(|user| named(user, "Ann")))
        .await
        .expect(202);
    world
        .api
        .send("PUT", "/v1/sending", &json!({"rate": 5}))
        .await
        .expect(200);
    world
        .when(&id, "a first turn", |send| delivered(send) > 0)
        .await;
    world.cap("tips", json!({"messages": 1, "per": "1d"})).await;
    world
        .api
        .send("PUT", "/v1/sending", &json!({}))
        .await
        .expect(200);
    world.has_targeted(&id, 1000).await;

    let next = world
        .post(&in_category(broadcast(users([1099]), "next"), "tips"))
        .await;
    world.reaches(&next, "completed").await;
    assert_eq!(world.status(&next, 1099).await, "capped");
}
