//! Categories of broadcasts: their caps, and who has opted out of them.

use axum::extract::State;
use axum::http::StatusCode;
use fanfare_broadcast_store::categories::{self, Category};
use fanfare_http::files::{Columns, Imported, Options, Row, Upload};
use fanfare_http::page::{Page, PageQuery};
use fanfare_http::{Json, Path, Query, Result, auth};
use fanfare_inbox::STALE_FOR;
use fanfare_model::messaging::Cap;
use fanfare_model::{Name, UserId};
use fanfare_relations::OPT_OUTS;
use serde::{Deserialize, Serialize};
use tokio::time::sleep;
use utoipa::ToSchema;
use utoipa_axum::routes;

use crate::app::{Routes, Shared};

pub fn routes() -> Routes {
    Routes::new()
        .routes(routes!(put_category))
        .routes(routes!(list_categories))
        .routes(routes!(opt_out, opt_in))
        .routes(routes!(list_opt_outs))
        .routes(routes!(import_opt_outs))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct CategorySettings {
    /// Null lifts it, so it has to be there.
    #[serde(deserialize_with = "Option::deserialize")]
    #[schema(required)]
    cap: Option<Cap>,
}

/// Set a category's cap
///
/// It holds however many sends run at once. Only deliveries that were made under a cap count.
#[utoipa::path(
    put, path = "/v1/categories/{category}", security(("key" = ["broadcast"])),
    params(("category" = Name, Path)), request_body = CategorySettings,
    responses((status = 200, body = Category, description = "The category")),
)]
async fn put_category(
    _: auth::Broadcast,
    State(app): Shared,
    Path(category): Path<Name>,
    Json(CategorySettings { cap }): Json<CategorySettings>,
) -> Result<Json<Category>> {
    cap.as_ref().map(Cap::validate).transpose()?;
    let category = Category { category, cap };
    categories::set(app.db.control(), &category).await?;
    // By then every replica has heard, for the sends on read that are live.
    sleep(STALE_FOR).await;
    Ok(Json(category))
}

/// List the categories whose cap has been set
#[utoipa::path(
    get, path = "/v1/categories", security(("key" = ["broadcast"])), params(PageQuery),
    responses((status = 200, body = Page<Category>, description = "By name")),
)]
async fn list_categories(
    _: auth::Broadcast,
    State(app): Shared,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<Category>>> {
    let load = |after, limit| categories::page(app.db.control(), after, limit);
    Ok(Json(
        page.fetch(load, |capped| capped.category.clone()).await?,
    ))
}

/// Opt out of a category
///
/// Applies to every broadcast of that category that has yet to reach the user.
#[utoipa::path(
    put, path = "/v1/users/{id}/opt-outs/{category}", security(("key" = ["write"])),
    params(("id" = UserId, Path), ("category" = Name, Path)), responses((status = 204, description = "Opted out")),
)]
async fn opt_out(
    _: auth::Write,
    State(app): Shared,
    Path((user, category)): Path<(UserId, Name)>,
) -> Result<StatusCode> {
    OPT_OUTS.set(&app.db, user, &category, true).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Opt back in to a category
#[utoipa::path(
    delete, path = "/v1/users/{id}/opt-outs/{category}", security(("key" = ["write"])),
    params(("id" = UserId, Path), ("category" = Name, Path)), responses((status = 204, description = "Not opted out")),
)]
async fn opt_in(
    _: auth::Write,
    State(app): Shared,
    Path((user, category)): Path<(UserId, Name)>,
) -> Result<StatusCode> {
    OPT_OUTS.set(&app.db, user, &category, false).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Serialize, ToSchema)]
struct OptOut {
    category: Name,
}

/// List a user's opt-outs
#[utoipa::path(
    get, path = "/v1/users/{id}/opt-outs", security(("key" = ["read"])), params(("id" = UserId, Path), PageQuery),
    responses((status = 200, body = Page<OptOut>, description = "By name")),
)]
async fn list_opt_outs(
    _: auth::Read,
    State(app): Shared,
    Path(user): Path<UserId>,
    Query(page): Query<PageQuery>,
) -> Result<Json<Page<OptOut>>> {
    let load = |after, limit| OPT_OUTS.subjects_of(&app.db, user, after, limit);
    Ok(Json(
        page.fetch(load, Name::clone)
            .await?
            .map(|category| OptOut { category }),
    ))
}

/// Import opt-outs
///
/// Not atomic, and safe to repeat. Never alters a pair that a live call has touched. The file may
/// be sent with `Content-Encoding: gzip`.
#[utoipa::path(
    post, path = "/v1/opt-outs/import", security(("key" = ["admin"])), params(Options),
    request_body(content = String, content_type = "text/csv", description = "With `user_id` and `category`"),
    responses((status = 200, body = Imported, description = "The whole file was read")),
)]
async fn import_opt_outs(
    _: auth::Admin,
    State(app): Shared,
    upload: Upload,
) -> Result<Json<Imported>> {
    let rows = upload.rows(
        Columns::required(&["user_id", "category"]).doubting_yes_and_no(),
        |header| {
            let (user, category) = (header.required("user_id")?, header.required("category")?);
            Ok(move |row: &Row| Ok((UserId(row.id(&user)?), row.name(&category)?)))
        },
    );
    rows.import(|batch| OPT_OUTS.import(&app.bulk, batch))
        .await
        .map(Json)
}
