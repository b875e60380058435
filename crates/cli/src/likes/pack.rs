//! `fanfare likes pack`.

use std::time::Duration;

use fanfare_db::{MysqlArgs, Shards};
use fanfare_like_store::archive::Packing;
use fanfare_like_store::{SCHEMA, Side, Store};
use fanfare_model::Timestamp;
use fanfare_runtime::parse_duration;
use indicatif::HumanCount;
use itertools::Itertools;

/// Pack old edges into blocks now, at full speed, while the services run
///
/// It is safe to stop and to repeat.
#[derive(clap::Args)]
pub struct Pack {
    /// Only those that have not changed for this long, such as 30d
    #[arg(long, env = "FANFARE_ARCHIVE_AFTER", value_name = "TIME", value_parser = parse_duration)]
    older_than: Duration,

    #[command(flatten)]
    mysql: MysqlArgs,
}

impl Pack {
    pub async fn run(self) -> anyhow::Result<()> {
        let store = Store {
            shards: Shards::open(SCHEMA, &self.mysql.shard_map()?.pools("pack", 1)).await?,
        };
        let cutoff = Timestamp::now() - self.older_than;
        let mut rows = 0;
        for (shard, side) in store.shards.all().cartesian_product(Side::BOTH) {
            let mut packing = Packing::new(side, shard, None);
            while !packing.is_finished() {
                rows += packing.step(&store, cutoff).await? as u64;
            }
        }
        println!(
            "Packed {} rows. An edge has one on each side.",
            HumanCount(rows)
        );
        Ok(())
    }
}
