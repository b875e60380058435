//! Bounded caches in process memory and Redis, and the budget for reads that get past them.
//!
//! MySQL is the record. Redis may be emptied, cut off or left behind at any moment, for one
//! replica or for all, and that costs only speed. This crate does not know what it caches.

mod buckets;
mod item_cache;
mod key;
mod log;
mod memory;
mod packed;
mod redis;
mod replica;
mod shared_queries;
mod snapshots;

pub use bytesize::ByteSize;
pub use item_cache::{ItemCache, Sizes};
pub use key::{Key, Scope};
pub use log::{ChangeLog, Position};
pub use redis::{Redis, RedisArgs, RedisError};
pub use replica::Replica;
pub use shared_queries::{Budget, Permit};
pub use snapshots::Snapshots;
