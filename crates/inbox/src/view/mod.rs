//! Conversations, history and unread counts: a view that is folded from the log when a user asks.
//!
//! Most recipients of a mass send never ask, so sending writes nothing here.

mod conversation;
mod edit;
mod fold;
mod history;
mod order;
mod reads;
mod standing;
mod step;
mod turns;

pub use conversation::Conversation;
pub use edit::forget;
pub(crate) use fold::Folds;
pub use order::Key;
pub use reads::{View, already_folded};
pub(crate) use standing::Standing;
