//! A Kafka that someone else runs: its outages, its limits and its other producers.

use std::pin::pin;
use std::time::Duration;

use fanfare_bus::topics::{COUNTER_INCREMENTS, DEAD_LETTERS, INBOX_NOTIFICATIONS};
use fanfare_bus::{Failure, Handler, Outgoing, Record, Rejection, Topic, dead_letter};
use fanfare_runtime::CancellationToken;
use fanfare_testkit::Servers;
use futures::future::join_all;

use super::doctor::{doctor, line};
use super::*;
use crate::counters::{Setup, await_count};
use crate::messaging::{Device, texts};

const KAFKA_FAILS: &str = r#"fanfare_failing{what="Kafka"}"#;
const QUICK_NEWS: &str = "statistics.interval.ms=200\nauto.commit.interval.ms=200";

fn view(delta: i64) -> String {
    json!({"type": "post", "id": 1, "field": "view", "delta": delta}).to_string()
}

async fn gauge(service: &Process, name: &str) -> f64 {
    service
        .metric(&format!(
            "fanfare_kafka_{name}{{topic=\"counter-increments\"}}"
        ))
        .await
}

#[tokio::test]
async fn a_dead_letter_is_cut_to_fit_its_topic_and_the_commands_name_the_settings() {
    let deployment = Deployment::new().await;
    deployment.create_topic(DEAD_LETTERS, &[]).await;
    deployment
        .create_topic(INBOX_NOTIFICATIONS, &[("cleanup.policy", "compact")])
        .await;
    let setup = Setup::install(deployment, "counters").await;
    let (deployment, service) = (&setup.deployment, setup.start(&[]).await);

    let origin = (Record::ORIGIN.to_owned(), vec![b'x'; 2_000_000]);
    let with_a_long_origin = Outgoing {
        headers: vec![origin],
        ..Outgoing::new(COUNTER_INCREMENTS, "bad".into())
    };
    let bus = deployment.bus().await;
    bus.producer().publish([with_a_long_origin]).await.unwrap();
    let records = [
        "small".to_owned(),
        "x".repeat(2_000_000),
        "last".to_owned(),
        view(5),
    ];
    deployment.produce(COUNTER_INCREMENTS, records).await;
    await_count(&service, "view", 1, 5).await;
    let mut left = 4;
    let letters = deployment
        .records_until(DEAD_LETTERS, |_| {
            left -= 1;
            left == 0
        })
        .await;
    let mut sizes = Vec::from_iter(
        letters
            .iter()
            .map(|it| (it.value.len(), it.header(dead_letter::TRUNCATED).is_some())),
    );
    sizes.sort();
    assert_eq!(sizes, [(3, true), (4, false), (5, false), (64 << 10, true)]);

    let migration = deployment
        .try_cli(&["migrate", "--parts", "counters"])
        .await;
    let warnings = String::from_utf8(migration.stderr).unwrap();
    assert!(
        migration.status.success() && warnings.contains("max.message.bytes is 1048588"),
        "{warnings}"
    );
    let (_, report) = doctor(deployment, "").await;
    assert!(line(&report, "dead-letters: max.message.bytes").starts_with("warn"));
    assert!(line(&report, "inbox-notifications: it is compacted").starts_with("FAIL"));
    assert!(line(&report, "counter-increments: 8 partition").starts_with("ok"));
}

