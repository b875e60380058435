//! The routes. A handler parses, calls one function and shapes the reply.

mod accounts;
mod actions;
mod audiences;
mod broadcast_report;
mod broadcasts;
mod categories;
mod console;
mod control;
mod download;
mod groups;
mod inbox;
mod lists;
mod live;
mod messages;
mod relations;
mod results;
mod safety;
mod triggers;

use std::sync::Arc;

use utoipa::OpenApi;
use utoipa::openapi::PathItem;
use utoipa_axum::router::OpenApiRouter;

pub use self::console::ConsoleArgs;
use crate::app::App;

#[derive(OpenApi)]
#[openapi(info(
    title = "Fanfare dm-api",
    description = "Chat, inboxes and mass sends.",
    contact()
))]
struct Api;

pub fn with_console(app: Arc<App>, console: ConsoleArgs) -> OpenApiRouter {
    api(app).merge(console::routes(console).into())
}

pub fn api(app: Arc<App>) -> OpenApiRouter {
    OpenApiRouter::with_openapi(Api::openapi())
        .merge(tagged("Chat", messages::routes().merge(actions::routes())))
        .merge(tagged("Groups", groups::routes()))
        .merge(tagged("Safety", safety::routes()))
        .merge(tagged("Inboxes", inbox::routes().merge(live::routes())))
        .merge(tagged("Accounts", accounts::routes()))
        .merge(tagged("Relations", relations::routes()))
        .merge(tagged(
            "Broadcasts",
            broadcasts::routes()
                .merge(control::routes())
                .merge(triggers::routes()),
        ))
        .merge(tagged("Results", results::routes()))
        .merge(tagged("Categories", categories::routes()))
        .merge(tagged(
            "Audiences",
            lists::routes().merge(audiences::routes()),
        ))
        .with_state(app)
}

/// A tag is a section in the viewer, and a module in a generated client.
fn tagged(tag: &str, mut routes: OpenApiRouter<Arc<App>>) -> OpenApiRouter<Arc<App>> {
    for PathItem {
        get,
        put,
        post,
        patch,
        delete,
        ..
    } in routes.get_openapi_mut().paths.paths.values_mut()
    {
        for operation in [get, put, post, patch, delete].into_iter().flatten() {
            operation.tags = Some(vec![tag.to_owned()]);
        }
    }
    routes
}
