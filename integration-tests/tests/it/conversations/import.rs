//! Moving in with groups, replies, reactions, edits and settings.

use fanfare_testkit::eventually;

use super::*;
use crate::accounts::line;

#[tokio::test]
async fn history_comes_with_groups_replies_reactions_and_edits_in_any_order() {
    let world = World::spread().await;
    let group = world.group(&[7, 57]).await;
    let thumbs = json!([{"user_id": "57", "reaction": "👍"}]);
    let lines = [
        with(
            line(57, group, "answer", 10),
            json!({"reply_to_key": "question", "unread": true}),
        ),
        with(
            line(7, 57, "and another thing", 20),
            json!({"reply_to_key": "first", "edited_at": "2020-01-01T00:00:00Z"}),
        ),
        with(
            line(7, 57, "to what has gone", 15),
            json!({"reply_to_key": 404}),
        ),
        // Far enough apart to be in different batches.
        with(
            line(99, group, "question", 30),
            json!({"reactions": thumbs}),
        ),
        with(line(7, 57, "first", 40), json!({"reactions": thumbs})),
    ];
    let filler = (0..5000)
        .map(|number| line(1, 2, &number.to_string(), 60))
        .join("\n");
    let file = format!(
        "{}\n{filler}\n{}",
        lines[..3].iter().join("\n"),
        lines[3..].iter().join("\n")
    );
    assert_eq!(
        world.import("", file.clone()).await.expect(200)["added"],
        5005
    );
    world.member("PUT", group, 8, None).await.expect(204);
    assert_eq!(world.import("", file).await.expect(200)["added"], 0);
    assert_eq!(world.transcript(8, group).await, ["added 8"]);

    for (user, peer) in [(7, 57), (57, 7)] {
        let (pair, all) = (
            world.messages(user, peer).await,
            world.messages(user, group).await,
        );
        assert_eq!(
            [&pair[0]["reactions"], &all[0]["reactions"]],
            [&thumbs, &thumbs]
        );
        assert_eq!(
            [&pair[1]["reply_to"], &all[1]["reply_to"]],
            [&pair[0]["id"], &all[0]["id"]]
        );
        assert_eq!(
            [&pair[1]["edited_at"], &all[1]["group"]],
            [&json!("2020-01-01T00:00:00Z"), &json!(true)]
        );
        assert!(pair[2]["reply_to"].is_string());
    }
    assert_eq!([world.unread(7).await, world.unread(57).await], [1, 0]);
    let all = world.messages(7, group).await;
    world.react(57, &id(&all[0]), None).await.expect(204);
    world.unsend(57, &id(&all[1])).await.expect(204);
    let all = world.messages(7, group).await;
    assert_eq!((all.len(), &all[0]["reactions"]), (3, &Value::Null));

    let outsider = with(line(7, 8, "odd", 5), json!({"reactions": thumbs}));
    assert_eq!(
        world
            .import("", outsider.to_string())
            .await
            .problem(422, "invalid")["field"],
        "reactions"
    );

    an_unsend_reaches_a_member_whose_imported_copy_comes_after_it(&world).await;
}

async fn an_unsend_reaches_a_member_whose_imported_copy_comes_after_it(world: &World) {
    let group = world.group(&[7, 57]).await;
    let before = world.transcript(7, group).await;
    // An import needs the member's view, and an unsend does not.
    let lock = world
        .hold("SELECT 1 FROM inbox_views WHERE user_id = 7 FOR UPDATE")
        .await;
    let unsend_meanwhile = async {
        let senders_copy = async || {
            let mut messages = world.messages(57, group).await.into_iter();
            messages.find(|message| text_of(message) == "regretted")
        };
        let regretted = id(&eventually("the sender's copy", senders_copy).await);
        world.unsend(57, &regretted).await.expect(204);
        world.await_outboxes().await;
        drop(lock);
    };
    let file = line(57, group, "regretted", 5).to_string();
    let (imported, ()) = tokio::join!(world.import("", file), unsend_meanwhile);
    imported.expect(200);
    assert_eq!(world.transcript(7, group).await, before);
}

#[tokio::test]
async fn imported_settings_never_undo_a_live_call() {
    let world = World::spread().await;
    let unread =
        |sender, text, minutes| with(line(sender, 7, text, minutes), json!({"unread": true}));
    let settings = |peer: u64, more| {
        with(
            json!({"record": "settings", "user_id": 7, "peer_id": peer}),
            more,
        )
    };
    world.set(7, 1, json!({"muted": false})).await;
    world.set(7, 2, json!({"folder": "inbox"})).await;
    let file = [
        unread(1, "read", 30),
        unread(1, "unread", 10),
        unread(2, "accepted", 10),
        unread(3, "request", 10),
        unread(4, "muted", 10),
        settings(
            1,
            json!({"muted": true, "pinned": true, "read_at": line(1, 7, "", 20)["sent_at"]}),
        ),
        settings(2, json!({"folder": "requests"})),
        settings(3, json!({"folder": "requests"})),
        settings(4, json!({"muted": true})),
    ];
    world.import("", file.iter().join("\n")).await.expect(200);
    assert_eq!(
        world.import("", file.iter().join("\n")).await.expect(200)["added"],
        0
    );
    assert_eq!(
        world.api.get("/v1/users/7/unread").await.expect(200),
        json!({"total": 2, "requests": 1})
    );
    let pinned = world.all_of("/v1/users/7/conversations?pinned=true").await;
    assert_eq!((pinned.len(), &pinned[0]["muted"]), (1, &json!(false)));
    assert_eq!(
        world.hints_about(&world.chat(4, 7, "live").await, 2).await,
        kinds([(4, "sent"), (7, "muted")])
    );

    let bad = settings(1, json!({"mute": true})).to_string();
    assert!(
        world.import("", bad).await.problem(422, "invalid")["detail"]
            .as_str()
            .unwrap()
            .contains("mute")
    );
}

#[tokio::test]
async fn an_erasure_takes_back_what_was_imported_from_those_who_are_no_longer_members() {
    let world = World::spread().await;
    let group = world.group(&[7, 57]).await;
    let thumbs = json!({"reactions": [{"user_id": "99", "reaction": "👍"}]});
    let lines = [
        line(99, group, "theirs", 20),
        with(line(7, group, "ours", 10), thumbs),
    ];
    world.import("", lines.iter().join("\n")).await.expect(200);
    assert_eq!(world.transcript(57, group).await[..2], ["theirs", "ours"]);
    assert_eq!(world.transcript(99, group).await, [""; 0]);

    world.erase(99, "sent=true").await;
    world.await_outboxes().await;
    for member in [7, 57] {
        let first = &world.messages(member, group).await[0];
        assert_eq!(
            (&*text_of(first), &first["reactions"]),
            ("ours", &Value::Null)
        );
    }
}

#[tokio::test]
async fn a_conversation_that_was_answered_live_does_not_become_a_request() {
    let world = World::spread().await;
    world.chat(57, 7, "hello").await;
    world.chat(7, 57, "hello to you").await;
    let request = json!({"record": "settings", "user_id": 7, "peer_id": 57, "folder": "requests"});
    assert_eq!(
        world.import("", request.to_string()).await.expect(200)["added"],
        0
    );
}
