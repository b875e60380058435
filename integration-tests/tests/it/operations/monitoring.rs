//! The alerts and the dashboard.

use std::collections::BTreeSet;

use fanfare_testkit::{Events, TOKEN_SECRET, token};

use super::*;

fn file(path: &str) -> String {
    std::fs::read_to_string(repository(path)).unwrap()
}

#[test]
#[cfg_attr(not(promtool), ignore = "needs promtool")]
fn promtool_passes_the_alerts() {
    run(Command::new(tool("promtool"))
        .args(["test", "rules"])
        .arg(repository("deploy/monitoring/alerts.test.yaml")));
}

#[test]
fn every_alert_is_tested_and_points_to_a_section_of_the_runbook() {
    let (alerts, tests) = (
        file("deploy/helm/fanfare/files/alerts.yaml"),
        file("deploy/monitoring/alerts.test.yaml"),
    );
    let runbook = file("docs/operations/runbook.md")
        .to_lowercase()
        .replace(' ', "-");
    let alerts: Vec<_> = alerts.split("- alert: ").skip(1).collect();
    assert!(!alerts.is_empty());
    for alert in alerts {
        let (name, section) = (
            alert.lines().next().unwrap(),
            alert
                .split_once("runbook.md#")
                .unwrap()
                .1
                .lines()
                .next()
                .unwrap(),
        );
        assert!(
            tests.contains(&format!("alertname: {name}\n")),
            "{name} has no test"
        );
        assert!(
            runbook.contains(&format!("\n##-{section}\n")),
            "{name} points to no section"
        );
    }
}

#[tokio::test]
async fn every_metric_that_they_name_is_exported() {
    let mut deployment = whole().await;
    deployment.set("FANFARE_TOKEN_SECRETS", TOKEN_SECRET);
    let world = World::of(deployment).await;
    let counters = world.deployment.start("counter-service", &[]).await;
    let likes = world.deployment.start("like-graph-service", &[]).await;
    world.deliver(&broadcast(users([7]), "hi")).await;
    counters.api.get("/v1/counters/post/1").await.expect(200);
    // The metrics of devices appear with their first stream and their first refusal.
    let stream = world
        .dm
        .devices
        .with_key(&token(8))
        .request("GET", "/v1/users/8/stream");
    let _events = Events::open(stream).await.unwrap();
    assert_eq!(world.dm.devices.get("/v1/users/8/sync").await.status, 401);
    // The gauge of shards that are set aside appears with the first.
    let _lock = world.hold("LOCK TABLES inbox_07 WRITE").await;
    assert_eq!(world.api.get("/v1/users/7/sync").await.status, 503);

    let files = ["alerts.yaml", "dashboard.json"]
        .map(|name| file(&format!("deploy/helm/fanfare/files/{name}")))
        .concat();
    let words = files.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    let mut unseen: BTreeSet<_> = words.filter(|word| word.starts_with("fanfare_")).collect();
    assert!(unseen.len() > 10);
    until("every metric", async || {
        for service in [&world.dm, &world.planner, &world.writer, &counters, &likes] {
            for line in service.admin.get("/metrics").await.text.lines() {
                unseen.remove(line.split(['{', ' ']).next().unwrap());
            }
        }
        eprintln!("not yet exported: {unseen:?}");
        unseen.is_empty()
    })
    .await;
}
