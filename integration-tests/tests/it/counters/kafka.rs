//! Changes that come through Kafka.

use std::time::Duration;

use fanfare_bus::topics::{COUNTER_INCREMENTS, DEAD_LETTERS, LIKE_COUNTS};
use fanfare_bus::{Outgoing, dead_letter};
use fanfare_db::{Executor, sql};
use fanfare_testkit::{Process, until};
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Setup, await_count, read};

const RETRIES: &str = "fanfare_kafka_retries_total{topic=\"counter-increments\"}";

fn view(id: u64, delta: i64) -> Value {
    json!({"type": "post", "id": id, "field": "view", "delta": delta})
}

fn keyed(mut record: Value, key: &str) -> Value {
    record["idempotency_key"] = key.into();
    record
}

/// Rewinds the group, and waits until all of the topic has been handled again.
async fn replay(setup: &Setup, service: &mut Process) {
    service.stop().await;
    setup
        .deployment
        .rewind("counter-increments", COUNTER_INCREMENTS)
        .await;
    service.restart().await;
    let records = setup.deployment.count(COUNTER_INCREMENTS).await as f64;
    until("the replay", async || {
        service.metric("fanfare_kafka_records_total").await >= records
    })
    .await;
    service.restart().await;
}

#[tokio::test]
async fn l9_each_record_counts_once_through_kills_and_a_rewind() {
    let mut setup = Setup::split("counters").await;
    setup.deployment.set(
        "FANFARE_KAFKA_OPTIONS",
        "session.timeout.ms=2000\nheartbeat.interval.ms=300",
    );
    let mut replicas: [_; 2] = tokio::join!(setup.start(&[]), setup.start(&[])).into();
    let producer = setup.deployment.bus().await.producer();
    for round in 0..4 {
        let records = (0..2500).flat_map(|number| [view(7, 1), view(100 + number % 50, 2)]);
        let records = records.zip((0..7).cycle()).map(|(record, partition)| {
            Outgoing::json(COUNTER_INCREMENTS, &record).on_partition(partition)
        });
        producer.publish(records).await.unwrap();
        // Offsets are committed once a second, so this kills it with applied work uncommitted.
        let counted = async || read(&replicas[0], "view", [7]).await[0] > round as i64 * 2500;
        until("some of the round to be counted", counted).await;
        replicas[round % 2].restart().await;
    }
    let [mut first, second] = replicas;
    let expected = [[10_000].as_slice(), &[400; 50]].concat();
    let ids = || [7].into_iter().chain(100..150);
    until("all to be counted", async || {
        read(&second, "view", ids()).await == expected
    })
    .await;

    drop(second);
    replay(&setup, &mut first).await;
    assert_eq!(read(&first, "view", ids()).await, expected);
}

#[tokio::test]
async fn bad_records_are_dead_lettered_and_a_key_counts_once() {
    let setup = Setup::new().await;
    let mut service = setup.start(&[]).await;
    let share = json!({"type": "post", "id": 3, "field": "share", "delta": 1});
    let records = [
        keyed(view(1, 1), "a"),
        json!("garbage"),
        keyed(view(1, 1), "a"),
        keyed(view(1, 10), "a"),
        keyed(view(1, 100), "A"),
        keyed(view(2, 5), "a"),
        json!({"type": "post", "id": 1, "field": "like", "delta": 1}),
        share.clone(),
    ];
    setup.deployment.produce(COUNTER_INCREMENTS, records).await;
    let mut seen = 0..;
    let letters = setup
        .deployment
        .records_until(DEAD_LETTERS, |_| seen.next() == Some(3))
        .await;
    let reasons = letters
        .iter()
        .map(|it| it.header(dead_letter::REASON).unwrap())
        .sorted();
    assert_eq!(
        reasons.collect_vec(),
        [
            "idempotency_conflict",
            "invalid",
            "invalid",
            "unknown_field"
        ]
    );

    // The refused record is sent again once its field exists, and the original must stay refused.
    service
        .api
        .call("PUT", "/v1/counter-types/post/fields/share")
        .await
        .expect(204);
    let again = Outgoing::json(COUNTER_INCREMENTS, &share).on_partition(1);
    setup
        .deployment
        .bus()
        .await
        .producer()
        .publish([again])
        .await
        .unwrap();
    await_count(&service, "share", 3, 1).await;
    setup
        .deployment
        .db
        .execute(sql!("DELETE FROM counter_keys"))
        .await
        .unwrap();
    replay(&setup, &mut service).await;
    assert_eq!(read(&service, "view", [1, 2]).await, [101, 5]);
    assert_eq!(read(&service, "share", [3]).await, [1]);
}

