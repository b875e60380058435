//! Telling a repeated request from a different one.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::{Invalid, json};

/// A caller's name for one request: 1 to 255 bytes, compared exactly.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String")]
pub struct IdempotencyKey(String);

impl IdempotencyKey {
    /// The code of a refusal because the key was used with another body.
    pub const CONFLICT: &str = "idempotency_conflict";

    pub fn random() -> Self {
        Self(uuid::Uuid::new_v4().to_string())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Kafka delivers at least once, so a request sent there must carry a key.
    pub fn required(key: Option<Self>) -> Result<Self, Invalid> {
        key.ok_or_else(|| Invalid::field("idempotency_key", "a record needs an idempotency_key"))
    }

    pub fn conflict() -> Invalid {
        Invalid::new("this idempotency key was used with another body: use a new key")
            .with_code(Self::CONFLICT)
    }
}

impl TryFrom<String> for IdempotencyKey {
    type Error = Invalid;

    fn try_from(key: String) -> Result<Self, Invalid> {
        match key.len() {
            1..=255 => Ok(Self(key)),
            _ => Err(Invalid::new("an idempotency key has 1 to 255 bytes")),
        }
    }
}

/// A digest of a parsed request, whatever its spacing, key order or spelling of ids.
///
/// Fingerprints are stored. A field added to a request must be left out when it has its default.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint(pub [u8; 16]);

impl Fingerprint {
    /// A digest would give a short text away, so this takes its place when the text is removed.
    pub const REMOVED: Self = Self([0; 16]);

    /// Whether a request with the other one is a repeat of this one's, as far as can be told.
    pub fn is_repeated_by(self, other: Self) -> bool {
        self == other || self == Self::REMOVED
    }

    pub fn of(request: &impl Serialize) -> Self {
        let canonical = match serde_json::to_value(request) {
            Ok(mut value) => {
                value.sort_all_objects();
                json::to_vec(&value)
            }
            Err(_) => json::to_vec(request),
        };
        let digest = Sha256::digest(canonical);
        Self(std::array::from_fn(|i| digest[i]))
    }
}
