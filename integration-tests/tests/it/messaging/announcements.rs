//! Messages to all users.

use fanfare_bus::topics;
use fanfare_testkit::{Proxy, until};

use super::*;

fn to_all(text: &str) -> Value {
    broadcast(json!({"all": true}), text)
}

#[tokio::test]
async fn i2_a_replica_that_has_not_heard_is_late_and_loses_nothing() {
    let world = World::with_shards_apart_from_control().await;
    let control = Proxy::to(world.deployment.setting("FANFARE_MYSQL_URL")).await;
    let behind = world
        .deployment
        .start("dm-api", &["--mysql-url", &control.url])
        .await;
    let mut device = Device::synced(7, &world.api).await;

    control.cut();
    world.post(&to_all("everyone")).await;
    world.chat(8, 7, "chat").await;
    assert_eq!(texts(&device.sync(&behind.api).await), ["chat"]);
    assert_eq!(texts(&device.sync(&world.api).await), ["everyone"]);
    assert_eq!(texts(&device.sync(&behind.api).await), [""; 0]);
    control.mend();
    until("it to catch up", async || {
        Device::new(7).sync(&behind.api).await.len() == 2
    })
    .await;
    for replica in [&behind, &world.dm] {
        assert_eq!(texts(&device.sync(&replica.api).await), [""; 0]);
    }
}

#[tokio::test]
async fn i3_they_come_in_the_order_they_go_live_with_no_planner_and_after_a_restart() {
    let mut world = World::start().await;
    world.planner.kill();
    let mut device = Device::synced(7, &world.api).await;
    let a = world
        .post(&with(to_all("A"), json!({"send_at": from_now(3600)})))
        .await;
    world.post(&to_all("B")).await;
    assert_eq!(texts(&device.sync(&world.api).await), ["B"]);

    let start = from_now(2);
    world.patch(&a, json!({"send_at": start})).await;
    world.dm.restart().await;
    let items = device.next(&world.api).await;
    assert_eq!(texts(&items), ["A"]);
    assert!(Timestamp::now() >= start && time(&items[0]["sent_at"]) >= start);
    assert_eq!(
        time(&items[0]["expires_at"]),
        time(&items[0]["sent_at"]) + Duration::from_hours(7 * 24)
    );
    assert_eq!(world.inbox(u64::MAX).await, ["B", "A"]);
    world.assert_one_each([]).await;
}

#[tokio::test]
async fn one_shows_like_any_message_until_it_is_no_longer_live() {
    let world = World::start().await;
    world.block(7, 1).await;
    world.chat(8, 7, "chat").await;
    let get = async |path: &str| {
        world
            .api
            .get(&format!("/v1/users/7/{path}"))
            .await
            .expect(200)["items"]
            .take()
    };
    let mut device = Device::synced(7, &world.api).await;

    for end in ["cancel", "recall", "expire"] {
        let expires_at = from_now(if end == "expire" { 10 } else { 3600 });
        let id = world
            .post(&with(to_all(end), json!({"expires_at": expires_at})))
            .await;
        let live = world.get(&id).await;
        assert_eq!(
            (&live["state"], &live["progress"]),
            (&json!("live"), &Value::Null)
        );
        world
            .api
            .call("POST", &format!("/v1/broadcasts/{id}/pause"))
            .await
            .problem(409, "wrong_state");
        let item = device.sync(&world.api).await.remove(0);
        assert_eq!(
            get("conversations").await[0],
            json!({"peer_id": "1", "unread": 1, "last_message": item, "folder": "inbox", "muted": false, "pinned": false, "seen_message_id": null})
        );
        assert_eq!(get("conversations/1/messages").await, json!([item]));
        assert_eq!([world.unread(7).await, world.unread(1).await], [2, 0]);

        if end == "expire" {
            world.reaches(&id, "completed").await;
        } else {
            world.act(&id, end).await;
        }
        assert_eq!(
            texts(&device.sync(&world.api).await),
            if end == "recall" {
                vec!["recall"]
            } else {
                vec![]
            }
        );
        assert_eq!(
            (world.inbox(7).await, world.unread(7).await),
            (vec!["chat".to_owned()], json!(1))
        );
        assert_eq!(get("conversations").await.as_array().unwrap().len(), 1);
        world
            .api
            .get(&format!("/v1/users/7/messages/{id}"))
            .await
            .problem(404, "not_found");
    }

    let first = world.post(&to_all("first")).await;
    world.post(&to_all("second")).await;
    world
        .api
        .post(
            "/v1/users/7/conversations/1/read",
            &json!({"message_id": first}),
        )
        .await
        .expect(204);
    assert_eq!(
        device.sync(&world.api).await[2],
        json!({"kind": "read", "peer_id": "1", "unread": 1, "message_id": first})
    );
    assert_eq!(world.unread(7).await, 2);
    world
        .deployment
        .events_until(topics::INBOX_NOTIFICATIONS, |it| {
            it["all"] == true && it["broadcast_id"] == first
        })
        .await;
}
