//! Creating and reading broadcasts.

use axum::extract::State;
use axum::http::StatusCode;
use fanfare_broadcast_store::broadcasts::{self, Body, Broadcast, Filter};
use fanfare_broadcast_store::values;
use fanfare_http::page::{self, Page, PageQuery};
use fanfare_http::{Idempotency, Json, Path, Problem, Query, Result, auth, opaque};
use fanfare_model::messaging::{
    self, BroadcastRequest, Content, DeliveryOption, Failure, Part, Personalization, Personalize,
    PreviewRequest, Priority, Progress, Rate, Stats, StoredContent,
};
use fanfare_model::{BroadcastId, Name, Timestamp, UserId};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::app::{App, Routes, Shared};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(create_broadcast, list_broadcasts))
        .routes(routes!(get_broadcast))
        .routes(routes!(preview_broadcast))
}

/// A mass send, and where it stands.
#[derive(Serialize, ToSchema)]
#[schema(as = Broadcast)]
pub struct Report {
    id: BroadcastId,
    #[schema(value_type = messaging::State)]
    state: String,
    created_at: Timestamp,
    finished_at: Option<Timestamp>,
    /// Why it `failed`.
    error: Option<Failure>,
    /// Null until the audience is known, and always for all users.
    progress: Option<Progress>,
    /// Null for all users, and for a send from before reads were kept.
    stats: Option<Stats>,
    idempotency_key: Option<String>,
    /// As it was sent, with `{"user_count": N}` in place of `users`.
    #[schema(value_type = Object)]
    audience: Value,
    /// Null for all users.
    delivery: Option<DeliveryOption>,
    category: Option<Name>,
    personalize: Option<Personalize>,
    send_at: Option<Timestamp>,
    expires_at: Option<Timestamp>,
    rate: Option<Rate>,
    priority: Priority,
    #[serde(flatten)]
    #[schema(value_type = Content)]
    content: StoredContent,
}

impl Report {
    async fn all(app: &App, mut all: Vec<Broadcast>) -> Result<Vec<Self>> {
        broadcasts::refresh(&app.db, &mut all).await;
        app.inbox.live.catch_up_with(&all).await;
        let ids: Vec<_> = all.iter().map(|it| it.id).collect();
        let mut bodies = broadcasts::bodies(app.db.control(), &ids).await?;
        let report = |broadcast: Broadcast| {
            let Body { content, outline: audience, personalization } =
                bodies.remove(&broadcast.id)?;
            let (progress, content) = (broadcast.progress(), content.at(Timestamp::now()));
            let state = broadcast.state_name().to_owned();
            let Broadcast { id, created_at, finished_at, error, key: idempotency_key, .. } =
                broadcast;
            let Broadcast { stats, category, send_at, expires_at, rate, priority, .. } = broadcast;
            Some(Self {
                id,
                state,
                created_at,
                finished_at,
                error,
                progress,
                stats,
                category,
                personalize: personalization.map(Personalization::into_option),
                idempotency_key,
                audience,
                delivery: broadcast.delivery.option(),
                send_at,
                expires_at,
                rate,
                priority,
                content,
            })
        };
        Ok(all.into_iter().filter_map(report).collect())
    }

    pub async fn of(app: &App, broadcast: Broadcast) -> Result<Json<Self>> {
        let report = Self::all(app, vec![broadcast]).await?.pop();
        report.map(Json).ok_or_else(|| Problem::internal("a broadcast has no body"))
    }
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
    /// 50 by default.
    #[param(minimum = 1, maximum = 200)]
    limit: Option<usize>,
    /// The previous page's `next_cursor`.
    cursor: Option<String>,
}

/// List broadcasts
#[utoipa::path(
    get, path = "/v1/broadcasts", security(("key" = ["read"]), ("key" = ["broadcast"])), params(ListQuery),
    responses((status = 200, body = Page<Report>, description = "Newest first")),
)]
async fn list_broadcasts(
    _: auth::ReadOrBroadcast,
    State(app): Shared,
    Query(query): Query<ListQuery>,
) -> Result<Json<Page<Report>>> {
    let ListQuery { state, sender_id: sender, biz_code, idempotency_key: key, limit, cursor } =
        query;
    let page = PageQuery { limit, cursor };
    let (filter, limit) =
        (Filter { state, sender, biz_code, key, before: page.after()? }, page.limit()?);
    let mut found = broadcasts::page(app.db.control(), filter, limit + 1).await?;
    let next_cursor = page::cut(&mut found, limit, |it| it.id);
    Ok(Json(Page { items: Report::all(&app, found).await?, next_cursor }))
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
    Ok(Json(Preview { parts: shown.at(Timestamp::now()).into_parts() }))
}
