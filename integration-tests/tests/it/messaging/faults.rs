//! Exactly once, whatever is killed, frozen, stopped or replayed.

use fanfare_bus::topics;
use fanfare_testkit::{Servers, until};

use super::*;

const EVERYONE: std::ops::Range<u64> = 0..30_000;

/// Slow enough to be interrupted.
async fn start_sending(world: &World) -> String {
    world
        .post(&with(
            broadcast(world.list(EVERYONE).await, "hi"),
            json!({"rate": 3000}),
        ))
        .await
}

async fn finish(world: &World, id: &str) {
    let broadcast = world.get(id).await;
    assert_eq!(
        broadcast["state"], "sending",
        "the faults came too late to show anything"
    );
    world.patch(id, json!({"rate": null})).await;
    assert_eq!(
        delivered(&world.reaches(id, "completed").await),
        EVERYONE.end
    );
    world.assert_one_each(EVERYONE).await;
    assert_eq!(world.deployment.count(topics::DEAD_LETTERS).await, 0);
}

#[tokio::test]
async fn s4_the_planner_is_killed_and_a_writer_dies_before_committing_its_offsets() {
    let mut world = World::start().await;
    world.writer.signal("TERM");
    assert!(world.writer.exited().await.success());
    let never_commits = ["--kafka-options", "auto.commit.interval.ms=3600000"];
    let mut doomed = world.deployment.start("shard-writer", &never_commits).await;
    let id = start_sending(&world).await;

    world.delivers_at_least(&id, 2000).await;
    world.planner.kill();
    let before = delivered(&world.get(&id).await);
    world.planner.restart().await;
    world.delivers_at_least(&id, before + 4000).await;
    doomed.kill();
    let written = delivered(&world.get(&id).await);
    world.writer.restart().await;

    finish(&world, &id).await;
    assert!(
        world
            .writer
            .metric("fanfare_inbox_rows_written_total")
            .await
            <= (EVERYONE.end - written) as f64
    );
    let packets = world.deployment.count(topics::PACKETS).await as f64;
    until("every packet to be replayed", async || {
        world.writer.metric("fanfare_kafka_records_total").await >= packets
    })
    .await;
    world.assert_one_each(EVERYONE).await;
}

#[tokio::test]
async fn a_standby_takes_over_from_a_frozen_planner_and_writers_rebalance() {
    let world = World::start().await;
    let id = start_sending(&world).await;
    world.delivers_at_least(&id, 1).await;
    let standby = world.deployment.start("broadcast-planner", &[]).await;
    let second_writer = world.deployment.start("shard-writer", &[]).await;
    let leads = async |planner: &Process| planner.metric("fanfare_planner_leading").await == 1.0;
    assert!(leads(&world.planner).await && !leads(&standby).await);

    world.planner.signal("STOP");
    until("the standby to lead", async || leads(&standby).await).await;
    world.planner.signal("CONT");
    until("the old leader to stand down", async || {
        !leads(&world.planner).await
    })
    .await;
    until("both writers to write", async || {
        second_writer
            .metric("fanfare_inbox_rows_written_total")
            .await
            > 0.0
    })
    .await;

    world.writer.signal("STOP");
    finish(&world, &id).await;
    world.writer.signal("CONT");
    world
        .deliver(&broadcast(users([EVERYONE.end]), "after the thaw"))
        .await;
    world.assert_one_each(0..=EVERYONE.end).await;
}

#[tokio::test]
async fn s5_mysql_stops_three_times() {
    let mysql = Servers::start(&["mysql"]);
    let world = World::of(Deployment::on(&mysql, Servers::shared()).await).await;
    let id = start_sending(&world).await;
    let mut reached = 0;
    for verb in ["kill", "stop", "kill"] {
        world.delivers_at_least(&id, reached + 2000).await;
        mysql.control(verb, "mysql").await;
        world
            .api
            .get(&format!("/v1/broadcasts/{id}"))
            .await
            .problem(503, "unavailable");
        assert!(world.dm.is_ready().await);
        mysql.control("start", "mysql").await;
        reached = world.delivers_at_least(&id, 0).await;
    }
    finish(&world, &id).await;
}

