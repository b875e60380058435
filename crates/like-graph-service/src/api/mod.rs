//! The HTTP routes.

mod activity;
mod among;
mod erasures;
mod feed;
mod import;
mod likes;
mod lists;
mod owners;
mod reactions;

use std::sync::Arc;

use fanfare_model::engagement::Name;
use metrics::counter;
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
    counter!("fanfare_like_owners_set_total").absolute(0);
    counter!("fanfare_like_items_deleted_total").absolute(0);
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
        .routes(routes!(among::likes_among))
        .routes(routes!(owners::set_owner, erasures::delete_item))
        .routes(routes!(owners::import_owners))
        .routes(routes!(owners::list_owned))
        .routes(routes!(owners::read_received))
        .routes(routes!(activity::list_activity))
        .routes(routes!(activity::count_unread_activity))
        .routes(routes!(activity::mark_activity_read))
        .routes(routes!(erasures::erase_user))
        .routes(routes!(erasures::erase_item))
        .routes(routes!(erasures::read_erasure))
        .with_state(Arc::new(likes))
}
