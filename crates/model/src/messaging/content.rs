//! What a message says.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{Invalid, MessageId, Timestamp, UserId, json};

const MAX_PARTS: usize = 10;
pub(super) const MAX_BYTES: usize = 64 << 10;
const MAX_BIZ_CODE_BYTES: usize = 255;
/// Leaves room for the reply around it within the 64 levels that many JSON parsers stop at.
const MAX_DATA_DEPTH: usize = 32;

/// An ordered list of parts, delivered together or not at all.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Content {
    pub sender_id: UserId,
    /// Names the calling business.
    pub biz_code: Option<String>,
    /// An opaque reference of the caller's.
    pub attachment: Option<String>,
    pub recommended_account: bool,
    pub parts: Vec<Part>,
    /// When its parts were last replaced, if ever.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub edited_at: Option<Timestamp>,
    /// The message that it answers, which the reader may no longer have.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<MessageId>,
    /// There, and true, if it was sent in a group.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub group: bool,
}

/// One part of a message. Its `type` decides which field is required.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Part {
    #[serde(rename = "type")]
    pub kind: PartType,
    /// Required by `text`, `group_invite`, `subscribe`, `official` and `official_recommended`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// Required by `picture`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_url: Option<String>,
    /// Required by `link`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// Required by `rich`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Any object of the caller's, returned as written. Required by `custom`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub data: Option<Box<RawValue>>,
    /// Asks for a prominent notification. Reads as false once `strong_notify_until` has passed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strong_notify: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub strong_notify_until: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum PartType {
    Text,
    Picture,
    Link,
    Rich,
    GroupInvite,
    Subscribe,
    Official,
    OfficialRecommended,
    Custom,
    /// Only Fanfare sends this, when a group changes.
    GroupChange,
}

impl Content {
    /// The code of a refusal because of its size.
    pub const TOO_LARGE: &str = "message_too_large";

    pub fn new(sender_id: UserId, parts: Vec<Part>) -> Self {
        Self {
            sender_id,
            biz_code: None,
            attachment: None,
            recommended_account: false,
            parts,
            edited_at: None,
            reply_to: None,
            group: false,
        }
    }

    pub fn validate(&self) -> Result<(), Invalid> {
        if !(1..=MAX_PARTS).contains(&self.parts.len()) {
            return Err(Invalid::field("parts", "a message has 1 to 10 parts"));
        }
        if self
            .biz_code
            .as_ref()
            .is_some_and(|code| code.len() > MAX_BIZ_CODE_BYTES)
        {
            return Err(Invalid::field(
                "biz_code",
                "a biz_code has at most 255 bytes",
            ));
        }
        let size = self.size();
        if size > MAX_BYTES {
            let detail = format!("the parts and attachment take {size} bytes; the limit is 64 KiB");
            return Err(Invalid::field("parts", detail).with_code(Self::TOO_LARGE));
        }
        self.parts
            .iter()
            .enumerate()
            .try_for_each(|(index, part)| part.validate(index))
    }

    /// What counts against [`MAX_BYTES`].
    pub(super) fn size(&self) -> usize {
        json::to_vec(&self.parts).len()
            + self
                .attachment
                .as_ref()
                .map_or(0, |attachment| json::to_vec(attachment).len())
    }

    /// Until when any part asks for a prominent notification.
    pub fn strong_until(&self) -> Option<Timestamp> {
        let strong = self
            .parts
            .iter()
            .filter(|part| part.strong_notify == Some(true));
        strong
            .map(|part| {
                part.strong_notify_until
                    .unwrap_or(Timestamp::from_micros(i64::MAX))
            })
            .max()
    }
}

impl Part {
    /// Refuses the parts with which a user could pass for the product.
    pub fn check_from_device(parts: &[Self]) -> Result<(), Invalid> {
        use PartType::{Custom, Link, Picture, Rich, Text};
        for (index, part) in parts.iter().enumerate() {
            let refuse =
                |field, detail| Err(Invalid::field(format!("parts[{index}].{field}"), detail));
            if !matches!(part.kind, Text | Picture | Link | Rich | Custom) {
                return refuse(
                    "type",
                    "a device may send text, picture, link, rich and custom",
                );
            }
            if part.strong_notify == Some(true) || part.strong_notify_until.is_some() {
                return refuse("strong_notify", "only a backend may give this");
            }
        }
        Ok(())
    }

    fn validate(&self, index: usize) -> Result<(), Invalid> {
        let (name, required) = match self.kind {
            PartType::GroupChange => {
                let detail = "only Fanfare sends a part of this type: use `custom`";
                return Err(Invalid::field(format_args!("parts[{index}].type"), detail));
            }
            PartType::Custom => ("data", self.data.as_deref().map(RawValue::get)),
            PartType::Picture => ("image_url", self.image_url.as_deref()),
            PartType::Link => ("url", self.url.as_deref()),
            PartType::Rich => ("title", self.title.as_deref()),
            PartType::Text
            | PartType::GroupInvite
            | PartType::Subscribe
            | PartType::Official
            | PartType::OfficialRecommended => ("text", self.text.as_deref()),
        };
        if required.is_none_or(str::is_empty) {
            let detail = format!("a part of this type needs a non-empty `{name}`");
            return Err(Invalid::field(
                format_args!("parts[{index}].{name}"),
                detail,
            ));
        }
        self.data
            .as_deref()
            .map_or(Ok(()), check_data)
            .map_err(|why| Invalid::field(format_args!("parts[{index}].data"), why))
    }
}

/// For a `data` object of the caller's. The error says what is wrong.
pub(super) fn check_data(data: &RawValue) -> Result<(), String> {
    match serde_json::from_str::<Value>(data.get()) {
        Ok(data) if data.is_object() && depth(&data) <= MAX_DATA_DEPTH => Ok(()),
        parsed => {
            let cause = parsed.err().and_then(|error| json::broken_text(&error));
            Err(cause.unwrap_or("`data` is a JSON object, at most 32 levels deep".to_owned()))
        }
    }
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
