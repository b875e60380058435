use fanfare_db::Executor;

use super::*;

#[tokio::test]
async fn m1_m2_what_has_been_unsent_or_deleted_stays_away_and_a_stranger_learns_nothing() {
    let (world, _far) = World::in_two_databases(Deployment::new().await).await;
    let send = async |text: &str| {
        id(&world
            .api
            .post_keyed("/v1/messages", text, &message(7, 57, text))
            .await
            .expect(201))
    };
    let (cleared, mut device) = (send("cleared").await, Device::synced(57, &world.api).await);
    world.clear(57, 7).await;
    let [deleted, edited, unsent] = [
        send("deleted").await,
        send("edited").await,
        send("unsent").await,
    ];
    assert_eq!(
        (
            texts(&device.sync(&world.api).await).join(" "),
            world.unread(57).await
        ),
        ("clear deleted edited unsent".into(), json!(3))
    );

    let (recall, _) = tokio::join!(device.woken(&world.api), world.unsend(7, &unsent));
    assert_eq!(
        recall,
        [json!({"kind": "recall", "id": unsent, "peer_id": "7", "broadcast_id": unsent})]
    );
    let conversation = world
        .api
        .get("/v1/users/57/conversations/7")
        .await
        .expect(200);
    assert_eq!(
        json!([conversation["last_message"]["id"], conversation["unread"]]),
        json!([edited, 2])
    );
    assert!(world.rewrite(7, &edited, "better").await.expect(200)["edited_at"].is_string());
    for _ in 0..2 {
        world.unsend(7, &unsent).await.expect(204);
        world.delete(57, &deleted).await.expect(204);
    }
    world
        .rewrite(7, &deleted, "still deleted")
        .await
        .expect(200);
    assert_eq!(texts(&device.sync(&world.api).await), ["better", "recall"]);

    let unknown = "01a0c3f2-5e10-7b4a-9d21-6f0e8c1b7a55";
    let nothing = world.unsend(8, unknown).await.problem(404, "not_found");
    for reply in [
        world.unsend(8, &edited).await,
        world.rewrite(8, &edited, "x").await,
        world.delete(8, &edited).await,
        world.rewrite(7, &unsent, "x").await,
    ] {
        assert_eq!(reply.problem(404, "not_found"), nothing);
    }
    world
        .rewrite(57, &edited, "x")
        .await
        .problem(403, "not_sender");
    world.rewrite(7, &edited, "").await.problem(422, "invalid");

    let texts_sent = ["cleared", "deleted", "edited", "unsent"];
    for (text, first) in texts_sent
        .into_iter()
        .zip([&cleared, &deleted, &edited, &unsent])
    {
        assert_eq!(&send(text).await, first);
    }
    let record = |text: &str| with(message(7, 57, text), json!({"idempotency_key": text}));
    world
        .deployment
        .produce(
            topics::MESSAGE_REQUESTS,
            texts_sent.into_iter().chain(["last"]).map(record),
        )
        .await;
    assert_eq!(texts(&device.next(&world.api).await), ["last"]);
    assert_eq!(world.history(57, 7).await, ["last", "better"]);
    assert_eq!(
        world.history(7, 57).await,
        ["last", "better", "still deleted", "cleared"]
    );
    assert_eq!(world.deployment.count(topics::DEAD_LETTERS).await, 0);

    world.block(57, 7).await;
    world
        .rewrite(7, &edited, "worse")
        .await
        .problem(403, "blocked");
    world.delete(7, &edited).await.expect(204);
    world.unsend(7, &edited).await.expect(204);
    assert_eq!(world.history(57, 7).await, ["last"]);
}

