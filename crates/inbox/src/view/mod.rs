//! Conversations, history and unread counts: a view that is folded from the log when a user asks.
//!
//! Most recipients of a mass send never ask, so sending writes nothing here.

mod clearing;
mod edit;
pub mod erasing;
mod fold;
mod fold_locks;
mod fold_step;
mod history;
mod import;
mod listing;
mod order;
mod reads;
mod state;

pub(crate) use edit::forget;
pub(crate) use fold::Folds;
pub use import::{
    Imported, Instant, import, import_settings, messages_at, messages_just_after, who_cleared,
};
pub use listing::Filter;
pub(crate) use reads::{View, already_folded};
pub(crate) use state::ViewState;
