//! An account's state, its imported history, its export and its erasure.

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::Response;
use fanfare_accounts::{Authority, HistoryImport};
use fanfare_http::files::{ClockChange, Imported, Next, TimeFormat, Upload};
use fanfare_http::{Json, Path, Problem, Query, Result, auth, opaque};
use fanfare_model::messaging::{AccountState, HistoryLine};
use fanfare_model::{ErasureId, UserId};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::download::Download;
use crate::app::{Routes, Shared};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(get_state, set_state))
        .routes(routes!(import_messages))
        .routes(routes!(export_user))
        .routes(routes!(erase_user))
        .routes(routes!(get_erasure))
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Account {
    state: AccountState,
}

/// See an account's state
///
/// Any id is an account, and is `active` unless it has been given another state.
#[utoipa::path(
    get, path = "/v1/users/{id}/state", security(("key" = ["read"]), ("key" = ["moderate"])),
    params(("id" = UserId, Path)),
    responses((status = 200, body = Account, description = "The state")),
)]
async fn get_state(
    _: auth::ReadOrModerate,
    State(app): Shared,
    Path(user): Path<UserId>,
) -> Result<Json<Account>> {
    Ok(Json(Account {
        state: app.accounts.state(user).await?,
    }))
}

/// Suspend, close or open an account
///
/// It holds for whatever is sent after the reply, and for what still waits in a queue. Unless the
/// state is `active`, the account's unfinished broadcasts are cancelled. Only `admin` sets or leaves
/// `closed`. 409 `wrong_state` while the account is being erased.
#[utoipa::path(
    put, path = "/v1/users/{id}/state", security(("key" = ["admin"]), ("key" = ["moderate"])),
    params(("id" = UserId, Path)), request_body = Account,
    responses((status = 200, body = Account, description = "The state")),
)]
async fn set_state(
    _: auth::AdminOrModerate,
    caller: auth::Caller,
    State(app): Shared,
    Path(user): Path<UserId>,
    Json(account): Json<Account>,
) -> Result<Json<Account>> {
    let authority = if caller.is_admin() {
        Authority::Admin
    } else {
        Authority::Moderator
    };
    app.accounts
        .set_state(user, account.state, authority)
        .await?;
    app.journal.flush(Some(user.shard())).await;
    Ok(Json(account))
}

/// Import the history of another system
///
/// It shows in conversations and histories, and in no sync. Not atomic, and safe to repeat in any
/// order. The file may be sent with `Content-Encoding: gzip`.
#[utoipa::path(
    post, path = "/v1/messages/import", security(("key" = ["admin"])),
    params(
        ("timezone" = Option<String>, Query, description = "For times that have no offset: a name such as `Asia/Shanghai`, or an offset such as `+08:00`."),
        ("time_format" = inline(Option<TimeFormat>), Query, description = "For times that could mean two things: the order of a date's numbers, or a number's unit."),
        ("clock_change" = inline(Option<ClockChange>), Query, description = "Which moment a local time means, if the clocks showed it twice."),
        ("encoding" = Option<String>, Query, description = "Any label of the Encoding Standard, such as `windows-1252` or `gbk`. UTF-8 by default."),
        ("skip_invalid" = Option<bool>, Query, description = "Go past bad lines, and report them in `invalid` and `errors`."),
    ),
    request_body(
        content = String, content_type = "application/x-ndjson",
        description = "Each line is a message's body with `idempotency_key` and `sent_at`, or has `\"record\": \"settings\"`",
    ),
    responses((status = 200, body = Imported, description = "The whole file was read")),
)]
async fn import_messages(
    _: auth::Admin,
    State(app): Shared,
    upload: Upload,
) -> Result<Json<Imported>> {
    let mut lines =
        upload.json_lines(|line, times| HistoryLine::parse(line, &|time| times.past(time)));
    let mut import = HistoryImport::new(&app.accounts);
    let mut imported = 0;
    let report = loop {
        match lines.next().await? {
            Next::Batch(batch) => {
                imported += batch.len() as u64;
                import.push(batch).await?;
            }
            Next::End(report) => break report,
        }
    };
    Ok(Json(Imported {
        imported,
        added: import.finish().await?,
        report,
    }))
}

/// Download all that is kept of a user
///
/// If it cannot be finished, the connection is cut before the body's end.
#[utoipa::path(
    get, path = "/v1/users/{id}/export", security(("key" = ["admin"])), params(("id" = UserId, Path)),
    responses((
        status = 200, body = String, content_type = "application/x-ndjson",
        description = "Each line has a `record`, such as `message`, `settings` or `block`. The privacy guide lists them all",
    )),
)]
async fn export_user(
    _: auth::Admin,
    State(app): Shared,
    Path(user): Path<UserId>,
) -> Result<Response> {
    Ok(Download::begin()?.of("application/x-ndjson", app.accounts.export(user)))
}

#[derive(Serialize, ToSchema)]
struct Erasure {
    id: ErasureId,
    state: ErasureState,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum ErasureState {
    Running,
    Completed,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ErasureQuery {
    /// Also unsend every chat message that the user sent, and recall their broadcasts.
    sent: Option<bool>,
}

/// Erase a user
///
/// Closes the account, and then removes its messages, settings, blocks, follows and personal values.
/// Its opt-outs stay, and its peers keep their own copies. Likes are erased through like-graph-service.
#[utoipa::path(
    delete, path = "/v1/users/{id}", security(("key" = ["admin"])), params(("id" = UserId, Path), ErasureQuery),
    responses((status = 202, body = Erasure, description = "The account is closed, and the rest will be carried out")),
)]
async fn erase_user(
    _: auth::Admin,
    State(app): Shared,
    Path(user): Path<UserId>,
    Query(ErasureQuery { sent }): Query<ErasureQuery>,
) -> Result<(StatusCode, Json<Erasure>)> {
    let id = app.accounts.erase(user, sent.unwrap_or_default()).await?;
    app.journal.flush(Some(user.shard())).await;
    Ok((
        StatusCode::ACCEPTED,
        Json(Erasure {
            id,
            state: ErasureState::Running,
        }),
    ))
}

/// Follow an erasure
///
/// A completed one can be looked up for 90 days.
#[utoipa::path(
    get, path = "/v1/erasures/{id}", security(("key" = ["read"]), ("key" = ["admin"])), params(("id" = String, Path)),
    responses((status = 200, body = Erasure, description = "The erasure")),
)]
async fn get_erasure(
    _: auth::ReadOrAdmin,
    State(app): Shared,
    Path(id): Path<String>,
) -> Result<Json<Erasure>> {
    let id = opaque(&id)?;
    let is_finished = app.accounts.is_erasure_finished(id).await?;
    let is_finished = is_finished.ok_or_else(|| Problem::not_found("there is no such erasure"))?;
    Ok(Json(Erasure {
        id,
        state: if is_finished {
            ErasureState::Completed
        } else {
            ErasureState::Running
        },
    }))
}
