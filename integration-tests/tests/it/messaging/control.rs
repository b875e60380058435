//! Pause, resume, cancel, the brake and the list of broadcasts.

use fanfare_bus::topics;

use super::*;

#[tokio::test]
async fn s8_a_slow_send_is_paused_sped_up_and_resumed() {
    let world = World::start().await;
    let posted = Timestamp::now();
    let id = world
        .post(&with(broadcast(users(0..2194), "hi"), json!({"rate": 1})))
        .await;
    world.delivers_at_least(&id, 2).await;
    let paused = world.act(&id, "pause").await;
    assert!(
        paused["state"] == "paused"
            && delivered(&paused) <= Timestamp::now().since(posted).as_secs() + 1
    );
    assert_eq!(world.act(&id, "pause").await["state"], "paused");
    assert_eq!(world.patch(&id, json!({"rate": 1000})).await["rate"], 1000);
    let resumed = Timestamp::now();
    assert_eq!(world.act(&id, "resume").await["state"], "sending");

    let completed = world.reaches(&id, "completed").await;
    assert!(time(&completed["finished_at"]).since(resumed) > Duration::from_secs(2));
    world.assert_one_each(0..2194).await;
    for action in ["pause", "resume"] {
        world
            .api
            .call("POST", &format!("/v1/broadcasts/{id}/{action}"))
            .await
            .problem(409, "wrong_state");
    }
    world
        .api
        .send(
            "PATCH",
            &format!("/v1/broadcasts/{id}"),
            &json!({"rate": 5}),
        )
        .await
        .problem(409, "wrong_state");
    assert_eq!(world.act(&id, "cancel").await, completed);
}

#[tokio::test]
async fn s9_pausing_and_resuming_twenty_times_does_not_stall() {
    let world = World::start().await;
    let id = world
        .post(&with(broadcast(users(0..300), "hi"), json!({"rate": 20})))
        .await;
    let mut reached = 0;
    for round in 0..20 {
        if round % 4 == 0 {
            reached = world.delivers_at_least(&id, reached + 1).await;
        }
        world.act(&id, "pause").await;
        world.act(&id, "resume").await;
    }
    world.delivers_at_least(&id, reached + 20).await;
    world.patch(&id, json!({"rate": null})).await;
    world.reaches(&id, "completed").await;
    world.assert_one_each(0..300).await;
}

#[tokio::test]
async fn a_recall_mid_send_stops_the_rest_and_tells_exactly_those_who_got_it() {
    let world = World::start().await;
    let id = world
        .post(&with(
            broadcast(users(0..20_000), "oops"),
            json!({"rate": 2000}),
        ))
        .await;
    world.delivers_at_least(&id, 1000).await;
    world
        .api
        .send(
            "PATCH",
            &format!("/v1/broadcasts/{id}"),
            &json!({"send_at": from_now(9)}),
        )
        .await
        .problem(409, "wrong_state");
    world.act(&id, "recall").await;
    let recalled = world.reaches(&id, "recalled").await;
    assert!(recalled["progress"]["skipped"]["stopped"].as_u64() > Some(0));

    let rows = eventually("the recall rows", async || {
        Some(rows(&world.deployment.db, 0..100).await)
            .filter(|rows| rows.values().all(|&count| count == 2))
    });
    assert_eq!(rows.await.len() as u64, delivered(&recalled));
    assert_eq!(world.inbox(0).await, ["recall"]);
    let events = world
        .deployment
        .events_until(topics::BROADCAST_EVENTS, |it| it["state"] == "recalled")
        .await;
    assert_eq!(events.last().unwrap()["progress"], recalled["progress"]);
}

#[tokio::test]
async fn the_brake_holds_every_broadcast_and_the_list_is_filtered_and_paged() {
    let world = World::start().await;
    let brake = async |paused| {
        world
            .api
            .send("PUT", "/v1/sending", &json!({"paused": paused}))
            .await
            .expect(200)
    };
    assert_eq!(brake(true).await, json!({"paused": true, "rate": null}));
    let mass = world
        .post(&with(
            broadcast(users([7]), "mass"),
            json!({"biz_code": "Sale"}),
        ))
        .await;
    let all = world
        .post(&with(
            broadcast(json!({"all": true}), "all"),
            json!({"biz_code": "sale"}),
        ))
        .await;
    let other = with(broadcast(users([8]), "other"), json!({"sender_id": 2}));
    let other = id(&world
        .api
        .post_keyed("/v1/broadcasts", "k", &other)
        .await
        .expect(202));
    world.reaches(&mass, "sending").await;
    world.reaches(&other, "sending").await;
    world.act(&other, "cancel").await;

    let list = async |query: &str| {
        world
            .api
            .get(&format!("/v1/broadcasts?{query}"))
            .await
            .expect(200)
    };
    let ids = |page: &Value| {
        page["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(id)
            .collect::<Vec<_>>()
    };
    for (query, only) in [
        ("state=scheduled", &all),
        ("biz_code=Sale", &mass),
        ("sender_id=2", &other),
        ("idempotency_key=k", &other),
    ] {
        assert_eq!(ids(&list(query).await), [only.as_str()], "{query}");
    }
    let first = list("limit=2").await;
    let second = list(&format!(
        "limit=2&cursor={}",
        first["next_cursor"].as_str().unwrap()
    ))
    .await;
    assert_eq!(
        [ids(&first), ids(&second)].concat(),
        [other, all.clone(), mass.clone()]
    );
    assert_eq!(
        (&second["next_cursor"], world.inbox(7).await.len()),
        (&Value::Null, 0)
    );

    brake(false).await;
    world.reaches(&mass, "completed").await;
    world.reaches(&all, "live").await;
    world.assert_one_each([7]).await;
}
