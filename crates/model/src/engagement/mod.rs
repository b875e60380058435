//! Counters and likes.

mod counters;
mod ids;
mod name;

pub use counters::{Increment, IncrementRecord, Increments, LikeCount};
pub use ids::ItemIds;
pub use name::Name;
