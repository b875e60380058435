//! What became of a broadcast: for each user, in each shard, and over time.

use std::fmt::Write;

use axum::extract::State;
use axum::response::IntoResponse;
use fanfare_broadcast_store::broadcasts::timeline;
use fanfare_broadcast_store::broadcasts::{self, history};
use fanfare_broadcast_store::recipients::{self, Recipient, ShardProgress};
use fanfare_broadcast_store::user_deliveries::{self, UserDelivery};
use fanfare_http::page::{Page, PageQuery};
use fanfare_http::{Json, Path, Query, Result, auth, opaque};
use fanfare_model::UserId;
use fanfare_model::messaging::RecipientStatus;
use fanfare_model::page::encode;
use futures::{StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::download::Download;
use crate::app::{Routes, Shared};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_recipient))
        .routes(routes!(list_deliveries))
        .routes(routes!(export_recipients))
        .routes(routes!(list_broadcast_history))
        .routes(routes!(list_shards))
        .routes(routes!(get_timeline))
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
    Ok(Json(
        user_deliveries::one(&app.db, opaque(&id)?, user).await?,
    ))
}

/// List the recent broadcasts that targeted a user
///
/// Those that skipped them too. A page examines at most 200 broadcasts, so it may be empty and have a cursor.
#[utoipa::path(
    get, path = "/v1/users/{id}/deliveries", security(("key" = ["read"])), params(("id" = UserId, Path), PageQuery),
    responses((status = 200, body = Page<UserDelivery>, description = "Newest first")),
)]
async fn list_deliveries(
    _: auth::Read,
    State(app): Shared,
    Path(user): Path<UserId>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<UserDelivery>>> {
    let (items, last) = user_deliveries::page(&app.db, user, page.after()?, page.limit()?).await?;
    Ok(Json(Page {
        items,
        next_cursor: last.as_ref().map(encode),
    }))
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
    let download = Download::begin()?;
    let batches = recipients::all(&app.bulk, opaque(&id)?).await?;
    let lines = batches.map_ok(move |batch| {
        let mut lines = String::new();
        for (
            user,
            Recipient {
                status,
                read,
                clicked,
                ..
            },
        ) in batch
        {
            if wanted.is_none_or(|wanted| wanted == status) {
                _ = writeln!(lines, "{user},{status},{read},{clicked}");
            }
        }
        lines
    });
    let file = stream::iter([Ok("user_id,status,read,clicked\n".to_owned())]).chain(lines);
    Ok(download.of("text/csv", file))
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
    let broadcast = broadcasts::get(app.db.control(), opaque(&id)?).await?;
    let load = |after, limit| history::page(app.db.control(), broadcast.id, after, limit);
    Ok(Json(page.fetch(load, |recipient| recipient.place).await?))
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
    Ok(Json(Shards {
        items: recipients::by_shard(&app.db, opaque(&id)?).await?,
    }))
}

#[derive(Serialize, ToSchema)]
struct Timeline {
    /// At most 500, oldest first, with one at each change of state.
    items: Vec<timeline::Point>,
}

/// See a broadcast's figures over time
#[utoipa::path(
    get, path = "/v1/broadcasts/{id}/timeline", security(("key" = ["read"]), ("key" = ["broadcast"])),
    params(("id" = String, Path)),
    responses((status = 200, body = Timeline, description = "Empty past its retention")),
)]
async fn get_timeline(
    _: auth::ReadOrBroadcast,
    State(app): Shared,
    Path(id): Path<String>,
) -> Result<Json<Timeline>> {
    let broadcast = broadcasts::get(app.db.control(), opaque(&id)?).await?;
    Ok(Json(Timeline {
        items: timeline::of(app.db.control(), broadcast.id).await?,
    }))
}
