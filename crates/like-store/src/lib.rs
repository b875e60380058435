//! The like tables, and the rules for changing them.
//!
//! A like is decided on its user's shard, where it commits with a version and an outbox entry.
//! Its item's shard takes the highest version of each, so order and repeats do not matter there.
//! An unlike stays as a tombstone, and only a user's [erasure](erasures) ever deletes an edge. On each
//! side an edge is a live row, or is in a block of the [`archive`], and never both.
//! An item's total is passed on to counter-service, and to the shard of its [owner](owners).

mod among;
pub mod archive;
mod audit;
pub mod columns;
mod deleted_items;
mod edge;
pub mod erasures;
pub mod healing;
mod items;
mod lists;
pub mod loads;
mod outbox;
pub mod owners;
mod reactions;
mod rows;
mod rules;
mod scan;
mod schema;
mod store;
mod stored_edges;
mod tables;
mod tally;
mod totals;
mod users;

pub use audit::AuditedTotal;
pub use deleted_items::ItemDeleted;
pub use edge::{Edge, Entry, Item, ListOwner, Pair, Side, State};
pub use items::Applied;
pub use lists::Like;
pub use outbox::StoredEvent;
pub use reactions::MAX_REACTIONS;
pub use rules::{Act, FOREVER, Outcome, Ownership, Total};
pub use schema::{LOG, SCHEMA};
pub use store::{Store, scope};
pub use tally::Tally;
pub use users::{Advance, Written};
