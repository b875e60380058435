//! Messages, and the ways to send them.

mod audience;
mod broadcast;
mod chat;
mod content;
mod delivery;
mod events;
mod health;
mod priority;
mod report;
mod state;
mod stored;

pub use audience::{Audience, SetOp, Source};
pub use broadcast::{BroadcastPatch, BroadcastRequest, Failure, NewBroadcast, Rate, Sending};
pub use chat::{MessageRequest, NewMessage};
pub use content::{Content, Part, PartType};
pub use delivery::{Delivery, DeliveryOption, MAX_ON_READ};
pub use events::{BroadcastEvent, Notification, NotificationKind, Packet, Phase};
pub use health::{Health, Pace};
pub use priority::{ByPriority, Priority};
pub use report::{Progress, RecipientStatus, SkipCounts, SkipReason, Skipped};
pub use state::{Action, Facts, State, WrongState};
pub use stored::StoredContent;
