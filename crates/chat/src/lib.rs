//! Messages between two users and in groups, exactly once in each inbox.
//!
//! Each user has a copy of their own. This crate writes the copies, and knows nothing of how an
//! inbox is read, nor of broadcasts, HTTP or Kafka.

mod carrying;
mod chat;
mod claims;
mod commits;
pub mod copies;
mod edits;
mod error;
mod fan_out;
pub mod groups;
mod halves;
pub mod notes;
mod outbox;
mod pairs;
pub mod parked;
mod reacting;
pub mod reactions;
mod recipients;
mod requests;
mod storing;
pub mod tombstones;
mod typing;

pub use chat::{Addressee, Chat};
pub use claims::Claim;
pub use edits::Edits;
pub use error::{Error, Result};
pub use reacting::Reacting;
pub use requests::RequestLimit;
