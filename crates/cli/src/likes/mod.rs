//! `fanfare likes check`: do the user side, the item side and the counters agree?
//!
//! Under live traffic they always differ a little. So a difference is only a suspect at first, and
//! counts as drift if it is unchanged after everything that was on its way has arrived.

mod checker;
mod counter;
mod counts;
mod edges;

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::ensure;
use fanfare_bus::{Bus, KafkaArgs};
use fanfare_db::{MysqlArgs, Shards};
use fanfare_like_store::{SCHEMA, Store};
use fanfare_runtime::parse_duration;
use tokio::time::Instant;

use self::checker::Checker;
use self::counter::Counter;

/// Look after the like graph
#[derive(clap::Subcommand)]
pub enum Command {
    Check(Check),
}

/// Compare the user side, the item side and the counters, while the services run
///
/// Exits with 1 if it finds drift and was not told to repair it.
#[derive(clap::Args)]
pub struct Check {
    /// Mend what is found
    #[arg(long)]
    repair: bool,

    /// Rows to check each second
    #[arg(long, default_value = "50000")]
    rate: NonZeroU32,

    /// How long changes that are on their way may take to arrive
    #[arg(long, default_value = "2m", value_parser = parse_duration)]
    patience: Duration,

    #[command(flatten)]
    counter: counter::CounterArgs,

    #[command(flatten)]
    mysql: MysqlArgs,

    #[command(flatten)]
    kafka: KafkaArgs,
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self::Check(Check { repair, rate, patience, counter, mysql, kafka }) = self;
        let shards = Shards::open(SCHEMA, &mysql.shard_map()?.pools("check", 2)).await?;
        let (store, bus, counter) = (Store { shards }, Bus::new(&kafka)?, Counter::new(counter)?);
        // First, so that a wrong address or key shows before hours of scanning.
        let kinds = counter.liked_kinds().await?;
        let (due, drift) = (Instant::now(), 0);
        let mut checker = Checker { store, bus, counter, repair, rate, patience, due, drift };

        let edges = checker.check_edges().await?;
        let items = checker.check_counts(&kinds).await?;
        let drift = checker.drift;
        let verdict = if repair && drift > 0 { "mended" } else { "found" };
        println!("checked {edges} edges and {items} items: {drift} differences {verdict}");
        ensure!(repair || drift == 0, "likes have drifted: run this again with --repair");
        Ok(())
    }
}
