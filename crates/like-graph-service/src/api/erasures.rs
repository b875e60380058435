//! Erasing all the likes of a user or of an item, and deleting an item.

use std::time::Duration;

use axum::http::StatusCode;
use fanfare_http::{Json, Path, Problem, Result, auth};
use fanfare_like_store::erasures::Subject;
use fanfare_model::engagement::Name;
use fanfare_model::{ErasureId, ItemId, UserId};
use metrics::counter;
use serde::Serialize;
use tokio::time::timeout;
use utoipa::ToSchema;

use crate::app::{App, Likes};

const PATIENCE_WITH_SERVERS: Duration = Duration::from_secs(1);

#[derive(Serialize, ToSchema)]
pub struct Erasure {
    id: ErasureId,
    state: ErasureState,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErasureState {
    Running,
    Completed,
}

type Begun = (StatusCode, Json<Erasure>);

async fn begin(app: &Likes, subject: Subject) -> Result<Begun> {
    let id = app.pipeline.store.begin_erasure(subject).await?;
    Ok(begun(app, id).await)
}

async fn begun(app: &Likes, id: ErasureId) -> Begun {
    app.journal.flush(None).await;
    let state = ErasureState::Running;
    (StatusCode::ACCEPTED, Json(Erasure { id, state }))
}

/// Erase a user's likes
///
/// Those made so far, of every type. The counts fall with them. The items that the user owns are left
/// with no owner, so their activity goes too. Safe to repeat.
#[utoipa::path(
    delete, path = "/v1/users/{user}/likes", tag = "Erasure", security(("key" = ["admin"])),
    params(("user" = UserId, Path)),
    responses((status = 202, description = "The erasure has begun", body = Erasure)),
)]
pub async fn erase_user(_: auth::Admin, app: App, Path(user): Path<UserId>) -> Result<Begun> {
    begin(&app, Subject::User(user)).await
}

/// Erase an item's likes
///
/// Those made so far, from its likers' lists too. Safe to repeat.
#[utoipa::path(
    delete, path = "/v1/likes/{type}/{id}", tag = "Erasure", security(("key" = ["admin"])),
    params(("type" = Name, Path), ("id" = ItemId, Path)),
    responses((status = 202, description = "The erasure has begun", body = Erasure)),
)]
pub async fn erase_item(
    _: auth::Admin,
    app: App,
    Path((kind, item)): Path<(Name, ItemId)>,
) -> Result<Begun> {
    begin(&app, Subject::Item((item, kind))).await
}

/// Delete an item
///
/// Its likes, counters, owner and activity go, and it can never be liked or counted again. Safe to repeat.
#[utoipa::path(
    delete, path = "/v1/items/{type}/{id}", tag = "Erasure", security(("key" = ["admin"])),
    params(("type" = Name, Path), ("id" = ItemId, Path)),
    responses((status = 202, description = "Its erasure has begun", body = Erasure)),
)]
pub async fn delete_item(
    _: auth::Admin,
    app: App,
    Path((kind, id)): Path<(Name, ItemId)>,
) -> Result<Begun> {
    let (store, item) = (&app.pipeline.store, (id, kind));
    let erasure = store.begin_deletion(item.clone()).await?;
    counter!("fanfare_like_items_deleted_total").increment(1);
    // The job tells any server that does not answer now.
    _ = timeout(PATIENCE_WITH_SERVERS, store.refuse_likes_of(&item)).await;
    Ok(begun(&app, erasure).await)
}

/// Follow an erasure
///
/// A completed one can be looked up for 90 days.
#[utoipa::path(
    get, path = "/v1/erasures/{id}", tag = "Erasure",
    security(("key" = ["read"]), ("key" = ["admin"])),
    params(("id" = ErasureId, Path)),
    responses((status = 200, description = "The erasure", body = Erasure)),
)]
pub async fn read_erasure(
    _: auth::ReadOrAdmin,
    app: App,
    Path(id): Path<String>,
) -> Result<Json<Erasure>> {
    let id = fanfare_http::opaque(&id)?;
    let state = match app.pipeline.store.is_erased(id).await? {
        Some(true) => ErasureState::Completed,
        Some(false) => ErasureState::Running,
        None => {
            return Err(Problem::not_found(format_args!(
                "there is no erasure \"{id}\""
            )));
        }
    };
    Ok(Json(Erasure { id, state }))
}
