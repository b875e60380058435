//! The users who own items: the likes that they have received, and their activity.
//!
//! An item's total says who its owner is, and is passed on to the owner's shard after each change.
//! There the item has one row, which takes the highest version, and the owner's sums commit with it.

mod audit;
mod owning;
mod passing_on;
mod reading;
mod rows;
mod rules;

pub use audit::AuditedOwner;
pub(crate) use owning::Ending;
pub use owning::Owning;
pub(crate) use passing_on::{FirstLike, FirstLikes};
pub use reading::{ActivityEntry, ActivityKey};
pub use rules::{OwnedItem, Owner, Sums};
