//! Fanfare's vocabulary: ids, messages, audiences, states, and the bodies of requests and events.
//!
//! Nothing here does I/O, so every rule can be tested as a plain function.

pub mod engagement;
mod excerpt;
mod fault;
mod id;
mod idempotency;
mod invalid;
pub mod journal;
pub mod json;
pub mod messaging;
mod name;
pub mod page;
mod shard;
mod time;

pub use excerpt::Excerpt;
pub use fault::Fault;
pub use id::{BroadcastId, ErasureId, ItemId, ListId, MessageId, ReportId, UserId};
pub use idempotency::{Fingerprint, IdempotencyKey};
pub use invalid::Invalid;
pub use name::{Name, words_of_heading};
pub use shard::{Shard, scramble};
pub use time::Timestamp;
