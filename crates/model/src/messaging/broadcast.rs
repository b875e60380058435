//! Requests that start and steer mass sends.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{KnownFormat, ObjectBuilder, Schema, SchemaFormat, Type};
use utoipa::{PartialSchema, ToSchema};

use super::{Audience, Content, Delivery, DeliveryOption, Part, Personalize, Priority};
use crate::json::{null_as_default, present};
use crate::{Fingerprint, IdempotencyKey, Invalid, Name, Timestamp, UserId};

/// Recipients per second, from 1 up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rate(pub NonZeroU32);

impl PartialSchema for Rate {
    fn schema() -> RefOr<Schema> {
        let format = Some(SchemaFormat::KnownFormat(KnownFormat::Int32));
        let number = ObjectBuilder::new()
            .schema_type(Type::Integer)
            .format(format)
            .minimum(Some(1));
        number.description(Some("Recipients per second.")).into()
    }
}

impl ToSchema for Rate {}

/// A message, and who is to get it.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BroadcastRequest {
    sender_id: UserId,
    /// Names the calling business.
    biz_code: Option<String>,
    /// An opaque reference of the caller's.
    attachment: Option<String>,
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(value_type = Option<bool>)]
    recommended_account: bool,
    /// 1 to 10 parts, 64 KiB in all.
    #[schema(min_items = 1, max_items = 10)]
    parts: Vec<Part>,
    /// Required, unless the delivery is `triggered`.
    audience: Option<Audience>,
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(value_type = Option<DeliveryOption>)]
    delivery: DeliveryOption,
    /// The opt-outs and the cap of this category apply.
    category: Option<Name>,
    personalize: Option<Personalize>,
    /// When to start; at once by default.
    send_at: Option<Timestamp>,
    /// Nothing is delivered after this. One on read or to all users has 7 days by default.
    expires_at: Option<Timestamp>,
    rate: Option<Rate>,
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(value_type = Option<Priority>)]
    priority: Priority,
    /// In Kafka records only; HTTP has a header for it.
    #[serde(skip_serializing)]
    #[schema(ignore)]
    pub idempotency_key: Option<IdempotencyKey>,
}

/// A [`BroadcastRequest`] that has passed every check that needs no database.
#[derive(Debug)]
pub struct NewBroadcast {
    pub content: Content,
    /// A triggered send has none.
    pub audience: Option<Audience>,
    pub delivery: Delivery,
    pub category: Option<Name>,
    pub personalize: Option<Personalize>,
    pub send_at: Option<Timestamp>,
    pub expires_at: Option<Timestamp>,
    pub rate: Option<Rate>,
    pub priority: Priority,
    pub key: Option<IdempotencyKey>,
    pub fingerprint: Fingerprint,
}

impl BroadcastRequest {
    /// For a Kafka record, which carries its key.
    pub fn validate_record(mut self) -> Result<NewBroadcast, Invalid> {
        let key = IdempotencyKey::required(self.idempotency_key.take())?;
        self.validate(Some(key))
    }

    pub fn validate(self, key: Option<IdempotencyKey>) -> Result<NewBroadcast, Invalid> {
        let content = Content {
            biz_code: self.biz_code,
            attachment: self.attachment,
            recommended_account: self.recommended_account,
            ..Content::new(self.sender_id, self.parts)
        };
        content.validate()?;
        let Self {
            audience,
            category,
            personalize,
            send_at,
            expires_at,
            rate,
            priority,
            ..
        } = self;
        audience.iter().try_for_each(Audience::validate)?;
        let delivery = Delivery::choose(self.delivery, audience.as_ref())?;
        personalize
            .iter()
            .try_for_each(|option| check_source_of_values(option, delivery))?;
        delivery.check_options(send_at, expires_at, rate.is_some())?;
        let later_options = [
            (
                "delivery",
                json!(
                    Some(self.delivery).filter(|&delivery| delivery != DeliveryOption::Immediate)
                ),
            ),
            ("category", json!(category)),
            ("personalize", json!(personalize)),
        ];
        let used = Vec::from_iter(
            later_options
                .into_iter()
                .filter(|(_, value)| !value.is_null()),
        );
        let first_release = (&content, &audience, send_at, expires_at, rate, priority);
        // A request that uses no later option keeps the fingerprint that is stored for it.
        let fingerprint = match used.first() {
            None => Fingerprint::of(&first_release),
            Some((option, _)) if delivery == Delivery::ToAll => {
                let detail = format_args!(
                    "a message to all users is the same for everyone: leave {option} out"
                );
                return Err(Invalid::field(option, detail));
            }
            Some(_) => Fingerprint::of(&(first_release, Value::from_iter(used))),
        };
        Ok(NewBroadcast {
            content,
            audience,
            delivery,
            category,
            personalize,
            send_at,
            expires_at,
            rate,
            priority,
            key,
            fingerprint,
        })
    }
}

