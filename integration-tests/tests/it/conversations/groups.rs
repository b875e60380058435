//! Making and changing groups.

use super::*;

#[tokio::test]
async fn a_group_is_made_once_and_is_a_peer_like_any_other() {
    let world = World::spread().await;
    world.block(9, 7).await;
    world.set_state(59, "closed").await.expect(200);
    let body =
        json!({"owner_id": 7, "member_ids": [57, 9, 8, 59, 8], "name": "Hikers", "data": {"a": 1}});
    let made = join_all((0..4).map(|_| world.api.post_keyed("/v1/groups", "k", &body))).await;
    let first = made[0].expect(201);
    assert!(made.iter().all(|reply| reply.expect(201) == first));
    assert_eq!(
        (&first["not_added"], &first["name"]),
        (&json!(["9", "59"]), &json!("Hikers"))
    );
    let other = with(body, json!({"name": "Other"}));
    world
        .api
        .post_keyed("/v1/groups", "k", &other)
        .await
        .problem(409, "idempotency_conflict");
    let group: u64 = id(&first).parse().unwrap();
    assert!(group >> 63 == 1);
    assert_eq!(world.roles(group).await, "7 owner, 57 member, 8 member");
    assert_eq!(
        world.all_of("/v1/users/57/groups").await,
        [json!({"group_id": first["id"], "role": "member"})]
    );
    assert!(
        world
            .deployment
            .cli(&["group", &id(&first)])
            .await
            .contains("57  member")
    );

    world.block(57, 7).await;
    world.set(8, group, json!({"muted": true})).await;
    let hello = with(message(7, group, "hello"), json!({"client_ref": "mine"}));
    let sent = id(&world.api.post("/v1/messages", &hello).await.expect(201));
    assert_eq!(
        world.hints_about(&sent, 3).await,
        kinds([(7, "sent"), (8, "muted"), (57, "message")])
    );
    for (user, unread) in [(7, 0), (57, 1)] {
        let conversation = world
            .all_of(&format!("/v1/users/{user}/conversations"))
            .await
            .remove(0);
        let last = &conversation["last_message"];
        assert_eq!(
            [
                &conversation["group"],
                &last["group"],
                &conversation["unread"]
            ],
            [&json!(true), &json!(true), &json!(unread)]
        );
        assert_eq!(last["client_ref"].is_string(), user == 7);
    }
    let created = world.messages(8, group).await.remove(0);
    assert_eq!(created["sender_id"], first["id"]);
    assert_eq!(
        created["parts"],
        json!([{"type": "group_change", "data": {"change": "created", "user_ids": ["7", "57", "8"], "by": "7"}}])
    );

    world
        .try_chat(9, group, "outsider")
        .await
        .problem(403, "not_member");
    world
        .try_chat(group, 7, "from a group")
        .await
        .problem(422, "invalid");
    world
        .api
        .post(
            "/v1/broadcasts",
            &with(broadcast(users([7]), "no"), json!({"sender_id": group})),
        )
        .await
        .problem(422, "invalid");
    let forged = with(message(7, group, ""), json!({"parts": created["parts"]}));
    world
        .api
        .post("/v1/messages", &forged)
        .await
        .problem(422, "invalid");
    // A user's id may have its top bit set too.
    world.chat(group ^ 1, group ^ 2, "between users").await;
    assert_eq!(
        world.transcript(group ^ 2, group ^ 1).await,
        ["between users"]
    );
}

