//! Keeping strangers out.

use super::*;

impl World {
    async fn totals(&self, user: u64) -> [Value; 2] {
        let mut totals = self
            .api
            .get(&format!("/v1/users/{user}/unread"))
            .await
            .expect(200);
        ["total", "requests"].map(|name| totals[name].take())
    }
}

#[tokio::test]
async fn n6_three_of_a_strangers_ten_arrive_silently_and_a_report_outlives_their_unsend() {
    let world = World::spread().await;
    world.prefer(7, "followed").await;
    let mut device = Device::synced(7, &world.api).await;
    let texts = (0..10).map(|number| format!("spam {number}")).collect_vec();
    let replies = join_all(texts.iter().map(|text| world.try_chat(57, 7, text))).await;
    let (arrived, refused): (Vec<_>, Vec<_>) = texts
        .iter()
        .zip(replies)
        .partition(|(_, reply)| reply.status == 201);
    assert_eq!(arrived.len(), 3);
    refused
        .iter()
        .for_each(|(_, reply)| drop(reply.problem(403, "awaiting_acceptance")));
    let (text, first) = (arrived[0].0, id(&arrived[0].1.expect(201)));
    assert_eq!(
        world.hints_about(&first, 2).await,
        kinds([(7, "request"), (57, "sent")])
    );
    assert_eq!(id(&world.try_chat(57, 7, text).await.expect(201)), first);
    world
        .react(57, &first, Some("👋"))
        .await
        .problem(403, "awaiting_acceptance");
    assert_eq!(device.sync(&world.api).await[0]["folder"], "requests");
    assert_eq!(world.totals(7).await, [0, 1]);
    assert!(world.all_of("/v1/users/7/conversations").await.is_empty());
    assert_eq!(
        world
            .all_of("/v1/users/7/conversations?folder=requests")
            .await[0]["unread"],
        3
    );

    let report = id(&world.report(7, &first).await.expect(201));
    world.unsend(57, &first).await.expect(204);
    assert_eq!(id(&world.report(7, &first).await.expect(201)), report);
    let report = world
        .api
        .get(&format!("/v1/reports/{report}"))
        .await
        .expect(200);
    assert_eq!(
        &text_of(report["messages"].as_array().unwrap().last().unwrap()),
        text
    );
    // Neither an unsend nor a clearing gives the stranger another place.
    world.clear(7, 57).await;
    world
        .try_chat(57, 7, "again")
        .await
        .problem(403, "awaiting_acceptance");
    assert_eq!(world.totals(7).await, [0, 0]);

    world.chat(7, 57, "who is this?").await;
    world.try_chat(57, 7, "again").await.expect(201);
    assert_eq!(world.totals(7).await, [1, 0]);
}

#[tokio::test]
async fn only_strangers_are_turned_away() {
    let world = World::spread().await;
    world.chat(1, 7, "from before").await;
    world.chat(7, 2, "to before").await;
    world.clear(7, 2).await;
    assert_eq!(
        world.api.get("/v1/users/7/preferences").await.expect(200)["messages_from"],
        "everyone"
    );
    world.prefer(7, "nobody").await;
    world.chat(7, 53, "written to").await;
    world
        .api
        .call("PUT", "/v1/users/54/followers/7")
        .await
        .expect(204);
    world.set(7, 55, json!({"folder": "inbox"})).await;
    for known in [1, 2, 53, 54, 55, 7] {
        world.try_chat(known, 7, "hello").await.expect(201);
    }
    world
        .try_chat(56, 7, "hello")
        .await
        .problem(403, "not_accepting");
    let said = async |sender, stranger: bool| {
        world
            .api
            .post_keyed(
                "/v1/messages",
                "said",
                &with(message(sender, 7, "hi"), json!({"stranger": stranger})),
            )
            .await
    };
    said(54, true).await.problem(403, "not_accepting");
    assert_eq!(
        said(56, false).await.expect(201),
        said(56, true).await.expect(201)
    );
    world
        .deliver(&with(
            broadcast(users([7]), "news"),
            json!({"sender_id": 99}),
        ))
        .await;
    assert_eq!(world.totals(7).await, [8, 0]);
    let made = world
        .api
        .post("/v1/groups", &json!({"owner_id": 99, "member_ids": [7]}))
        .await
        .expect(201);
    assert_eq!(made["not_added"], json!(["7"]));
    world
        .api
        .send(
            "PATCH",
            "/v1/users/7/conversations/1",
            &json!({"folder": "requests"}),
        )
        .await
        .problem(422, "invalid");
}

#[tokio::test]
async fn a_strangers_group_is_a_request_and_counts_against_their_day() {
    let mut deployment = Deployment::new().await;
    deployment.set("FANFARE_REQUESTS_PER_DAY", 3);
    let (world, _) = World::in_two_databases(deployment).await;
    join_all((1..=6).map(|user| world.prefer(user, "followed"))).await;
    let group = world.group(&[57, 1]).await;
    let pitch = world.chat(57, group, "pitch").await;
    assert_eq!(
        world.hints_about(&pitch, 2).await,
        kinds([(1, "request"), (57, "sent")])
    );
    assert_eq!(world.totals(1).await, [0, 1]);
    let is_for_member = |hint: &Value| hint["user_ids"] == json!(["1"]);
    let is_filing = |hint: &Value| is_for_member(hint) && hint["kind"] == "settings";
    let hints = world
        .deployment
        .events_until(topics::INBOX_NOTIFICATIONS, is_filing)
        .await;
    for hint in hints.iter().filter(|hint| is_for_member(hint)) {
        assert_eq!(hint["group_id"], group.to_string(), "{hint}");
    }

    let replies = join_all((2..=5).map(|user| world.try_chat(57, user, "hello"))).await;
    assert_eq!(
        replies
            .iter()
            .map(|reply| reply.status)
            .sorted()
            .collect_vec(),
        [201, 201, 429, 429]
    );
    world
        .member("PUT", group, 6, Some(57))
        .await
        .problem(429, "too_many_requests");
    assert_eq!(world.totals(6).await, [0, 0]);

    world.chat(1, group, "tell me more").await;
    assert_eq!(world.totals(1).await, [1, 0]);
}
