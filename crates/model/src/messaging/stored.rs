//! A message's content as it is read back.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::Part;
use crate::{Timestamp, UserId};

type Fields = IndexMap<String, Box<RawValue>>;

/// Stored [`Content`](super::Content). Fields and types of parts from a later release pass through.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct StoredContent(Fields);

impl StoredContent {
    /// The content as it reads at `now`.
    pub fn at(mut self, now: Timestamp) -> Self {
        let has_lapsed = |part: &&mut Fields| {
            field::<Timestamp>(part, "strong_notify_until").is_some_and(|until| until <= now)
        };
        let lapse = |mut parts: Vec<Fields>| {
            for part in parts.iter_mut().filter(has_lapsed) {
                part.insert("strong_notify".to_owned(), RawValue::FALSE.to_owned());
            }
            to_raw_value(&parts).ok()
        };
        if let Some(parts) = self.strong_parts().and_then(lapse) {
            self.0.insert("parts".to_owned(), parts);
        }
        self
    }

    /// Whether any part asks for a prominent notification at `now`.
    pub fn is_strong(&self, now: Timestamp) -> bool {
        self.strong_parts().unwrap_or_default().iter().any(|part| {
            field(part, "strong_notify") == Some(true)
                && field::<Timestamp>(part, "strong_notify_until").is_none_or(|until| now < until)
        })
    }

    /// The same with other parts, unless those are the ones that it has.
    pub fn edited(mut self, parts: &[Part], now: Timestamp) -> Option<Self> {
        let parts = to_raw_value(parts).ok()?;
        if self
            .0
            .get("parts")
            .is_some_and(|old| old.get() == parts.get())
        {
            return None;
        }
        self.0.extend([
            ("parts".to_owned(), parts),
            ("edited_at".to_owned(), to_raw_value(&now).ok()?),
        ]);
        Some(self)
    }

    /// An edit keeps these, so a user's new words would pass for the product's.
    pub fn has_backends_marks(&self) -> bool {
        field::<String>(&self.0, "biz_code").is_some()
            || field(&self.0, "recommended_account") == Some(true)
    }

    pub fn sender(&self) -> Option<UserId> {
        field(&self.0, "sender_id")
    }

    pub fn is_of_group(&self) -> bool {
        field(&self.0, "group") == Some(true)
    }

    pub fn biz_code(&self) -> Option<String> {
        field(&self.0, "biz_code")
    }

    /// The first `chars` characters of the first text or title.
    pub fn opening(&self, chars: usize) -> Option<String> {
        let parts: Vec<Fields> = field(&self.0, "parts")?;
        let texts = parts
            .iter()
            .flat_map(|part| ["text", "title"].map(|name| field::<String>(part, name)));
        Some(
            texts
                .flatten()
                .find(|text| !text.is_empty())?
                .chars()
                .take(chars)
                .collect(),
        )
    }

    /// As JSON.
    pub fn into_parts(mut self) -> Option<Box<RawValue>> {
        self.0.swap_remove("parts")
    }

    /// The parts, if any may ask for a prominent notification. Most messages need no parsing.
    fn strong_parts(&self) -> Option<Vec<Fields>> {
        self.0
            .get("parts")
            .filter(|parts| parts.get().contains("strong_notify"))?;
        field(&self.0, "parts")
    }
}

fn field<'a, T: Deserialize<'a>>(fields: &'a Fields, name: &str) -> Option<T> {
    serde_json::from_str(fields.get(name)?.get()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lapsed_strong_notify_changes() {
        let stored = r#"{"z":1,"parts":[{"type":"voice","data":{"b": 1.0},"strong_notify":true,"strong_notify_until":"2030-01-01T00:00:00Z","x":[]}]}"#;
        let content = || serde_json::from_str::<StoredContent>(stored).unwrap();
        let [early, late] =
            ["2029", "2030"].map(|year| format!("{year}-01-01T00:00:00Z").parse().unwrap());
        let shown = |now| serde_json::to_string(&content().at(now)).unwrap();
        assert_eq!(
            [shown(early), shown(late)],
            [stored, &stored.replace("true", "false")]
        );
        assert_eq!(
            [content().is_strong(early), content().is_strong(late)],
            [true, false]
        );
    }
}
