//! A user's reaction to a message.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Invalid, UserId};

const MAX_BYTES: usize = 32;

/// An emoji, or any text of 1 to 32 bytes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
pub struct Emoji(String);

impl Emoji {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Emoji {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        match text.len() {
            1..=MAX_BYTES => Ok(Self(text)),
            _ => Err(Invalid::new("a reaction has 1 to 32 bytes")),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MessageReaction {
    pub user_id: UserId,
    pub reaction: Emoji,
}
