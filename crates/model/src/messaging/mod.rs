//! Messages, and the ways to send them.

mod audience;
mod broadcast;
mod chat;
mod content;
mod events;
mod state;

pub use audience::{Audience, SetOp, Source};
pub use broadcast::{
    BroadcastPatch, BroadcastRequest, Failure, NewBroadcast, Priority, Progress, Rate,
    RecipientStatus, Sending, Skipped,
};
pub use chat::{MessageRequest, NewMessage};
pub use content::{Content, Part, PartType};
pub use events::{BroadcastEvent, Notification, NotificationKind, Packet, Phase};
pub use state::{Action, Facts, State, WrongState};
