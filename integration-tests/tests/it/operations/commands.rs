//! `fanfare topics` and `dead-letters`.

use fanfare_bus::topics;

use super::*;
use crate::messaging::with;

#[tokio::test]
async fn a_command_shows_its_libraries_warnings_apart_from_its_output() {
    let deployment = Deployment::new().await;
    deployment
        .cli(&["migrate", "--parts", "counters", "--item-shards", "1"])
        .await;
    let without_sasl = "sasl.mechanism=PLAIN\nsasl.username=fanfare\nsasl.password=hunter2";
    let output = deployment
        .try_cli(&["dead-letters", "list", "--kafka-options", without_sasl])
        .await;
    let warnings = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.success() && output.stdout.is_empty() && !warnings.contains("hunter2"));
    assert_eq!(
        warnings.matches("is not configured for SASL").count(),
        1,
        "{warnings}"
    );
}

#[tokio::test]
async fn topics_lists_the_rights_of_the_command_itself() {
    let args = ["topics", "--json", "--parts", "likes", "--prefix", ""];
    let needs: Value = serde_json::from_str(&Deployment::new().await.cli(&args).await).unwrap();
    let (both, all) = (
        ["like-events", "like-counts"],
        [
            "like-events",
            "journal",
            "like-counts",
            "activity-notifications",
            "dead-letters",
        ],
    );
    let rights = json!({
        "read": ["dead-letters"], "write": both, "groups": ["tail"],
        "describe": all, "describe_configs": all, "describe_groups": both,
    });
    assert_eq!(needs["command"], rights);
}

#[tokio::test]
async fn a_dead_letter_is_listed_and_replayed_once_its_cause_is_mended() {
    let world = World::start().await;
    let fanfare = &world.deployment;
    assert_eq!(fanfare.cli(&["dead-letters", "list"]).await, "");
    world.block(8, 7).await;
    let record = with(
        message(7, 8, "second chance"),
        json!({"idempotency_key": "k"}),
    );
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

    world
        .api
        .call("DELETE", "/v1/users/8/blocks/7")
        .await
        .expect(204);
    assert!(
        !fanfare
            .try_cli(&["dead-letters", "replay", "0:0", "0:1"])
            .await
            .status
            .success()
    );
    let late = fanfare
        .try_cli(&["dead-letters", "replay", "0:0", "--replay-horizon", "1ms"])
        .await;
    assert!(
        String::from_utf8(late.stderr)
            .unwrap()
            .contains("--even-too-old")
    );
    assert_eq!(fanfare.count(topics::MESSAGE_REQUESTS).await, 1);
    fanfare.cli(&["dead-letters", "replay", "0:0"]).await;
    until("the replay", async || {
        world.inbox(8).await == ["second chance"]
    })
    .await;
}

#[tokio::test]
async fn topics_lists_every_topic_that_has_a_schema_and_the_groups_that_services_join() {
    let (mut deployment, receiver) = (
        whole().await,
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    deployment.set(
        "FANFARE_WEBHOOK_URL",
        format!("http://{}", receiver.local_addr().unwrap()),
    );
    deployment.set(
        "FANFARE_WEBHOOK_SECRET",
        "whsec_YSBzZWNyZXQgZm9yIHRoZXNlIHRlc3RzIGFsb25l",
    );
    let needs: Value = serde_json::from_str(&deployment.cli(&["topics", "--json"]).await).unwrap();
    let prefix = deployment.setting("FANFARE_PREFIX");
    let mut listed: Vec<_> = needs["topics"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["name"].as_str().unwrap().replace(prefix, ""))
        .collect();
    let folders = std::fs::read_dir(repository("schemas/topics")).unwrap();
    let mut with_schema: Vec<_> = folders
        .map(|it| it.unwrap().file_name().into_string().unwrap())
        .collect();
    listed.sort();
    with_schema.sort();
    assert_eq!(listed, with_schema);

    for access in needs["access"].as_array().unwrap() {
        let service = deployment
            .start(access["service"].as_str().unwrap(), &[])
            .await;
        let names = |right: &str| {
            access[right]
                .as_array()
                .unwrap()
                .iter()
                .map(|it| it.as_str().unwrap())
        };
        for (topic, group) in names("read")
            .zip(names("groups"))
            .filter(|(_, group)| !group.ends_with(".tail"))
        {
            let joined = format!(r#""message":"joining","topic":"{topic}","group":"{group}""#);
            until(&joined, async || service.log().contains(&joined)).await;
        }
    }
}
