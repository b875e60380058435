//! What keeps a device's screen live: its stream, typing, badges and signing out.

use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use fanfare_accounts::sign_outs;
use fanfare_bus::{Outgoing, topics};
use fanfare_http::{Admission, Json, Path, Query, Result, auth, event_stream};
use fanfare_inbox::Visit;
use fanfare_model::{Invalid, UserId};
use futures::future::join_all;
use metrics::counter;
use serde::{Deserialize, Serialize};
use tokio::time::timeout;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::app::{Routes, Shared};
use crate::devices::Client;
use crate::stream;

const MOST_BADGES: usize = 500;
/// A push is better sent without its badge than late.
const BADGE_PATIENCE: Duration = Duration::from_secs(5);

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(stream_inbox))
        .routes(routes!(typing))
        .routes(routes!(sign_out))
        .routes(routes!(count_unread))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct StreamQuery {
    /// From the last event or sync. Without it, the first event has the newest items.
    cursor: Option<String>,
}

/// Follow an inbox as server-sent events
///
/// A `sync` event has a sync's page as its data and its cursor as its id, and the first comes at once.
/// `typing` has `{"peer_id", "user_id"}`. It can end at any time: come back with the last id.
/// 409 `cursor_invalid` as for a sync.
#[utoipa::path(
    get, path = "/v1/users/{id}/stream", security(("key" = ["read"])),
    params(
        ("id" = UserId, Path), StreamQuery,
        ("Last-Event-ID" = Option<String>, Header, description = "A cursor, which wins over the parameter"),
    ),
    responses((status = 200, body = String, content_type = "text/event-stream", description = "The events")),
)]
async fn stream_inbox(
    _: auth::Read,
    State(app): Shared,
    Path(user): Path<UserId>,
    Query(query): Query<StreamQuery>,
    headers: HeaderMap,
    client: Client,
    admission: Admission,
) -> Result<Response> {
    let last_event = headers.get("last-event-id").filter(|id| !id.is_empty());
    let last_event = last_event.map(|id| String::from_utf8_lossy(id.as_bytes()));
    let cursor = last_event.as_deref().or(query.cursor.as_deref());
    let visit = Visit::by_user(user);
    Ok(event_stream(
        stream::open(app, client, admission, visit, cursor).await?,
    ))
}

/// Say that a user is typing
///
/// It reaches the streams of the peer or of the group's members, unless a message would be refused or be a request.
#[utoipa::path(
    post, path = "/v1/users/{id}/conversations/{peer}/typing", security(("key" = ["write"])),
    params(("id" = UserId, Path), ("peer" = UserId, Path)),
    responses((status = 204, description = "Whether or not anyone is told")),
)]
async fn typing(
    _: auth::Write,
    State(app): Shared,
    Path((user, peer)): Path<(UserId, UserId)>,
) -> Result<StatusCode> {
    let typing = app.chat.typing(user, peer).await?;
    if !typing.user_ids.is_empty() {
        counter!("fanfare_typing_total").increment(1);
        app.producer.offer(&Outgoing::json(topics::TYPING, &typing));
    }
    Ok(StatusCode::NO_CONTENT)
}

/// Sign a user's devices out
///
/// Within 2 seconds every token that was issued up to and in this second is refused, and its streams end.
#[utoipa::path(
    post, path = "/v1/users/{id}/sign-out", security(("key" = ["write"])), params(("id" = UserId, Path)),
    responses((status = 204, description = "Signed out")),
)]
async fn sign_out(
    _: auth::Write,
    State(app): Shared,
    Path(user): Path<UserId>,
) -> Result<StatusCode> {
    sign_outs::sign_out(app.db.control(), user).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct BadgeRequest {
    #[schema(max_items = 500)]
    user_ids: Vec<UserId>,
}

#[derive(Serialize, ToSchema)]
struct Badges {
    /// In the order of `user_ids`.
    items: Vec<Badge>,
}

#[derive(Serialize, ToSchema)]
struct Badge {
    user_id: UserId,
    /// Null if the user's server is away.
    total: Option<u64>,
}

/// Count many users' unread messages
///
/// For the badges of pushes. It delivers no send on read.
#[utoipa::path(
    post, path = "/v1/unread", security(("key" = ["read"])), request_body = BadgeRequest,
    responses((status = 200, body = Badges, description = "The totals")),
)]
async fn count_unread(
    _: auth::Read,
    State(app): Shared,
    Json(BadgeRequest { user_ids }): Json<BadgeRequest>,
) -> Result<Json<Badges>> {
    if user_ids.len() > MOST_BADGES {
        return Err(Invalid::field("user_ids", "ask for at most 500 users at once").into());
    }
    // Reads that run together share their statements.
    let badges = user_ids.into_iter().map(async |user| {
        let totals = timeout(
            BADGE_PATIENCE,
            app.inbox.totals(Visit::without_delivery(user)),
        )
        .await;
        Badge {
            user_id: user,
            total: totals.ok().and_then(|totals| Some(totals.ok()?.unread)),
        }
    });
    Ok(Json(Badges {
        items: join_all(badges).await,
    }))
}
