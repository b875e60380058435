//! Uploaded lists.

use std::collections::BTreeMap;

use axum::extract::State;
use axum::http::StatusCode;
use fanfare_audience::lists::{self, List};
use fanfare_broadcast_store::used_lists;
use fanfare_http::files::Glimpse;
use fanfare_http::files::{Options, Report, Upload};
use fanfare_http::page::{Page, PageQuery};
use fanfare_http::{Json, Path, Problem, Query, Result, auth, opaque};
use fanfare_model::{ListId, Name, Timestamp};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::app::{Routes, Shared};
use crate::list_files;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(upload_list, list_lists))
        .routes(routes!(get_list, delete_list))
        .routes(routes!(preview_list))
}

#[derive(Serialize, ToSchema)]
#[schema(as = List)]
struct Summary {
    id: ListId,
    name: Option<String>,
    /// Distinct ids.
    size: u64,
    /// Rows that repeated an id.
    duplicates: u64,
    /// The columns that it keeps, by the names that placeholders use.
    fields: Vec<Name>,
    /// For each of those, how many users have no value.
    #[schema(value_type = BTreeMap<String, u64>)]
    blanks: BTreeMap<Name, u64>,
    created_at: Timestamp,
}

impl From<List> for Summary {
    fn from(
        List {
            id,
            name,
            size,
            duplicates,
            fields,
            created_at,
            ..
        }: List,
    ) -> Self {
        let blanks = fields
            .iter()
            .map(|field| (field.name.clone(), field.blanks))
            .collect();
        let fields = fields.into_iter().map(|field| field.name).collect();
        Self {
            id,
            name,
            size,
            duplicates,
            fields,
            blanks,
            created_at,
        }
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
        ("keep" = Option<String>, Query, description = "Columns to keep as personal values, as in `First Name,coupon`: up to 20, and 1 KiB a row."),
        ("name" = Option<String>, Query, description = "To tell the list by; up to 255 bytes."),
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
    let (list, report) = list_files::store(&app.bulk, upload).await?;
    Ok((
        StatusCode::CREATED,
        Json(UploadedList {
            list: list.into(),
            report,
        }),
    ))
}

/// See how a file would be read as a list
///
/// It stores nothing. Send only the file's first 64 KiB, which is all that it looks at.
#[utoipa::path(
    post, path = "/v1/lists/preview", security(("key" = ["broadcast"])),
    params(Options),
    request_body(content = String, content_type = "text/csv"),
    responses((status = 200, body = Glimpse, description = "Its first 200 columns")),
)]
async fn preview_list(_: auth::Broadcast, upload: Upload) -> Result<Json<Glimpse>> {
    Ok(Json(list_files::preview(upload).await?))
}

/// List the uploaded lists
#[utoipa::path(
    get, path = "/v1/lists", security(("key" = ["broadcast"])), params(PageQuery),
    responses((status = 200, body = Page<Summary>, description = "Newest first")),
)]
async fn list_lists(
    _: auth::Broadcast,
    State(app): Shared,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<Summary>>> {
    let load = |after, limit| lists::page(app.db.control(), after, limit);
    Ok(Json(
        page.fetch(load, |list| (list.created_at, list.id))
            .await?
            .map(Summary::from),
    ))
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
    Ok(Json(
        list.ok_or_else(|| Problem::not_found("there is no such list"))?
            .into(),
    ))
}

/// Delete a list
///
/// 409 while it is in an unfinished broadcast's audience. Messages keep their personal values.
#[utoipa::path(
    delete, path = "/v1/lists/{id}", security(("key" = ["broadcast"])), params(("id" = String, Path)),
    responses((status = 204, description = "Deleted")),
)]
async fn delete_list(
    _: auth::Broadcast,
    State(app): Shared,
    Path(id): Path<String>,
) -> Result<StatusCode> {
    used_lists::delete(app.db.control(), opaque(&id)?).await?;
    Ok(StatusCode::NO_CONTENT)
}
