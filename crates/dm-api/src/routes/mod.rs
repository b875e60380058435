//! The routes. A handler parses, calls one function and shapes the reply.

mod broadcasts;
mod control;
mod inbox;
mod lists;
mod messages;
mod relations;

use std::str::FromStr;
use std::sync::Arc;

use axum::http::StatusCode;
use fanfare_audience::Resolver;
use fanfare_http::{Problem, Result};
use fanfare_message_store::Error;
use fanfare_model::Invalid;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;

use crate::app::App;

type Routes = OpenApiRouter<Arc<App>>;
type Shared = axum::extract::State<Arc<App>>;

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
        .merge(relations::routes())
        .merge(broadcasts::routes())
        .merge(control::routes())
        .merge(lists::routes())
        .with_state(app)
}

fn refuse(error: Error) -> Problem {
    match error {
        Error::Db(error) => error.into(),
        Error::Invalid(why) if why.code == Resolver::FOLLOWERS_UNAVAILABLE => {
            Problem::new(StatusCode::SERVICE_UNAVAILABLE, why.code, why)
        }
        Error::Invalid(why) => why.into(),
        Error::WrongState(_) => Problem::conflict("wrong_state", error),
        Error::NotFound(_) => Problem::not_found(error),
        Error::ListInUse => Problem::conflict("list_in_use", error),
        Error::Blocked => Problem::new(StatusCode::FORBIDDEN, "blocked", error),
    }
}

/// An opaque id from a path. Callers know no format, so one that is malformed is just not found.
fn opaque<T: FromStr<Err = Invalid>>(id: &str) -> Result<T> {
    id.parse().map_err(Problem::not_found)
}
