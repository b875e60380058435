//! Dead letters: the record unchanged if it fits, with headers for its origin and the reason.

use fanfare_model::json;
use fanfare_model::messaging::{Refusal, WrongState};
use futures::future::{BoxFuture, join_all};
use metrics::{Counter, counter};
use tracing::{debug, warn};

use crate::{Bus, Outgoing, PublishError, Record, Rejection, Topic, topics};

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

/// How much of a value to keep, in turn, while the topic refuses its letter.
const CUTS: [usize; 4] = [64 << 10, 8 << 10, 1 << 10, 0];
const MAX_METADATA_BYTES: usize = 128 << 10;

/// The causes in the metric. A block or an account's state is ordinary, and needs no operator.
const ORDINARY: &str = "refusal";
const FAULT: &str = "fault";

fn count(origin: Topic, cause: &'static str) -> Counter {
    counter!("fanfare_dead_letters_total", "topic" => origin.name, "cause" => cause)
}

/// An alert sees a counter's first step only if it was exported at 0.
pub(crate) fn export_counts(origin: Topic) {
    for cause in [ORDINARY, FAULT] {
        count(origin, cause).absolute(0);
    }
}

impl Bus {
    /// For a handler that commits offsets of its own, and so must do this before it returns.
    pub fn dead_letter<'a>(
        &'a self,
        origin: Topic,
        mut rejections: Vec<Rejection<'a>>,
    ) -> BoxFuture<'a, Result<(), PublishError>> {
        rejections.retain(|(record, _)| record.dead_lettered.get().is_none());
        Box::pin(async move {
            let topic = self.name(origin);
            let send = |rejection| self.producer().publish([letter(&topic, rejection, None)]);
            let outcomes = join_all(Vec::from_iter(rejections.iter().map(send))).await;
            for (rejection, outcome) in rejections.iter().zip(outcomes) {
                match outcome {
                    Err(error) if error.is_too_large() => {
                        self.cut_to_fit(&topic, rejection).await?
                    }
                    outcome => outcome?,
                }
                let (record, why) = rejection;
                _ = record.dead_lettered.set(());
                let (partition, offset, reason) = (record.partition, record.offset, why.code);
                // Triggers are still on their way whenever a send is cancelled.
                if Refusal::is_code(reason) || reason == WrongState::CODE {
                    count(origin, ORDINARY).increment(1);
                    debug!(topic, partition, offset, reason, "dead-lettered a record");
                } else {
                    count(origin, FAULT).increment(1);
                    warn!(topic, partition, offset, reason, "dead-lettered a record");
                }
            }
            Ok(())
        })
    }

    /// Begins with the whole letter once more, because the topic's limit is on a batch of them.
    async fn cut_to_fit(&self, topic: &str, rejection: &Rejection<'_>) -> Result<(), PublishError> {
        let send = |cut| self.producer().publish([letter(topic, rejection, cut)]);
        let mut outcome = send(None).await;
        for cut in CUTS {
            if outcome.as_ref().is_err_and(PublishError::is_too_large) {
                outcome = send(Some(cut)).await;
            }
        }
        outcome
    }
}

/// One that is cut keeps that many bytes of the value, and neither the key nor the record's headers.
fn letter(topic: &str, (record, invalid): &Rejection, cut: Option<usize>) -> Outgoing {
    let per_header = 16;
    let headers = record
        .headers
        .iter()
        .map(|(key, value)| per_header + key.len() + value.len());
    let metadata = record.key.as_ref().map_or(0, Vec::len) + headers.sum::<usize>();
    let is_oversized = record.value.len() > json::MAX_BYTES || metadata > MAX_METADATA_BYTES;
    let cut = cut.or(is_oversized.then_some(CUTS[0]));

    let value = record
        .value
        .iter()
        .copied()
        .take(cut.unwrap_or(usize::MAX))
        .collect();
    let mut letter = Outgoing::new(topics::DEAD_LETTERS, value);
    if cut.is_none() {
        letter.key.clone_from(&record.key);
        letter.headers.clone_from(&record.headers);
    }
    let added = [
        (TOPIC, Some(topic.to_owned())),
        (PARTITION, Some(record.partition.to_string())),
        (OFFSET, Some(record.offset.to_string())),
        (AT, Some(record.at.to_string())),
        (Record::ORIGIN, Some(record.origin())),
        (REASON, Some(invalid.code.to_owned())),
        (DETAIL, Some(invalid.detail.clone())),
        (FIELD, invalid.field.clone()),
        (TRUNCATED, cut.map(|_| "true".to_owned())),
    ];
    let added = added
        .into_iter()
        .filter_map(|(key, value)| Some((key.to_owned(), value?.into())));
    letter.headers.extend(added);
    letter
}
