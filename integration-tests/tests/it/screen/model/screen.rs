//! What a messages screen holds, and how a sync item changes it.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde_json::Value;

use crate::conversations::text_of;
use crate::messaging::id;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Conversation {
    /// Oldest first.
    pub messages: Vec<Message>,
    pub muted: bool,
    pub pinned: bool,
    pub is_request: bool,
    pub seen: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Message {
    pub id: String,
    pub text: String,
    pub is_incoming: bool,
    pub is_chat: bool,
    pub is_unread: bool,
    pub reply_to: Option<String>,
    /// Oldest first.
    pub reactions: Vec<(u64, String)>,
}

/// One user's, by peer.
pub type Screen = BTreeMap<u64, Conversation>;

pub fn number(id: &Value) -> u64 {
    id.as_str().unwrap().parse().unwrap()
}

pub fn message_of(user: u64, item: &Value) -> Message {
    let is_change = item["parts"][0]["type"] == "group_change";
    let is_incoming = number(&item["sender_id"]) != user && !is_change;
    let reaction = |reaction: &Value| {
        (
            number(&reaction["user_id"]),
            reaction["reaction"].as_str().unwrap().to_owned(),
        )
    };
    Message {
        id: id(item),
        text: text_of(item),
        is_incoming,
        is_chat: item["broadcast_id"].is_null() && !is_change,
        is_unread: is_incoming,
        reply_to: item["reply_to"].as_str().map(str::to_owned),
        reactions: item["reactions"]
            .as_array()
            .into_iter()
            .flatten()
            .map(reaction)
            .collect(),
    }
}

/// What docs/reference/messaging.md tells a device to do.
pub fn apply(screen: &mut Screen, user: u64, item: &Value) {
    let conversation = screen.entry(number(&item["peer_id"])).or_default();
    let messages = &mut conversation.messages;
    match item["kind"].as_str().unwrap() {
        "message" => messages.push(message_of(user, item)),
        "edit" => {
            for message in messages
                .iter_mut()
                .filter(|message| item["id"] == message.id)
            {
                *message = Message {
                    is_unread: message.is_unread,
                    ..message_of(user, item)
                };
            }
        }
        "recall" => messages.retain(|it| item["id"] != it.id),
        "clear" => messages.clear(),
        "read" if messages.iter().any(|it| item["message_id"] == it.id) => {
            let covered = messages
                .iter_mut()
                .take_while_inclusive(|it| item["message_id"] != it.id);
            covered.for_each(|it| it.is_unread = false);
        }
        "read" => {
            let incoming = messages.iter_mut().rev().filter(|it| it.is_incoming);
            incoming
                .skip(item["unread"].as_u64().unwrap() as usize)
                .for_each(|it| it.is_unread = false);
        }
        "settings" => {
            conversation.is_request = item["folder"] == "requests";
            (conversation.muted, conversation.pinned) =
                (item["muted"] == true, item["pinned"] == true)
        }
        "seen" => conversation.seen = item["message_id"].as_str().map(str::to_owned),
        other => panic!("an item of the kind {other}"),
    }
}
