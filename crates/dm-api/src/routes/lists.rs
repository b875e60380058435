//! Uploaded lists, and counting an audience.

use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use fanfare_audience::Sorter;
use fanfare_broadcast_store::lists::{self, List};
use fanfare_http::files::{Columns, Next, Options, Report, Row, Upload};
use fanfare_http::{Admission, Json, Path, Problem, Result, auth, opaque};
use fanfare_model::messaging::Audience;
use fanfare_model::{Invalid, ListId, Timestamp, UserId};
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::app::{Routes, Shared};

const COLUMN: &str = "user_id";
/// Counting reads whole audiences, so it has limits of its own.
const COUNT_TIMEOUT: Duration = Duration::from_mins(10);
static COUNTS: Semaphore = Semaphore::const_new(32);

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(upload_list))
        .routes(routes!(get_list, delete_list))
        .routes(routes!(count_audience))
}

#[derive(Serialize, ToSchema)]
#[schema(as = List)]
struct Summary {
    id: ListId,
    /// Distinct ids.
    size: u64,
    /// Rows that repeated an id.
    duplicates: u64,
    created_at: Timestamp,
}

impl From<List> for Summary {
    fn from(List { id, size, duplicates, created_at, .. }: List) -> Self {
        Self { id, size, duplicates, created_at }
    }
}

#[derive(Serialize, ToSchema)]
struct UploadedList {
    #[serde(flatten)]
    list: Summary,
    #[serde(flatten)]
    report: Report,
}

/// Upload a list of users
///
/// All or nothing: a bad row is 422, and `detail` names its line. The file may be sent with
/// `Content-Encoding: gzip`.
#[utoipa::path(
    post, path = "/v1/lists", security(("key" = ["broadcast"])),
    params(
        ("column" = Option<String>, Query, description = "The name of the column of ids. By default `user_id`, or the only column."),
        Options,
    ),
    request_body(content = String, content_type = "text/csv", description = "Up to 50 million rows and 2 GiB"),
    responses((status = 201, body = UploadedList, description = "The list")),
)]
async fn upload_list(
    _: auth::Broadcast,
    State(app): Shared,
    upload: Upload,
) -> Result<(StatusCode, Json<UploadedList>)> {
    let mut rows = upload.rows(Columns::alone(&[COLUMN]), |header| {
        let column = header.required(COLUMN)?;
        Ok(move |row: &Row| row.id(&column).map(UserId))
    });
    let mut sorter = Sorter::new(app.bulk.control());
    let report = loop {
        match rows.next().await? {
            Next::Batch(ids) => sorter.extend(&ids).await?,
            Next::End(report) => break report,
        }
    };
    let count = sorter.count();
    if count == 0 {
        let first = report.errors.iter().flatten().next();
        let why = first.map(|row| format!("; line {}: {}", row.line, row.detail));
        return Err(Invalid::new(format!("the file has no ids{}", why.unwrap_or_default())).into());
    }
    let set = sorter.finish().await?;
    let list = lists::create(app.bulk.control(), &set, count).await?.into();
    Ok((StatusCode::CREATED, Json(UploadedList { list, report })))
}

/// Get a list's summary
#[utoipa::path(
    get, path = "/v1/lists/{id}", security(("key" = ["read"]), ("key" = ["broadcast"])), params(("id" = String, Path)),
    responses((status = 200, body = Summary, description = "The list")),
)]
async fn get_list(
    _: auth::ReadOrBroadcast,
    State(app): Shared,
    Path(id): Path<String>,
) -> Result<Json<Summary>> {
    let list = lists::get(app.db.control(), opaque(&id)?).await?;
    Ok(Json(list.ok_or_else(|| Problem::not_found("there is no such list"))?.into()))
}

/// Delete a list
///
/// 409 while an unfinished broadcast needs it.
#[utoipa::path(
    delete, path = "/v1/lists/{id}", security(("key" = ["broadcast"])), params(("id" = String, Path)),
    responses((status = 204, description = "Deleted")),
)]
async fn delete_list(
    _: auth::Broadcast,
    State(app): Shared,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    lists::delete(app.db.control(), opaque(&id)?).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CountRequest {
    audience: Audience,
}

#[derive(Serialize, ToSchema)]
struct Count {
    /// Exact, before blocks.
    count: u64,
}

/// Count an audience without sending
#[utoipa::path(
    post, path = "/v1/audiences/count", security(("key" = ["broadcast"])), request_body = CountRequest,
    responses((status = 200, body = Count, description = "The count")),
)]
async fn count_audience(
    _: auth::Broadcast,
    State(app): Shared,
    admission: Admission,
    Json(CountRequest { audience }): Json<CountRequest>,
) -> Result<Json<Count>> {
    audience.validate()?;
    let _turn =
        COUNTS.try_acquire().map_err(|_| Problem::overloaded("too many counts are in progress"))?;
    admission.lift_limits();
    let count = tokio::time::timeout(COUNT_TIMEOUT, app.resolver.count(&audience)).await;
    let count = count.map_err(|_| Problem::overloaded("the count took over 10 minutes"))?;
    Ok(Json(Count { count: count? }))
}
