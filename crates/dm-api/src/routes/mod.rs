//! The routes. A handler parses, calls one function and shapes the reply.

mod accounts;
mod actions;
mod audiences;
mod broadcasts;
mod categories;
mod control;
mod download;
mod inbox;
mod lists;
mod messages;
mod relations;
mod results;

use std::sync::Arc;

use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;

use crate::app::App;

#[derive(OpenApi)]
#[openapi(info(
    title = "Fanfare dm-api",
    description = "Chat, inboxes and mass sends.",
    contact()
))]
struct Api;

pub fn all(app: Arc<App>) -> OpenApiRouter {
    OpenApiRouter::with_openapi(Api::openapi())
        .merge(messages::routes())
        .merge(inbox::routes())
        .merge(actions::routes())
        .merge(accounts::routes())
        .merge(relations::routes())
        .merge(broadcasts::routes())
        .merge(control::routes())
        .merge(results::routes())
        .merge(categories::routes())
        .merge(lists::routes())
        .merge(audiences::routes())
        .with_state(app)
}
