//! Blocks and follows.

use axum::extract::State;
use axum::http::StatusCode;
use fanfare_http::files::{Columns, Imported, Options, Row, Rows, Upload};
use fanfare_http::page::{Page, PageQuery};
use fanfare_http::{Json, Path, Problem, Query, Result, auth};
use fanfare_model::UserId;
use fanfare_relations::{BLOCKS, FOLLOWS};
use serde::Serialize;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::app::{Routes, Shared};

type Pair = Path<(UserId, UserId)>;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(block, unblock, get_block))
        .routes(routes!(list_blocks))
        .routes(routes!(follow, unfollow, get_follower))
        .routes(routes!(list_followers))
        .routes(routes!(list_following))
        .routes(routes!(import_blocks))
        .routes(routes!(import_follows))
}

/// Block a sender
///
/// Applies to chat and to broadcasts, but not to messages to all users.
#[utoipa::path(
    put, path = "/v1/users/{id}/blocks/{sender}", security(("key" = ["write"])),
    params(("id" = UserId, Path), ("sender" = UserId, Path)), responses((status = 204, description = "Blocked")),
)]
async fn block(
    _: auth::Write,
    State(app): Shared,
    Path((user, sender)): Pair,
) -> Result<StatusCode> {
    BLOCKS.set(&app.db, user, &sender, true).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Unblock a sender
#[utoipa::path(
    delete, path = "/v1/users/{id}/blocks/{sender}", security(("key" = ["write"])),
    params(("id" = UserId, Path), ("sender" = UserId, Path)), responses((status = 204, description = "Not blocked")),
)]
async fn unblock(
    _: auth::Write,
    State(app): Shared,
    Path((user, sender)): Pair,
) -> Result<StatusCode> {
    BLOCKS.set(&app.db, user, &sender, false).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Add a follower
#[utoipa::path(
    put, path = "/v1/users/{id}/followers/{follower}", security(("key" = ["write"])),
    params(("id" = UserId, Path), ("follower" = UserId, Path)), responses((status = 204, description = "Following")),
)]
async fn follow(
    _: auth::Write,
    State(app): Shared,
    Path((user, follower)): Pair,
) -> Result<StatusCode> {
    FOLLOWS.set(&app.db, follower, &user, true).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Remove a follower
#[utoipa::path(
    delete, path = "/v1/users/{id}/followers/{follower}", security(("key" = ["write"])),
    params(("id" = UserId, Path), ("follower" = UserId, Path)), responses((status = 204, description = "Not following")),
)]
async fn unfollow(
    _: auth::Write,
    State(app): Shared,
    Path((user, follower)): Pair,
) -> Result<StatusCode> {
    FOLLOWS.set(&app.db, follower, &user, false).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// See whether a user blocks a sender
#[utoipa::path(
    get, path = "/v1/users/{id}/blocks/{sender}", security(("key" = ["read"])),
    params(("id" = UserId, Path), ("sender" = UserId, Path)), responses((status = 204, description = "Blocked; otherwise 404")),
)]
async fn get_block(
    _: auth::Read,
    State(app): Shared,
    Path((user, sender)): Pair,
) -> Result<StatusCode> {
    let exists = BLOCKS.exists(&app.db, user, &sender).await?;
    exists
        .then_some(StatusCode::NO_CONTENT)
        .ok_or_else(|| Problem::not_found("there is no such block"))
}

/// See whether a user has a follower
#[utoipa::path(
    get, path = "/v1/users/{id}/followers/{follower}", security(("key" = ["read"])),
    params(("id" = UserId, Path), ("follower" = UserId, Path)), responses((status = 204, description = "Following; otherwise 404")),
)]
async fn get_follower(
    _: auth::Read,
    State(app): Shared,
    Path((user, follower)): Pair,
) -> Result<StatusCode> {
    let exists = FOLLOWS.exists(&app.db, follower, &user).await?;
    exists
        .then_some(StatusCode::NO_CONTENT)
        .ok_or_else(|| Problem::not_found("there is no such follower"))
}

