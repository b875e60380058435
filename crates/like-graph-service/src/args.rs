//! The service's own settings.

use std::num::NonZeroU32;
use std::time::Duration;

use anyhow::ensure;
use fanfare_cache::ByteSize;
use fanfare_runtime::parse_duration;

const USUAL_ARCHIVE_AFTER: Duration = Duration::from_hours(30 * 24);

#[derive(clap::Args)]
#[command(next_help_heading = "Likes")]
pub struct LikeArgs {
    /// This replica's memory for the versions of the most read items
    #[arg(long, env = "FANFARE_LIKES_MEMORY_SIZE", default_value = "32MiB")]
    pub memory_size: ByteSize,

    /// This replica's memory for the counts, reactions and likers of the most read items, and for what its viewers like
    #[arg(long, env = "FANFARE_LIKES_FEED_MEMORY_SIZE", default_value = "128MiB")]
    feed_memory_size: ByteSize,

    /// Redis's memory for what active users like. Give every replica the same
    #[arg(long, env = "FANFARE_LIKES_REDIS_USERS_SIZE", default_value = "256MiB")]
    pub redis_users_size: ByteSize,

    /// Redis's memory for the newest likers of hot items. Give every replica the same
    #[arg(long, env = "FANFARE_LIKES_REDIS_ITEMS_SIZE", default_value = "256MiB")]
    pub redis_items_size: ByteSize,

    /// Lookups a second that this replica's reads may make in MySQL. Further uncached reads get 503
    #[arg(long, env = "FANFARE_LIKES_READ_BUDGET", default_value = "50000")]
    pub read_budget: NonZeroU32,

    /// Connections to each MySQL server for those reads. All else takes up to 20 more
    #[arg(long, env = "FANFARE_LIKES_READ_CONNECTIONS", default_value_t = 8)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    pub read_connections: u16,

    /// Edges a second that all erasures together go through
    #[arg(long, env = "FANFARE_ERASURE_RATE", default_value = "2000")]
    pub erasure_rate: NonZeroU32,

    /// Pack edges that have not changed for this long, or `never`. It is at least twice --replay-horizon, and by default that or 30d, whichever is longer. Give every replica the same
    #[arg(long, env = "FANFARE_ARCHIVE_AFTER", value_parser = ArchiveAfter::parse)]
    archive_after: Option<ArchiveAfter>,

    /// The percentage of the time that packing, or the healing of a block, keeps one connection to each MySQL server busy
    #[arg(long, env = "FANFARE_ARCHIVE_PACE", default_value_t = 20)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=100))]
    pub archive_pace: u32,
}

#[derive(Clone, Copy)]
enum ArchiveAfter {
    Never,
    Time(Duration),
}

impl ArchiveAfter {
    fn parse(text: &str) -> anyhow::Result<Self> {
        match text {
            "never" => Ok(Self::Never),
            time => parse_duration(time)
                .map(Self::Time)
                .map_err(anyhow::Error::msg),
        }
    }
}

/// How `--feed-memory-size` is divided.
pub struct FeedMemory {
    pub counts: ByteSize,
    pub newest_likers: ByteSize,
    /// For likes among given users.
    pub all_likers: ByteSize,
    pub viewers_likes: ByteSize,
}

impl LikeArgs {
    pub fn feed_memory(&self) -> FeedMemory {
        let eighths = |share| ByteSize(self.feed_memory_size.as_u64() / 8 * share);
        FeedMemory {
            counts: eighths(2),
            newest_likers: eighths(3),
            all_likers: eighths(1),
            viewers_likes: eighths(2),
        }
    }

    /// The age at which edges are packed, unless they never are.
    pub fn archive_after(&self, replay_horizon: Duration) -> anyhow::Result<Option<Duration>> {
        let least = replay_horizon.saturating_mul(2);
        match self.archive_after {
            None => Ok(Some(least.max(USUAL_ARCHIVE_AFTER))),
            Some(ArchiveAfter::Never) => Ok(None),
            Some(ArchiveAfter::Time(time)) => {
                ensure!(
                    time >= least,
                    "--archive-after must be at least twice --replay-horizon"
                );
                Ok(Some(time))
            }
        }
    }
}
