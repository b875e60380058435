//! like-graph-service: who liked what, in agreement with the counts.

mod among;
mod api;
mod app;
mod args;
mod background;
mod counter_client;
mod counts;
mod damage;
mod eraser;
mod healer;
mod housekeeping;
mod item_counts;
mod like_summary;
mod liked_set;
mod likers;
mod loader;
mod packer;
mod pipeline;
mod reactions;
mod read_cost;
mod restorer;
mod status;
mod tombstone_remover;
mod writer;

use std::process::ExitCode;
use std::sync::Arc;

use clap::Parser;
use fanfare_bus::{Bus, KafkaArgs, topics};
use fanfare_cache::{Budget, Redis, RedisArgs};
use fanfare_db::{MysqlArgs, Shards};
use fanfare_http::{HttpArgs, Server};
use fanfare_like_store::{SCHEMA, Store};
use fanfare_recovery::{Journal, Keeper, replay};
use fanfare_runtime::{RuntimeArgs, Service, wait_for};

use crate::among::Among;
use crate::app::Likes;
use crate::args::LikeArgs;
use crate::counter_client::{CounterArgs, CounterClient};
use crate::counts::Counts;
use crate::likers::Likers;
use crate::pipeline::Pipeline;
use crate::reactions::Reactions;
use crate::restorer::LikesRestorer;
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

fn main() -> ExitCode {
    let args = Args::parse();
    fanfare_runtime::run(args.runtime.clone(), async |service| {
        start(args, service).await
    })
}

async fn start(args: Args, service: &mut Service) -> anyhow::Result<()> {
    let archive_after = args.likes.archive_after(args.kafka.replay_horizon)?;
    let server = Server::bind(args.http).await?;
    let counts_memory = args.likes.feed_memory().counts;
    let counts = Arc::new(Counts::new(
        CounterClient::new(args.counter)?,
        counts_memory,
    ));
    let map = args.mysql.shard_map()?;
    let bus = Bus::new(&args.kafka)?;
    let redis = Redis::connect(&args.redis, &args.kafka.prefix)?;
    redis.refuse_if_unfit().await?;
    let bulk = map.pools("bulk", 6);
    let shards = wait_for("MySQL", || Shards::open(SCHEMA, &bulk)).await?;
    map.follow(service);
    let needed = [
        topics::LIKE_EVENTS,
        topics::LIKE_COUNTS,
        topics::JOURNAL,
        topics::ACTIVITY_NOTIFICATIONS,
        topics::DEAD_LETTERS,
    ];
    bus.watch(service, &needed).await?;

    let store = |name, size| Store {
        shards: shards.on(map.pools(name, size)),
    };
    let reads = store("reads", args.likes.read_connections);
    let budget = Budget::new(args.likes.read_budget);
    let open = || {
        Likers::open(
            &args.likes,
            reads.clone(),
            store("changes", 3),
            &redis,
            &budget,
        )
    };
    let likers = wait_for("MySQL", open).await?;
    likers.versions.start(service).await;
    let status = Status::new(
        &args.likes,
        reads.clone(),
        &store("versions", 1),
        &likers.versions,
        &redis,
        &budget,
    );
    let likers = Arc::new(likers);
    let status = Arc::new(status);

    let pipeline = Pipeline::new(
        Store {
            shards: shards.clone(),
        },
        bus.clone(),
        likers.clone(),
    );
    pipeline.start(&store("outbox", 2), service);
    let journal = Journal {
        cluster: map.pools("journal", 2),
        bus: bus.clone(),
        part: SCHEMA.name,
        shards: shards.count(),
    };
    Keeper::start(
        journal.clone(),
        LikesRestorer(pipeline.store.clone()),
        service,
    )
    .await;
    service.spawn("replayed like events", |stop| {
        replay(
            bus.clone(),
            journal.cluster.control().clone(),
            pipeline.clone(),
            stop,
        )
    });
    let loader = background::start(&args.likes, archive_after, &pipeline, &map, service);
    let followed = counts.clone();
    service.spawn("follow counts", async move |stop| {
        stop.run_until_cancelled(followed.follow()).await;
        Ok(())
    });

    let writer = Writer::new(store("likes", 2), &pipeline, &status);
    let reactions = Reactions::new(reads.clone(), budget.clone());
    let lists_memory = args.likes.feed_memory().all_likers;
    let among = Among::new(likers.clone(), reads.clone(), budget.clone(), lists_memory);
    let likes = Likes {
        among,
        writer,
        status,
        likers,
        counts,
        reactions,
        loader,
        pipeline,
        journal,
        reads,
        owners: store("owners", 4),
        budget,
    };
    service.spawn("http", |stop| server.serve(api::router(likes), stop));
    Ok(())
}
