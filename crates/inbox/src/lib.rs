//! Users' messages: storing them, and showing them in syncs, conversations and histories.
//!
//! Nothing here knows of HTTP or Kafka. A kind of row is defined in `log/entry.rs` and shown in
//! `items.rs`. Who is skipped is decided in `delivery/skipping.rs`. Messages to all users are merged
//! in by `merged.rs`, and nowhere else.

pub mod accounts;
mod actions;
pub mod audit;
pub mod blocks;
mod bodies;
pub mod chat;
mod conversations;
mod cursor;
pub mod delivery;
pub mod directory;
mod error;
mod imported;
mod inbox;
mod items;
mod live;
pub mod log;
mod merged;
mod mutes;
mod on_read;
pub mod opt_outs;
mod overtaken;
mod retention;
mod sync;
mod table;
mod view;
mod waiters;

pub use actions::SettingsPatch;
pub use bodies::STALE_FOR;
pub use conversations::{ConversationDetails, ConversationItem};
pub use error::{Error, Result};
pub use inbox::{Inbox, Pools, Visit};
pub use items::{Item, MessageItem};
pub use live::Live;
pub use retention::Expiry;
pub use sync::SyncPage;
pub use waiters::Waiters;
