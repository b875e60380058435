//! Identifiers: numbers that callers choose, and opaque ones that Fanfare gives out.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use utoipa::openapi::RefOr;
use utoipa::openapi::schema::{ObjectBuilder, OneOfBuilder, Schema, Type};
use utoipa::{PartialSchema, ToSchema};
use uuid::Uuid;

use crate::{Excerpt, Invalid};

fn parse_number(text: &str) -> Result<u64, Invalid> {
    text.parse()
        .ok()
        .filter(|_| !text.starts_with('+'))
        .ok_or_else(|| {
            Invalid::new(format_args!(
                "{} is not an id: write a whole number from 0 to {}, digits only",
                Excerpt(text),
                u64::MAX
            ))
        })
}

struct Number;

impl de::Visitor<'_> for Number {
    type Value = u64;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an unsigned 64-bit id, as an integer or a decimal string")
    }

    fn visit_u64<E>(self, id: u64) -> Result<u64, E> {
        Ok(id)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<u64, E> {
        parse_number(text).map_err(E::custom)
    }
}

fn number_schema() -> RefOr<Schema> {
    OneOfBuilder::new()
        .description(Some(
            "An unsigned 64-bit id. Fanfare always writes it as a string.",
        ))
        .item(
            ObjectBuilder::new()
                .schema_type(Type::String)
                .pattern(Some("^[0-9]{1,20}$")),
        )
        .item(
            ObjectBuilder::new()
                .schema_type(Type::Integer)
                .minimum(Some(0)),
        )
        .into()
}

macro_rules! numeric_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                parse_number(text).map(Self)
            }
        }

        // A string, because JavaScript rounds integers above 2^53.
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_str(itoa::Buffer::new().format(self.0))
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(Number).map(Self)
            }
        }

        impl PartialSchema for $name {
            fn schema() -> RefOr<Schema> {
                number_schema()
            }
        }

        impl ToSchema for $name {}
    };
}

macro_rules! opaque_id {
    ($(#[$doc:meta])* $name:ident, $noun:literal) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, ToSchema)]
        #[schema(value_type = String)]
        pub struct $name(pub Uuid);

        impl $name {
            /// A new id, which sorts after earlier ones.
            pub fn generate() -> Self {
                Self(Uuid::now_v7())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl FromStr for $name {
            type Err = Invalid;

            fn from_str(text: &str) -> Result<Self, Invalid> {
                let unknown = |_| Invalid::new(format_args!("there is no {} {}", $noun, Excerpt(text)));
                text.parse().map(Self).map_err(unknown)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
            }
        }
    };
}

numeric_id!(
    /// A user or an account of the product.
    UserId
);
numeric_id!(
    /// A post, a comment, a video: anything that is liked or counted.
    ItemId
);
opaque_id!(
    /// The opaque id of a broadcast.
    BroadcastId,
    "broadcast"
);
opaque_id!(
    /// The opaque id of a report of abuse.
    ReportId,
    "report"
);
opaque_id!(
    /// The opaque id of an erasure.
    ErasureId,
    "erasure"
);
opaque_id!(
    /// The opaque id of an uploaded list.
    ListId,
    "list"
);
opaque_id!(
    /// The opaque id of a message, the same in every inbox that holds it.
    MessageId,
    "message"
);

/// A broadcast is one message, so the two share their id.
impl From<BroadcastId> for MessageId {
    fn from(id: BroadcastId) -> Self {
        Self(id.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_keep_all_64_bits() {
        let ids: Vec<UserId> = serde_json::from_str(r#"[0, "007", 18446744073709551615]"#).unwrap();
        assert_eq!(
            serde_json::to_string(&ids).unwrap(),
            r#"["0","7","18446744073709551615"]"#
        );
    }

    #[test]
    fn nothing_is_rounded_into_an_id() {
        for text in [
            "-1",
            "1.0",
            "1e3",
            "18446744073709551616",
            r#""+1""#,
            r#""""#,
            r#"" 1""#,
        ] {
            assert!(serde_json::from_str::<UserId>(text).is_err(), "{text}");
        }
    }
}
