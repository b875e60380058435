//! A send on read that cannot be delivered just now comes late, and is never lost.

use fanfare_testkit::{Proxy, until};

use super::*;

#[tokio::test]
async fn r2_a_replica_that_has_not_heard_of_it_passes_nothing_over() {
    let world = World::with_shards_apart_from_control().await;
    world.offer(&broadcast(users([8]), "known")).await;
    let control = Proxy::to(world.deployment.setting("FANFARE_MYSQL_URL")).await;
    let behind = world
        .deployment
        .start("dm-api", &["--mysql-url", &control.url])
        .await;
    let mut device = Device::synced(7, &behind.api).await;

    control.cut();
    let id = world.offer(&broadcast(users([7]), "unheard")).await;
    world.chat(8, 7, "chat").await;
    assert_eq!(texts(&device.sync(&behind.api).await), ["chat"]);
    assert_eq!(texts(&device.sync(&world.api).await), ["unheard"]);
    control.mend();
    until("it to hear", async || {
        behind.metric("fanfare_live_sends_on_read").await == 2.0
    })
    .await;
    assert_eq!(texts(&device.sync(&behind.api).await), [""; 0]);
    assert_eq!(
        texts(&Device::new(7).sync(&behind.api).await),
        ["chat", "unheard"]
    );
    assert_eq!(delivered(&world.get(&id).await), 1);
}

#[tokio::test]
async fn a_read_is_served_while_its_shard_is_held_and_other_shards_get_theirs() {
    let world = World::start().await;
    world.chat(8, 7, "chat").await;
    let id = world.offer(&broadcast(users([7, 9]), "late")).await;
    let lock = world
        .hold("SELECT * FROM shard_clocks WHERE shard = 7 FOR UPDATE")
        .await;
    let mut device = Device::new(7);
    let (items, other) = tokio::join!(device.sync(&world.api), world.inbox(9));
    assert_eq!([texts(&items), other], [["chat"], ["late"]]);
    assert_eq!(world.dm.metric("fanfare_on_read_deferred_total").await, 1.0);
    assert_eq!(world.status(&id, 7).await, "pending");

    let release = async {
        until("another try", async || {
            world.dm.metric("fanfare_on_read_deferred_total").await > 1.0
        })
        .await;
        drop(lock);
    };
    let (items, ()) = tokio::join!(device.woken(&world.api), release);
    assert_eq!(texts(&items), ["late"]);
}

#[tokio::test]
async fn marking_read_delivers_first_and_what_comes_after_a_mark_is_unread() {
    let world = World::start().await;
    world.offer(&broadcast(users([7, 8]), "offer")).await;
    let mark_read = async |user| {
        world
            .api
            .post(
                &format!("/v1/users/{user}/conversations/1/read"),
                &json!({}),
            )
            .await
            .expect(204)
    };
    mark_read(8).await;
    assert_eq!(
        (world.inbox(8).await, world.unread(8).await),
        (vec!["offer".into(), "read".into()], json!(0))
    );

    world.brake(true).await;
    world.chat(1, 7, "newer").await;
    mark_read(7).await;
    world.brake(false).await;
    assert_eq!(world.unread(7).await, 1);
    let history = world
        .api
        .get("/v1/users/7/conversations/1/messages")
        .await
        .expect(200);
    assert_eq!(
        texts(history["items"].as_array().unwrap()),
        ["offer", "newer"]
    );
}

#[tokio::test]
async fn housekeeping_leaves_a_live_one_and_removes_all_of_a_finished_one() {
    let mut deployment = Deployment::new().await;
    deployment
        .set("FANFARE_HOUSEKEEPING_INTERVAL", "100ms")
        .set("FANFARE_BROADCAST_RETENTION", "1s");
    let mut world = World::of(deployment).await;
    let id = world.offer(&broadcast(users([7, 8]), "hi")).await;
    let sets_after_review = async |world: &World| {
        world.execute("UPDATE id_sets SET review_at = 0").await;
        let waiting = "SELECT COUNT(*) FROM id_sets WHERE review_at = 0";
        until("the review", async || {
            world.query::<u64>(waiting).await == [0]
        })
        .await;
        world.query::<u64>("SELECT COUNT(*) FROM id_sets").await[0]
    };
    assert_eq!(sets_after_review(&world).await, 1);
    let mut device = Device::synced(7, &world.api).await;

    world.writer.kill();
    world.act(&id, "recall").await;
    let is_frozen = "SELECT arrivals_set_id IS NOT NULL FROM broadcasts";
    until("its arrivals to be frozen", async || {
        world.query::<bool>(is_frozen).await == [true]
    })
    .await;
    assert_eq!(sets_after_review(&world).await, 2);
    world.writer.restart().await;
    assert_eq!(texts(&device.next(&world.api).await), ["recall"]);

    let left = "SELECT (SELECT COUNT(*) FROM arrivals) + (SELECT COUNT(*) FROM id_sets WHERE review_at IS NULL)";
    until("the clean-up", async || {
        world.query::<u64>(left).await == [0]
    })
    .await;
    assert_eq!(sets_after_review(&world).await, 0);
}

#[tokio::test]
async fn a_cursor_from_before_a_restore_passes_nothing_over() {
    let world = World::start().await;
    world.offer(&broadcast(users([7]), "again")).await;
    let device = Device::synced(7, &world.api).await;
    until("the mark", async || {
        !world
            .query::<u8>("SELECT 1 FROM reader_marks")
            .await
            .is_empty()
    })
    .await;
    world.execute("DELETE FROM inbox_07; DELETE FROM arrivals; DELETE FROM ledgers; DELETE FROM reader_marks").await;
    world.deployment.cli(&["restored"]).await;
    world.offer(&broadcast(users([8]), "later")).await;

    world
        .api
        .get(&device.path(""))
        .await
        .problem(409, "cursor_invalid");
    assert_eq!(world.inbox(7).await, ["again"]);
}
