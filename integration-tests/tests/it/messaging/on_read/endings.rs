//! How a send on read ends: by a cancel, a recall or its expiry.

use super::*;

#[tokio::test]
async fn r3_a_cancel_among_readers_leaves_a_report_that_matches_their_inboxes() {
    let world = World::start().await;
    let id = world.offer(&broadcast(users(1000..2000), "hurry")).await;
    let reads = stream::iter(1000..2000)
        .map(|user| world.inbox(user))
        .buffered(50)
        .count();
    let cancel = async {
        world.delivers_at_least(&id, 100).await;
        world.act(&id, "cancel").await;
    };
    tokio::join!(reads, cancel);

    let cancelled = world.reaches(&id, "cancelled").await;
    let inboxes = stream::iter(1000..2000)
        .map(|user| world.inbox(user))
        .buffered(50);
    let holders = inboxes.concat().await.len() as u64;
    assert!(holders < 1000, "the cancel came too late to show anything");
    assert_eq!(
        cancelled["progress"],
        progress(holders, 0, 0, 1000 - holders)
    );
    assert_eq!(world.audit(&id).await["exactly_once"], holders);
}

#[tokio::test]
async fn r4_a_recall_reaches_those_who_came_and_no_others() {
    let mut world = World::start().await;
    // Those who come are no prefix of their shards.
    let members = (0..40).map(|it| it / 2 * 100 + it % 2 + 3);
    let (came, stayed_away): (Vec<u64>, Vec<u64>) =
        members.clone().partition(|it| it / 100 % 2 == 1);
    let mut devices = join_all(members.clone().map(|user| Device::synced(user, &world.api))).await;
    world.block(103, 1).await;
    let id = world.offer(&broadcast(users(members), "oops")).await;
    for device in devices.iter_mut().filter(|it| came.contains(&it.user)) {
        assert_eq!(
            device.sync(&world.api).await.len(),
            usize::from(device.user != 103)
        );
    }

    world.writer.kill();
    assert_eq!(
        world.act(&id, "recall").await["progress"],
        progress(19, 0, 1, 20)
    );
    assert_eq!(
        (world.unread(104).await, world.inbox(104).await),
        (json!(0), vec![])
    );
    until("its packets", async || {
        world.deployment.count(topics::PACKETS).await > 0
    })
    .await;
    world.planner.kill();
    tokio::join!(world.planner.restart(), world.writer.restart());
    until("the recall's end", async || {
        world
            .query::<bool>("SELECT recalling FROM broadcasts")
            .await
            == [false]
    })
    .await;
    for device in &mut devices {
        let had_it = !stayed_away.contains(&device.user) && device.user != 103;
        assert_eq!(
            texts(&device.sync(&world.api).await),
            &["recall"][..usize::from(had_it)]
        );
    }
    assert_eq!(
        [world.status(&id, 104).await, world.status(&id, 4).await],
        ["recalled", "stopped"]
    );
}

#[tokio::test]
async fn r5_r6_at_expiry_readers_keep_it_and_the_rest_can_be_sent_to() {
    let mut world = World::start().await;
    let expires_at = from_now(15);
    let body = with(
        broadcast(users((7..1000).step_by(100)), "first"),
        json!({"expires_at": expires_at}),
    );
    let id = world.offer(&body).await;
    world.planner.kill();
    come(&world, [307, 807]).await;
    let recipients = json!({"recipients_of": id});
    world
        .api
        .post("/v1/broadcasts", &broadcast(recipients.clone(), "early"))
        .await
        .problem(422, "invalid");

    until("its time", async || Timestamp::now() > expires_at).await;
    assert_eq!(world.inbox(7).await, [""; 0], "expiry needs no planner");
    world.planner.restart().await;
    assert_eq!(
        world.reaches(&id, "completed").await["progress"],
        progress(2, 0, 0, 8)
    );
    assert_eq!(
        (world.inbox(307).await, world.status(&id, 7).await),
        (vec!["first".to_owned()], json!("stopped"))
    );
    let mut events = world
        .deployment
        .events_until(topics::BROADCAST_EVENTS, |it| it["state"] == "completed")
        .await;
    // The planner may have been killed between publishing an event and noting that it had.
    events.sort_by_key(|event| event["version"].as_u64());
    events.dedup();
    assert_eq!(
        Vec::from_iter(events.iter().map(|it| &it["state"])),
        ["planning", "live", "completed"]
    );
    assert_eq!(events[2]["progress"], progress(2, 0, 0, 8));

    world
        .deliver(&broadcast(
            json!({"difference": [{"targeted_by": id}, recipients]}),
            "second",
        ))
        .await;
    world.assert_one_each((7..1000).step_by(100)).await;
}
