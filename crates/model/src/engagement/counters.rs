//! The ways to change a count.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Name;
use crate::{IdempotencyKey, Invalid, ItemId};

/// Changes to the counts of one type of item.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct IncrementBatch {
    #[schema(min_items = 1, max_items = 1000)]
    pub increments: Vec<Increment>,
}

impl IncrementBatch {
    const MAX: usize = 1000;

    pub fn validate(&self) -> Result<(), Invalid> {
        if (1..=Self::MAX).contains(&self.increments.len()) {
            return Ok(());
        }
        Err(Invalid::field(
            "increments",
            format_args!("send 1 to {} changes at once", Self::MAX),
        ))
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Increment {
    pub id: ItemId,
    /// Any field of the type but `like`.
    pub field: Name,
    /// May be negative.
    pub delta: i64,
}

/// One change to one count.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct IncrementRecord {
    #[serde(rename = "type")]
    pub kind: Name,
    pub id: ItemId,
    /// Any field of the type but `like`.
    pub field: Name,
    /// May be negative.
    pub delta: i64,
    /// Records with the same type, id, field and key count once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<IdempotencyKey>,
}

/// The length of an item's likers list. Of several, the one with the highest version holds.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct LikeCount {
    #[serde(rename = "type")]
    pub kind: Name,
    pub item_id: ItemId,
    pub count: i64,
    /// The highest of all, 2^64 - 1, says that the item has been deleted.
    pub version: u64,
}

impl LikeCount {
    /// The version of a deleted item. No other count can come after it.
    pub const DELETED: u64 = u64::MAX;
}

/// What an import does with a counter that already has another value than zero or the file's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Existing {
    Keep,
    Replace,
    Add,
}
