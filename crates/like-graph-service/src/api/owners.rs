//! Who owns an item, and the likes that a user's items have.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use fanfare_http::files::{Columns, Imported, Options, Row, Upload};
use fanfare_http::page::{Page, PageQuery};
use fanfare_http::{Json, Path, Problem, Query, Result, auth};
use fanfare_like_store::owners::Owning;
use fanfare_like_store::{Item, Store};
use fanfare_model::engagement::Name;
use fanfare_model::{ItemId, UserId};
use metrics::counter;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::App;
use crate::writer::item_deleted;

#[derive(Deserialize, ToSchema)]
pub struct NewOwner {
    owner_id: UserId,
}

/// Say who owns an item
///
/// Its likes, earlier ones too, then count for that user. An item that has another owner is 409
/// `wrong_state`, and a deleted one 409 `item_deleted`.
#[utoipa::path(
    put, path = "/v1/items/{type}/{id}", tag = "Owners", security(("key" = ["write"])),
    params(("type" = Name, Path), ("id" = ItemId, Path)),
    request_body = NewOwner,
    responses((status = 204, description = "Durable, and safe to repeat")),
)]
pub async fn set_owner(
    _: auth::Write,
    app: App,
    Path((kind, id)): Path<(Name, ItemId)>,
    Json(NewOwner { owner_id }): Json<NewOwner>,
) -> Result<StatusCode> {
    let item = (id, kind);
    match app.owners.set_owner(&item, owner_id).await? {
        Owning::Began => counter!("fanfare_like_owners_set_total").increment(1),
        Owning::WasTheirs => {}
        Owning::IsAnothers(owner) => return Err(has_another(&item, owner)),
        Owning::IsDeleted => return Err(item_deleted(&item)),
    }
    Ok(StatusCode::NO_CONTENT)
}

fn has_another((id, kind): &Item, owner: UserId) -> Problem {
    let detail = format_args!("{kind}:{id} already belongs to user {owner}");
    Problem::conflict("wrong_state", detail)
}

/// Import items' owners
///
/// A CSV file with `item_id` and `owner_id`. It skips deleted items and users who have been erased,
/// and is safe to repeat. A bad row is 422 and an item that has another owner 409 `wrong_state`, and
/// other rows may remain. The file may be sent with `Content-Encoding: gzip`.
#[utoipa::path(
    post, path = "/v1/items/{type}/import", tag = "Owners", security(("key" = ["admin"])),
    params(("type" = Name, Path), Options),
    request_body(content = String, content_type = "text/csv"),
    responses((status = 200, description = "Reads show it at once", body = Imported)),
)]
pub async fn import_owners(
    _: auth::Admin,
    app: App,
    Path(kind): Path<Name>,
    upload: Upload,
) -> Result<Json<Imported>> {
    let rows = upload.rows(Columns::required(&["item_id", "owner_id"]), move |header| {
        let item = header.required("item_id")?;
        let owner = header.required("owner_id")?;
        Ok(move |row: &Row| Ok((ItemId(row.id(&item)?), UserId(row.id(&owner)?))))
    });
    let store = |batch| store_owners(&app.pipeline.store, &kind, batch);
    rows.import(store).await.map(Json)
}

/// Says how many items had no owner before.
async fn store_owners(store: &Store, kind: &Name, rows: Vec<(ItemId, UserId)>) -> Result<u64> {
    let wanted = rows
        .into_iter()
        .map(|(id, user)| ((id, kind.clone()), user));
    let outcomes = store.import_owners(wanted.collect()).await?;
    let added = outcomes
        .iter()
        .filter(|(_, outcome)| *outcome == Owning::Began)
        .count() as u64;
    counter!("fanfare_like_owners_set_total").increment(added);
    for (item, outcome) in outcomes {
        if let Owning::IsAnothers(owner) = outcome {
            return Err(has_another(&item, owner));
        }
    }
    Ok(added)
}

#[derive(Serialize, ToSchema)]
pub struct OwnedItem {
    #[serde(rename = "type")]
    kind: Name,
    item_id: ItemId,
    likes: i64,
}

/// List what a user owns
#[utoipa::path(
    get, path = "/v1/users/{user}/items", tag = "Owners", security(("key" = ["read"])),
    params(("user" = UserId, Path), PageQuery),
    responses((status = 200, description = "A page, by id", body = Page<OwnedItem>)),
)]
pub async fn list_owned(
    _: auth::Read,
    app: App,
    Path(user): Path<UserId>,
    Query(query): Query<PageQuery>,
) -> Result<Json<Page<OwnedItem>>> {
    let _permit = app.admit_rows(query.limit()?)?;
    let load = |after, limit| app.reads.owned_items(user, after, limit);
    let page = query.fetch(load, |(item, _)| item.clone()).await?;
    Ok(Json(page.map(|((item_id, kind), likes)| OwnedItem {
        kind,
        item_id,
        likes,
    })))
}

#[derive(Serialize, ToSchema)]
pub struct Received {
    /// By type, without zeros.
    #[schema(value_type = HashMap<String, i64>)]
    counts: BTreeMap<Name, i64>,
}

/// Count the likes that a user's items have
///
/// Earlier and imported likes count, and so do the user's own. May lag by a second.
#[utoipa::path(
    get, path = "/v1/users/{user}/received", tag = "Owners", security(("key" = ["read"])),
    params(("user" = UserId, Path)),
    responses((status = 200, description = "The totals", body = Received)),
)]
pub async fn read_received(
    _: auth::Read,
    app: App,
    Path(user): Path<UserId>,
) -> Result<Json<Received>> {
    let _permit = app.budget.admit(1)?;
    let counts = app.reads.owner(user).await?.sums.received;
    Ok(Json(Received { counts }))
}
