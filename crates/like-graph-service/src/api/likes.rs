//! Liking and unliking.

use fanfare_http::{Json, Path, Result, auth};
use fanfare_like_store::Pair;
use fanfare_model::engagement::Name;
use fanfare_model::{ItemId, UserId};
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::App;

#[derive(Serialize, ToSchema)]
pub struct Changed {
    liked: bool,
    /// False if it was already so.
    changed: bool,
}

/// Like an item
#[utoipa::path(
    put, path = "/v1/likes/{type}/{id}/users/{user}", tag = "Likes", security(("key" = ["write"])),
    params(("type" = Name, Path), ("id" = ItemId, Path), ("user" = UserId, Path)),
    responses((status = 200, description = "Durable, and safe to repeat", body = Changed)),
)]
pub async fn like(
    _: auth::Write,
    app: App,
    Path((kind, item, user)): Path<(Name, ItemId, UserId)>,
) -> Result<Json<Changed>> {
    Ok(Json(Changed { liked: true, changed: app.writer.like(Pair { user, kind, item }).await? }))
}

/// Unlike an item
#[utoipa::path(
    delete, path = "/v1/likes/{type}/{id}/users/{user}", tag = "Likes",
    security(("key" = ["write"])),
    params(("type" = Name, Path), ("id" = ItemId, Path), ("user" = UserId, Path)),
    responses((status = 200, description = "Durable, and safe to repeat", body = Changed)),
)]
pub async fn unlike(
    _: auth::Write,
    app: App,
    Path((kind, item, user)): Path<(Name, ItemId, UserId)>,
) -> Result<Json<Changed>> {
    Ok(Json(Changed { liked: false, changed: app.writer.unlike(Pair { user, kind, item }).await? }))
}
