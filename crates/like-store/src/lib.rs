//! The like tables, and the rules for changing them.
//!
//! A like is decided on its user's shard, where it commits with a version and an outbox entry.
//! Its item's shard takes the highest version of each, so order and repeats do not matter there.
//! No edge is ever deleted: an unlike stays as a mark.

mod edge;
pub mod erasures;
mod items;
mod lists;
mod outbox;
mod rules;
mod schema;
mod totals;
mod users;

use fanfare_cache::Scope;
use fanfare_model::engagement::Name;

pub use edge::{Edge, Item, Pair, Side, State};
pub use items::Applied;
pub use lists::Entry;
pub use outbox::{ITEM_GROUP, count_record};
pub use rules::{Act, Outcome, Total};
pub use schema::{LOG, SCHEMA};
pub use users::{Advance, Written};

/// The like tables, on one lane.
#[derive(Clone)]
pub struct Store {
    pub shards: fanfare_db::Shards,
}

/// What tells a type's ids from another's in the caches.
pub fn scope(kind: &Name) -> Scope {
    kind.as_str().bytes().chain([0]).collect()
}
