//! From log entries to what a device is shown.

use fanfare_db::from_json;
use fanfare_model::messaging::{Content, Folder, MessageReaction, StoredContent};
use fanfare_model::{BroadcastId, MessageId, Timestamp, UserId};
use fanfare_runtime::memory;
use fanfare_shard::log::{Detail, Entry, Kind, Settings};
use serde::Serialize;
use utoipa::ToSchema;

use crate::bodies::StoredBody;
use crate::merged::Merged;
use crate::{Error, Inbox, Result};

const MAX_REPLY_BYTES: usize = 16 << 20;
/// Of a list, so that only a sync is ever cut short.
const LONGEST_PAGE: usize = 200;
/// Their size is known only once they are in memory, so this bounds what the budget cannot.
const ENTRIES_PER_READ: usize = 64;

/// Something in an inbox. Ignore kinds that you do not know.
#[derive(Serialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Item {
    Message(Box<Message>),
    /// Replace that message, if the device has it.
    Edit(Box<Message>),
    /// Drop that message. The device may never have had it.
    Recall {
        id: MessageId,
        peer_id: UserId,
        broadcast_id: BroadcastId,
    },
    /// The user read this conversation on some device.
    Read {
        peer_id: UserId,
        unread: u32,
        /// The last message that is read.
        message_id: MessageId,
    },
    /// Drop that conversation's messages.
    Clear {
        peer_id: UserId,
    },
    /// Set these for that conversation.
    Settings {
        peer_id: UserId,
        muted: bool,
        pinned: bool,
        folder: Folder,
    },
    /// The peer has read up to that message.
    Seen {
        peer_id: UserId,
        message_id: MessageId,
    },
}

/// In the API's document, the `message` kind of [`Item`], for replies that have no other.
#[derive(ToSchema)]
pub struct MessageItem {}

#[derive(Serialize, ToSchema)]
pub struct Message {
    id: MessageId,
    /// The other side of the conversation.
    peer_id: UserId,
    /// Acceptance for chat, delivery for an immediate broadcast, and going live for any other.
    sent_at: Timestamp,
    broadcast_id: Option<BroadcastId>,
    /// On a message to all users: drop it then.
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Timestamp>,
    /// On the sender's copy, if they gave one.
    #[serde(skip_serializing_if = "Option::is_none")]
    client_ref: Option<String>,
    /// There if it has any, oldest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(required = false)]
    reactions: Vec<MessageReaction>,
    #[serde(flatten)]
    #[schema(value_type = Content)]
    content: StoredContent,
}

impl Item {
    /// Whether a backend sent it for this user, with something that only a backend may give.
    pub fn is_own_and_marked(&self, user: UserId) -> bool {
        matches!(self, Self::Message(message) if message.content.sender() == Some(user) && message.content.has_backends_marks())
    }

    /// `None` for a message that has gone, and for what only a later release can show.
    fn of(entry: Entry, body: Option<&StoredBody>, now: Timestamp) -> Result<Option<Self>> {
        let Entry {
            kind,
            id,
            peer: peer_id,
            at: sent_at,
            detail,
        } = entry;
        let message = |broadcast_id| {
            let Some(StoredBody {
                json,
                expires_at,
                client_ref,
                reactions,
            }) = body.cloned()
            else {
                return Ok(None);
            };
            let content = from_json::<StoredContent>(&json)?.at(now);
            let message = Message {
                id,
                peer_id,
                sent_at,
                broadcast_id,
                expires_at,
                client_ref,
                reactions,
                content,
            };
            Ok(Some(Self::Message(Box::new(message))))
        };
        Ok(match (kind, detail) {
            (
                Kind::Received
                | Kind::Sent
                | Kind::GroupReceived
                | Kind::GroupSent
                | Kind::GroupChange,
                _,
            ) => return message(None),
            (Kind::Broadcast, _) => return message(Some(BroadcastId(id.0))),
            (Kind::Recall, _) => Some(Self::Recall {
                id,
                peer_id,
                broadcast_id: BroadcastId(id.0),
            }),
            (Kind::Read, Detail::Unread(unread)) => Some(Self::Read {
                peer_id,
                unread,
                message_id: id,
            }),
            (Kind::Clear, _) => Some(Self::Clear { peer_id }),
            (
                Kind::Settings,
                Detail::Settings(Settings {
                    muted,
                    pinned,
                    folder,
                }),
            ) => Some(Self::Settings {
                peer_id,
                muted,
                pinned,
                folder,
            }),
            (Kind::Seen, _) => Some(Self::Seen {
                peer_id,
                message_id: id,
            }),
            (Kind::Read | Kind::Settings | Kind::Edit | Kind::Reset | Kind::Unknown(_), _) => None,
        })
    }

    /// Who sent it, if it is a message, and whether that is a group.
    pub fn author(&self) -> Option<(UserId, bool)> {
        let Self::Message(message) = self else {
            return None;
        };
        let author = message.content.sender()?;
        Some((
            author,
            message.content.is_of_group() && author == message.peer_id,
        ))
    }

    fn into_edit(self) -> Self {
        match self {
            Self::Message(message) => Self::Edit(message),
            other => other,
        }
    }
}

impl Inbox {
    /// What each entry shows as. Stops early if the reply grows too large, but never within the first 200.
    pub(crate) async fn items(
        &self,
        inbox: &Merged<'_>,
        entries: &[Entry],
    ) -> Result<Vec<Option<Item>>> {
        let mut items = Vec::new();
        let mut bytes = 0;
        let now = Timestamp::now();
        for entries in entries.chunks(ENTRIES_PER_READ) {
            // An edit shows its message, whose own entry says when that came and where its body is.
            let edited = entries
                .iter()
                .filter(|entry| entry.kind == Kind::Edit)
                .map(|entry| entry.id);
            let originals = inbox.originals(edited.collect()).await?;
            let shown = |entry: &Entry| {
                let original = originals
                    .iter()
                    .find(|original| entry.kind == Kind::Edit && original.id == entry.id);
                *original.unwrap_or(entry)
            };
            let shown = Vec::from_iter(entries.iter().map(shown));
            let bodies = self
                .bodies
                .of(inbox.user, &shown, |id| inbox.body(id))
                .await?;
            // Once for the items, and once for the reply that is made of them.
            let size: usize = bodies.values().map(StoredBody::bytes).sum();
            memory::reserve(2 * size).or(Err(Error::NoMemory))?;
            for (entry, shown) in entries.iter().zip(shown) {
                let body = shown.kind.body().and(bodies.get(&shown.id));
                let item = Item::of(shown, body, now)?;
                items.push(if entry.kind == Kind::Edit {
                    item.map(Item::into_edit)
                } else {
                    item
                });
                bytes += body.map_or(0, StoredBody::bytes);
                if bytes > MAX_REPLY_BYTES && items.len() >= LONGEST_PAGE {
                    return Ok(items);
                }
            }
        }
        Ok(items)
    }
}
