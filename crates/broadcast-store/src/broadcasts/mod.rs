//! Broadcasts: one row each, changed under its lock, with an event for each change of state.

mod accept;
mod changes;
pub mod events;
mod lifecycle;
pub mod numbers;
mod queries;
mod record;
mod row;

pub use accept::{accept, accept_together, is_plain};
pub use lifecycle::{Advance, act, advance, expire, patch, settle};
pub use queries::{
    Body, Filter, audience, bodies, by_ids, due, get, page, readable, recipient, referenced,
    refresh,
};
pub use record::{Broadcast, Step};
pub(crate) use row::{has_known_state, is_unfinished_on_read};
