//! The counter tables, and the rules for changing them.
//!
//! A write commits with whatever keeps it from counting twice, and with the news for the caches.

mod catalog;
mod counts;
mod ledger;
mod read;
mod schema;
mod write;

pub use catalog::{Catalog, Field, Kind, KindId, Slot};
pub use counts::Counts;
pub use ledger::{Change, Claim, Edit, Offset, Outcome, Write};
pub use schema::{LOG, SCHEMA};

/// The counter tables, on one lane.
#[derive(Clone)]
pub struct Store {
    pub shards: fanfare_db::Shards,
}
