//! A line of another system's history: a message, or a conversation's settings.

use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{Folder, MAX_MEMBERS, MessageReaction, MessageRequest, NewMessage, Part};
use crate::{IdempotencyKey, Invalid, MessageId, Timestamp, UserId, json};

/// For another system's clock. A read mark in the future would cover live messages.
const MOST_AHEAD: Duration = Duration::from_secs(1);

pub enum HistoryLine {
    Message(Box<OldMessage>),
    Settings(OldSettings),
}

/// It has the id that the same key gives a live message.
pub struct OldMessage {
    pub message: NewMessage,
    pub sent_at: Timestamp,
    pub is_unread: bool,
    /// Its key, if that is a whole number.
    pub number: Option<u128>,
    pub reactions: Vec<MessageReaction>,
    /// The key of the message that it answers, until it is known who sent that.
    pub reply_to_key: Option<IdempotencyKey>,
}

/// Those that the line leaves out stay as they are.
pub struct OldSettings {
    pub user: UserId,
    pub peer: UserId,
    pub muted: Option<bool>,
    pub pinned: Option<bool>,
    pub folder: Option<Folder>,
    pub read_at: Option<Timestamp>,
}

/// Keys and times are each a string or a number.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MessageLine {
    #[serde(rename = "record")]
    _record: Option<IgnoredAny>,
    sender_id: UserId,
    recipient_id: UserId,
    client_ref: Option<String>,
    biz_code: Option<String>,
    attachment: Option<String>,
    recommended_account: Option<bool>,
    parts: Vec<Part>,
    idempotency_key: Box<RawValue>,
    sent_at: Box<RawValue>,
    unread: Option<bool>,
    edited_at: Option<Box<RawValue>>,
    reactions: Option<Vec<MessageReaction>>,
    reply_to_key: Option<Box<RawValue>>,
    reply_to_sender_id: Option<UserId>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SettingsLine {
    #[serde(rename = "record")]
    _record: IgnoredAny,
    user_id: UserId,
    peer_id: UserId,
    muted: Option<bool>,
    pinned: Option<bool>,
    folder: Option<Folder>,
    read_at: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
struct AnyLine {
    record: Option<Record>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Record {
    Message,
    Settings,
}

/// It knows how the file spells its times.
type ReadTime<'a> = &'a dyn Fn(&str) -> Result<Timestamp, Invalid>;

impl HistoryLine {
    pub fn parse(line: &[u8], read_time: ReadTime) -> Result<Self, Invalid> {
        Ok(match json::parse::<AnyLine>(line)?.record {
            Some(Record::Settings) => {
                Self::Settings(json::parse::<SettingsLine>(line)?.validate(read_time)?)
            }
            _ => Self::Message(
                json::parse::<MessageLine>(line)?
                    .validate(read_time)?
                    .into(),
            ),
        })
    }
}

impl MessageLine {
    fn validate(self, read_time: ReadTime) -> Result<OldMessage, Invalid> {
        let own_key = key("idempotency_key", &self.idempotency_key)?;
        let sent_at = time("sent_at", Some(&self.sent_at), read_time)?.ok_or_else(|| {
            Invalid::field("sent_at", "this is blank, and a message needs its time")
        })?;
        let edited_at = time("edited_at", self.edited_at.as_deref(), read_time)?;
        let reply_to_key = self.reply_to_key.filter(|json| json.get() != "\"\"");
        let reply_to_key = reply_to_key.map(|json| key("reply_to_key", &json));
        let request = MessageRequest {
            sender_id: self.sender_id,
            recipient_id: self.recipient_id,
            client_ref: self.client_ref,
            biz_code: self.biz_code,
            attachment: self.attachment,
            recommended_account: self.recommended_account.unwrap_or_default(),
            parts: self.parts,
            reply_to: None,
            stranger: None,
            idempotency_key: None,
        };
        let mut old = OldMessage {
            message: request.validate(Some(&own_key))?,
            sent_at,
            is_unread: self.unread.unwrap_or_default(),
            number: own_key.as_str().parse().ok(),
            reactions: self.reactions.unwrap_or_default(),
            reply_to_key: reply_to_key.transpose()?,
        };
        old.message.content.edited_at = edited_at;
        if old.reactions.len() > MAX_MEMBERS {
            let detail = format_args!("a message has at most {MAX_MEMBERS}");
            return Err(Invalid::field("reactions", detail));
        }
        if let Some(author) = self.reply_to_sender_id {
            old.message.content.reply_to = old.answered_id(author);
            old.reply_to_key = None;
        }
        Ok(old)
    }
}

impl OldMessage {
    /// The id of the message that it answers, if `author` sent that.
    pub fn answered_id(&self, author: UserId) -> Option<MessageId> {
        let NewMessage {
            recipient, content, ..
        } = &self.message;
        let recipient = if author == *recipient {
            content.sender_id
        } else {
            *recipient
        };
        Some(MessageId::of_key(
            author,
            recipient,
            self.reply_to_key.as_ref()?,
        ))
    }
}

impl SettingsLine {
    fn validate(self, read_time: ReadTime) -> Result<OldSettings, Invalid> {
        Ok(OldSettings {
            user: self.user_id,
            peer: self.peer_id,
            muted: self.muted,
            pinned: self.pinned,
            folder: self.folder,
            read_at: time("read_at", self.read_at.as_deref(), read_time)?,
        })
    }
}

fn key(field: &str, json: &RawValue) -> Result<IdempotencyKey, Invalid> {
    let json = json.get();
    let text = if json.bytes().all(|byte| byte.is_ascii_digit()) {
        Ok(json.to_owned())
    } else {
        serde_json::from_str(json).map_err(|_| Invalid::new("write a string or a whole number"))
    };
    text.and_then(IdempotencyKey::try_from)
        .map_err(|why| Invalid::field(field, why))
}

/// `None` if it is blank.
fn time(
    field: &str,
    json: Option<&RawValue>,
    read_time: ReadTime,
) -> Result<Option<Timestamp>, Invalid> {
    let json = json.map_or("null", RawValue::get);
    let text = serde_json::from_str::<Option<String>>(json)
        .map_or_else(|_| json.to_owned(), Option::unwrap_or_default);
    if text.trim().is_empty() {
        return Ok(None);
    }
    let time = read_time(text.trim()).map_err(|why| Invalid::field(field, why))?;
    if time > Timestamp::now() + MOST_AHEAD {
        return Err(Invalid::field(
            field,
            "this is in the future: check its offset",
        ));
    }
    Ok(Some(time))
}
