//! Adding to counts.

use axum::http::StatusCode;
use fanfare_counter_store::{Catalog, Change, Edit, Outcome};
use fanfare_http::{Idempotency, Json, Path, Result, auth};
use fanfare_model::engagement::{Increments, Name};
use fanfare_model::{Fingerprint, IdempotencyKey, Invalid};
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
    request_body = Increments,
    responses((status = 202, description = "Durable; reads show it within a second", body = Accepted)),
)]
pub async fn increment(
    _: auth::Write,
    app: App,
    Path(kind): Path<Name>,
    Idempotency(key): Idempotency,
    Json(request): Json<Increments>,
) -> Result<(StatusCode, Json<Accepted>)> {
    request.validate()?;
    let changes = app.fields.resolve(|catalog| changes(catalog, &kind, &request)).await??;
    let key = key.map(|key| (Fingerprint::of(&(&kind, key)), Fingerprint::of(&request)));
    let accepted = changes.len();
    app.cache.keep_pace().await;
    match app.requests.apply(changes, key).await? {
        Outcome::Applied => Ok((StatusCode::ACCEPTED, Json(Accepted { accepted }))),
        Outcome::Conflict => Err(IdempotencyKey::conflict().into()),
    }
}

fn changes(catalog: &Catalog, kind: &Name, request: &Increments) -> Result<Vec<Change>, Invalid> {
    let changes = request.increments.iter().enumerate().map(|(index, increment)| {
        let field = catalog.writable(kind, increment.field.as_str());
        let field = field
            .map_err(|why| Invalid { field: Some(format!("increments[{index}].field")), ..why })?;
        Ok(Change { item: increment.id, field, edit: Edit::Add(increment.delta) })
    });
    changes.collect()
}
