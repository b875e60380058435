//! broadcast-planner: freezes audiences, and paces their packets to the writers.
//!
//! Every replica accepts requests from Kafka, and posts webhooks. One holds the lease and does the rest, so that
//! pacing is one function in one process; the others stand by.

mod dispatch;
mod housekeeping;
mod inbox_upkeep;
mod leader;
mod ledger_reader;
mod pacing;
mod parked_count;
mod queued_sends;
mod requests;
mod restores;
mod settings;
mod steps;
mod triggers;
mod webhooks;

use std::num::NonZeroU32;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use fanfare_audience::FollowersArgs;
use fanfare_broadcast_store::Resolver;
use fanfare_bus::{Bus, KafkaArgs, topics};
use fanfare_chat::RequestLimit;
use fanfare_db::MysqlArgs;
use fanfare_fleet::heartbeats::{self, Role};
use fanfare_messaging_schema::SCHEMA;
use fanfare_recovery::replay;
use fanfare_runtime::{RuntimeArgs, wait_for};
use fanfare_shard::Previews;
use tokio::sync::watch;

use crate::housekeeping::Retention;
use crate::pacing::Tolerance;
use crate::requests::Requests;
use crate::settings::Settings;
use crate::webhooks::{WebhookArgs, Webhooks};

#[derive(Parser)]
#[command(version, about)]
struct Args {
    /// Queued single sends per second, for the whole deployment
    #[arg(long, env = "FANFARE_QUEUED_SEND_RATE", default_value = "500")]
    queued_send_rate: NonZeroU32,

    #[command(flatten)]
    tolerance: Tolerance,
    #[command(flatten)]
    retention: Retention,
    #[command(flatten)]
    previews: Previews,
    #[command(flatten)]
    request_limit: RequestLimit,
    #[command(flatten)]
    webhooks: WebhookArgs,
    #[command(flatten)]
    followers: FollowersArgs,
    #[command(flatten)]
    mysql: MysqlArgs,
    #[command(flatten)]
    kafka: KafkaArgs,
    #[command(flatten)]
    runtime: RuntimeArgs,
}

fn main() -> ExitCode {
    let Args {
        queued_send_rate,
        tolerance,
        retention,
        previews,
        request_limit,
        webhooks,
        followers,
        mysql,
        kafka,
        runtime,
    } = Args::parse();
    fanfare_runtime::run(runtime, async |service| {
        retention.check(kafka.replay_horizon)?;
        let webhooks = Webhooks::new(webhooks, service.stopping())?;
        let map = mysql.shard_map()?;
        let bus = Bus::new(&kafka)?;
        let resolver = Arc::new(Resolver::new(map.pools("audiences", 6), followers)?);
        let cluster = map.pools("requests", Requests::CONNECTIONS);
        wait_for("MySQL", || SCHEMA.verify(&cluster)).await?;
        map.follow(service);
        let needed = [
            topics::BROADCAST_REQUESTS,
            topics::MESSAGE_REQUESTS,
            topics::BROADCAST_TRIGGERS,
            topics::BROADCAST_EVENTS,
            topics::INBOX_NOTIFICATIONS,
            topics::JOURNAL,
            topics::DEAD_LETTERS,
        ];
        wait_for("Kafka", || bus.verify(&needed)).await?;
        bus.watch(service, &needed).await?;
        let partitions = wait_for("Kafka", || bus.partitions(topics::PACKETS)).await?;

        let requests = Requests {
            cluster,
            producer: bus.producer().clone(),
        };
        let replays = map.pools("replays", 1).control().clone();
        service.spawn("replayed requests", |stop| {
            replay(bus.clone(), replays.clone(), requests.clone(), stop)
        });
        service.spawn("requests", |stop| bus.clone().consume(requests, stop));
        if let Some(webhooks) = webhooks {
            service.spawn("webhooks", |stop| bus.clone().consume(webhooks, stop));
        }
        let ((pace, latest), control) = (
            watch::channel(None),
            map.pools("reports", 1).control().clone(),
        );
        let latest = move || latest.borrow().clone();
        service.spawn("heartbeat", |stop| {
            heartbeats::beat(control, Role::Planner, latest, stop)
        });
        let settings = Settings {
            map,
            replays,
            bus,
            resolver,
            partitions,
            queued_send_rate,
            previews,
            request_limit,
            tolerance,
            retention,
            pace,
        };
        service.spawn("leader", |stop| leader::run(settings, stop));
        Ok(())
    })
}
