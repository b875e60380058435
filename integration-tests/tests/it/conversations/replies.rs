//! Replies and reactions.

use super::*;

#[tokio::test]
async fn a_reply_names_a_message_of_its_conversation_that_the_sender_has() {
    let world = World::spread().await;
    let (question, elsewhere) = (
        world.chat(57, 7, "question").await,
        world.chat(8, 7, "elsewhere").await,
    );
    let offer = id(&world.deliver(&broadcast(users([7]), "offer")).await);
    let reply = async |key: &str, peer, to: &str| {
        world
            .api
            .post_keyed(
                "/v1/messages",
                key,
                &with(message(7, peer, "answer"), json!({"reply_to": to})),
            )
            .await
    };
    let first = reply("a", 57, &question).await.expect(201);
    assert_eq!(world.messages(57, 7).await[1]["reply_to"], question);
    world.delete(7, &question).await.expect(204);
    assert_eq!(reply("a", 57, &question).await.expect(201), first);
    for to in [&question, &elsewhere, &offer, "no id"] {
        assert_eq!(
            reply("b", 57, to).await.problem(422, "invalid")["field"],
            "reply_to"
        );
    }
    world
        .enqueue(
            "b",
            &with(message(7, 57, "answer"), json!({"reply_to": elsewhere})),
        )
        .await
        .problem(422, "invalid");

    reply("c", 1, &offer).await.expect(201);
    let path = |user: u64| format!("/v1/users/{user}/messages/{offer}");
    assert_eq!(text_of(&world.api.get(&path(1)).await.expect(200)), "offer");
    world.api.get(&path(2)).await.problem(404, "not_found");
    world.act(&offer, "recall").await;
    world.api.get(&path(1)).await.problem(404, "not_found");
}

#[tokio::test]
async fn a_reaction_reaches_all_who_have_the_message_and_rings_only_its_author() {
    let world = World::spread().await;
    let group = world.group(&[7, 8, 57]).await;
    let (in_group, in_pair) = (
        world.chat(7, group, "to all").await,
        world.chat(7, 57, "to one").await,
    );
    world.delete(7, &in_group).await.expect(204);
    let mut device = Device::synced(8, &world.api).await;
    for (user, id) in [
        (57, &in_group),
        (57, &in_group),
        (8, &in_group),
        (57, &in_pair),
    ] {
        world.react(user, id, Some("👍")).await.expect(204);
    }
    world.await_outboxes().await;
    let items = device.sync(&world.api).await;
    assert_eq!(
        items
            .iter()
            .map(|item| item["kind"].as_str().unwrap())
            .collect_vec(),
        ["edit", "edit"]
    );
    assert_eq!(
        items[1]["reactions"],
        json!([{"user_id": "57", "reaction": "👍"}, {"user_id": "8", "reaction": "👍"}])
    );
    assert_eq!(
        (&items[1]["edited_at"], world.unread(8).await),
        (&Value::Null, json!(1))
    );
    assert_eq!(
        world.hints_about(&in_pair, 4).await,
        kinds([(7, "reaction"), (7, "sent"), (57, "edit"), (57, "message")])
    );

    world
        .react(8, &in_pair, Some("👍"))
        .await
        .problem(404, "not_found");
    for bad in ["", &"x".repeat(33)] {
        assert_eq!(
            world
                .react(57, &in_pair, Some(bad))
                .await
                .problem(422, "invalid")["field"],
            "reaction"
        );
    }
    world.set_state(8, "suspended").await.expect(200);
    world
        .react(8, &in_group, Some("🎉"))
        .await
        .problem(403, "account_suspended");
    world
        .try_chat(8, group, "suspended")
        .await
        .problem(403, "account_suspended");
    world.block(7, 57).await;
    world
        .react(57, &in_pair, Some("🎉"))
        .await
        .problem(403, "blocked");
    assert_eq!(
        world.messages(7, 57).await[0]["reactions"],
        json!([{"user_id": "57", "reaction": "👍"}])
    );
}
