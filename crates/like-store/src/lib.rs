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
mod store;
mod totals;
mod users;

pub use edge::{Edge, Item, Pair, Side, State};
pub use items::Applied;
pub use lists::Entry;
pub use outbox::Announced;
pub use rules::{Act, Outcome, Total};
pub use schema::{LOG, SCHEMA};
pub use store::{Store, scope};
pub use users::{Advance, Written};
