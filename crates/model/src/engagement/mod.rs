//! Counters and likes.

mod counters;
mod ids;
mod likes;
mod reaction;

pub use counters::{Existing, Increment, IncrementBatch, IncrementRecord, LikeCount};
pub use ids::ItemIds;
pub use likes::{ActivityNotification, Cause, LikeEvent};
pub use reaction::Reaction;

pub use crate::Name;
