//! What a user does to their messages and conversations.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use fanfare_http::auth::Caller;
use fanfare_http::{Json, Path, Problem, Result, auth, opaque};
use fanfare_inbox::{ConversationDetails, MessageItem, SettingsPatch, Visit};
use fanfare_model::UserId;
use fanfare_model::messaging::{Emoji, Part};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::app::{Routes, Shared};
use crate::devices::Client;

type MessagePath = Path<(UserId, String)>;
type ConversationPath = Path<(UserId, UserId)>;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(unsend_message))
        .routes(routes!(edit_message, delete_message))
        .routes(routes!(react, take_back_reaction))
        .routes(routes!(patch_conversation, clear_conversation))
}

/// Unsend a chat message
///
/// It goes from every inbox, and one that is still queued never arrives. 403 `not_sender` for a message of the user's that they did not send.
#[utoipa::path(
    post, path = "/v1/users/{id}/messages/{message}/recall", security(("key" = ["write"])),
    params(("id" = UserId, Path), ("message" = String, Path)), responses((status = 204, description = "Unsent")),
)]
async fn unsend_message(
    _: auth::Write,
    State(app): Shared,
    Path((user, id)): MessagePath,
) -> Result<StatusCode> {
    app.inbox.unsend(user, opaque(&id)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct MessagePatch {
    #[schema(min_items = 1, max_items = 10)]
    parts: Vec<Part>,
}

/// Edit a chat message
///
/// 403 `not_sender` as for an unsend, and the other codes as for a send. A copy that was deleted stays so.
#[utoipa::path(
    patch, path = "/v1/users/{id}/messages/{message}", security(("key" = ["write"])),
    params(("id" = UserId, Path), ("message" = String, Path)), request_body = MessagePatch,
    responses(
        (status = 200, body = MessageItem, description = "The message, for a key that also has `read`"),
        (status = 204, description = "Edited, for a key without `read`"),
    ),
)]
async fn edit_message(
    _: auth::Write,
    State(app): Shared,
    Path((user, id)): MessagePath,
    caller: Caller,
    client: Client,
    Json(patch): Json<MessagePatch>,
) -> Result<Response> {
    if client.is_device() {
        Part::check_from_device(&patch.parts)?;
        let visit = Visit::without_delivery(user);
        if app
            .inbox
            .message(visit, opaque(&id)?)
            .await?
            .is_own_and_marked(user)
        {
            return Err(Problem::forbidden(
                "only a backend may edit a message that has its marks",
            ));
        }
    }
    let message = app.inbox.edit(user, opaque(&id)?, &patch.parts).await?;
    // The message has more than the new parts, such as its attachment.
    Ok(if caller.may_read() {
        Json(message).into_response()
    } else {
        StatusCode::NO_CONTENT.into_response()
    })
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ReactionRequest {
    reaction: Emoji,
}

/// React to a chat or group message
///
/// It replaces the user's earlier reaction, and is refused as a send would be.
#[utoipa::path(
    put, path = "/v1/users/{id}/messages/{message}/reaction", security(("key" = ["write"])),
    params(("id" = UserId, Path), ("message" = String, Path)), request_body = ReactionRequest,
    responses((status = 204, description = "The message has it")),
)]
async fn react(
    _: auth::Write,
    State(app): Shared,
    Path((user, id)): MessagePath,
    Json(request): Json<ReactionRequest>,
) -> Result<StatusCode> {
    app.inbox
        .react(user, opaque(&id)?, Some(request.reaction))
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Take a reaction back
#[utoipa::path(
    delete, path = "/v1/users/{id}/messages/{message}/reaction", security(("key" = ["write"])),
    params(("id" = UserId, Path), ("message" = String, Path)),
    responses((status = 204, description = "The message has none of this user's")),
)]
async fn take_back_reaction(
    _: auth::Write,
    State(app): Shared,
    Path((user, id)): MessagePath,
) -> Result<StatusCode> {
    app.inbox.react(user, opaque(&id)?, None).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Delete a message for this user only
#[utoipa::path(
    delete, path = "/v1/users/{id}/messages/{message}", security(("key" = ["write"])),
    params(("id" = UserId, Path), ("message" = String, Path)), responses((status = 204, description = "Deleted")),
)]
async fn delete_message(
    _: auth::Write,
    State(app): Shared,
    Path((user, id)): MessagePath,
) -> Result<StatusCode> {
    app.inbox.delete(user, opaque(&id)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Mute, pin or accept a conversation
///
/// For a key without `read`, the reply's `last_message` is null.
#[utoipa::path(
    patch, path = "/v1/users/{id}/conversations/{peer}", security(("key" = ["write"])),
    params(("id" = UserId, Path), ("peer" = UserId, Path)), request_body = SettingsPatch,
    responses((status = 200, body = ConversationDetails, description = "The conversation")),
)]
async fn patch_conversation(
    _: auth::Write,
    State(app): Shared,
    Path((user, peer)): ConversationPath,
    caller: Caller,
    Json(patch): Json<SettingsPatch>,
) -> Result<Json<ConversationDetails>> {
    app.inbox.change_settings(user, peer, patch).await?;
    let visit = Visit::by_user(user);
    let mut conversation = app.inbox.conversation(visit, peer).await?;
    if !caller.may_read() {
        conversation.last_message = None;
    }
    Ok(Json(conversation))
}

/// Clear a conversation for this user only
///
/// A later message brings it back, without the old ones. Its settings stay.
#[utoipa::path(
    delete, path = "/v1/users/{id}/conversations/{peer}", security(("key" = ["write"])),
    params(("id" = UserId, Path), ("peer" = UserId, Path)), responses((status = 204, description = "Cleared")),
)]
async fn clear_conversation(
    _: auth::Write,
    State(app): Shared,
    Path((user, peer)): ConversationPath,
) -> Result<StatusCode> {
    app.inbox.clear(user, peer).await?;
    Ok(StatusCode::NO_CONTENT)
}
