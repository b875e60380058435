//! Requests for a message from one user to another.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Builder;

use super::{Content, Part};
use crate::json::null_as_default;
use crate::{Fingerprint, IdempotencyKey, Invalid, MessageId, UserId};

const MAX_CLIENT_REF_BYTES: usize = 255;

/// A message to one user or to a group.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MessageRequest {
    pub(super) sender_id: UserId,
    pub(super) recipient_id: UserId,
    /// Echoed on the sender's copy, so that their device can match it with what it shows.
    pub(super) client_ref: Option<String>,
    /// Names the calling business.
    pub(super) biz_code: Option<String>,
    /// An opaque reference of the caller's.
    pub(super) attachment: Option<String>,
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(value_type = Option<bool>)]
    pub(super) recommended_account: bool,
    /// 1 to 10 parts, 64 KiB in all.
    #[schema(min_items = 1, max_items = 10)]
    pub(super) parts: Vec<Part>,
    /// A message of this conversation that the sender has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) reply_to: Option<MessageId>,
    /// For a backend that keeps follows itself: true if the recipient does not follow the sender.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) stranger: Option<bool>,
    /// In Kafka records only; HTTP has a header for it.
    #[schema(ignore)]
    pub idempotency_key: Option<IdempotencyKey>,
}

/// A valid [`MessageRequest`], with its id.
#[derive(Debug, Clone)]
pub struct NewMessage {
    pub id: MessageId,
    pub recipient: UserId,
    pub client_ref: Option<String>,
    pub content: Content,
    pub fingerprint: Fingerprint,
    /// What the backend says, in place of the follows that Fanfare keeps.
    pub is_from_stranger: Option<bool>,
}

impl MessageRequest {
    pub fn sender(&self) -> UserId {
        self.sender_id
    }

    /// Refuses all that would let a user pass for the product, or decide for the recipient.
    pub fn check_from_device(&self) -> Result<(), Invalid> {
        let fields = [
            ("biz_code", self.biz_code.is_some()),
            ("recommended_account", self.recommended_account),
            ("stranger", self.stranger.is_some()),
        ];
        match fields.into_iter().find(|&(_, is_given)| is_given) {
            Some((field, _)) => Err(Invalid::field(field, "only a backend may give this")),
            None => Part::check_from_device(&self.parts),
        }
    }

    /// For a Kafka record, which carries its key.
    pub fn validate_record(mut self) -> Result<NewMessage, Invalid> {
        let key = IdempotencyKey::required(self.idempotency_key.take())?;
        self.validate(Some(&key))
    }

    pub fn validate(self, key: Option<&IdempotencyKey>) -> Result<NewMessage, Invalid> {
        let content = Content {
            biz_code: self.biz_code,
            attachment: self.attachment,
            recommended_account: self.recommended_account,
            reply_to: self.reply_to,
            ..Content::new(self.sender_id, self.parts)
        };
        content.validate()?;
        let client_ref = self.client_ref;
        if client_ref
            .as_ref()
            .is_some_and(|text| text.len() > MAX_CLIENT_REF_BYTES)
        {
            return Err(Invalid::field(
                "client_ref",
                "a client_ref has at most 255 bytes",
            ));
        }
        let id = key.map_or_else(MessageId::generate, |key| {
            MessageId::of_key(self.sender_id, self.recipient_id, key)
        });
        let fingerprint = Fingerprint::of(&(&content, &client_ref));
        Ok(NewMessage {
            id,
            recipient: self.recipient_id,
            client_ref,
            content,
            fingerprint,
            is_from_stranger: self.stranger,
        })
    }
}

impl MessageId {
    /// The id follows from the key, so a repeat collides with the stored message itself.
    pub fn of_key(sender: UserId, recipient: UserId, key: &IdempotencyKey) -> Self {
        Self::derived_from(&(sender, recipient, key))
    }

    pub fn derived_from(what_names_it: &impl Serialize) -> Self {
        Self(Builder::from_custom_bytes(Fingerprint::of(what_names_it).0).into_uuid())
    }

    /// Whether it was derived from an idempotency key.
    pub fn is_from_key(self) -> bool {
        self.0.get_version() == Some(uuid::Version::Custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_gives_the_same_id_and_fingerprint_in_every_release() {
        let body =
            br#"{"sender_id": 1, "recipient_id": 2, "parts": [{"type": "text", "text": "hi"}]}"#;
        let key = IdempotencyKey::try_from("k".to_owned()).unwrap();
        let message = crate::json::parse::<MessageRequest>(body)
            .unwrap()
            .validate(Some(&key))
            .unwrap();
        let fingerprint = uuid::Uuid::from_bytes(message.fingerprint.0);
        assert_eq!(
            format!("{} {fingerprint}", message.id),
            "cc2c4edb-3c80-88e3-a2b1-5d58d838ac8d 0aa607b8-7db1-579b-77e1-960f5b9c4556"
        );
    }
}
