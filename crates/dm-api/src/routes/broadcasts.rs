//! Creating and reading broadcasts.

use axum::extract::State;
use axum::http::StatusCode;
use fanfare_audience::values;
use fanfare_broadcast_store::broadcasts::{self, Filter};
use fanfare_http::page::{self, Page, PageQuery};
use fanfare_http::{Idempotency, Json, Path, Query, Result, auth, opaque};
use fanfare_model::Name;
use fanfare_model::messaging::{self, BroadcastRequest, Part, PreviewRequest};
use fanfare_model::{Timestamp, UserId};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::broadcast_report::Report;
use crate::app::{Routes, Shared};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_broadcast, list_broadcasts))
        .routes(routes!(get_broadcast))
        .routes(routes!(preview_broadcast))
}

/// Start a mass send
#[utoipa::path(
    post, path = "/v1/broadcasts", security(("key" = ["broadcast"])), request_body = BroadcastRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "Scoped to the sender, and never expires")),
    responses((status = 202, body = Report, description = "It is stored, and will be delivered")),
)]
async fn create_broadcast(
    _: auth::Broadcast,
    State(app): Shared,
    caller: auth::Caller,
    Idempotency(key): Idempotency,
    Json(request): Json<BroadcastRequest>,
) -> Result<(StatusCode, Json<Report>)> {
    Idempotency::refuse_in_body(&request.idempotency_key)?;
    let request = request.validate(key)?;
    let broadcast = broadcasts::accept(&app.db, &request, Timestamp::now(), caller.name()).await?;
    Ok((StatusCode::ACCEPTED, Report::of(&app, broadcast).await?))
}

/// Get a broadcast and its progress
#[utoipa::path(
    get, path = "/v1/broadcasts/{id}", security(("key" = ["read"]), ("key" = ["broadcast"])),
    params(("id" = String, Path)), responses((status = 200, body = Report, description = "The broadcast")),
)]
async fn get_broadcast(
    _: auth::ReadOrBroadcast,
    State(app): Shared,
    Path(id): Path<String>,
) -> Result<Json<Report>> {
    Report::of(&app, broadcasts::get(app.db.control(), opaque(&id)?).await?).await
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ListQuery {
    state: Option<messaging::State>,
    sender_id: Option<UserId>,
    biz_code: Option<String>,
    idempotency_key: Option<String>,
    #[param(value_type = Option<String>)]
    category: Option<Name>,
    /// Created at or after this time.
    since: Option<Timestamp>,
    /// Created before this time.
    until: Option<Timestamp>,
    /// Part of the `biz_code`, in any letter case.
    q: Option<String>,
    /// 50 by default.
    #[param(minimum = 1, maximum = 200)]
    limit: Option<usize>,
    /// The previous page's `next_cursor`.
    cursor: Option<String>,
}

/// List broadcasts
///
/// With `category`, `since`, `until` or `q`, a page examines at most 5,000 broadcasts, so it may be short or empty and have a cursor.
#[utoipa::path(
    get, path = "/v1/broadcasts", security(("key" = ["read"]), ("key" = ["broadcast"])), params(ListQuery),
    responses((status = 200, body = Page<Report>, description = "Newest first")),
)]
async fn list_broadcasts(
    _: auth::ReadOrBroadcast,
    State(app): Shared,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<Report>>> {
    let ListQuery {
        state,
        sender_id: sender,
        biz_code,
        idempotency_key: key,
        category,
        since,
        until,
        q: text,
        limit,
        cursor,
    } = query;
    let page = PageQuery { limit, cursor };
    let filter = Filter {
        state,
        sender,
        biz_code,
        key,
        category,
        since,
        until,
        text,
        before: page.after()?,
    };
    let limit = page.limit()?;
    let (found, last) = broadcasts::page(app.db.control(), &filter, limit).await?;
    let next_cursor = last.as_ref().map(page::encode);
    Ok(Json(Page {
        items: Report::all(&app, found).await?,
        next_cursor,
    }))
}

#[derive(Serialize, ToSchema)]
struct Preview {
    #[schema(value_type = Vec<Part>)]
    parts: Option<Box<RawValue>>,
}

/// Show a message as one user would see it
///
/// Sends nothing, and refuses the same mistakes in the text as a send does.
#[utoipa::path(
    post, path = "/v1/broadcasts/preview", security(("key" = ["broadcast"])), request_body = PreviewRequest,
    responses((status = 200, body = Preview, description = "With that user's values, or else the defaults")),
)]
async fn preview_broadcast(
    _: auth::Broadcast,
    State(app): Shared,
    Json(request): Json<PreviewRequest>,
) -> Result<Json<Preview>> {
    let (content, option) = (request.content()?, request.personalize.as_ref());
    let shown = values::preview(&app.db, &content, option, request.user_id).await?;
    Ok(Json(Preview {
        parts: shown.at(Timestamp::now()).into_parts(),
    }))
}
