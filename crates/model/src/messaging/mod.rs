//! Messages, and the ways to send them.

mod audience;
mod broadcast;
mod category;
mod chat;
mod content;
mod delivery;
mod events;
mod group;
mod health;
mod limits;
mod list_filter;
mod old_message;
mod permission;
mod personal;
mod phase;
mod placeholders;
mod priority;
mod reaction;
mod report;
mod sample;
mod state;
mod stored;
mod strangers;
mod template;
mod trigger;

pub use audience::{Audience, SetOp, Source};
pub use broadcast::{
    BroadcastPatch, BroadcastRequest, NewBroadcast, PreviewRequest, Rate, Sending,
};
pub use category::{Cap, Window};
pub use chat::{MessageRequest, NewMessage};
pub use content::{Content, Part, PartType};
pub use delivery::{Delivery, DeliveryOption};
pub use events::{BroadcastEvent, Notification, NotificationKind, Packet, Typing};
pub use group::{
    ChangeKind, GROUP_BIT, GroupChange, GroupDetails, GroupPatch, GroupRequest, MAX_MEMBERS, Role,
};
pub use health::{Health, Pace};
pub use limits::{MAX_LIVE, MAX_SCHEDULED, MAX_TRIGGERED, TooMany};
pub use list_filter::ListFilter;
pub use old_message::{HistoryLine, OldMessage, OldSettings};
pub use permission::{AccountState, Parties, Refusal};
pub use personal::{Field, Personalization, Personalize, PersonalizeInReport, Values};
pub use phase::Phase;
pub use placeholders::respell;
pub use priority::{ByPriority, Priority};
pub use reaction::{Emoji, MessageReaction};
pub use report::{Failure, Progress, RecipientStatus, SkipCounts, SkipReason, Skipped, Stats};
pub use sample::Sample;
pub use state::{Action, Facts, State, WrongState};
pub use stored::StoredContent;
pub use strangers::{Folder, MessagesFrom};
pub use template::Template;
pub use trigger::{NamedRecipient, TriggerRequest};
