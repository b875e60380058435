//! counter-service: exact counts, a feed page at a time.

mod api;
mod consumers;
mod counters;
mod fields;
mod requests;

use std::num::NonZeroU32;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use clap::Parser;
use fanfare_bus::{Bus, KafkaArgs, topics};
use fanfare_cache::{Budget, ByteSize, ItemCache, Redis, RedisArgs, Sizes};
use fanfare_counter_store::{LOG, SCHEMA, Store};
use fanfare_db::{MysqlArgs, Shards};
use fanfare_http::{HttpArgs, Server};
use fanfare_recovery::replay;
use fanfare_runtime::{RuntimeArgs, Secret, Service, wait_for};

use crate::counters::Counters;
use crate::fields::Fields;
use crate::requests::Requests;

const FIELDS_PAUSE: Duration = Duration::from_millis(500);
const CLEANING_PAUSE: Duration = Duration::from_secs(5);

/// A page makes many small allocations, and the system's allocator spends a tenth of the time on them.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Keeps exact counts, and serves them a feed page at a time.
#[derive(Parser)]
#[command(version)]
struct Args {
    #[command(flatten)]
    counters: CounterArgs,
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
#[command(next_help_heading = "Counters")]
struct CounterArgs {
    /// The key that like-graph-service reads counts with, or `file:PATH`. It gets the scope `read`
    /// here. Leave it out of `--api-keys`, so that it opens no other service
    #[arg(long, env = "FANFARE_COUNTER_KEY", hide_env_values = true)]
    counter_key: Option<Secret>,

    /// This replica's memory for the most read items
    #[arg(long, env = "FANFARE_COUNTER_MEMORY_SIZE", default_value = "64MiB")]
    memory_size: ByteSize,

    /// Redis's memory for recently written items. Give every replica the same
    #[arg(
        long,
        env = "FANFARE_COUNTER_REDIS_WRITTEN_SIZE",
        default_value = "32MiB"
    )]
    redis_written_size: ByteSize,

    /// Redis's memory for items that are only read. Give every replica the same
    #[arg(long, env = "FANFARE_COUNTER_REDIS_READ_SIZE", default_value = "32MiB")]
    redis_read_size: ByteSize,

    /// Items a second that this replica may read from MySQL. Further uncached reads get 503
    #[arg(long, env = "FANFARE_COUNTER_READ_BUDGET", default_value = "50000")]
    read_budget: NonZeroU32,

    /// Connections to each MySQL server for those reads. All else takes up to 13 more
    #[arg(long, env = "FANFARE_COUNTER_READ_CONNECTIONS", default_value_t = 8)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    read_connections: u16,
}

fn main() -> ExitCode {
    let args = Args::parse();
    fanfare_runtime::run(args.runtime.clone(), async |service| {
        start(args, service).await
    })
}

async fn start(args: Args, service: &mut Service) -> anyhow::Result<()> {
    let mut server = Server::bind(args.http).await?;
    if let Some(key) = &args.counters.counter_key {
        server.admit_for_reading(key).context("--counter-key")?;
    }
    let map = args.mysql.shard_map()?;
    let bus = Bus::new(&args.kafka)?;
    let redis = Redis::connect(&args.redis, &args.kafka.prefix)?;
    redis.refuse_if_unfit().await?;
    let writes = map.pools("writes", 6);
    let shards = wait_for("MySQL", || Shards::open(SCHEMA, &writes)).await?;
    map.follow(service);
    let needed = [
        topics::COUNTER_INCREMENTS,
        topics::LIKE_COUNTS,
        topics::DEAD_LETTERS,
    ];
    bus.watch(service, &needed).await?;

    let sizes = Sizes {
        memory: args.counters.memory_size,
        redis_written: args.counters.redis_written_size,
        redis_only_read: args.counters.redis_read_size,
    };
    let budget = Budget::new(args.counters.read_budget);
    let changes = shards.on(map.pools("changes", 3));
    let cache = wait_for("MySQL", || {
        ItemCache::open(LOG, changes.clone(), &redis, sizes, &budget)
    })
    .await?;
    cache.start(service).await;
    let counters = Arc::new(Counters {
        fields: wait_for("MySQL", || {
            Fields::open(map.pools("fields", 1).control().clone())
        })
        .await?,
        requests: Requests::new(Store {
            shards: shards.on(map.pools("requests", 2)),
        }),
        reads: Store {
            shards: shards.on(map.pools("reads", args.counters.read_connections)),
        },
        impatient_writes: Store {
            shards: shards.impatient(),
        },
        writes: Store { shards },
        cache,
        budget,
    });

    let horizon = bus.replay_horizon();
    service.repeat(
        "reading the fields",
        FIELDS_PAUSE,
        &counters,
        async |counters| counters.fields.refresh().await.map(drop),
    );
    service.repeat(
        "removing old keys",
        CLEANING_PAUSE,
        &counters,
        move |counters| async move { counters.remove_old_rows(horizon).await },
    );
    let control = counters.writes.shards.cluster().control();
    let increments = || consumers::Increments(counters.clone(), bus.clone());
    service.spawn("increments", |stop| bus.clone().consume(increments(), stop));
    service.spawn("replayed increments", |stop| {
        replay(bus.clone(), control.clone(), increments(), stop)
    });
    let like_counts = || consumers::LikeCounts(counters.clone());
    service.spawn("like counts", |stop| {
        bus.clone().consume(like_counts(), stop)
    });
    service.spawn("replayed like counts", |stop| {
        replay(bus.clone(), control.clone(), like_counts(), stop)
    });
    service.spawn("http", |stop| server.serve(api::router(counters), stop));
    Ok(())
}