/// Has a share of post 3 refused, for its field, by tries that cannot move its offset.
async fn refuse_during_an_outage(setup: &Setup, service: &Process, clock_ahead: Duration) {
    let fanfare = &setup.deployment;
    let hide = sql!("RENAME TABLE counter_offsets TO hidden");
    fanfare.db.execute(hide).await.unwrap();
    let share = json!({"type": "post", "id": 3, "field": "share", "delta": 1});
    fanfare
        .produce_ahead(COUNTER_INCREMENTS, &share.to_string(), clock_ahead)
        .await;
    until("retries", async || service.metric(RETRIES).await >= 3.0).await;
    assert_eq!(fanfare.count(DEAD_LETTERS).await, 1);
}

/// Ends that outage, and replays the letter twice.
async fn assert_it_counts_once(setup: &Setup, service: &mut Process) {
    let fanfare = &setup.deployment;
    let mend = sql!("RENAME TABLE hidden TO counter_offsets");
    fanfare.db.execute(mend).await.unwrap();
    await_count(service, "share", 3, 1).await;
    for _ in 0..2 {
        fanfare.cli(&["dead-letters", "replay", "0:0"]).await;
    }
    replay(setup, service).await;
    assert_eq!(read(service, "share", [3]).await, [1]);
    assert_eq!(fanfare.count(DEAD_LETTERS).await, 1);
}

#[tokio::test]
async fn a_record_refused_during_an_outage_counts_once_after_a_restart_with_its_producers_clock_ahead()
 {
    let setup = Setup::new().await;
    let mut service = setup.start(&[]).await;
    refuse_during_an_outage(&setup, &service, Duration::from_mins(10)).await;
    let declare = "/v1/counter-types/post/fields/share";
    service.api.call("PUT", declare).await.expect(204);
    service.restart().await;
    assert_it_counts_once(&setup, &mut service).await;
}

#[tokio::test]
async fn a_record_refused_during_an_outage_counts_once_when_its_field_has_no_time() {
    let setup = Setup::new().await;
    let mut service = setup.start(&[]).await;
    refuse_during_an_outage(&setup, &service, Duration::ZERO).await;
    let declare = sql!(
        "INSERT INTO counter_fields (id, type, field)
         SELECT MAX(id) + 1, 'post', 'share' FROM counter_fields"
    );
    setup.deployment.db.execute(declare).await.unwrap();
    // A try that began before the field was there must not be the one that succeeds.
    let retries = service.metric(RETRIES).await;
    until("another try", async || {
        service.metric(RETRIES).await >= retries + 2.0
    })
    .await;
    assert_it_counts_once(&setup, &mut service).await;
}

#[tokio::test]
async fn a_topic_made_anew_is_not_taken_for_a_replay() {
    let mut setup = Setup::new().await;
    for (prefix, records, total) in [("first", 10, 10), ("second", 3, 13)] {
        let prefix = format!("{}.{prefix}.", setup.deployment.name);
        setup
            .deployment
            .set("FANFARE_PREFIX", &prefix)
            .cli(&["migrate", "--parts", "counters"])
            .await;
        let bus = fanfare_bus::Bus::new(&fanfare_bus::KafkaArgs {
            kafka_brokers: setup.deployment.setting("FANFARE_KAFKA_BROKERS").to_owned(),
            kafka_options: None,
            prefix,
            replay_horizon: Duration::MAX,
        });
        let record = Outgoing::json(COUNTER_INCREMENTS, &view(1, 1)).on_partition(0);
        bus.unwrap()
            .producer()
            .publish(vec![record; records])
            .await
            .unwrap();
        await_count(&setup.start(&[]).await, "view", 1, total).await;
    }
}

#[tokio::test]
async fn the_like_count_with_the_highest_version_holds() {
    let setup = Setup::new().await;
    let service = setup.start(&[]).await;
    let likes = |kind, id, count, version| json!({"type": kind, "item_id": id, "count": count, "version": version});
    let records = [
        likes("post", 1, 4, 2),
        likes("post", 1, 0, 3),
        likes("song", 1, 8, 1),
    ];
    setup.deployment.produce(LIKE_COUNTS, records).await;
    let song = async || service.api.get("/v1/counters/song/1").await.expect(200);
    until("the new type", async || {
        song().await["counts"] == json!({"like": 8})
    })
    .await;
    setup
        .deployment
        .produce(
            LIKE_COUNTS,
            [likes("post", 1, 4, 2), likes("post", 2, 1, 1)],
        )
        .await;
    await_count(&service, "like", 2, 1).await;
    assert_eq!(read(&service, "like", [1]).await, [0]);
}