#[tokio::test]
async fn an_outage_is_two_lines_of_log_and_the_apis_start_during_it() {
    let kafka = Servers::start(&["kafka"]);
    let deployment = Deployment::on(Servers::shared(), &kafka).await;
    deployment.cli(&["migrate", "--item-shards", "2"]).await;
    let world = World::of(deployment).await;
    let early = [&world.dm, &world.planner, &world.writer];
    world.deliver(&broadcast(users([7]), "before")).await;
    let logged = early.map(|service| service.log().len());

    kafka.control("kill", "kafka").await;
    let start = async |service| {
        world
            .deployment
            .start(service, &["--redis-url", Servers::shared().redis_url()])
            .await
    };
    let (dm, counters, likes, (is_healthy, report)) = tokio::join!(
        world.deployment.start("dm-api", &[]),
        start("counter-service"),
        start("like-graph-service"),
        doctor(&world.deployment, "--parts messaging"),
    );
    assert!(!is_healthy && line(&report, "Kafka: cannot connect").starts_with("FAIL"));
    dm.api
        .post("/v1/messages", &message(7, 8, "during"))
        .await
        .expect(201);
    assert_eq!(texts(&Device::new(8).sync(&dm.api).await), ["during"]);
    crate::likes::set(&likes, 7, 1, true).await;
    let all = [early, [&dm, &counters, &likes]].concat();
    let all_say =
        async |state| join_all(all.iter().map(|it| it.metric(KAFKA_FAILS))).await == [state; 6];
    until("every service to notice", async || all_say(1.0).await).await;

    kafka.control("start", "kafka").await;
    until("every service to recover", async || all_say(0.0).await).await;
    await_count(&counters, "like", 1, 1).await;
    let mut device = Device::synced(9, &dm.api).await;
    let chat = async {
        until("the sync to wait", async || {
            dm.metric("fanfare_syncs_waiting").await == 1.0
        })
        .await;
        world.chat(7, 9, "after").await;
    };
    let woken = tokio::time::timeout(
        std::time::Duration::from_secs(20),
        device.page(&dm.api, "wait=30"),
    );
    assert_eq!(texts(&tokio::join!(woken, chat).0.unwrap().0), ["after"]);

    for (service, from) in all.into_iter().zip(logged.into_iter().chain([0; 3])) {
        let log = &service.log()[from..];
        assert_eq!(log.matches(r#""what":"Kafka""#).count(), 2, "{log}");
        // The others are each loop's own one, and the loss of a group's session.
        assert!(
            log.lines()
                .filter(|line| !line.contains(r#""INFO""#))
                .count()
                <= 4,
            "{log}"
        );
    }
}

#[tokio::test]
async fn lag_grows_behind_a_stuck_consumer_and_reaches_zero_behind_transactions() {
    let setup = Setup::new().await;
    let (deployment, service) = (
        &setup.deployment,
        setup.start(&["--kafka-options", QUICK_NEWS]).await,
    );
    deployment.produce(COUNTER_INCREMENTS, [view(1)]).await;
    await_count(&service, "view", 1, 1).await;
    let rename = async |from, to| {
        deployment
            .db
            .execute(Deployment::raw(format!("RENAME TABLE {from} TO {to}")))
            .await
            .unwrap();
    };

    rename("counter_offsets", "away").await;
    deployment.produce(COUNTER_INCREMENTS, [view(1)]).await;
    // By then it has stopped fetching, and so hears of no more records.
    until("it to be stuck", async || {
        gauge(&service, "stalled_seconds").await >= 3.0
    })
    .await;
    deployment
        .produce(COUNTER_INCREMENTS, vec![view(1); 8])
        .await;
    until("the lag to grow", async || {
        gauge(&service, "lag_records").await == 9.0
    })
    .await;
    assert_eq!(gauge(&service, "joined").await, 1.0);
    assert_eq!(
        service
            .log()
            .matches("consuming counter-increments")
            .count(),
        1
    );
    let (is_healthy, report) = doctor(deployment, "--parts counters --patience 1s").await;
    assert!(!is_healthy && line(&report, "9 records behind").contains("not moving"));

    rename("away", "counter_offsets").await;
    deployment
        .produce_in_transactions(COUNTER_INCREMENTS, &[(view(10), true), (view(500), false)])
        .await;
    let bus = deployment.bus().await;
    until("the group to pass both markers", async || {
        deployment.count(COUNTER_INCREMENTS).await == 14
            && bus
                .lag(COUNTER_INCREMENTS, "counter-increments")
                .await
                .unwrap()
                == 0
            && gauge(&service, "lag_records").await + gauge(&service, "stalled_seconds").await
                == 0.0
    })
    .await;
    await_count(&service, "view", 1, 20).await;
    deployment
        .cli(&["doctor", "--parts", "counters", "--strict"])
        .await;
}

#[tokio::test]
async fn a_consumer_that_cannot_join_says_so() {
    let setup = Setup::new().await;
    let refused = format!("{QUICK_NEWS}\nsession.timeout.ms=500\nheartbeat.interval.ms=100");
    let service = setup.start(&["--kafka-options", &refused]).await;
    until("the cause", async || {
        service.log().contains("Invalid session timeout")
    })
    .await;
    setup
        .deployment
        .produce(COUNTER_INCREMENTS, [view(1)])
        .await;
    let (is_healthy, report) = doctor(&setup.deployment, "--parts counters --patience 1s").await;
    assert!(!is_healthy && line(&report, "1 record behind").contains("cannot join"));
    let metrics = service.admin.get("/metrics").await.text;
    assert!(metrics.contains("fanfare_kafka_joined{topic=\"counter-increments\"} 0\n"));
    let consumers = || service.log().matches(r#""joining","topic""#).count();
    until("both topics to try two new consumers", async || {
        consumers() >= 6
    })
    .await;
    assert_eq!(service.log().matches("trying a new consumer").count(), 2);
    assert_eq!(service.log().matches("Invalid session timeout").count(), 1);
}

/// Cancels its token when it is given a batch, and never finishes that.
struct Hanging(CancellationToken);

impl Handler for Hanging {
    const TOPIC: Topic = COUNTER_INCREMENTS;
    const GROUP: &'static str = "counter-increments";
    const MAX_BATCH: usize = 1;

    async fn handle<'a>(&self, _: &[&'a Record]) -> Result<Vec<Rejection<'a>>, Failure> {
        self.0.cancel();
        std::future::pending().await
    }
}

#[tokio::test]
async fn a_member_that_stops_polling_gives_way_and_rejoins_when_it_goes_on() {
    let setup = Setup::new().await;
    let (deployment, bus) = (&setup.deployment, setup.deployment.bus().await);
    deployment.produce(COUNTER_INCREMENTS, [view(1)]).await;
    let has_batch = CancellationToken::new();
    let handler = Hanging(has_batch.clone());
    let mut member = pin!(bus.clone().consume(handler, CancellationToken::new()));
    assert!(has_batch.run_until_cancelled(&mut member).await.is_none());

    // Nothing polls the member now, but librdkafka's own thread keeps its session alive.
    let mut service = setup.start(&[]).await;
    await_count(&service, "view", 1, 1).await;
    service.stop().await;

    let await_members = async |count| {
        until("the group to change", async || {
            let status = bus.group_status(Hanging::TOPIC, Hanging::GROUP, Duration::ZERO);
            status.await.unwrap().members == Some(count)
        })
        .await;
    };
    await_members(0).await;
    tokio::select! {
        ended = member => panic!("the member ended: {ended:?}"),
        () = await_members(1) => {}
    }
}
