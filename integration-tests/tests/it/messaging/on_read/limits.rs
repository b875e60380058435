//! The options that a send on read refuses, and how many can be unfinished.

use super::*;

#[tokio::test]
async fn options_that_do_not_fit_are_refused() {
    let world = World::start().await;
    let body = on_read(broadcast(users([7]), "hi"));
    for (more, field) in [
        (json!({"audience": {"all": true}}), "delivery"),
        (json!({"delivery": "later"}), "delivery"),
        (json!({"rate": 10}), "rate"),
    ] {
        let reply = world
            .api
            .post("/v1/broadcasts", &with(body.clone(), more))
            .await;
        assert_eq!(reply.problem(422, "invalid")["field"], field);
    }
    let id = id(&world
        .api
        .post_keyed("/v1/broadcasts", "k", &body)
        .await
        .expect(202));
    let immediate = world
        .api
        .post_keyed("/v1/broadcasts", "k", &broadcast(users([7]), "hi"))
        .await;
    immediate.problem(409, "idempotency_conflict");
    let path = format!("/v1/broadcasts/{id}");
    world
        .api
        .call("POST", &format!("{path}/pause"))
        .await
        .problem(409, "wrong_state");
    world
        .api
        .send("PATCH", &path, &json!({"rate": 10}))
        .await
        .problem(422, "invalid");
    world
        .api
        .get("/v1/users/7/unread?deliver=no")
        .await
        .problem(422, "invalid");
    world
        .api
        .get("/v1/users/7/unread?cache_buster=1")
        .await
        .expect(200);
}

#[tokio::test]
async fn two_hundred_can_be_unfinished_and_a_reader_gets_them_all() {
    let world = World::start().await;
    let body = on_read(broadcast(users([7]), "hi"));
    let first = id(&world
        .api
        .post_keyed("/v1/broadcasts", "k", &body)
        .await
        .expect(202));
    let posts = stream::iter(0..220).map(|_| world.api.post("/v1/broadcasts", &body));
    let replies: Vec<_> = posts.buffered(20).collect().await;
    let refused = Vec::from_iter(replies.iter().filter(|it| it.status != 202));
    assert_eq!(refused.len(), 21);
    refused[0].problem(409, "too_many_live");
    assert_eq!(
        id(&world
            .api
            .post_keyed("/v1/broadcasts", "k", &body)
            .await
            .expect(202)),
        first
    );
    let record = with(body.clone(), json!({"idempotency_key": "over"}));
    world
        .deployment
        .produce(topics::BROADCAST_REQUESTS, [record])
        .await;
    let events = world
        .deployment
        .events_until(topics::BROADCAST_EVENTS, |it| it["state"] == "rejected")
        .await;
    assert_eq!(events.last().unwrap()["error"]["code"], "too_many_live");

    until("all to be live", async || {
        world.dm.metric("fanfare_live_sends_on_read").await == 200.0
    })
    .await;
    until("all to come", async || world.unread(7).await == 200).await;
    assert_eq!(world.inbox(7).await.len(), 200);
    world.act(&first, "cancel").await;
    world.offer(&body).await;
}
