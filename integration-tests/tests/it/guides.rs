//! The guides' commands, run as they are written.

use std::path::Path;

use fanfare_testkit::{API_KEY, Build, Deployment, repository};
use itertools::Itertools;

use crate::files::gzip;
use crate::messaging::World;

/// The contents of the page's blocks in one language.
pub fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```").filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

pub fn page(name: &str) -> String {
    std::fs::read_to_string(repository(&format!("docs/{name}.md"))).unwrap()
}

/// Runs a page's commands in a folder. Asserts that each succeeds, and returns all that they printed.
pub async fn run(page: &str, folder: &Path, settings: &[(&str, &str)]) -> String {
    let binaries = Build::Today.binary("fanfare");
    let path =
        format!("{}:{}", binaries.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let commands = blocks(page, "sh").concat();
    let script = format!("exec 2>&1\ncurl() {{ command curl -sS --fail \"$@\"; }}\n{commands}");
    let mut shell = tokio::process::Command::new("bash");
    shell
        .args(["-euo", "pipefail", "-c", &script])
        .env_clear()
        .env("PATH", path)
        .envs(settings.iter().copied());
    let output = shell.current_dir(folder).output().await.unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success() && !commands.is_empty(), "{commands}\n{printed}");
    printed
}

#[tokio::test]
async fn those_for_messaging_likes_counters_moving_in_and_privacy_run() {
    let mut deployment = Deployment::new().await;
    deployment.cli(&["migrate", "--item-shards", "4"]).await;
    let counters = deployment.start("counter-service", &[]).await;
    deployment.set("FANFARE_COUNTER_URL", &counters.api.url).set("FANFARE_COUNTER_KEY", API_KEY);
    let likes = deployment.start("like-graph-service", &[]).await;
    let world = World::of(deployment).await;
    let shared = [
        "FANFARE_API_KEY",
        "FANFARE_COUNTER_URL",
        "FANFARE_MYSQL_URL",
        "FANFARE_KAFKA_BROKERS",
        "FANFARE_PREFIX",
    ];
    let mut settings = shared.map(|name| (name, world.deployment.setting(name))).to_vec();
    settings.extend([("FANFARE_DM_URL", &*world.api.url), ("FANFARE_LIKES_URL", &*likes.api.url)]);

    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join(".local")).unwrap();
    let env = settings.iter().map(|(name, value)| format!("{name}={value}")).join("\n");
    std::fs::write(folder.path().join(".local/env"), env).unwrap();
    for (name, text) in [
        ("follows.csv.gz", "follower_id,followee_id\n7,8"),
        ("blocks.csv.gz", "user_id,blocked_id\n7,9"),
        ("opt-outs.csv.gz", "user_id,category\n7,offers"),
        ("history.ndjson.gz", blocks(&page("moving-in"), "json")[0]),
        ("likes.csv.gz", "user_id,item_id,liked_at\n7,1,2020-01-01T00:00:00Z"),
        ("counts.csv.gz", "item_id,view\n1,20"),
    ] {
        std::fs::write(folder.path().join(name), gzip(text)).unwrap();
    }
    for (name, shows) in [
        ("moving-in", "Imported 2 rows, of which 2 changed"),
        ("messaging", "Lunch?"),
        ("counters", r#""id":"8","counts":{"view":0,"like":0}"#),
        ("likes", r#""reactions":{"love":1},"liked":true,"reaction":"love""#),
        ("privacy", "User 7 is erased."),
    ] {
        let printed = run(&page(name), folder.path(), &settings).await;
        assert!(printed.contains(shows), "{name}: {printed}");
    }
}
