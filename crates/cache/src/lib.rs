//! Bounded caches in process memory and Redis, and the budget for reads that get past them.
//!
//! MySQL is the record. Redis may be emptied, cut off or left behind at any moment, for one
//! replica or for all, and that costs only speed. This crate does not know what it caches.

mod buckets;
mod flights;
mod key;
mod log;
mod memory;
mod mirror;
mod redis;
mod shelf;
mod snapshots;

pub use bytesize::ByteSize;
pub use flights::{Budget, Permit};
pub use key::{Key, Scope};
pub use log::ChangeLog;
pub use mirror::{Mirror, Sizes};
pub use redis::{Redis, RedisArgs, RedisError};
pub use snapshots::Snapshots;
