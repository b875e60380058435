//! "Liked by people you follow."

use std::collections::BTreeSet;

use fanfare_http::{Json, Path, Result, auth};
use fanfare_model::engagement::Name;
use fanfare_model::{Invalid, ItemId, UserId};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::App;
use crate::likers;

const MOST_ITEMS: usize = 50;
const MOST_USERS: usize = 1000;

#[derive(Deserialize, ToSchema)]
pub struct Among {
    #[schema(min_items = 1, max_items = 50)]
    ids: Vec<ItemId>,
    #[schema(max_items = 1000)]
    user_ids: Vec<UserId>,
    /// How many of each item's newest likers to show; 3 by default.
    #[schema(maximum = 50)]
    likers: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct ItemsAmong {
    /// In the order asked.
    items: Vec<ItemAmong>,
}

#[derive(Serialize, ToSchema)]
pub struct ItemAmong {
    id: ItemId,
    /// How many of the users like it.
    count: usize,
    /// Newest first.
    recent_likers: Vec<UserId>,
}

/// Ask which of some users like these items
///
/// May lag by a second. It costs no more for an item with millions of likes than for one with thousands.
#[utoipa::path(
    post, path = "/v1/likes/{type}/among", tag = "Feeds", security(("key" = ["read"])),
    params(("type" = Name, Path)),
    request_body = Among,
    responses((status = 200, description = "The items", body = ItemsAmong)),
)]
pub async fn likes_among(
    _: auth::Read,
    app: App,
    Path(kind): Path<Name>,
    Json(Among {
        ids,
        user_ids,
        likers,
    }): Json<Among>,
) -> Result<Json<ItemsAmong>> {
    let likers = likers::wanted(likers)?;
    if !(1..=MOST_ITEMS).contains(&ids.len()) {
        return Err(Invalid::field("ids", format_args!("give 1 to {MOST_ITEMS} ids")).into());
    }
    if user_ids.len() > MOST_USERS {
        let detail = format_args!("give at most {MOST_USERS} user_ids");
        return Err(Invalid::field("user_ids", detail).into());
    }
    let found = app
        .among
        .find(&kind, &ids, &BTreeSet::from_iter(user_ids))
        .await?;
    let items = ids.into_iter().map(|id| {
        let likes = found.get(&id).map_or(&[][..], Vec::as_slice);
        ItemAmong {
            id,
            count: likes.len(),
            recent_likers: likes
                .iter()
                .take(likers)
                .map(|&(_, liker)| UserId(liker))
                .collect(),
        }
    });
    Ok(Json(ItemsAmong {
        items: items.collect(),
    }))
}
