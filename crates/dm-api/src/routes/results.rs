//! What became of a broadcast: for each user, in each shard, and over time.

use std::fmt::Write;

use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use fanfare_broadcast_store::broadcasts::{self, history};
use fanfare_broadcast_store::recipients::{self, Recipient, ShardProgress};
use fanfare_http::page::{self, Page, PageQuery};
use fanfare_http::{Json, Path, Problem, Query, Result, auth, opaque};
use fanfare_model::UserId;
use fanfare_model::messaging::RecipientStatus;
use futures::{StreamExt, TryStreamExt, stream};
use metrics::counter;
use serde::{Deserialize, Serialize};
use tokio::sync::Semaphore;
use tracing::warn;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use crate::app::{Routes, Shared};

/// A file outlasts its request's limits, and holds a few megabytes.
static EXPORTS: Semaphore = Semaphore::const_new(16);

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_recipient))
        .routes(routes!(export_recipients))
        .routes(routes!(list_broadcast_history))
        .routes(routes!(list_shards))
}

/// See what became of a broadcast for one user
#[utoipa::path(
    get, path = "/v1/broadcasts/{id}/recipients/{user}", security(("key" = ["read"]), ("key" = ["broadcast"])),
    params(("id" = String, Path), ("user" = UserId, Path)),
    responses((status = 200, body = Recipient, description = "Until the audience is known, everyone is `pending`")),
)]
async fn get_recipient(
    _: auth::ReadOrBroadcast,
    State(app): Shared,
    Path((id, user)): Path<(String, UserId)>,
) -> Result<Json<Recipient>> {
    Ok(Json(recipients::one(&app.db, opaque(&id)?, user).await?))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ExportQuery {
    /// Only those who have this status.
    status: Option<RecipientStatus>,
}

/// Download a broadcast's recipients
///
/// The file can be uploaded as a list. If it cannot be finished, the connection is cut before the
/// body's end. 409 for all users, before the audience is known, and past its retention.
#[utoipa::path(
    get, path = "/v1/broadcasts/{id}/recipients", security(("key" = ["broadcast"])),
    params(("id" = String, Path), ExportQuery),
    responses((status = 200, body = String, content_type = "text/csv", description = "With `user_id,status,read,clicked`")),
)]
async fn export_recipients(
    _: auth::Broadcast,
    State(app): Shared,
    Path(id): Path<String>,
    Query(ExportQuery { status: wanted }): Query<ExportQuery>,
) -> Result<impl IntoResponse> {
    let turn = EXPORTS
        .try_acquire()
        .map_err(|_| Problem::overloaded("too many downloads are in progress"))?;
    let batches = recipients::all(&app.bulk, opaque(&id)?).await?;
    let lines = batches.map_ok(move |batch| {
        let (_held_until_the_end, mut lines) = (&turn, String::new());
        for (user, Recipient { status, read, clicked, .. }) in batch {
            if wanted.is_none_or(|wanted| wanted == status) {
                _ = writeln!(lines, "{user},{status},{read},{clicked}");
            }
        }
        lines
    });
    let lines = lines.inspect_err(|error| {
        counter!("fanfare_exports_cut_off_total").increment(1);
        warn!(%error, "a file of recipients was cut off");
    });
    let file = stream::iter([Ok("user_id,status,read,clicked\n".to_owned())]).chain(lines);
    Ok(([(header::CONTENT_TYPE, "text/csv")], Body::from_stream(file)))
}

/// List who did what to a broadcast, and its changes of state
#[utoipa::path(
    get, path = "/v1/broadcasts/{id}/history", security(("key" = ["broadcast"])),
    params(("id" = String, Path), PageQuery),
    responses((status = 200, body = Page<history::Entry>, description = "Newest first")),
)]
async fn list_broadcast_history(
    _: auth::Broadcast,
    State(app): Shared,
    Path(id): Path<String>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<history::Entry>>> {
    let (control, limit) = (app.db.control(), page.limit()?);
    let broadcast = broadcasts::get(control, opaque(&id)?).await?;
    let mut items = history::page(control, broadcast.id, page.after()?, limit + 1).await?;
    let next_cursor = page::cut(&mut items, limit, |it| it.place);
    Ok(Json(Page { items, next_cursor }))
}

#[derive(Serialize, ToSchema)]
struct Shards {
    /// All 100, or none until the audience is known and for all users.
    items: Vec<ShardProgress>,
}

/// See how far a broadcast has got in each shard
#[utoipa::path(
    get, path = "/v1/broadcasts/{id}/shards", security(("key" = ["broadcast"])),
    params(("id" = String, Path)), responses((status = 200, body = Shards, description = "By shard")),
)]
async fn list_shards(
    _: auth::Broadcast,
    State(app): Shared,
    Path(id): Path<String>,
) -> Result<Json<Shards>> {
    Ok(Json(Shards { items: recipients::by_shard(&app.db, opaque(&id)?).await? }))
}
