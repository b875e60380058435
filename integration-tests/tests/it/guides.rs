//! The guides' commands, run as they are written.

use std::path::Path;

use fanfare_testkit::{API_KEY, Build, Deployment, TOKEN_SECRET, repository, tool};
use itertools::Itertools;
use serde_json::Value;

use crate::files::gzip;
use crate::messaging::World;

/// The contents of the page's blocks in one language.
pub fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split("```")
        .filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n'))
        .collect()
}

pub fn page(name: &str) -> String {
    std::fs::read_to_string(repository(&format!("docs/guides/{name}.md"))).unwrap()
}

/// The part of a page whose heading begins with these words.
pub fn section<'a>(page: &'a str, heading: &str) -> &'a str {
    page.split("\n## ")
        .find(|part| part.starts_with(heading))
        .unwrap_or_else(|| panic!("the page has no heading {heading}"))
}

/// Runs a page's commands in a folder. Asserts that each succeeds, and returns all that they printed.
pub async fn run(page: &str, folder: &Path, settings: &[(&str, &str)]) -> String {
    let binaries = Build::Today.binary("fanfare");
    let path = format!(
        "{}:{}",
        binaries.parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    // The example for kcat has a test of its own.
    let commands = blocks(page, "sh")
        .into_iter()
        .filter(|it| !it.starts_with("kcat"))
        .join("");
    let clients = ["mysql", "mysqldump"]
        .map(|name| format!("{name}() {{ command '{}' \"$@\"; }}", tool(name).display()))
        .join("\n");
    let curl = "curl() { command curl -sS --fail \"$@\" && echo; }";
    let script = format!("exec 2>&1\n{curl}\n{clients}\n{commands}");
    let mut shell = tokio::process::Command::new("bash");
    shell
        .args(["-euo", "pipefail", "-c", &script])
        .env_clear()
        .env("PATH", path)
        .envs(settings.iter().copied());
    let output = shell.current_dir(folder).output().await.unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(
        output.status.success() && !commands.is_empty(),
        "{commands}\n{printed}"
    );
    printed
}

#[tokio::test]
async fn their_commands_run_and_give_the_replies_that_they_show() {
    let mut deployment = Deployment::new().await;
    deployment.set("FANFARE_TOKEN_SECRETS", TOKEN_SECRET);
    deployment.cli(&["migrate", "--item-shards", "4"]).await;
    let counters = deployment.start("counter-service", &[]).await;
    deployment
        .set("FANFARE_COUNTER_URL", &counters.api.url)
        .set("FANFARE_COUNTER_KEY", API_KEY);
    let likes = deployment.start("like-graph-service", &[]).await;
    let world = World::of(deployment).await;
    let shared = [
        "FANFARE_API_KEY",
        "FANFARE_COUNTER_URL",
        "FANFARE_MYSQL_URL",
        "FANFARE_KAFKA_BROKERS",
        "FANFARE_PREFIX",
        "FANFARE_TOKEN_SECRETS",
    ];
    let mut settings = shared
        .map(|name| (name, world.deployment.setting(name)))
        .to_vec();
    settings.extend([
        ("FANFARE_DM_URL", &*world.api.url),
        ("FANFARE_DEVICE_URL", &*world.dm.devices.url),
        ("FANFARE_LIKES_URL", &*likes.api.url),
    ]);

    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join(".local")).unwrap();
    let env = settings
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .join("\n");
    std::fs::write(folder.path().join(".local/env"), env).unwrap();
    for (name, text) in [
        ("follows.csv.gz", "follower_id,followee_id\n7,8"),
        ("blocks.csv.gz", "user_id,blocked_id\n7,9"),
        ("opt-outs.csv.gz", "user_id,category\n7,offers"),
        ("history.ndjson.gz", blocks(&page("moving-in"), "json")[0]),
        (
            "likes.csv.gz",
            "user_id,item_id,liked_at\n7,1,2020-01-01T00:00:00Z",
        ),
        ("posts.csv.gz", "item_id,owner_id\n1,7"),
        ("counts.csv.gz", "item_id,view\n1,20"),
    ] {
        std::fs::write(folder.path().join(name), gzip(text)).unwrap();
    }
    let print = async |name| run(&page(name), folder.path(), &settings).await;
    for name in ["chat", "abuse", "devices", "mass-send", "likes"] {
        let (page, printed) = (page(name), print(name).await);
        let replies = Vec::from_iter(printed.lines().filter_map(|it| it.parse::<Value>().ok()));
        for shown in blocks(&page, "json") {
            let shown = shown.parse().unwrap();
            assert!(
                replies.iter().any(|it| is_like(it, &shown)),
                "{shown} is not in\n{printed}"
            );
        }
    }
    assert!(
        print("moving-in")
            .await
            .contains("Imported 3 rows, of which 3 changed")
    );
    assert!(print("privacy").await.contains("User 7 is erased."));
}

/// A guide leaves out some fields, writes `…` for an opaque id, and has times of its own.
fn is_like(real: &Value, shown: &Value) -> bool {
    match (real, shown) {
        (Value::Object(real), Value::Object(shown)) => shown
            .iter()
            .all(|(name, shown)| real.get(name).is_some_and(|it| is_like(it, shown))),
        (Value::Array(real), Value::Array(shown)) => {
            real.len() == shown.len() && real.iter().zip(shown).all(|(a, b)| is_like(a, b))
        }
        (Value::String(_), Value::String(shown)) if shown == "…" || shown.starts_with("2026-") => {
            true
        }
        _ => real == shown,
    }
}

#[test]
fn every_link_in_the_manual_leads_to_a_file_and_its_heading() {
    let git = std::process::Command::new("git")
        .args(["ls-files", "*.md"])
        .current_dir(repository(""))
        .output();
    let (pages, mut broken) = (String::from_utf8(git.unwrap().stdout).unwrap(), Vec::new());
    assert!(pages.contains("README.md"));
    for path in pages.lines().map(repository) {
        let text = std::fs::read_to_string(&path).unwrap();
        let links = text
            .split("](")
            .skip(1)
            .filter_map(|it| it.split(')').next());
        for link in links.filter(|it| !it.starts_with("http")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                path.clone()
            } else {
                path.parent().unwrap().join(file)
            };
            if !target.exists() || !anchor.is_empty() && !anchors(&target).contains(&anchor.into())
            {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

fn anchors(page: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(page).unwrap().to_lowercase();
    let headings = text
        .lines()
        .filter_map(|it| it.strip_prefix('#')?.split_once(' '));
    let is_dropped = |it: char| !it.is_alphanumeric() && !" -_".contains(it);
    headings
        .map(|(_, title)| title.replace(is_dropped, "").replace(' ', "-"))
        .collect()
}
