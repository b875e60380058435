//! Judging from MySQL alone whether mass sends and background jobs can move.

use std::time::Duration;

use fanfare_db::map::moves::{Move, Stage};
use fanfare_db::{Cluster, Error, Lease, Pool, Result};
use fanfare_model::messaging::Health;
use futures::future::join_all;
use itertools::Itertools;
use tokio::time::timeout;

use crate::heartbeats::{self, Role};
use crate::jobs;

pub const PLANNER_LEASE: &str = "planner";
/// Its failure is the receiver's, and holds up no send.
const POSTING_WEBHOOKS: &str = "consuming broadcast-events";
const PATIENCE: Duration = Duration::from_secs(2);

/// Never fails: what cannot be read is a problem in the report.
///
/// `broadcasts_due` counts those that the planner has something to do for.
pub async fn check(cluster: &Cluster, broadcasts_due: impl Future<Output = Result<u64>>) -> Health {
    let pings = cluster
        .servers()
        .into_iter()
        .map(async |pool| promptly(pool.ping()).await.err().map(|_| pool.address()));
    let (away, sending) = tokio::join!(
        join_all(pings),
        promptly(of_sending(cluster.control(), broadcasts_due))
    );
    let mut health = sending.unwrap_or_else(|error| {
        let problems = vec![format!("The control tables cannot be read: {error}.")];
        Health {
            problems,
            ..Health::default()
        }
    });
    health.servers_away = away.into_iter().flatten().collect();
    let away = health
        .servers_away
        .iter()
        .map(|server| format!("MySQL at {server} does not answer."));
    health.problems.splice(..0, away);
    let layout = cluster.map().layout();
    let fenced = (layout.unfinished_move()).filter(|unfinished| unfinished.stage == Stage::Fenced);
    health
        .problems
        .extend(fenced.map(|Move { shards, to, .. }| {
            format!("Shards {shards} wait for their move to {to}.")
        }));
    Health {
        ok: health.problems.is_empty(),
        ..health
    }
}

async fn promptly<T>(read: impl Future<Output = Result<T>>) -> Result<T> {
    timeout(PATIENCE, read).await.unwrap_or(Err(Error::Timeout))
}

async fn of_sending(
    control: &Pool,
    broadcasts_due: impl Future<Output = Result<u64>>,
) -> Result<Health> {
    let leads = Lease::new(control.clone(), PLANNER_LEASE).is_held().await?;
    let beats = heartbeats::alive(control).await?;

    let writers = beats
        .iter()
        .filter(|beat| beat.role == Role::Writer)
        .count();
    let pace = beats
        .iter()
        .find_map(|beat| beat.pace.clone())
        .filter(|_| leads);

    let mut problems = Vec::new();
    if !leads {
        problems.push("No broadcast-planner leads.".to_owned());
    }
    if writers == 0 {
        problems.push("No shard-writer is running.".to_owned());
    }
    match pace.as_ref().map_or(&[][..], |pace| &pace.stuck_shards) {
        [] => {}
        [shard] => problems.push(format!("A send is stuck on shard {shard}.")),
        many => problems.push(format!("Sends are stuck on {} shards.", many.len())),
    }
    let failures = beats.iter().flat_map(|beat| {
        beat.failing
            .iter()
            .filter(|&what| what != POSTING_WEBHOOKS)
            .map(|what| format!("In {}, {what} keeps failing.", beat.role))
    });
    problems.extend(failures.sorted().dedup());
    let stuck = jobs::stuck(control).await?.into_iter();
    problems.extend(stuck.map(|(kind, count)| match count {
        1 => format!("A job is stuck: {kind}."),
        _ => format!("{count} jobs are stuck: {kind}."),
    }));
    Ok(Health {
        problems,
        planner_leads: Some(leads),
        writers_alive: Some(writers as u32),
        broadcasts_due: Some(broadcasts_due.await?),
        pace,
        ..Health::default()
    })
}
