//! Conversations, history and unread counts: a view that is folded from the log when a user asks.
//!
//! Most recipients of a mass send never ask, so sending writes nothing here.

mod clearing;
mod conversation;
mod edit;
mod fold;
mod history;
mod import;
mod order;
mod reads;
mod settings;
mod standing;
mod step;
mod turns;

pub(crate) use clearing::append_clearing;
pub use conversation::{Conversation, Settings};
pub use edit::forget;
pub(crate) use fold::Folds;
pub(crate) use import::{Imported, import, lock_views, who_cleared};
pub use order::Key;
pub use reads::{View, already_folded};
pub(crate) use settings::{change_settings, forget_empty, note_seen};
pub(crate) use standing::Standing;
