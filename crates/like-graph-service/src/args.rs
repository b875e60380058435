//! The service's own settings.

use std::num::NonZeroU32;
use std::time::Duration;

use fanfare_cache::ByteSize;
use fanfare_runtime::parse_duration;

#[derive(clap::Args)]
#[command(next_help_heading = "Likes")]
pub struct LikeArgs {
    /// This replica's memory for the versions of the most read items
    #[arg(long, env = "FANFARE_LIKES_MEMORY_SIZE", default_value = "32MiB")]
    pub memory_size: ByteSize,

    /// This replica's memory for the counts, reactions and newest likers of the most read items, and for what its viewers like
    #[arg(long, env = "FANFARE_LIKES_FEED_MEMORY_SIZE", default_value = "128MiB")]
    pub feed_memory_size: ByteSize,

    /// Redis's memory for what active users like. Give every replica the same
    #[arg(long, env = "FANFARE_LIKES_REDIS_USERS_SIZE", default_value = "256MiB")]
    pub redis_users_size: ByteSize,

    /// Redis's memory for the newest likers of hot items. Give every replica the same
    #[arg(long, env = "FANFARE_LIKES_REDIS_ITEMS_SIZE", default_value = "256MiB")]
    pub redis_items_size: ByteSize,

    /// Lookups a second that this replica's reads may make in MySQL. Further uncached reads get 503
    #[arg(long, env = "FANFARE_LIKES_READ_BUDGET", default_value = "50000")]
    pub read_budget: NonZeroU32,

    /// Connections to each MySQL server for those reads. All else takes up to 16 more
    #[arg(long, env = "FANFARE_LIKES_READ_CONNECTIONS", default_value_t = 8)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub read_connections: u16,

    /// Edges a second that all erasures together go through
    #[arg(long, env = "FANFARE_ERASURE_RATE", default_value = "2000")]
    pub erasure_rate: NonZeroU32,

    /// Pack edges that have not changed for this long, such as 30d. At least twice --replay-horizon. Give every replica the same
    #[arg(long, env = "FANFARE_ARCHIVE_AFTER", value_parser = parse_duration)]
    pub archive_after: Option<Duration>,

    /// The percentage of the time that packing keeps one connection to each MySQL server busy
    #[arg(long, env = "FANFARE_ARCHIVE_PACE", default_value_t = 20)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100))]
    pub archive_pace: u32,
}
