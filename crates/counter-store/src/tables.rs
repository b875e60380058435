//! The counter tables in the catalogue. Counters are of items, so none of these names a user.

use std::time::Duration;

use fanfare_cache::ChangeLog;
use fanfare_db::catalogue::{Age, End, Place, Share, Table};
use fanfare_fleet::replays;

/// An idempotency key is kept this much longer than is promised, which allows for the clocks of
/// producers and replicas.
pub const KEY_MARGIN: Duration = Duration::from_hours(2);
const SHORTEST_KEY_LIFE: Duration = Duration::from_hours(24);

pub const TABLES: &[Table] = &[
    Table::new(
        "counters",
        Place::EachShard,
        "An item's counts",
        End::When(
            "A row goes when all its counts are 0, unless the item has been liked or deleted. \
             That row keeps older counts out",
        ),
    ),
    Table::new(
        "counter_fields",
        Place::Control,
        "The names of each type's counts",
        End::Never("Stored counts refer to them by number, and there is a limit to how many exist"),
    ),
    Table::new(
        "counter_keys",
        Place::EachServer(Share::ByShard),
        "Digests of the idempotency keys of increments",
        End::After {
            column: "created_at",
            age: Age::ReplayHorizon {
                at_least: SHORTEST_KEY_LIFE.saturating_add(KEY_MARGIN),
            },
        },
    ),
    Table::new(
        "counter_offsets",
        Place::EachServer(Share::ByShard),
        "How far each shard has read the topic of increments",
        End::Never("It has one row for each partition and shard"),
    ),
    Table::new(
        "counter_gaps",
        Place::EachServer(Share::ByShard),
        "The offsets of that topic that a restore may have lost",
        End::After {
            column: "created_at",
            age: Age::ReplayHorizon {
                at_least: Duration::ZERO,
            },
        },
    ),
    replays::TABLE,
    replays::LEFT_OUT,
    ChangeLog::log_table("counter_log"),
    ChangeLog::clock_table("counter_clock"),
];
