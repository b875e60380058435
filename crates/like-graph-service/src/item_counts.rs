//! An item's counts, as memory holds them and as a feed page shows them. No I/O happens here.

use std::collections::BTreeMap;

use fanfare_like_store::columns::{Decoder, Encoder, signed, unsigned};
use serde::ser::SerializeMap;
use serde::{Deserialize, Serialize, Serializer};

const LIKE: &str = "like";

/// Each field's name and count, in the order of names. A page reads this far faster than JSON.
#[derive(Clone, Default, Deserialize)]
#[serde(from = "BTreeMap<String, i64>")]
pub struct PackedCounts(pub Vec<u8>);

impl From<BTreeMap<String, i64>> for PackedCounts {
    fn from(counts: BTreeMap<String, i64>) -> Self {
        let mut encoder = Encoder::default();
        for (field, count) in counts {
            encoder.number(field.len() as u64);
            encoder.0.extend(field.as_bytes());
            encoder.number(unsigned(count));
        }
        Self(encoder.0)
    }
}

impl PackedCounts {
    fn by_field(&self) -> impl Iterator<Item = (&str, i64)> {
        let mut decoder = Decoder(&self.0);
        std::iter::from_fn(move || {
            let length = decoder.count(usize::MAX)?;
            let field = str::from_utf8(decoder.0.split_off(..length)?).ok()?;
            Some((field, signed(decoder.number()?)))
        })
    }
}

/// An item's counts from counter-service, but with the `like` count of its own page.
pub struct ItemCounts {
    pub others: PackedCounts,
    pub likes: i64,
}

impl Serialize for ItemCounts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_map(None)?;
        let mut has_likes = false;
        for (field, count) in self.others.by_field() {
            has_likes |= field == LIKE;
            fields.serialize_entry(field, if field == LIKE { &self.likes } else { &count })?;
        }
        // A type that nobody has liked has no such field, and gets none.
        if !has_likes && self.likes != 0 {
            fields.serialize_entry(LIKE, &self.likes)?;
        }
        fields.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pages_own_like_count_takes_the_counters_place() {
        for (theirs, likes, ours) in [
            (
                r#"{"dislike":-1,"like":-20,"view":3}"#,
                5,
                r#"{"dislike":-1,"like":5,"view":3}"#,
            ),
            (r#"{"like":7}"#, 0, r#"{"like":0}"#),
            (r#"{"view":3}"#, 1, r#"{"view":3,"like":1}"#),
            ("{}", 1, r#"{"like":1}"#),
            ("{}", 0, "{}"),
        ] {
            let others = serde_json::from_str(theirs).unwrap();
            let shown = serde_json::to_string(&ItemCounts { others, likes });
            assert_eq!(shown.unwrap(), ours);
        }
    }
}
