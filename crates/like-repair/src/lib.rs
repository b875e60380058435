//! Finds and mends drift between the user side of likes, the item side, the counters and activity.
//!
//! Under live traffic they always differ a little. So a difference is only a suspect at first, and
//! counts as drift if it is unchanged after everything that was on its way has arrived.
//!
//! It has no flags and prints nothing. It reads counters through their API, and never their tables.

mod activity;
mod blocks;
mod checker;
mod counter_service;
mod counts;
mod edges;

use std::fmt::Display;

use fanfare_bus::Bus;
use fanfare_like_store::Store;
use tokio::time::Instant;

use crate::checker::Checker;
pub use crate::checker::Options;
pub use crate::counter_service::CounterService;

pub enum Outcome {
    /// Blocks are damaged, and nothing else can be checked until they are mended.
    DamagedBlocks,
    Checked {
        edges: usize,
        items: usize,
        differences: u64,
    },
}

/// Goes through every like. `on_difference` is given a description of each difference as it is found.
pub async fn check(
    store: Store,
    bus: Bus,
    counter: CounterService,
    options: Options,
    on_difference: &mut dyn FnMut(&dyn Display),
) -> anyhow::Result<Outcome> {
    // This comes first, so that a wrong address or key shows before hours of scanning.
    let kinds = counter.liked_kinds().await?;
    let mut checker = Checker {
        store,
        bus,
        counter,
        options,
        on_difference,
        last_page_ended_at: Instant::now(),
        differences: 0,
    };
    checker.check_blocks().await?;
    if checker.differences > 0 && !options.repair {
        return Ok(Outcome::DamagedBlocks);
    }
    let edges = checker.check_edges().await?;
    let items = checker.check_counts(&kinds).await?;
    checker.check_activity().await?;
    Ok(Outcome::Checked {
        edges,
        items,
        differences: checker.differences,
    })
}
