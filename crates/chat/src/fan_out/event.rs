//! Something that happens to one message, in several inboxes.

use std::sync::Arc;

use fanfare_model::messaging::{Emoji, Notification};
use fanfare_model::{Fingerprint, MessageId, Timestamp, UserId};
use serde::{Deserialize, Serialize};

/// Later releases must still read what this one stores, so give a new field a default.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Event {
    pub recipients: Vec<UserId>,
    /// The conversation as the recipients have it.
    pub peer: UserId,
    pub id: MessageId,
    pub author: UserId,
    pub sent_at: Timestamp,
    pub what: What,
    /// For a recipient who has no reason to get a quieter one. It names no user yet.
    pub hint: Notification,
    /// Of a message or an edit. It has a column of its own.
    #[serde(skip)]
    pub content: Arc<[u8]>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum What {
    Message {
        /// These two are for the author's copy alone.
        client_ref: Option<String>,
        fingerprint: Fingerprint,
    },
    Edit {
        revision: u32,
    },
    Unsend,
    Reaction {
        reactor: UserId,
        emoji: Option<Emoji>,
        version: Timestamp,
    },
}

impl Event {
    pub fn is_of_group(&self) -> bool {
        self.hint.group_id.is_some()
    }

    /// How much of a commit it takes up for each recipient.
    pub fn weight(&self) -> usize {
        1 + self.content.len() / (1 << 10)
    }
}
