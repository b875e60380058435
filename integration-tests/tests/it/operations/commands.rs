//! `fanfare doctor`, `topics` and `dead-letters`.

use fanfare_bus::topics;

use super::*;
use crate::messaging::with;

#[tokio::test]
async fn doctor_passes_a_healthy_deployment_and_names_each_fault() {
    let mut deployment = whole().await;
    let healthy = deployment.cli(&["doctor"]).await;
    assert!(
        healthy.contains("ok    Redis")
            && healthy.contains("ok    likes tables")
            && !healthy.contains("FAIL")
    );

    deployment.produce(topics::BROADCAST_REQUESTS, ["{}"; 3]).await;
    deployment
        .db
        .execute(Deployment::raw(
            "DELETE FROM schema_versions WHERE name = 'messaging' AND shard = 7",
        ))
        .await
        .unwrap();
    deployment
        .set("FANFARE_REDIS_URL", format!("redis://127.0.0.1:{}", fanfare_testkit::free_port()));
    let output = deployment.try_cli(&["doctor", "--max-lag", "2"]).await;
    let report = String::from_utf8(output.stdout).unwrap();
    let failures: Vec<_> = report.lines().filter(|line| line.starts_with("FAIL")).collect();
    assert!(!output.status.success() && failures.len() == 3, "{report}");
    for (failure, cause) in failures.into_iter().zip(["shard 07", "Redis", "3 records behind"]) {
        assert!(failure.contains(cause), "{failure}");
    }
}

#[tokio::test]
async fn a_dead_letter_is_listed_and_replayed_once_its_cause_is_mended() {
    let world = World::start().await;
    let fanfare = &world.deployment;
    assert_eq!(fanfare.cli(&["dead-letters", "list"]).await, "");
    world.block(8, 7).await;
    let record = with(message(7, 8, "second chance"), json!({"idempotency_key": "k"}));
    fanfare.produce(topics::MESSAGE_REQUESTS, [&record]).await;
    fanfare.records_until(topics::DEAD_LETTERS, |_| true).await;

    let listed = fanfare.cli(&["dead-letters", "list"]).await;
    assert!(
        listed.starts_with("0:0")
            && listed.contains("message-requests  blocked")
            && !listed.contains("chance")
    );
    let letter: Value =
        serde_json::from_str(&fanfare.cli(&["dead-letters", "list", "--json"]).await).unwrap();
    assert_eq!(letter["value"], record.to_string().as_str());

    world.api.call("DELETE", "/v1/users/8/blocks/7").await.expect(204);
    assert!(!fanfare.try_cli(&["dead-letters", "replay", "0:0", "0:1"]).await.status.success());
    let late = fanfare.try_cli(&["dead-letters", "replay", "0:0", "--replay-horizon", "1ms"]).await;
    assert!(String::from_utf8(late.stderr).unwrap().contains("--even-too-old"));
    assert_eq!(fanfare.count(topics::MESSAGE_REQUESTS).await, 1);
    fanfare.cli(&["dead-letters", "replay", "0:0"]).await;
    until("the replay", async || world.inbox(8).await == ["second chance"]).await;
}

#[tokio::test]
async fn topics_lists_every_topic_that_has_a_schema_and_the_groups_that_services_join() {
    let deployment = whole().await;
    let needs: Value = serde_json::from_str(&deployment.cli(&["topics", "--json"]).await).unwrap();
    let prefix = deployment.setting("FANFARE_PREFIX");
    let mut listed: Vec<_> = needs["topics"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["name"].as_str().unwrap().replace(prefix, ""))
        .collect();
    let folders = std::fs::read_dir(repository("schemas/topics")).unwrap();
    let mut with_schema: Vec<_> =
        folders.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    listed.sort();
    with_schema.sort();
    assert_eq!(listed, with_schema);

    for access in needs["access"].as_array().unwrap() {
        let service = deployment.start(access["service"].as_str().unwrap(), &[]).await;
        let names =
            |right: &str| access[right].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
        for (topic, group) in
            names("read").zip(names("groups")).filter(|(_, group)| !group.ends_with(".tail"))
        {
            let joined = format!(r#""message":"joining","topic":"{topic}","group":"{group}""#);
            until(&joined, async || service.log().contains(&joined)).await;
        }
    }
}