#[tokio::test]
async fn the_roles_apply_to_a_change_by_a_user() {
    let world = World::spread().await;
    let group = world.group(&[1, 2, 3, 54]).await;
    let path = format!("/v1/groups/{group}");
    let give = async |user: u64, role: &str, by: u64| {
        world
            .api
            .send(
                "PUT",
                &format!("{path}/members/{user}?by={by}"),
                &json!({"role": role}),
            )
            .await
    };
    let rename = async |by: u64| {
        world
            .api
            .send("PATCH", &format!("{path}?by={by}"), &json!({"name": "New"}))
            .await
    };
    give(3, "admin", 1).await.expect(204);
    for refused in [
        give(2, "admin", 3).await,
        rename(2).await,
        rename(99).await,
        world.member("PUT", group, 5, Some(2)).await,
        world.member("DELETE", group, 54, Some(2)).await,
        world.member("DELETE", group, 1, Some(3)).await,
        world.api.call("DELETE", &format!("{path}?by=3")).await,
    ] {
        refused.problem(403, "not_allowed");
    }
    give(1, "member", 1).await.problem(422, "invalid");
    world.block(6, 3).await;
    world
        .member("PUT", group, 6, Some(3))
        .await
        .problem(403, "blocked");
    assert_eq!(rename(3).await.expect(200)["name"], "New");
    world.member("DELETE", group, 54, Some(3)).await.expect(204);
    world.member("PUT", group, 54, Some(3)).await.expect(204);
    world.member("DELETE", group, 2, Some(2)).await.expect(204);
    world
        .member("PUT", group, 2, Some(1))
        .await
        .problem(403, "not_allowed");
    world.member("PUT", group, 2, None).await.expect(204);
    world.member("DELETE", group, 1, Some(1)).await.expect(204);
    assert_eq!(world.roles(group).await, "3 owner, 54 member, 2 member");
    give(2, "owner", 3).await.expect(204);
    assert_eq!(world.roles(group).await, "3 admin, 54 member, 2 owner");

    world
        .api
        .call("DELETE", &format!("{path}?by=2"))
        .await
        .expect(204);
    world.api.get(&path).await.problem(404, "not_found");
    world
        .try_chat(3, group, "too late")
        .await
        .problem(403, "not_member");
    assert_eq!(
        world.transcript(3, group).await,
        [
            "created 1 2 3 54",
            "role 3",
            "details",
            "removed 54",
            "added 54",
            "left 2",
            "added 2",
            "left 1",
            "role 3",
            "role 2 3",
            "ended"
        ]
    );
    assert_eq!(world.unread(3).await, 0);
}

#[tokio::test]
async fn a_group_has_256_members_at_most_and_each_gets_the_largest_message() {
    let world = World::spread().await;
    let too_many = json!({"owner_id": 1, "member_ids": Vec::from_iter(2..=257)});
    assert_eq!(
        world
            .api
            .post("/v1/groups", &too_many)
            .await
            .problem(422, "invalid")["field"],
        "member_ids"
    );
    let long = json!({"owner_id": 1, "name": "x".repeat(256)});
    assert_eq!(
        world
            .api
            .post("/v1/groups", &long)
            .await
            .problem(422, "invalid")["field"],
        "name"
    );

    let group = world.group(&Vec::from_iter(1..=255)).await;
    let added = join_all((300..305).map(|user| world.member("PUT", group, user, None))).await;
    assert_eq!(
        added
            .iter()
            .map(|reply| reply.status)
            .sorted()
            .collect_vec(),
        [204, 409, 409, 409, 409]
    );
    let largest = "x".repeat(65_000);
    world.chat(1, group, &largest).await;
    for user in [2, 99, 255] {
        assert!(world.transcript(user, group).await.last() == Some(&largest));
    }
}

#[tokio::test]
async fn queued_messages_reach_a_group_unless_they_are_unsent_or_refused() {
    let world = World::spread().await;
    let group = world.group(&[7, 57]).await;
    let offer = id(&world
        .deliver(&with(
            broadcast(users([7]), "offer"),
            json!({"sender_id": 57}),
        ))
        .await);
    world.hold_the_queue().await;
    let regretted = id(&world
        .enqueue("regretted", &message(7, group, "regretted"))
        .await
        .expect(202));
    world.unsend(7, &regretted).await.expect(204);
    world
        .enqueue("outsider", &message(8, group, "outsider"))
        .await
        .expect(202);
    world
        .enqueue("kept", &message(7, group, "kept"))
        .await
        .expect(202);
    world
        .enqueue(
            "answer",
            &with(message(7, 57, "answer"), json!({"reply_to": offer})),
        )
        .await
        .expect(202);
    world.brake(false).await;
    until("the queue", async || {
        world.transcript(57, group).await.len() > 1 && world.unread(57).await == 2
    })
    .await;
    assert_eq!(world.transcript(57, group).await, ["created 7 57", "kept"]);
    let letters = world
        .deployment
        .records_until(topics::DEAD_LETTERS, |_| true)
        .await;
    assert!(String::from_utf8_lossy(&letters[0].value).contains("outsider"));
}

#[tokio::test]
async fn a_key_that_waits_in_the_queue_is_taken() {
    let world = World::spread().await;
    let group = world.group(&[7, 57]).await;
    world.hold_the_queue().await;
    world
        .enqueue("key", &message(7, group, "first"))
        .await
        .expect(202);
    let other = world
        .api
        .post_keyed("/v1/messages", "key", &message(7, group, "second"))
        .await;
    other.problem(409, "idempotency_conflict");
}