#[tokio::test]
async fn s6_a_send_posted_while_kafka_is_down_is_delivered_and_chat_goes_on() {
    let kafka = Servers::start(&["kafka"]);
    let world = World::of(Deployment::on(Servers::shared(), &kafka).await).await;
    kafka.control("kill", "kafka").await;

    let id = world.post(&broadcast(users(100..2000), "hi")).await;
    world.chat(7, 8, "still here").await;
    assert_eq!(world.inbox(8).await, ["still here"]);
    assert!(world.dm.is_ready().await);
    let queued = world
        .api
        .request("POST", "/v1/messages")
        .header("Prefer", "respond-async")
        .header("Idempotency-Key", "k");
    fanfare_testkit::Reply::to(queued.json(&message(9, 10, "refused")))
        .await
        .problem(503, "unavailable");

    kafka.control("start", "kafka").await;
    world.reaches(&id, "completed").await;
    world.assert_one_each((100..2000).chain([7, 8])).await;
    let events = world
        .deployment
        .events_until(topics::BROADCAST_EVENTS, |it| it["state"] == "completed")
        .await;
    assert_eq!(events[0]["state"], "planning");
}

#[tokio::test]
async fn s10_a_send_that_expires_while_everything_is_down_writes_nothing() {
    let mut world = World::start().await;
    world.planner.kill();
    world.writer.kill();
    let end = from_now(3);
    let id = world
        .post(&with(
            broadcast(users(0..500), "late"),
            json!({"send_at": from_now(2), "expires_at": end}),
        ))
        .await;
    world.dm.kill();
    until("the expiry to pass", async || Timestamp::now() > end).await;
    tokio::join!(
        world.dm.restart(),
        world.planner.restart(),
        world.writer.restart()
    );
    world.reaches(&id, "expired").await;
    world.assert_one_each([]).await;
}

#[tokio::test]
async fn packets_still_in_kafka_are_dropped_after_expiry_pause_cancel_and_recall() {
    let mut world = World::start().await;
    world.writer.signal("TERM");
    world.writer.exited().await;
    let mut ids = Vec::new();
    for expiry in [Some(from_now(10)), None, None, None] {
        ids.push(
            world
                .post(&with(
                    broadcast(users(0..300), "never"),
                    json!({"expires_at": expiry}),
                ))
                .await,
        );
    }
    until("the packets to be in Kafka", async || {
        world.deployment.count(topics::PACKETS).await >= 400
    })
    .await;
    for (id, action) in ids[1..].iter().zip(["pause", "cancel", "recall"]) {
        world.act(id, action).await;
    }
    assert_eq!(
        world.reaches(&ids[0], "expired").await["progress"]["skipped"]["stopped"],
        300
    );

    world.writer.restart().await;
    world
        .deliver(&broadcast(
            users(1000..1100),
            "behind them on every partition",
        ))
        .await;
    world.assert_one_each(1000..1100).await;
    world.act(&ids[1], "resume").await;
    world.reaches(&ids[1], "completed").await;
    world.assert_one_each((0..300).chain(1000..1100)).await;
}

#[tokio::test]
async fn a_broadcast_whose_row_is_held_delays_no_other() {
    let mut world = World::start().await;
    world.planner.stop().await;
    let held = world.post(&broadcast(users([1]), "held")).await;
    let free = world.post(&broadcast(users([2]), "free")).await;
    let mut holder = world.deployment.db.begin().await.unwrap();
    let hex = held.replace('-', "");
    let lock = || {
        Deployment::raw(format!(
            "SELECT 1 FROM broadcasts WHERE id = x'{hex}' FOR UPDATE"
        ))
    };
    holder.one::<u8>(lock()).await.unwrap();

    world.planner.restart().await;
    until("the other to complete", async || {
        // Asking again also keeps the holder's session from timing out.
        holder.one::<u8>(lock()).await.unwrap();
        world.get(&free).await["state"] == "completed"
    })
    .await;
    drop(holder);
    world.reaches(&held, "completed").await;
    world.assert_one_each([1, 2]).await;
}