#[derive(Serialize, ToSchema)]
struct User {
    user_id: UserId,
}

/// List whom a user blocks
#[utoipa::path(
    get, path = "/v1/users/{id}/blocks", security(("key" = ["read"])), params(("id" = UserId, Path), PageQuery),
    responses((status = 200, body = Page<User>, description = "By id")),
)]
async fn list_blocks(
    _: auth::Read,
    State(app): Shared,
    Path(user): Path<UserId>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<User>>> {
    let load = |after, limit| BLOCKS.subjects_of(&app.db, user, after, limit);
    Ok(Json(
        page.fetch(load, |&id| id)
            .await?
            .map(|user_id| User { user_id }),
    ))
}

/// List whom a user follows
///
/// From Fanfare's own table, even where a follower service is configured. It needs every MySQL server.
#[utoipa::path(
    get, path = "/v1/users/{id}/following", security(("key" = ["read"])), params(("id" = UserId, Path), PageQuery),
    responses((status = 200, body = Page<User>, description = "By id")),
)]
async fn list_following(
    _: auth::Read,
    State(app): Shared,
    Path(user): Path<UserId>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<User>>> {
    let load = |after, limit| FOLLOWS.subjects_anywhere(&app.db, user, after, limit);
    let followed = page.fetch(load, |&id| id).await?;
    Ok(Json(followed.map(|user_id| User { user_id })))
}

/// List a user's followers
///
/// From Fanfare's own table, even where a follower service is configured.
#[utoipa::path(
    get, path = "/v1/users/{id}/followers", security(("key" = ["read"])), params(("id" = UserId, Path), PageQuery),
    responses((status = 200, body = Page<User>, description = "By shard, and then by id")),
)]
async fn list_followers(
    _: auth::Read,
    State(app): Shared,
    Path(user): Path<UserId>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<User>>> {
    let load = |after, limit| FOLLOWS.users_of(&app.db, user, after, limit);
    Ok(Json(
        page.fetch(load, |&id| id)
            .await?
            .map(|user_id| User { user_id }),
    ))
}

/// Import blocks
///
/// Not atomic, and safe to repeat. Never alters a pair that a live call has touched. The file may
/// be sent with `Content-Encoding: gzip`.
#[utoipa::path(
    post, path = "/v1/blocks/import", security(("key" = ["admin"])), params(Options),
    request_body(content = String, content_type = "text/csv", description = "With `user_id` and `blocked_id`"),
    responses((status = 200, body = Imported, description = "The whole file was read")),
)]
async fn import_blocks(
    _: auth::Admin,
    State(app): Shared,
    upload: Upload,
) -> Result<Json<Imported>> {
    let rows = pairs(upload, &["user_id", "blocked_id"]);
    rows.import(|batch| BLOCKS.import(&app.bulk, batch))
        .await
        .map(Json)
}

/// Import follows
///
/// Not atomic, and safe to repeat. Never alters a pair that a live call has touched. The file may
/// be sent with `Content-Encoding: gzip`.
#[utoipa::path(
    post, path = "/v1/follows/import", security(("key" = ["admin"])), params(Options),
    request_body(content = String, content_type = "text/csv", description = "With `follower_id` and `followee_id`"),
    responses((status = 200, body = Imported, description = "The whole file was read")),
)]
async fn import_follows(
    _: auth::Admin,
    State(app): Shared,
    upload: Upload,
) -> Result<Json<Imported>> {
    let rows = pairs(upload, &["follower_id", "followee_id"]);
    rows.import(|batch| FOLLOWS.import(&app.bulk, batch))
        .await
        .map(Json)
}

fn pairs(upload: Upload, names: &'static [&'static str; 2]) -> Rows<(UserId, UserId)> {
    upload.rows(Columns::required(names), |header| {
        let (first, second) = (header.required(names[0])?, header.required(names[1])?);
        Ok(move |row: &Row| Ok((UserId(row.id(&first)?), UserId(row.id(&second)?))))
    })
}
