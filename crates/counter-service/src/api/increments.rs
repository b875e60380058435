//! Adding to counts, and setting them back to zero.

use axum::http::StatusCode;
use fanfare_counter_store::{Catalog, Change, Edit, Outcome};
use fanfare_http::{Idempotency, Json, Path, Result, auth};
use fanfare_model::engagement::{IncrementBatch, Name};
use fanfare_model::{Fingerprint, IdempotencyKey, Invalid, ItemId};
use serde::Serialize;
use utoipa::ToSchema;

use crate::counters::App;

#[derive(Serialize, ToSchema)]
pub struct Accepted {
    /// How many changes the request had.
    accepted: usize,
}

/// Add to counts
///
/// After a 5xx, repeat the request with the same `Idempotency-Key`: each change then counts once.
#[utoipa::path(
    post, path = "/v1/counters/{type}/increments", tag = "Counts", security(("key" = ["write"])),
    params(
        ("type" = Name, Path),
        ("Idempotency-Key" = Option<String>, Header, description = "Up to 255 bytes, scoped to the type"),
    ),
    request_body = IncrementBatch,
    responses((status = 202, description = "Durable; reads show it within a second", body = Accepted)),
)]
pub async fn increment(
    _: auth::Write,
    app: App,
    Path(kind): Path<Name>,
    Idempotency(key): Idempotency,
    Json(request): Json<IncrementBatch>,
) -> Result<(StatusCode, Json<Accepted>)> {
    request.validate()?;
    let changes = app
        .fields
        .resolve(|catalog| changes(catalog, &kind, &request))
        .await??;
    let key = key.map(|key| (Fingerprint::of(&(&kind, key)), Fingerprint::of(&request)));
    let accepted = changes.len();
    app.cache.keep_pace().await;
    match app.requests.apply(changes, key).await? {
        Outcome::Applied => Ok((StatusCode::ACCEPTED, Json(Accepted { accepted }))),
        Outcome::Conflict => Err(IdempotencyKey::conflict().into()),
    }
}

/// Zero an item's counts
///
/// All but `like`, which follows the item's likes. Increments that still wait in Kafka count afterwards.
#[utoipa::path(
    delete, path = "/v1/counters/{type}/{id}", tag = "Counts", security(("key" = ["admin"])),
    params(("type" = Name, Path), ("id" = ItemId, Path)),
    responses((status = 204, description = "Durable; reads show it within a second")),
)]
pub async fn zero_item(
    _: auth::Admin,
    app: App,
    Path((kind, item)): Path<(Name, ItemId)>,
) -> Result<StatusCode> {
    let catalog = app.fields.refresh().await?;
    let names = catalog
        .kinds
        .get(&kind)
        .into_iter()
        .flat_map(|declared| &declared.fields);
    let fields = names.filter_map(|name| catalog.writable(&kind, name.as_str()).ok());
    let changes = fields
        .map(|field| Change {
            item,
            field,
            edit: Edit::Set(0),
        })
        .collect();
    app.requests.apply(changes, None).await?;
    Ok(StatusCode::NO_CONTENT)
}

fn changes(
    catalog: &Catalog,
    kind: &Name,
    request: &IncrementBatch,
) -> Result<Vec<Change>, Invalid> {
    let changes = request
        .increments
        .iter()
        .enumerate()
        .map(|(index, increment)| {
            let field = catalog.writable(kind, increment.field.as_str());
            let field = field.map_err(|why| Invalid {
                field: Some(format!("increments[{index}].field")),
                ..why
            })?;
            Ok(Change {
                item: increment.id,
                field,
                edit: Edit::Add(increment.delta),
            })
        });
    changes.collect()
}
