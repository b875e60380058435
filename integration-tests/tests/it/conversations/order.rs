//! Each member gets what was sent while they were one, once and in one order, whatever goes wrong.

use super::*;
use crate::messaging::retention::expire;

#[tokio::test]
async fn n2_what_a_member_missed_stays_missed_when_its_keys_are_repeated() {
    let world = World::spread().await;
    let group = world.group(&[7, 57]).await;
    let before = world.chat(7, group, "before").await;
    world
        .member("DELETE", group, 57, Some(57))
        .await
        .expect(204);
    let send_ten = async || {
        let texts = (0..10).map(|number| number.to_string()).collect_vec();
        let replies = join_all(texts.iter().map(|text| world.try_chat(7, group, text))).await;
        replies.iter().map(|reply| reply.expect(201)).collect_vec()
    };
    let missed = send_ten().await;
    world.rewrite(7, &before, "edited").await.expect(200);
    world.member("PUT", group, 57, None).await.expect(204);
    assert_eq!(send_ten().await, missed);
    world
        .rewrite(7, &id(&missed[0]), "edited too")
        .await
        .expect(200);
    world
        .react(7, &id(&missed[1]), Some("👍"))
        .await
        .expect(204);
    world.unsend(7, &id(&missed[2])).await.expect(204);

    assert_eq!(
        world.transcript(57, group).await,
        ["created 7 57", "edited", "left 57", "added 57"]
    );
    assert_eq!(world.unread(57).await, 1);
    assert_eq!(Device::new(57).sync(&world.api).await.len(), 4);
    world
        .api
        .post_keyed("/v1/messages", "2", &message(7, group, "another text"))
        .await
        .problem(409, "idempotency_conflict");
}

#[tokio::test]
async fn n3_a_locked_shard_falls_behind_alone_and_its_member_gets_what_came_before_their_removal() {
    let locks = [
        "LOCK TABLES inbox_09 WRITE",
        "SELECT 1 FROM shard_clocks WHERE shard = 9 FOR UPDATE",
    ];
    let world = World::spread().await;
    for lock in locks {
        let group = world.group(&[7, 8, 9, 57]).await;
        world.await_outboxes().await;
        let lock = world.hold(lock).await;
        world.chat(7, group, "before").await;
        world.member("DELETE", group, 9, None).await.expect(204);
        world.chat(57, group, "after").await;
        let all = ["created 7 8 9 57", "before", "removed 9", "after"];
        for user in [8, 57] {
            until("the other members", async || {
                world
                    .messages_so_far(user, group)
                    .await
                    .iter()
                    .map(text_of)
                    .eq(all)
            })
            .await;
        }
        until("the gauge", async || {
            world.dm.metric("fanfare_event_outbox_lag_seconds").await > 0.0
        })
        .await;
        drop(lock);
        assert_eq!(world.transcript(9, group).await, all[..3]);
    }
}

#[tokio::test]
async fn past_its_backlog_a_group_refuses_sends_and_edits_and_still_lets_members_leave() {
    let world = World::start().await;
    let group = world.group(&[7, 8, 9]).await;
    world.await_outboxes().await;
    let lock = world.hold("LOCK TABLES inbox_09 WRITE").await;
    let mut sent = Vec::new();
    for _ in 0..20 {
        sent.extend(join_all((0..50).map(|_| world.chat(7, group, "more"))).await);
    }
    world
        .rewrite(7, &sent[0], "edited")
        .await
        .problem(503, "overloaded");
    world
        .try_chat(7, group, "too much")
        .await
        .problem(503, "overloaded");
    world.member("DELETE", group, 8, Some(8)).await.expect(204);
    drop(lock);
    assert_eq!(world.transcript(9, group).await.len(), 1002);
    let own = world
        .api
        .get(&format!("/v1/users/7/messages/{}", sent[0]))
        .await;
    assert_eq!(text_of(&own.expect(200)), "more");
    world.try_chat(7, group, "too much").await.expect(201);
}

