//! The users who own items: the likes that they have received, and their activity.
//!
//! Callers know such a user as an item's owner. Here they are its creator, since an [`Owner`](crate::Owner) is whose list of edges it is.
//!
//! An item's total says who its creator is, and is passed on to the creator's shard after each change.
//! There the item has one row, which takes the highest version, and the creator's sums commit with it.

mod audit;
mod owning;
mod passing_on;
mod reading;
mod rows;
mod rules;

pub use audit::AuditedCreator;
pub(crate) use owning::Ending;
pub use owning::Owning;
pub(crate) use passing_on::{FirstLike, FirstLikes};
pub use reading::{ActivityEntry, ActivityKey};
pub use rules::{Creation, Creator, Sums};
