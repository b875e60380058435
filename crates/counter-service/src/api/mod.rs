//! The HTTP routes.

mod changes;
mod import;
mod increments;
mod read;
mod types;

use std::sync::Arc;

use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::counters::Counters;

#[derive(OpenApi)]
#[openapi(info(
    title = "Fanfare counter-service",
    description = "Exact counts for any type of item. A change shows on every replica within a second."
))]
struct Api;

pub fn router(counters: Arc<Counters>) -> OpenApiRouter {
    OpenApiRouter::with_openapi(Api::openapi())
        .routes(routes!(read::read_items))
        .routes(routes!(read::read_item, increments::zero_item))
        .routes(routes!(changes::read_changes))
        .routes(routes!(read::list_stored))
        .routes(routes!(increments::increment))
        .routes(routes!(import::import_counts))
        .routes(routes!(types::list_types))
        .routes(routes!(types::add_field))
        .with_state(counters)
}
