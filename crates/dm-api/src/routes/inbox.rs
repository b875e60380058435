//! Reading a user's inbox.

use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use fanfare_http::page::{self, Page, PageQuery};
use fanfare_http::{Admission, Json, Path, Query, Result, auth, opaque};
use fanfare_inbox::view::Filter;
use fanfare_inbox::{ConversationDetails, ConversationItem, Item, MessageItem, SyncPage, Visit};
use fanfare_model::messaging::Folder;
use fanfare_model::{Invalid, UserId};
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::app::{Routes, Shared};
use crate::devices::Client;

const MAX_SYNC_ITEMS: usize = 2000;
const MAX_WAIT: Duration = Duration::from_secs(30);

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(sync))
        .routes(routes!(get_message))
        .routes(routes!(click))
        .routes(routes!(list_conversations))
        .routes(routes!(get_conversation))
        .routes(routes!(list_history))
        .routes(routes!(mark_read))
        .routes(routes!(get_unread))
}

/// For the routes that take nothing else, and ignore what they do not know.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct VisitQuery {
    /// With `false` it only looks, and delivers no send on read.
    deliver: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ListQuery {
    /// 50 by default.
    #[param(minimum = 1, maximum = 200)]
    limit: Option<usize>,
    /// The previous page's `next_cursor`.
    cursor: Option<String>,
    /// With `false` it only looks, and delivers no send on read.
    deliver: Option<bool>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ConversationsQuery {
    /// 50 by default.
    #[param(minimum = 1, maximum = 200)]
    limit: Option<usize>,
    /// The previous page's `next_cursor`.
    cursor: Option<String>,
    /// With `false` it only looks, and delivers no send on read.
    deliver: Option<bool>,
    /// Only those that are pinned, or only those that are not.
    pinned: Option<bool>,
    /// `inbox` by default.
    #[param(inline)]
    folder: Option<Folder>,
}

fn visit(user: UserId, deliver: Option<bool>) -> Visit {
    Visit {
        user,
        delivers: deliver.unwrap_or(true),
    }
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct SyncQuery {
    /// From the last sync. Without it: the newest `limit` items.
    cursor: Option<String>,
    /// 2,000 by default.
    #[param(minimum = 1, maximum = 2000)]
    limit: Option<usize>,
    /// Seconds to hold an empty reply.
    #[param(minimum = 0, maximum = 30)]
    wait: Option<f64>,
    /// With `false` it only looks, and delivers no send on read.
    deliver: Option<bool>,
}

/// Get what is new in an inbox
///
/// 409 `cursor_invalid` if the cursor is not this user's, or following it would miss something that
/// a restore, retention or an erasure has removed.
#[utoipa::path(
    get, path = "/v1/users/{id}/sync", security(("key" = ["read"])),
    params(("id" = UserId, Path), SyncQuery),
    responses((status = 200, body = SyncPage, description = "Oldest first")),
)]
async fn sync(
    _: auth::Read,
    State(app): Shared,
    Path(user): Path<UserId>,
    Query(query): Query<SyncQuery>,
    admission: Admission,
    client: Client,
) -> Result<Json<SyncPage>> {
    let limit = page::limit(query.limit, MAX_SYNC_ITEMS, MAX_SYNC_ITEMS)?;
    let wait = Duration::try_from_secs_f64(query.wait.unwrap_or(0.0))
        .ok()
        .filter(|&wait| wait <= MAX_WAIT);
    let wait = wait.ok_or_else(|| Invalid::field("wait", "wait is from 0 to 30 seconds"))?;
    let deadline = Instant::now() + wait;
    let waiter = (!wait.is_zero())
        .then(|| client.waiter(&app.inbox.waiters, user))
        .transpose()?;
    let (visit, cursor) = (visit(user, query.deliver), query.cursor.as_deref());
    let (follower, page) = app
        .inbox
        .follow(visit, cursor, client.page_size(limit))
        .await?;
    let Some(waiter) = waiter else {
        return Ok(Json(page));
    };
    admission.lift_limits();
    let page = app
        .inbox
        .wait_for_items((follower, page), waiter, deadline)
        .await?;
    client.check_access()?;
    Ok(Json(page))
}

/// Get one message of a user's
///
/// The sender of a broadcast can get it here too, to show what a reply answers.
#[utoipa::path(
    get, path = "/v1/users/{id}/messages/{message}", security(("key" = ["read"])),
    params(("id" = UserId, Path), ("message" = String, Path), VisitQuery),
    responses((status = 200, body = MessageItem, description = "The message")),
)]
async fn get_message(
    _: auth::Read,
    State(app): Shared,
    Path((user, id)): Path<(UserId, String)>,
    Query(VisitQuery { deliver }): Query<VisitQuery>,
) -> Result<Json<Item>> {
    Ok(Json(
        app.inbox
            .message(visit(user, deliver), opaque(&id)?)
            .await?,
    ))
}

