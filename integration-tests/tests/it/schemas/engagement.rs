//! The routes and topics of counters and likes.

use fanfare_bus::topics;
use fanfare_model::engagement::{ActivityNotification, IncrementRecord, LikeCount, LikeEvent};
use fanfare_model::json::parse;
use fanfare_testkit::Deployment;

use super::{assert_openapi, assert_topic, schema_of};

#[tokio::test]
async fn routes() {
    let deployment = Deployment::new().await;
    deployment
        .cli(&["migrate", "--parts", "counters,likes", "--item-shards", "2"])
        .await;
    for service in ["counter-service", "like-graph-service"] {
        assert_openapi(service, &deployment.start(service, &[]).await.api).await;
    }
}

#[test]
fn counter_topics() {
    assert_topic(
        topics::COUNTER_INCREMENTS,
        &schema_of::<IncrementRecord>(false),
        |record| parse::<IncrementRecord>(record).is_ok(),
    );
    assert_topic(
        topics::LIKE_COUNTS,
        &schema_of::<LikeCount>(true),
        |record| parse::<LikeCount>(record).is_ok(),
    );
}

#[test]
fn like_topics() {
    assert_topic(
        topics::LIKE_EVENTS,
        &schema_of::<LikeEvent>(true),
        |record| parse::<LikeEvent>(record).is_ok(),
    );
    assert_topic(
        topics::ACTIVITY_NOTIFICATIONS,
        &schema_of::<ActivityNotification>(true),
        |record| parse::<ActivityNotification>(record).is_ok(),
    );
}
