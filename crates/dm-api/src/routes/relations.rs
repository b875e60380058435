//! Blocks and follows.

use axum::extract::State;
use axum::http::StatusCode;
use fanfare_broadcast_store::follows;
use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, sql};
use fanfare_http::files::{Columns, Imported, Options, Row, Rows, Upload};
use fanfare_http::{Json, Path, Result, auth};
use fanfare_inbox::blocks;
use fanfare_model::UserId;
use utoipa_axum::routes;

use crate::app::{Routes, Shared};

type Pair = Path<(UserId, UserId)>;

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(block, unblock))
        .routes(routes!(follow, unfollow))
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
    blocks::set(&app.db, user, sender, true).await?;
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
    blocks::set(&app.db, user, sender, false).await?;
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
    follows::set(&app.db, user, follower, true).await?;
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
    follows::set(&app.db, user, follower, false).await?;
    Ok(StatusCode::NO_CONTENT)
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
    rows.import(|batch| add_blocks(&app.bulk, batch)).await.map(Json)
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
    let rows = pairs(upload, &["followee_id", "follower_id"]);
    rows.import(|batch| follows::import(&app.bulk, batch)).await.map(Json)
}

fn pairs(upload: Upload, names: &'static [&'static str; 2]) -> Rows<(UserId, UserId)> {
    upload.rows(Columns::required(names), |header| {
        let (first, second) = (header.required(names[0])?, header.required(names[1])?);
        Ok(move |row: &Row| Ok((UserId(row.id(&first)?), UserId(row.id(&second)?))))
    })
}

/// Says how many of the pairs were new.
async fn add_blocks(
    cluster: &Cluster,
    mut pairs: Vec<(UserId, UserId)>,
) -> fanfare_db::Result<u64> {
    pairs.sort_unstable();
    pairs.dedup();
    let mut new = pairs.len() as u64;
    for (pool, pairs) in cluster.by_server(pairs.clone(), |(user, _)| user.shard()) {
        let known = sql!(
            "SELECT COUNT(*) FROM blocks WHERE (blocked_id, shard, user_id) IN ({keys})",
            keys = list(pairs.iter().map(|(user, blocked)| (blocked, user.shard(), user))),
        );
        new -= pool.one::<u64>(known).await?;
    }
    blocks::import(cluster, pairs).await?;
    Ok(new)
}
