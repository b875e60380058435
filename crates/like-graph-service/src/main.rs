//! like-graph-service: who liked what, in agreement with the counts.

mod api;
mod counts;
mod eraser;
mod liked_set;
mod likers;
mod pipeline;
mod status;
mod writer;

use std::num::NonZeroU32;
use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use fanfare_bus::{Bus, KafkaArgs, topics};
use fanfare_cache::{Budget, ByteSize, Redis, RedisArgs};
use fanfare_db::{Lease, MysqlArgs, Shards};
use fanfare_http::{HttpArgs, Server};
use fanfare_like_store::{SCHEMA, Store};
use fanfare_runtime::{RuntimeArgs, Service, wait_for};

use crate::api::Likes;
use crate::counts::{CounterArgs, Counts};
use crate::eraser::Eraser;
use crate::likers::Likers;
use crate::pipeline::Pipeline;
use crate::status::Status;
use crate::writer::Writer;

/// A page makes many small allocations, and the system's allocator spends a tenth of the time on them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Keeps who liked what, and feeds counter-service the counts.
#[derive(Parser)]
#[command(version)]
struct Args {
    #[command(flatten)]
    likes: LikeArgs,
    #[command(flatten)]
    counter: CounterArgs,
    #[command(flatten)]
    runtime: RuntimeArgs,
    #[command(flatten)]
    http: HttpArgs,
    #[command(flatten)]
    mysql: MysqlArgs,
    #[command(flatten)]
    redis: RedisArgs,
    #[command(flatten)]
    kafka: KafkaArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Likes")]
struct LikeArgs {
    /// This replica's memory for the versions of the most read items
    #[arg(long, env = "FANFARE_LIKES_MEMORY_SIZE", default_value = "32MiB")]
    memory_size: ByteSize,

    /// Redis's memory for what active users like. Give every replica the same
    #[arg(long, env = "FANFARE_LIKES_REDIS_USERS_SIZE", default_value = "256MiB")]
    redis_users_size: ByteSize,

    /// Redis's memory for the newest likers of hot items. Give every replica the same
    #[arg(long, env = "FANFARE_LIKES_REDIS_ITEMS_SIZE", default_value = "256MiB")]
    redis_items_size: ByteSize,

    /// Lookups a second that this replica's reads may make in MySQL. Further uncached reads get 503
    #[arg(long, env = "FANFARE_LIKES_READ_BUDGET", default_value = "50000")]
    read_budget: NonZeroU32,

    /// Connections to each MySQL server for those reads. All else takes up to 14 more
    #[arg(long, env = "FANFARE_LIKES_READ_CONNECTIONS", default_value_t = 8)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    read_connections: u16,

    /// Edges a second that all erasures together go through
    #[arg(long, env = "FANFARE_ERASURE_RATE", default_value = "2000")]
    erasure_rate: NonZeroU32,
}

fn main() -> ExitCode {
    let args = Args::parse();
    fanfare_runtime::run(args.runtime.clone(), async |service| start(args, service).await)
}

async fn start(args: Args, service: &mut Service) -> anyhow::Result<()> {
    let server = Server::bind(args.http).await?;
    let counts = Counts::new(args.counter)?;
    let map = args.mysql.shard_map()?;
    let bus = Bus::new(&args.kafka)?;
    let redis = Redis::connect(&args.redis, &args.kafka.prefix)?;
    let bulk = map.lane("bulk", 6);
    let shards = wait_for("MySQL", || Shards::open(SCHEMA, &bulk)).await?;
    let needed = [topics::LIKE_EVENTS, topics::LIKE_COUNTS, topics::DEAD_LETTERS];
    wait_for("Kafka", || bus.verify(&needed)).await?;

    let lane = |name, size| Store { shards: shards.on(map.lane(name, size)) };
    let (reads, budget) =
        (lane("reads", args.likes.read_connections), Budget::new(args.likes.read_budget));
    let open = || Likers::open(&args.likes, reads.clone(), lane("changes", 3), &redis, &budget);
    let likers = wait_for("MySQL", open).await?;
    likers.versions.start(service).await;
    let status = Status::new(&args.likes, reads.clone(), &lane("versions", 1), &redis, &budget);
    let (likers, status) = (Arc::new(likers), Arc::new(status));

    let pipeline = Pipeline::new(Store { shards: shards.clone() }, bus.clone(), likers.clone());
    pipeline.start(&lane("outbox", 2), service);
    let eraser = Eraser {
        lease: Lease::new(map.lane("lease", 1).control().clone(), "like-erasures"),
        pipeline: pipeline.clone(),
        rate: args.likes.erasure_rate,
    };
    service.spawn("erasures", |stop| eraser.run(stop));

    let writer = Writer::new(lane("likes", 1), &pipeline, &status);
    let likes = Likes { writer, status, likers, counts, pipeline, reads, budget };
    service.spawn("http", |stop| server.serve(api::router(likes), stop));
    Ok(())
}
