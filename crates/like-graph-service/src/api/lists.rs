//! An item's likers, and a user's likes.

use fanfare_http::page::{self, Page, PageQuery};
use fanfare_http::{Json, Path, Query, Result, auth};
use fanfare_like_store::{Like, ListOwner, Side};
use fanfare_model::engagement::{Name, Reaction};
use fanfare_model::{ItemId, Timestamp, UserId};
use serde::Serialize;
use utoipa::ToSchema;

use crate::app::{App, Likes};
use crate::likers;

const LOOKUPS_FOR_A_COUNT: usize = 50;

#[derive(Serialize, ToSchema)]
pub struct Liker {
    user_id: UserId,
    liked_at: Timestamp,
    reaction: Reaction,
}

#[derive(Serialize, ToSchema)]
pub struct LikedItem {
    item_id: ItemId,
    liked_at: Timestamp,
    reaction: Reaction,
}

async fn list<T>(
    app: &Likes,
    owner: ListOwner,
    query: &PageQuery,
    show: impl Fn(Like) -> T,
) -> Result<Json<Page<T>>> {
    let limit = query.limit()?;
    let after = query.after()?;
    let mut entries = if owner.side == Side::Item && after.is_none() && limit < likers::FIRST_PAGE {
        (app.likers
            .first_page(&owner.kind, ItemId(owner.id), limit + 1))
        .await?
    } else {
        let _permit = app.admit_rows(limit)?;
        app.reads.page(owner, after, limit + 1).await?
    };
    let next_cursor = page::cut(&mut entries, limit, |like| (like.at, like.other));
    Ok(Json(Page {
        items: entries.into_iter().map(show).collect(),
        next_cursor,
    }))
}

/// List who liked an item
///
/// May lag by a second. Every page costs the same, however deep it is.
#[utoipa::path(
    get, path = "/v1/likes/{type}/{id}/users", tag = "Lists", security(("key" = ["read"])),
    params(("type" = Name, Path), ("id" = ItemId, Path), PageQuery),
    responses((status = 200, description = "A page, newest first", body = Page<Liker>)),
)]
pub async fn list_likers(
    _: auth::Read,
    app: App,
    Path((kind, item)): Path<(Name, ItemId)>,
    Query(query): Query<PageQuery>,
) -> Result<Json<Page<Liker>>> {
    let show = |Like {
                    at,
                    other,
                    reaction,
                }| Liker {
        user_id: UserId(other),
        liked_at: at,
        reaction,
    };
    list(&app, ListOwner::item(&(item, kind)), &query, show).await
}

/// List what a user liked
#[utoipa::path(
    get, path = "/v1/users/{user}/likes/{type}", tag = "Lists", security(("key" = ["read"])),
    params(("user" = UserId, Path), ("type" = Name, Path), PageQuery),
    responses((status = 200, description = "A page, newest first", body = Page<LikedItem>)),
)]
pub async fn list_liked(
    _: auth::Read,
    app: App,
    Path((user, kind)): Path<(UserId, Name)>,
    Query(query): Query<PageQuery>,
) -> Result<Json<Page<LikedItem>>> {
    let show = |Like {
                    at,
                    other,
                    reaction,
                }| LikedItem {
        item_id: ItemId(other),
        liked_at: at,
        reaction,
    };
    list(
        &app,
        ListOwner {
            side: Side::User,
            id: user.0,
            kind,
        },
        &query,
        show,
    )
    .await
}

#[derive(Serialize, ToSchema)]
pub struct LikedTypes {
    items: Vec<LikedType>,
}

#[derive(Serialize, ToSchema)]
pub struct LikedType {
    #[serde(rename = "type")]
    kind: Name,
    count: u64,
}

/// Count a user's likes of each type
///
/// It reads them all, so it is for support and exports.
#[utoipa::path(
    get, path = "/v1/users/{user}/likes", tag = "Lists", security(("key" = ["read"])), params(("user" = UserId, Path)),
    responses((status = 200, description = "The types that they have liked, by name", body = LikedTypes)),
)]
pub async fn count_liked(
    _: auth::Read,
    app: App,
    Path(user): Path<UserId>,
) -> Result<Json<LikedTypes>> {
    let _permit = app.budget.admit(LOOKUPS_FOR_A_COUNT)?;
    let counts = app.reads.counts_by_type(user).await?;
    Ok(Json(LikedTypes {
        items: counts
            .into_iter()
            .map(|(kind, count)| LikedType { kind, count })
            .collect(),
    }))
}
