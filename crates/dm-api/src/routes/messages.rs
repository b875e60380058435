//! Sending a message to one user or to a group.

use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use fanfare_bus::{Outgoing, topics};
use fanfare_chat::{Addressee, Claim};
use fanfare_http::{Idempotency, Json, Problem, Result, auth};
use fanfare_inbox::check_reply;
use fanfare_model::messaging::{MessageRequest, NewMessage};
use fanfare_model::{IdempotencyKey, Invalid, MessageId, Timestamp};
use serde::Serialize;
use tokio::time::timeout;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::app::{App, Routes, Shared};
use crate::devices::Client;

const ASYNC: &str = "respond-async";
const CHECK_PATIENCE: Duration = Duration::from_millis(500);

pub fn routes() -> Routes {
    Routes::new().routes(routes!(send_message))
}

#[derive(Serialize, ToSchema)]
struct Sent {
    id: MessageId,
    sent_at: Timestamp,
}

#[derive(Serialize, ToSchema)]
struct Queued {
    id: MessageId,
}

/// Send a message to one user or to a group
///
/// 403 `blocked` if the recipient blocks the sender, `recipient_closed` if their account is closed,
/// and `account_suspended` or `account_closed` if the sender's is. A stranger can get 403 `not_accepting`
/// or `awaiting_acceptance`, or 429 `too_many_requests`. In a group it is 403 `not_member` for others.
#[utoipa::path(
    post, path = "/v1/messages", security(("key" = ["write"])), request_body = MessageRequest,
    params(
        ("Idempotency-Key" = Option<String>, Header, description = "Scoped to the sender and the recipient"),
        ("Prefer" = Option<String>, Header, description = "`respond-async` queues the message, to be written at a configured rate"),
    ),
    responses(
        (status = 201, body = Sent, description = "It is in both inboxes. In a group, the sender has it and every member will"),
        (status = 202, body = Queued, description = "Kafka has it; if it is then refused, it is dead-lettered"),
    ),
)]
async fn send_message(
    _: auth::Write,
    State(app): Shared,
    Idempotency(key): Idempotency,
    headers: HeaderMap,
    client: Client,
    Json(request): Json<MessageRequest>,
) -> Result<Response> {
    Idempotency::refuse_in_body(&request.idempotency_key)?;
    client.check_acts_for(request.sender(), "sender_id")?;
    if client.is_device() {
        request.check_from_device()?;
        if prefers_async(&headers) {
            return Err(Invalid::field("Prefer", "only a backend may queue a message").into());
        }
    }
    if prefers_async(&headers) {
        let queued = Queued {
            id: enqueue(&app, request, key).await?,
        };
        return Ok((
            StatusCode::ACCEPTED,
            [("preference-applied", ASYNC)],
            Json(queued),
        )
            .into_response());
    }
    let message = request.validate(key.as_ref())?;
    let to = check(&app, &message).await?;
    let send = app.chat.send(&message, to, None);
    let sent_at = match to {
        // One group that is flooded is slow by itself, and must not hold back mass sends.
        Addressee::Group => send.await,
        Addressee::User => {
            let is_failure = |sent: &_| matches!(sent, Err(fanfare_chat::Error::Db(_)));
            app.chat_load.time(send, is_failure).await
        }
    }?;
    Ok((
        StatusCode::CREATED,
        Json(Sent {
            id: message.id,
            sent_at,
        }),
    )
        .into_response())
}

async fn check(app: &App, message: &NewMessage) -> Result<Addressee> {
    check_reply(&app.db, message, async { Ok(&*app.inbox) }).await?;
    Ok(app.chat.addressee(message).await?)
}

async fn enqueue(
    app: &App,
    mut request: MessageRequest,
    key: Option<IdempotencyKey>,
) -> Result<MessageId> {
    let is_callers_key = key.is_some();
    let key = key.unwrap_or_else(IdempotencyKey::random);
    let message = request.clone().validate(Some(&key))?;
    // The queue checks this again, so it can take the message while a server is away.
    if let Ok(Err(refusal)) = timeout(CHECK_PATIENCE, check(app, &message)).await
        && refusal.is_callers_fault()
    {
        return Err(refusal);
    }
    let claim = Claim::of(&message);
    let is_claimed = if is_callers_key {
        claim.take(&app.db).await?
    } else {
        claim.take_when_possible(&app.db).await?
    };

    request.idempotency_key = Some(key);
    let record = Outgoing::json(topics::MESSAGE_REQUESTS, &request).keyed(message.recipient);
    if let Err(error) = app.producer.publish([record]).await {
        if is_claimed {
            claim.release(&app.db).await?;
        }
        return Err(Problem::unavailable(error));
    }
    Ok(message.id)
}

fn prefers_async(headers: &HeaderMap) -> bool {
    let values = headers
        .get_all("prefer")
        .iter()
        .filter_map(|value| value.to_str().ok());
    values
        .flat_map(|value| value.split([',', ';']))
        .any(|preference| preference.trim().eq_ignore_ascii_case(ASYNC))
}
