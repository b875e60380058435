//! What an erasure does in groups.

use super::*;
use crate::accounts::tables_with;

#[tokio::test]
async fn n5_an_erased_members_messages_and_reactions_go_for_everyone_and_an_owner_has_an_heir() {
    let mut world = World::spread().await;
    let group = world.group(&[7, 8, 57, 58]).await;
    world
        .api
        .send(
            "PUT",
            &format!("/v1/groups/{group}/members/58"),
            &json!({"role": "admin"}),
        )
        .await
        .expect(204);
    let (kept, in_pair) = (
        world.chat(8, group, "kept").await,
        world.chat(8, 57, "in a pair").await,
    );
    world.chat(7, group, "the owner's").await;
    world.try_chat(57, group, "SECRET").await.expect(201);
    for (user, id, reaction) in [
        (57, &kept, "SECRET"),
        (57, &in_pair, "SECRET"),
        (7, &kept, "👍"),
    ] {
        world.react(user, id, Some(reaction)).await.expect(204);
    }
    world.delete(57, &kept).await.expect(204);
    world.member("DELETE", group, 8, Some(8)).await.expect(204);
    world.await_outboxes().await;
    let mut device = Device::synced(8, &world.api).await;

    world.erase(57, "sent=true").await;
    for server in world.deployment.cluster().servers() {
        assert_eq!(tables_with(server, "SECRET").await, [""; 0]);
    }
    let heard = device.sync(&world.api).await;
    assert_eq!(
        heard
            .iter()
            .map(|item| item["kind"].as_str().unwrap())
            .sorted()
            .collect_vec(),
        ["edit", "edit", "recall"]
    );
    world.erase(7, "").await;
    assert_eq!(world.roles(group).await, "58 owner");
    assert_eq!(
        world.transcript(58, group).await[2..],
        [
            "kept",
            "the owner's",
            "left 8",
            "removed 57",
            "removed 7",
            "role 58"
        ]
    );
    assert_eq!(
        world.messages(58, group).await[2]["reactions"],
        json!([{"user_id": "7", "reaction": "👍"}])
    );

    world
        .member("PUT", group, 57, None)
        .await
        .problem(403, "recipient_closed");
    world.pass_the_horizon().await;
    world.set_state(57, "active").await.expect(200);
    world.member("PUT", group, 57, None).await.expect(204);
    world.try_chat(57, group, "SECRET").await.expect(201);
    assert_eq!(world.transcript(57, group).await, ["added 57"]);
    assert_eq!(
        world.transcript(58, group).await.last().unwrap(),
        "added 57"
    );
}

#[tokio::test]
async fn a_closed_member_gets_nothing_until_they_are_back() {
    let world = World::start().await;
    let group = world.group(&[7, 8]).await;
    world.set_state(8, "closed").await.expect(200);
    world.chat(7, group, "missed").await;
    world.await_outboxes().await;
    world.set_state(8, "active").await.expect(200);
    world.chat(7, group, "back").await;
    assert_eq!(world.transcript(8, group).await, ["created 7 8", "back"]);
}
