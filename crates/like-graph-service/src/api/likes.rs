//! Liking and unliking.

use fanfare_http::{Json, MaybeJson, Path, Result, auth};
use fanfare_like_store::Pair;
use fanfare_model::engagement::{Name, Reaction};
use fanfare_model::{ItemId, UserId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::App;

#[derive(Serialize, ToSchema)]
pub struct Changed {
    liked: bool,
    /// Null after an unlike.
    #[schema(required)]
    reaction: Option<Reaction>,
    /// False if it was already so.
    changed: bool,
}

#[derive(Deserialize, ToSchema)]
pub struct Reacting {
    /// One that was declared for the type. It replaces the user's earlier one, and `liked_at` stays.
    reaction: String,
}

/// Like an item
///
/// Without a reaction, a new like is `like` and an existing one stays as it is. A deleted item is 409 `item_deleted`.
#[utoipa::path(
    put, path = "/v1/likes/{type}/{id}/users/{user}", tag = "Likes", security(("key" = ["write"])),
    params(("type" = Name, Path), ("id" = ItemId, Path), ("user" = UserId, Path)),
    request_body = Option<Reacting>,
    responses((status = 200, description = "Durable, and safe to repeat", body = Changed)),
)]
pub async fn like(
    _: auth::Write,
    app: App,
    Path((kind, item, user)): Path<(Name, ItemId, UserId)>,
    MaybeJson(body): MaybeJson<Reacting>,
) -> Result<Json<Changed>> {
    let asked = match body {
        Some(Reacting { reaction }) => Some(app.reactions.find(&kind, &reaction).await?),
        None => None,
    };
    let (reaction, changed) = app.writer.like(Pair { user, kind, item }, asked).await?;
    Ok(Json(Changed {
        liked: true,
        reaction: Some(reaction),
        changed,
    }))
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
    let changed = app.writer.unlike(Pair { user, kind, item }).await?;
    Ok(Json(Changed {
        liked: false,
        reaction: None,
        changed,
    }))
}