/// Report a click on a message
///
/// It counts once in a broadcast's `stats`, as a read too, and moves no read mark.
#[utoipa::path(
    post, path = "/v1/users/{id}/messages/{message}/click", security(("key" = ["write"])),
    params(("id" = UserId, Path), ("message" = String, Path)), responses((status = 204, description = "Counted")),
)]
async fn click(
    _: auth::Write,
    State(app): Shared,
    Path((user, id)): Path<(UserId, String)>,
) -> Result<StatusCode> {
    app.inbox.click(user, opaque(&id)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List a user's conversations
#[utoipa::path(
    get, path = "/v1/users/{id}/conversations", security(("key" = ["read"])),
    params(("id" = UserId, Path), ConversationsQuery),
    responses((status = 200, body = Page<ConversationItem>, description = "Latest first")),
)]
async fn list_conversations(
    _: auth::Read,
    State(app): Shared,
    Path(user): Path<UserId>,
    Query(ConversationsQuery {
        limit,
        cursor,
        deliver,
        pinned,
        folder,
    }): Query<ConversationsQuery>,
) -> Result<Json<Page<ConversationItem>>> {
    let page = PageQuery { limit, cursor };
    Ok(Json(
        app.inbox
            .conversations(
                visit(user, deliver),
                page.after()?,
                Filter {
                    folder: folder.unwrap_or_default(),
                    pinned,
                },
                page.limit()?,
            )
            .await?,
    ))
}

/// Get one conversation
#[utoipa::path(
    get, path = "/v1/users/{id}/conversations/{peer}", security(("key" = ["read"])),
    params(("id" = UserId, Path), ("peer" = UserId, Path), VisitQuery),
    responses((status = 200, body = ConversationDetails, description = "With any peer, whether or not there are messages")),
)]
async fn get_conversation(
    _: auth::Read,
    State(app): Shared,
    Path((user, peer)): Path<(UserId, UserId)>,
    Query(VisitQuery { deliver }): Query<VisitQuery>,
) -> Result<Json<ConversationDetails>> {
    Ok(Json(
        app.inbox.conversation(visit(user, deliver), peer).await?,
    ))
}

/// List the messages of a conversation
#[utoipa::path(
    get, path = "/v1/users/{id}/conversations/{peer}/messages", security(("key" = ["read"])),
    params(("id" = UserId, Path), ("peer" = UserId, Path), ListQuery),
    responses((status = 200, body = Page<MessageItem>, description = "Newest first, by `sent_at` and then `id`")),
)]
async fn list_history(
    _: auth::Read,
    State(app): Shared,
    Path((user, peer)): Path<(UserId, UserId)>,
    Query(ListQuery {
        limit,
        cursor,
        deliver,
    }): Query<ListQuery>,
) -> Result<Json<Page<Item>>> {
    let page = PageQuery { limit, cursor };
    Ok(Json(
        app.inbox
            .history(visit(user, deliver), peer, page.after()?, page.limit()?)
            .await?,
    ))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ReadMark {
    /// The last message read. Without it: the whole conversation.
    message_id: Option<String>,
    /// Tell the peer that their chat messages up to there have been seen.
    receipt: Option<bool>,
}

/// Mark a conversation read
///
/// The mark never moves back.
#[utoipa::path(
    post, path = "/v1/users/{id}/conversations/{peer}/read", security(("key" = ["write"])),
    params(("id" = UserId, Path), ("peer" = UserId, Path)), request_body = ReadMark,
    responses((status = 204, description = "Marked")),
)]
async fn mark_read(
    _: auth::Write,
    State(app): Shared,
    Path((user, peer)): Path<(UserId, UserId)>,
    Json(mark): Json<ReadMark>,
) -> Result<StatusCode> {
    let message = mark.message_id.as_deref().map(opaque).transpose()?;
    app.inbox
        .mark_read(user, peer, message, mark.receipt.unwrap_or_default())
        .await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Serialize, ToSchema)]
struct Unread {
    /// Messages, not parts; never the user's own, nor recalled or muted ones, nor those of requests.
    total: u64,
    /// The conversations in the folder of requests.
    requests: u64,
}

/// Count a user's unread messages
#[utoipa::path(
    get, path = "/v1/users/{id}/unread", security(("key" = ["read"])),
    params(("id" = UserId, Path), VisitQuery),
    responses((status = 200, body = Unread, description = "The total")),
)]
async fn get_unread(
    _: auth::Read,
    State(app): Shared,
    Path(user): Path<UserId>,
    Query(VisitQuery { deliver }): Query<VisitQuery>,
) -> Result<Json<Unread>> {
    let totals = app.inbox.totals(visit(user, deliver)).await?;
    Ok(Json(Unread {
        total: totals.unread,
        requests: totals.requests,
    }))
}
