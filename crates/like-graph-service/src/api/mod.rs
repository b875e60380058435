//! The HTTP routes.

mod erasures;
mod feed;
mod import;
mod likes;
mod lists;
mod reactions;

use std::sync::Arc;

use fanfare_model::engagement::Name;
use utoipa::OpenApi;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::app::Likes;

#[derive(OpenApi)]
#[openapi(
    components(schemas(Name)),
    info(
        title = "Fanfare like-graph-service",
        description = "Who liked what. Users see their own changes at once; likers and counts follow within a second."
    )
)]
struct Api;

pub fn router(likes: Likes) -> OpenApiRouter {
    OpenApiRouter::with_openapi(Api::openapi())
        .routes(routes!(likes::like, likes::unlike))
        .routes(routes!(import::import_likes))
        .routes(routes!(lists::list_likers))
        .routes(routes!(lists::list_liked))
        .routes(routes!(lists::count_liked))
        .routes(routes!(reactions::list_reactions))
        .routes(routes!(reactions::declare_reaction))
        .routes(routes!(feed::read_status))
        .routes(routes!(feed::read_engagement))
        .routes(routes!(erasures::erase_user))
        .routes(routes!(erasures::erase_item))
        .routes(routes!(erasures::read_erasure))
        .with_state(Arc::new(likes))
}
