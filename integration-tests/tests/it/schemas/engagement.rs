//! The topics of counters and likes.

use fanfare_bus::topics;
use fanfare_model::engagement::{IncrementRecord, LikeCount, LikeEvent};
use fanfare_model::json::parse;

use super::{assert_topic, schema_of};

#[test]
fn counter_topics() {
    assert_topic(topics::COUNTER_INCREMENTS, &schema_of::<IncrementRecord>(false), |record| {
        parse::<IncrementRecord>(record).is_ok()
    });
    assert_topic(topics::LIKE_COUNTS, &schema_of::<LikeCount>(true), |record| {
        parse::<LikeCount>(record).is_ok()
    });
}

#[test]
fn like_topics() {
    assert_topic(topics::LIKE_EVENTS, &schema_of::<LikeEvent>(true), |record| {
        parse::<LikeEvent>(record).is_ok()
    });
}
