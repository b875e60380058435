//! Bringing events to many users' copies: a group's messages, their changes, and reactions.
//!
//! An event commits into its source's outbox, with its recipients. Any process may then pass it on,
//! any number of times, since what each recipient has stored shows whether they have had it. A shard
//! is always given all that waits for it, from the oldest on, and so gets a source's events in order.

mod decision;
mod event;
pub mod outbox;
mod parcel;
mod relay;
mod shard_set;

pub use event::{Event, What};
pub use relay::Relay;
pub use shard_set::ShardSet;
