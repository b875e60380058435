//! Who may start a conversation with a user, and where it is then kept.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// It concerns strangers: senders whom the user does not follow, and has neither written to nor accepted.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum MessagesFrom {
    #[default]
    Everyone,
    /// A stranger's message or group is a request.
    Followed,
    /// Strangers are refused.
    Nobody,
}

impl MessagesFrom {
    pub fn code(self) -> u8 {
        self as u8
    }

    /// A later release's preference reads as the strictest.
    pub fn from_code(code: u8) -> Self {
        match code {
            0 => Self::Everyone,
            1 => Self::Followed,
            _ => Self::Nobody,
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Folder {
    #[default]
    Inbox,
    /// A stranger's conversation that the user has yet to accept.
    Requests,
}
