//! The form of a dead letter: the record unchanged, with headers for its origin and the reason.

use fanfare_model::{Invalid, json};

use crate::{Outgoing, Record, topics};

pub const TOPIC: &str = "fanfare-topic";
pub const PARTITION: &str = "fanfare-partition";
pub const OFFSET: &str = "fanfare-offset";
/// The original's timestamp.
pub const AT: &str = "fanfare-at";
/// A stable code.
pub const REASON: &str = "fanfare-reason";
pub const DETAIL: &str = "fanfare-detail";
pub const FIELD: &str = "fanfare-field";
/// Present if the record was too large to send whole.
pub const TRUNCATED: &str = "fanfare-truncated";

/// The reason of a record from beyond the replay horizon, which may have been applied before.
pub const TOO_OLD: &str = "too_old";

const KEPT_OF_OVERSIZED: usize = 64 << 10;
const MAX_METADATA_BYTES: usize = 128 << 10;

pub(crate) fn of(topic: &str, record: &Record, invalid: &Invalid) -> Outgoing {
    let per_header = 16;
    let headers = record.headers.iter().map(|(key, value)| per_header + key.len() + value.len());
    let metadata = record.key.as_ref().map_or(0, Vec::len) + headers.sum::<usize>();
    let whole = record.value.len() <= json::MAX_BYTES && metadata <= MAX_METADATA_BYTES;

    let kept = if whole { usize::MAX } else { KEPT_OF_OVERSIZED };
    let value = record.value.iter().copied().take(kept).collect();
    let mut letter = Outgoing::new(topics::DEAD_LETTERS, value);
    if whole {
        letter.key.clone_from(&record.key);
        letter.headers.clone_from(&record.headers);
    }
    let added = [
        (TOPIC, Some(topic.to_owned())),
        (PARTITION, Some(record.partition.to_string())),
        (OFFSET, Some(record.offset.to_string())),
        (AT, Some(record.at.to_string())),
        (REASON, Some(invalid.code.to_owned())),
        (DETAIL, Some(invalid.detail.clone())),
        (FIELD, invalid.field.clone()),
        (TRUNCATED, (!whole).then(|| "true".to_owned())),
    ];
    let added = added.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?.into())));
    letter.headers.extend(added);
    letter
}
