//! What an SRE relies on: the chart, secure connections, shutdown, overload, alerts and commands.

mod chart;
mod commands;
mod compose;
mod configuration;
mod doctor;
mod guide;
mod ipv6;
mod kafka;
mod lifecycle;
mod monitoring;
mod moving;
mod proxy;
mod redis;
mod tls;
mod user_parts;

use std::process::Command;

use fanfare_db::Executor;
use fanfare_testkit::{Deployment, Process, SERVICES, repository, tool, until};
use serde_json::{Value, json};

use crate::messaging::{World, broadcast, message, users};

/// Runs a command that must succeed, and returns its standard output and error.
#[track_caller]
fn run(command: &mut Command) -> (String, String) {
    let output = command.output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{command:?}: {stdout}{stderr}");
    (stdout, stderr)
}

/// A deployment with every part migrated.
async fn whole() -> Deployment {
    let mut deployment = Deployment::new().await;
    deployment.set(
        "FANFARE_COUNTER_URL",
        format!("http://127.0.0.1:{}", fanfare_testkit::free_port()),
    );
    deployment.set("FANFARE_COUNTER_KEY", fanfare_testkit::API_KEY);
    deployment.cli(&["migrate", "--item-shards", "2"]).await;
    deployment
}

fn has_ipv6() -> bool {
    std::net::TcpListener::bind("[::1]:0").is_ok()
}
