//! Groups. Each lives on the shard of its id, where its lock puts all that happens in it in one order.
//!
//! What happens is an event in the group's outbox, for those who are members at that moment. Each
//! member gets a copy of their own, so to an inbox a group is a peer like any other.

mod creating;
mod handle;
mod history;
mod locked;
mod managing;
mod member;
mod membership;
mod posting;
mod reads;
mod records;
mod retention;
mod sending;

pub use creating::Created;
pub use handle::Groups;
pub use history::OldGroupMessage;
pub use member::Member;
pub use membership::Change;
pub(crate) use posting::NewReaction;
pub use reads::{Group, Membership};
pub use retention::expire;
