//! Keeping strangers out, and reports of abuse.

use axum::extract::State;
use axum::http::StatusCode;
use fanfare_http::page::{Page, PageQuery};
use fanfare_http::{Json, Path, Query, Result, auth, opaque};
use fanfare_model::messaging::MessagesFrom;
use fanfare_model::{ReportId, UserId};
use fanfare_moderation::{
    self as moderation, Filter, Report, ReportRequest, ReportState, Resolution,
};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::app::{Routes, Shared};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_preferences, put_preferences))
        .routes(routes!(file_report))
        .routes(routes!(list_reports))
        .routes(routes!(get_report, resolve_report))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Preferences {
    messages_from: MessagesFrom,
}

/// See from whom a user takes messages
#[utoipa::path(
    get, path = "/v1/users/{id}/preferences", security(("key" = ["read"])), params(("id" = UserId, Path)),
    responses((status = 200, body = Preferences, description = "The preferences")),
)]
async fn get_preferences(
    _: auth::Read,
    State(app): Shared,
    Path(user): Path<UserId>,
) -> Result<Json<Preferences>> {
    Ok(Json(Preferences {
        messages_from: app.inbox.preference(user).await?,
    }))
}

/// Choose from whom a user takes messages
///
/// The conversations that they have already count as accepted. Broadcasts ignore it.
#[utoipa::path(
    put, path = "/v1/users/{id}/preferences", security(("key" = ["write"])), params(("id" = UserId, Path)),
    request_body = Preferences, responses((status = 200, body = Preferences, description = "The preferences")),
)]
async fn put_preferences(
    _: auth::Write,
    State(app): Shared,
    Path(user): Path<UserId>,
    Json(preferences): Json<Preferences>,
) -> Result<Json<Preferences>> {
    app.inbox
        .set_preference(user, preferences.messages_from)
        .await?;
    Ok(Json(preferences))
}

#[derive(Serialize, ToSchema)]
struct Filed {
    id: ReportId,
}

/// Report a message
///
/// It keeps that message and the 20 before it as the user has them, whatever is unsent later.
#[utoipa::path(
    post, path = "/v1/users/{id}/reports", security(("key" = ["write"])), params(("id" = UserId, Path)),
    request_body = ReportRequest, responses((status = 201, body = Filed, description = "A repeat gives the same")),
)]
async fn file_report(
    _: auth::Write,
    State(app): Shared,
    Path(user): Path<UserId>,
    Json(request): Json<ReportRequest>,
) -> Result<(StatusCode, Json<Filed>)> {
    let id = moderation::file(&app.db, &app.inbox, user, &request).await?;
    Ok((StatusCode::CREATED, Json(Filed { id })))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ReportsQuery {
    #[param(inline)]
    state: Option<ReportState>,
    /// Who was reported.
    user_id: Option<UserId>,
    /// 50 by default.
    #[param(minimum = 1, maximum = 200)]
    limit: Option<usize>,
    /// The previous page's `next_cursor`.
    cursor: Option<String>,
}

/// List reports
///
/// A page ends early once its messages take 4 MiB.
#[utoipa::path(
    get, path = "/v1/reports", security(("key" = ["moderate"])), params(ReportsQuery),
    responses((status = 200, body = Page<Report>, description = "Newest first")),
)]
async fn list_reports(
    _: auth::Moderate,
    State(app): Shared,
    Query(query): Query<ReportsQuery>,
) -> Result<Json<Page<Report>>> {
    let ReportsQuery {
        state,
        user_id: user,
        limit,
        cursor,
    } = query;
    let page = PageQuery { limit, cursor };
    Ok(Json(
        moderation::page(
            app.db.control(),
            Filter { state, user },
            page.after()?,
            page.limit()?,
        )
        .await?,
    ))
}

/// Get a report
#[utoipa::path(
    get, path = "/v1/reports/{id}", security(("key" = ["moderate"])), params(("id" = String, Path)),
    responses((status = 200, body = Report, description = "The report")),
)]
async fn get_report(
    _: auth::Moderate,
    State(app): Shared,
    Path(id): Path<String>,
) -> Result<Json<Report>> {
    Ok(Json(moderation::get(app.db.control(), opaque(&id)?).await?))
}

/// Resolve a report
///
/// 409 `wrong_state` if it has been resolved in another way. It goes 90 days later.
#[utoipa::path(
    patch, path = "/v1/reports/{id}", security(("key" = ["moderate"])), params(("id" = String, Path)),
    request_body = Resolution, responses((status = 200, body = Report, description = "The report")),
)]
async fn resolve_report(
    _: auth::Moderate,
    State(app): Shared,
    Path(id): Path<String>,
    Json(resolution): Json<Resolution>,
) -> Result<Json<Report>> {
    Ok(Json(
        moderation::resolve(app.db.control(), opaque(&id)?, &resolution).await?,
    ))
}
