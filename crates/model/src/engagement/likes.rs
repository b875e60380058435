//! What like-graph-service publishes.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Name, Reaction};
use crate::{ItemId, Timestamp, UserId};

/// A user liked an item, changed their reaction, or no longer likes it.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct LikeEvent {
    #[serde(rename = "type")]
    pub kind: Name,
    pub item_id: ItemId,
    pub user_id: UserId,
    pub liked: bool,
    /// Null for an unlike. A like without one is `like`.
    pub reaction: Option<Reaction>,
    /// Rises with each change of this user and item: keep the event with the highest.
    pub version: u64,
    pub cause: Cause,
    /// When it happened. For an import or a change of reaction, the like's `liked_at`.
    pub at: Timestamp,
}

/// A `repair` states again what is already so, under the same version.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    User,
    Import,
    Erasure,
    Repair,
}

/// Someone has liked a user's item for the first time. An item has at most about one of these a minute.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ActivityNotification {
    /// The item's owner.
    pub user_id: UserId,
    #[serde(rename = "type")]
    pub kind: Name,
    pub item_id: ItemId,
    /// How many like it, without its owner.
    pub count: u64,
    pub liker_id: UserId,
}