fn check_source_of_values(option: &Personalize, delivery: Delivery) -> Result<(), Invalid> {
    let detail = match (option.list, delivery) {
        (Some(_), Delivery::Triggered) => {
            "a triggered send gets its values with its recipients: leave list out"
        }
        (Some(_), _) | (None, Delivery::Triggered) => return Ok(()),
        (None, _) => "missing field `list`",
    };
    Err(Invalid::field("personalize.list", detail))
}

/// A message, and the user to show it for.
#[derive(Debug, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PreviewRequest {
    pub user_id: UserId,
    pub personalize: Option<Personalize>,
    #[schema(min_items = 1, max_items = 10)]
    parts: Vec<Part>,
    sender_id: Option<UserId>,
    biz_code: Option<String>,
    attachment: Option<String>,
    recommended_account: Option<bool>,
}

impl PreviewRequest {
    pub fn content(&self) -> Result<Content, Invalid> {
        let content = Content {
            biz_code: self.biz_code.clone(),
            attachment: self.attachment.clone(),
            recommended_account: self.recommended_account.unwrap_or_default(),
            ..Content::new(self.sender_id.unwrap_or(UserId(0)), self.parts.clone())
        };
        content.validate().map(|()| content)
    }
}

/// What to change. What is left out stays as it is.
#[derive(Debug, Clone, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BroadcastPatch {
    /// Corrects the text, also for those who have it already.
    #[schema(min_items = 1, max_items = 10)]
    pub parts: Option<Vec<Part>>,
    /// Null lifts the limit.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Rate>)]
    pub rate: Option<Option<Rate>>,
    /// Null means `normal`.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Priority>)]
    pub priority: Option<Option<Priority>>,
    /// Only before the broadcast has started. Null starts it now.
    #[serde(default, deserialize_with = "present")]
    #[schema(value_type = Option<Timestamp>)]
    pub send_at: Option<Option<Timestamp>>,
}

impl BroadcastPatch {
    pub fn has_options(&self) -> bool {
        self.rate.is_some() || self.priority.is_some() || self.send_at.is_some()
    }
}

/// The brake and the ceiling for all broadcasts and queued single sends together.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Sending {
    #[serde(default, deserialize_with = "null_as_default")]
    #[schema(value_type = Option<bool>)]
    pub paused: bool,
    /// Null means no ceiling.
    pub rate: Option<Rate>,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fingerprint(body: &str) -> String {
        let request: BroadcastRequest = crate::json::parse(body.as_bytes()).unwrap();
        uuid::Uuid::from_bytes(request.validate(None).unwrap().fingerprint.0).to_string()
    }

    #[test]
    fn bodies_are_compared_after_parsing() {
        let plain = r#"{"sender_id": "1", "audience": {"users": ["7"]},
            "parts": [{"type": "text", "text": "hi", "data": {"a": 1, "b": 2}}]}"#;
        let respelled = r#"{"parts": [{"data": {"b":2,"a":1}, "text": "h\u0069", "type": "text"}],
            "priority": "normal", "delivery": "immediate", "rate": null,
            "sender_id": 1, "audience": {"users": [7]}}"#;
        assert_eq!(fingerprint(plain), fingerprint(respelled));
        assert_ne!(fingerprint(plain), fingerprint(&plain.replace("hi", "ho")));
        let on_read = respelled.replace("immediate", "on_read");
        assert_ne!(fingerprint(plain), fingerprint(&on_read));
        let in_category = plain.replacen('{', r#"{"category": "news", "#, 1);
        assert_ne!(fingerprint(plain), fingerprint(&in_category));
        // Stored fingerprints must match for ever.
        assert_eq!(fingerprint(plain), "5771f7f4-eeab-06fb-94ac-98d590c40db3");
    }
}
