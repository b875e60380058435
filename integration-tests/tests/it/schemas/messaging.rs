use fanfare_bus::topics;
use fanfare_model::json;
use fanfare_model::messaging::TriggerRequest;
use fanfare_model::messaging::{
    BroadcastEvent, BroadcastRequest, MessageRequest, Notification, Packet, Typing,
};
use fanfare_testkit::Deployment;

use super::*;

/// A request as a record: with a required key.
fn keyed(mut schema: Value) -> Value {
    schema["properties"]["idempotency_key"] =
        json!({"type": "string", "minLength": 1, "maxLength": 255});
    schema["required"]
        .as_array_mut()
        .unwrap()
        .push("idempotency_key".into());
    schema
}

#[test]
fn messaging_topics() {
    assert_topic(
        topics::BROADCAST_REQUESTS,
        &keyed(schema_of::<BroadcastRequest>(false)),
        |record| {
            json::parse(record)
                .and_then(BroadcastRequest::validate_record)
                .is_ok()
        },
    );
    assert_topic(
        topics::MESSAGE_REQUESTS,
        &keyed(schema_of::<MessageRequest>(false)),
        |record| {
            json::parse(record)
                .and_then(MessageRequest::validate_record)
                .is_ok()
        },
    );
    assert_topic(
        topics::BROADCAST_TRIGGERS,
        &schema_of::<TriggerRequest>(false),
        |record| {
            json::parse(record)
                .and_then(TriggerRequest::validate)
                .is_ok()
        },
    );
    assert_topic(topics::PACKETS, &schema_of::<Packet>(true), |it| {
        json::parse::<Packet>(it).is_ok()
    });
    assert_topic(
        topics::BROADCAST_EVENTS,
        &schema_of::<BroadcastEvent>(true),
        |it| json::parse::<BroadcastEvent>(it).is_ok(),
    );
    assert_topic(topics::TYPING, &schema_of::<Typing>(true), |it| {
        json::parse::<Typing>(it).is_ok()
    });
    assert_topic(
        topics::INBOX_NOTIFICATIONS,
        &schema_of::<Notification>(true),
        |it| json::parse::<Notification>(it).is_ok(),
    );
}

/// A dead letter's value is whatever was refused, so its schema is of the headers.
#[tokio::test]
async fn dead_letters_and_dm_api() {
    let deployment = Deployment::new().await;
    deployment.cli(&["migrate", "--parts", "messaging"]).await;
    assert_openapi("dm-api", &deployment.start("dm-api", &[]).await.api).await;

    let _planner = deployment.start("broadcast-planner", &[]).await;
    deployment.produce(topics::BROADCAST_REQUESTS, ["{}"]).await;
    let letter = deployment
        .records_until(topics::DEAD_LETTERS, |_| true)
        .await
        .remove(0);
    let headers = letter
        .headers
        .iter()
        .map(|(name, _)| (name.clone(), json!(letter.header(name))))
        .collect();
    let read = |name| {
        serde_json::from_slice::<Value>(
            &fs::read(repository("schemas/topics/dead-letters").join(name)).unwrap(),
        )
        .unwrap()
    };
    let (schema, examples) = (read("v1.json"), read("examples.json"));
    conforms(&schema, &Value::Object(headers)).unwrap();
    conforms(&schema, &examples["valid"][0]).unwrap();
    conforms(&schema, &examples["invalid"][0]).unwrap_err();
}