#[tokio::test]
async fn m3_both_copies_end_the_same_after_a_kill_between_their_servers() {
    let (mut world, far) = World::in_two_databases(Deployment::new().await).await;
    let (edited, unsent) = (
        world.chat(7, 57, "first").await,
        world.chat(7, 57, "second").await,
    );
    let mut holder = far.begin().await.unwrap();
    let hold =
        "SET SESSION wait_timeout = 600; SELECT 1 FROM shard_clocks WHERE shard = 57 FOR UPDATE";
    holder.execute(Deployment::raw(hold)).await.unwrap();

    // The last three are also half delivered when they are changed.
    let keyed = async |text| {
        world
            .api
            .insist(|api| {
                api.request("POST", "/v1/messages")
                    .header("Idempotency-Key", text)
                    .json(&message(7, 57, text))
            })
            .await
    };
    let changes = async {
        let half_delivered = fanfare_testkit::eventually("three more", async || {
            let items = Device::new(7).sync(&world.api).await;
            (items.len() == 5).then(|| {
                items
                    .into_iter()
                    .map(|it| (texts(std::slice::from_ref(&it)).remove(0), id(&it)))
            })
        });
        let ids = std::collections::HashMap::<_, _>::from_iter(half_delivered.await);
        world.delete(7, &ids["deleted"]).await.expect(204);
        tokio::join!(
            world.rewrite(7, &edited, "edited"),
            world.unsend(7, &unsent),
            world.rewrite(7, &ids["early"], "edited early"),
            world.unsend(7, &ids["never"])
        );
        std::future::pending::<()>().await
    };
    let halfway = until("five changes", async || {
        world
            .query::<u64>("SELECT COUNT(*) FROM chat_changes")
            .await
            == [5]
    });
    tokio::select! {
        _ = async { tokio::join!(keyed("early"), keyed("never"), keyed("deleted"), changes) } => unreachable!(),
        () = halfway => {}
    }
    world.dm.kill();
    holder.rollback().await.unwrap();
    world.dm.restart().await;

    let left = "SELECT (SELECT COUNT(*) FROM chat_changes) + (SELECT COUNT(*) FROM chat_outbox)";
    until("the sweep", async || world.query::<u64>(left).await == [0]).await;
    assert_eq!(world.history(7, 57).await, ["edited early", "edited"]);
    assert_eq!(
        world
            .history(57, 7)
            .await
            .into_iter()
            .sorted()
            .collect_vec(),
        ["deleted", "edited", "edited early"]
    );
}

#[tokio::test]
async fn muted_hints_are_silent_and_support_can_read_back_why_a_send_did_not_arrive() {
    let (world, _far) = World::in_two_databases(Deployment::new().await).await;
    assert_eq!(
        world.set(7, 1, json!({"muted": true})).await,
        json!({"peer_id": "1", "unread": 0, "folder": "inbox", "muted": true, "pinned": false, "seen_message_id": null, "last_message": null})
    );
    let voice = json!({"sender_id": 1, "recipient_id": 7, "parts": [{"type": "custom", "data": {"seconds": 3}}]});
    let chat = id(&world.api.post("/v1/messages", &voice).await.expect(201));
    let empty = with(voice, json!({"parts": [{"type": "custom"}]}));
    assert_eq!(
        world
            .api
            .post("/v1/messages", &empty)
            .await
            .problem(422, "invalid")["field"],
        "parts[0].data"
    );
    let sent = id(&world.deliver(&broadcast(users([7, 107]), "hi")).await);
    for (id, user, kind) in [
        (&chat, "7", "muted"),
        (&sent, "7", "muted"),
        (&sent, "107", "message"),
    ] {
        let is_it = |it: &Value| it["message_id"] == **id && it["user_ids"] == json!([user]);
        assert_eq!(
            world
                .deployment
                .events_until(topics::INBOX_NOTIFICATIONS, is_it)
                .await
                .pop()
                .unwrap()["kind"],
            kind
        );
    }
    assert_eq!([world.unread(7).await, world.unread(107).await], [0, 1]);
    world
        .api
        .post(
            "/v1/users/107/conversations/1/read",
            &json!({"receipt": true}),
        )
        .await
        .expect(204);
    assert_eq!(
        world.inbox(1).await,
        ["message"],
        "a broadcast has no receipt"
    );

    for other in [1, 57, 9] {
        world.block(7, other).await;
        world
            .api
            .call("PUT", &format!("/v1/users/7/followers/{other}"))
            .await
            .expect(204);
    }
    for relation in ["blocks", "followers"] {
        world
            .api
            .call("DELETE", &format!("/v1/users/7/{relation}/9"))
            .await
            .expect(204);
        assert_eq!(
            world
                .all_of(&format!("/v1/users/7/{relation}?limit=1"))
                .await,
            [json!({"user_id": "1"}), json!({"user_id": "57"})]
        );
        world
            .api
            .get(&format!("/v1/users/7/{relation}/57"))
            .await
            .expect(204);
        world
            .api
            .get(&format!("/v1/users/7/{relation}/9"))
            .await
            .problem(404, "not_found");
    }
    world.deliver(&broadcast(users([8]), "not for 7")).await;
    let skipped = id(&world.deliver(&broadcast(users([7]), "blocked")).await);
    let deliveries = world.all_of("/v1/users/7/deliveries?limit=1").await;
    let deliveries = deliveries
        .iter()
        .map(|it| json!([it["broadcast_id"], it["status"]]));
    assert_eq!(
        deliveries.collect_vec(),
        [json!([skipped, "blocked"]), json!([sent, "delivered"])]
    );
}
