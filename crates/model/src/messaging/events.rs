//! The records that the messaging services publish.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Failure, Phase, Progress, State};
use crate::{BroadcastId, MessageId, Name, Timestamp, UserId};

/// Someone is typing. It passes between the replicas of dm-api, and is stored nowhere.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Typing {
    /// Whose streams are told.
    pub user_ids: Vec<UserId>,
    /// The conversation as they have it: the typist, or a group.
    pub peer_id: UserId,
    pub user_id: UserId,
    pub at: Timestamp,
}

/// A broadcast changed its state, or a request was repeated or rejected.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct BroadcastEvent {
    /// Null if the request was rejected.
    pub broadcast_id: Option<BroadcastId>,
    pub sender_id: Option<UserId>,
    pub biz_code: Option<String>,
    pub idempotency_key: Option<String>,
    pub state: State,
    pub progress: Option<Progress>,
    pub error: Option<Failure>,
    /// Rises with each change of the broadcast: keep the event with the highest.
    pub version: u32,
    pub at: Timestamp,
}

/// A hint that some inboxes have something new.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Notification {
    pub kind: NotificationKind,
    /// Absent if `all` is true.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub user_ids: Vec<UserId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub all: bool,
    pub message_id: Option<MessageId>,
    pub broadcast_id: Option<BroadcastId>,
    /// For `read`, the peer whose messages were read.
    pub sender_id: UserId,
    /// There if the conversation is a group's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group_id: Option<UserId>,
    pub strong_notify: bool,
    pub biz_code: Option<String>,
    pub category: Option<Name>,
    /// A broadcast's. A push is not worth showing after this.
    pub expires_at: Option<Timestamp>,
    /// With `--notification-preview`, for a `message`: the start of its first text or title.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview: Option<String>,
}

impl Notification {
    /// A silent hint about a message from `sender`.
    pub fn new(
        kind: NotificationKind,
        users: Vec<UserId>,
        message: MessageId,
        sender: UserId,
    ) -> Self {
        Self {
            kind,
            user_ids: users,
            all: false,
            message_id: Some(message),
            broadcast_id: None,
            sender_id: sender,
            group_id: None,
            strong_notify: false,
            biz_code: None,
            category: None,
            expires_at: None,
            preview: None,
        }
    }

    pub fn in_group(self, group_id: Option<UserId>) -> Self {
        Self { group_id, ..self }
    }

    /// The same as another kind, which shows no push.
    pub fn silenced(self, kind: NotificationKind) -> Self {
        Self {
            kind,
            strong_notify: false,
            preview: None,
            ..self
        }
    }

    /// A silent hint about the user's whole conversation with `peer`.
    pub fn about(kind: NotificationKind, user: UserId, peer: UserId) -> Self {
        let hint = Self::new(kind, vec![user], MessageId(Default::default()), peer);
        Self {
            message_id: None,
            ..hint
        }
    }
}

/// Only `message` is worth a visible push. The others wake devices silently.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum NotificationKind {
    Message,
    Recall,
    Read,
    Sent,
    Edit,
    /// A message in a conversation that the user has muted.
    Muted,
    Clear,
    Settings,
    Seen,
    /// A stranger's message or group, in the folder of requests.
    Request,
    /// Someone has reacted to the user's message.
    Reaction,
    GroupChange,
}

impl From<Phase> for NotificationKind {
    fn from(phase: Phase) -> Self {
        match phase {
            Phase::Deliver => Self::Message,
            Phase::Recall => Self::Recall,
            Phase::Edit(_) => Self::Edit,
        }
    }
}

/// Up to 500 recipients of one broadcast, all in one shard.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Packet {
    pub broadcast_id: BroadcastId,
    /// `deliver`, `recall`, or `edit-` and a revision.
    #[schema(value_type = String, examples("deliver", "recall", "edit-1"))]
    pub phase: Phase,
    pub shard: u16,
    /// Where `user_ids` begins among the shard's frozen ids.
    pub offset: u64,
    /// In ascending order.
    pub user_ids: Vec<UserId>,
}

impl Packet {
    pub const MAX_USERS: usize = 500;

    pub fn is_well_formed(&self) -> bool {
        (1..=Self::MAX_USERS).contains(&self.user_ids.len())
            && self.offset <= u64::from(u32::MAX)
            && self.user_ids.is_sorted_by(|a, b| a < b)
            && self
                .user_ids
                .iter()
                .all(|user| user.shard().0 == self.shard)
    }

    /// The offset of the next packet.
    pub fn end(&self) -> u64 {
        self.offset + self.user_ids.len() as u64
    }
}
