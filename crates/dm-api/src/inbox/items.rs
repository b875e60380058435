//! From log entries to what a device is shown.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use fanfare_db::{Error, Pool, Result};
use fanfare_message_store::log::{Entry, Kind};
use fanfare_message_store::{broadcasts, chat};
use fanfare_model::messaging::Content;
use fanfare_model::{BroadcastId, MessageId, Timestamp, UserId};
use itertools::Itertools;
use moka::sync::Cache;
use serde::Serialize;
use utoipa::ToSchema;

use super::feed::Snapshot;
use super::{Inbox, STALE_FOR};

/// 200 of the largest messages fit, so only a sync is ever cut short by this.
const MAX_REPLY_BYTES: usize = 16 << 20;
const ENTRIES_PER_READ: usize = 200;
const CACHE_BYTES: u64 = 32 << 20;

/// Something in an inbox. Ignore kinds that you do not know.
#[derive(Serialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Item {
    Message(Box<Message>),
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
    },
}

#[derive(Serialize, ToSchema)]
pub struct Message {
    id: MessageId,
    /// The other side of the conversation.
    peer_id: UserId,
    /// Acceptance for chat, delivery for a broadcast, and going live for all users.
    sent_at: Timestamp,
    broadcast_id: Option<BroadcastId>,
    /// On a message to all users: drop it then.
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_at: Option<Timestamp>,
    /// On the sender's copy, if they gave one.
    #[serde(skip_serializing_if = "Option::is_none")]
    client_ref: Option<String>,
    #[serde(flatten)]
    content: Content,
}

#[derive(Clone)]
struct Body {
    json: Arc<[u8]>,
    expires_at: Option<Timestamp>,
    client_ref: Option<String>,
}

impl Inbox {
    /// An item for each entry, or `None` for a message that has been withdrawn.
    ///
    /// Stops early if the reply grows too large, but never within the first 200.
    pub(super) async fn items(
        &self,
        user: UserId,
        entries: &[Entry],
        feed: &Snapshot,
    ) -> Result<Vec<Option<Item>>> {
        let (mut items, mut bytes, now) = (Vec::new(), 0, Timestamp::now());
        for entries in entries.chunks(ENTRIES_PER_READ) {
            let bodies = self.bodies(user, entries, feed).await?;
            for &Entry { kind, id, peer: peer_id, at: sent_at, unread } in entries {
                items.push(match (kind, bodies.get(&id).cloned()) {
                    (Kind::Recall, _) => {
                        Some(Item::Recall { id, peer_id, broadcast_id: BroadcastId(id.0) })
                    }
                    (Kind::Read, _) => Some(Item::Read { peer_id, unread: unread.unwrap_or(0) }),
                    (_, None) => None,
                    (_, Some(Body { json, expires_at, client_ref })) => {
                        bytes += json.len();
                        let content: Content =
                            serde_json::from_slice(&json).or(Err(Error::Corrupt("a message")))?;
                        let (content, broadcast_id) = (
                            content.at(now),
                            (kind == Kind::Broadcast).then_some(BroadcastId(id.0)),
                        );
                        let message = Message {
                            id,
                            peer_id,
                            sent_at,
                            broadcast_id,
                            expires_at,
                            client_ref,
                            content,
                        };
                        Some(Item::Message(Box::new(message)))
                    }
                });
                if bytes > MAX_REPLY_BYTES {
                    return Ok(items);
                }
            }
        }
        Ok(items)
    }

    async fn bodies(
        &self,
        user: UserId,
        entries: &[Entry],
        feed: &Snapshot,
    ) -> Result<HashMap<MessageId, Body>> {
        let (mut bodies, mut chats, mut broadcasts) = (HashMap::new(), Vec::new(), Vec::new());
        for entry in entries {
            match (entry.kind, feed.get(entry.id)) {
                (Kind::Broadcast, Some(it)) => {
                    bodies.insert(
                        entry.id,
                        Body {
                            json: it.content.clone(),
                            expires_at: it.expires_at,
                            client_ref: None,
                        },
                    );
                }
                (Kind::Broadcast, None) => broadcasts.push(BroadcastId(entry.id.0)),
                (Kind::Received | Kind::Sent, _) => chats.push(entry.id),
                (Kind::Recall | Kind::Read, _) => {}
            }
        }
        let cluster = self.log.cluster();
        for copy in chat::copies(cluster, user, &chats).await? {
            bodies.insert(
                copy.id,
                Body { json: copy.content, expires_at: None, client_ref: copy.client_ref },
            );
        }
        for (id, json) in self.contents.get(cluster.control(), broadcasts).await? {
            bodies.insert(id.into(), Body { json, expires_at: None, client_ref: None });
        }
        Ok(bodies)
    }
}

/// Broadcasts' contents, trusted only briefly because any of them may be recalled.
pub struct Contents(Cache<BroadcastId, Cached>);

#[derive(Clone)]
struct Cached {
    asked_at: Instant,
    /// `None` if recalled.
    json: Option<Arc<[u8]>>,
}

impl Contents {
    pub fn new() -> Self {
        let weigh = |_: &_, it: &Cached| 200 + it.json.as_ref().map_or(0, |json| json.len() as u32);
        Self(
            Cache::builder()
                .max_capacity(CACHE_BYTES)
                .weigher(weigh)
                .time_to_live(STALE_FOR)
                .build(),
        )
    }

    async fn get(
        &self,
        control: &Pool,
        ids: Vec<BroadcastId>,
    ) -> Result<Vec<(BroadcastId, Arc<[u8]>)>> {
        let fresh = |id| {
            self.0
                .get(&id)
                .filter(|it| it.asked_at.elapsed() < STALE_FOR)
                .map(|it| (id, it.json))
                .ok_or(id)
        };
        let (mut found, missing): (Vec<_>, Vec<_>) = ids.into_iter().map(fresh).partition_result();
        let asked_at = Instant::now();
        let mut read: HashMap<_, _> =
            broadcasts::readable(control, &missing).await?.into_iter().collect();
        for id in missing {
            let json = read.remove(&id).map(Arc::from);
            self.0.insert(id, Cached { asked_at, json: json.clone() });
            found.push((id, json));
        }
        Ok(found.into_iter().filter_map(|(id, json)| Some((id, json?))).collect())
    }
}
