//! Reading an inbox: syncs, conversations, histories and what a user does to them.
//!
//! Nothing here knows of HTTP or Kafka. A kind of row is shown in `items.rs`. Messages to all users
//! are merged in by `merged/`, and nowhere else.

mod actions;
mod bodies;
mod conversations;
mod cursor;
mod error;
pub mod hidden_announcements;
pub mod imported;
mod inbox;
mod items;
mod live;
mod merged;
mod messages;
mod on_read;
mod preferences;
mod retention;
mod superseded;
mod sync;
pub mod view;
mod waiters;

pub use actions::SettingsPatch;
pub use bodies::STALE_FOR;
pub use conversations::{ConversationDetails, ConversationItem, Summary};
pub use error::{Error, Result};
pub use inbox::{Inbox, Pools, Visit};
pub use items::{Item, MessageItem};
pub use live::Live;
pub use messages::check_reply;
pub use retention::RetentionPass;
pub use sync::{SyncPage, SyncReader};
pub use waiters::{Waiter, Waiters};