#[tokio::test]
async fn n4_all_see_one_order_though_fifty_send_at_once_and_a_replica_is_killed() {
    let mut world = World::spread().await;
    let other = world.deployment.start("dm-api", &[]).await;
    let members = (25..75).collect_vec();
    let group = world.group(&members).await;
    let mut devices = join_all([25, 49, 74].map(|user| Device::synced(user, &world.api))).await;
    let (replicas, sent) = (
        [world.api.clone(), other.api.clone()],
        std::cell::Cell::new(0),
    );
    let talk = async |&user: &u64| {
        for number in 0..6 {
            let text = format!("{user}-{number}");
            for api in replicas.iter().cycle().skip(user as usize % 2) {
                let request = api
                    .request("POST", "/v1/messages")
                    .header("Idempotency-Key", &text);
                if Reply::try_to(request.json(&message(user, group, &text)))
                    .await
                    .is_ok_and(|reply| reply.status == 201)
                {
                    break;
                }
            }
            sent.set(sent.get() + 1);
        }
    };
    let kill = async {
        until("some to be sent", async || sent.get() >= 60).await;
        world.dm.kill();
    };
    tokio::join!(join_all(members.iter().map(talk)), kill);
    world.api = other.api.clone();

    let order = world.transcript(25, group).await.split_off(1);
    assert_eq!((order.len(), order.iter().unique().count()), (300, 300));
    for &user in &members {
        assert_eq!(world.transcript(user, group).await[1..], order);
    }
    for device in &mut devices {
        assert_eq!(
            device
                .sync(&world.api)
                .await
                .iter()
                .map(text_of)
                .filter(|text| text.contains('-'))
                .collect_vec(),
            order
        );
    }
}

#[tokio::test]
async fn a_restore_undoes_no_removal_and_later_messages_and_edits_reach_the_other_server() {
    let mut world = World::spread().await;
    let (group, ended) = (
        world.group_on(false, 7).await,
        world.group_on(false, 7).await,
    );
    for user in [57, 58] {
        world.member("PUT", group, user, None).await.expect(204);
    }
    let sent = world.chat(7, group, "first").await;
    world.await_outboxes().await;
    let dump = world.dump().await;
    world.rewrite(7, &sent, "lost edit").await.expect(200);
    world.try_chat(7, group, "repeated").await.expect(201);
    world.member("DELETE", group, 58, Some(7)).await.expect(204);
    world
        .api
        .call("DELETE", &format!("/v1/groups/{ended}"))
        .await
        .expect(204);
    world.await_outboxes().await;
    world.dm.stop().await;
    world.load(dump).await;
    world.dm.restart().await;

    until("the journal", async || {
        world.all_of("/v1/users/7/groups").await.len() == 1
            && world.roles(group).await == "7 owner, 57 member"
    })
    .await;
    world.try_chat(7, group, "repeated").await.expect(201);
    let lost_revision: Vec<u32> = world
        .deployment
        .cluster()
        .shard(fanfare_model::Shard(57))
        .all(Deployment::raw("SELECT MAX(revision) FROM chat_messages"))
        .await
        .unwrap();
    let sent_at = crate::messaging::time(&world.messages(7, group).await[3]["sent_at"]);
    // No real restore takes under a second.
    until("a second to pass", async || {
        fanfare_model::Timestamp::now().since(sent_at).as_secs() >= lost_revision[0].into()
    })
    .await;
    world.rewrite(7, &sent, "new edit").await.expect(200);
    world.chat(7, group, "new").await;
    assert_eq!(
        world.transcript(57, group).await[2..],
        ["new edit", "repeated", "removed 58", "new"]
    );
    assert_eq!(
        world.transcript(58, group).await.last().unwrap(),
        "removed 58"
    );
}

#[tokio::test]
async fn retention_takes_a_groups_copies_with_their_reactions_and_its_records() {
    let mut deployment = Deployment::new().await;
    deployment
        .set("FANFARE_INBOX_RETENTION", "14d")
        .set("FANFARE_HOUSEKEEPING_INTERVAL", "200ms");
    let world = World::of(deployment).await;
    let group = world.group(&[7, 107, 207]).await;
    let old = world.chat(7, group, "old").await;
    world.react(107, &old, Some("👍")).await.expect(204);
    world.member("DELETE", group, 207, None).await.expect(204);
    assert_eq!(world.transcript(107, group).await.len(), 3);
    world
        .execute("UPDATE group_messages SET sent_at = 1; UPDATE former_members SET left_at = 1")
        .await;
    expire(&world.deployment.db, 7, "TRUE").await;
    for table in [
        "chat_messages",
        "reactions",
        "group_messages",
        "former_members",
    ] {
        until(table, async || {
            world
                .query::<u8>(format!("SELECT 1 FROM {table}"))
                .await
                .is_empty()
        })
        .await;
    }
    world.chat(7, group, "new").await;
    assert_eq!(world.transcript(107, group).await, ["new"]);
    assert_eq!(world.unread(107).await, 1);
}
