//! What a restore must never undo. An entry has ids and times only.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::messaging::AccountState;
use crate::{BroadcastId, ErasureId, Timestamp, UserId};

/// Later releases must still read what this one writes, so give a new field a default.
pub trait Entry: Serialize + DeserializeOwned + Send + Sync + 'static {
    /// The part of Fanfare whose tables it concerns.
    const PART: &'static str;

    /// Of the entries with one key, only the last has to be kept.
    fn key(&self) -> String;
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum MessagingEntry {
    AccountState(StateChange),
    Erasure(ErasureEntry),
    Stop(Stop),
    Departure(Departure),
}

/// A member has left a group or been removed from it, or the group has ended.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct Departure {
    pub group_id: UserId,
    /// Null if the group has ended.
    pub user_id: Option<UserId>,
    /// Null for the backend.
    pub by: Option<UserId>,
    /// Whoever has joined since then stays.
    pub at: Timestamp,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct StateChange {
    pub user_id: UserId,
    pub state: AccountState,
    /// It is later than the account's last change, whatever the clocks say.
    pub at: Timestamp,
}

/// It is written when the account is closed, and again when the erasure has finished.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct ErasureEntry {
    pub id: ErasureId,
    pub user_id: UserId,
    pub cut_off: Timestamp,
    pub unsends: bool,
    pub is_finished: bool,
}

/// A cancel or a recall. A recall is written again when it has reached everyone.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, ToSchema)]
pub struct Stop {
    pub broadcast_id: BroadcastId,
    pub is_recall: bool,
    /// A digest of its sender and its key, by which its request is known if that comes again.
    #[schema(value_type = Option<String>)]
    pub request: Option<uuid::Uuid>,
}

impl Entry for MessagingEntry {
    const PART: &'static str = "messaging";

    fn key(&self) -> String {
        match *self {
            // With its time, so that one that is published late cannot displace a later one.
            Self::AccountState(StateChange { user_id, at, .. }) => {
                format!("state/{user_id}/{}", at.micros())
            }
            Self::Erasure(ErasureEntry { id, .. }) => format!("erasure/{id}"),
            Self::Departure(Departure { group_id, at, .. }) => {
                format!("departure/{group_id}/{}", at.micros())
            }
            Self::Stop(stop) if stop.is_recall => format!("recall/{}", stop.broadcast_id),
            Self::Stop(stop) => format!("cancel/{}", stop.broadcast_id),
        }
    }
}
