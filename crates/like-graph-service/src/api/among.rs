//! "Liked by people you follow."

use std::collections::{BTreeSet, HashMap};

use fanfare_http::{Json, Path, Result, auth};
use fanfare_like_store::Like;
use fanfare_model::engagement::Name;
use fanfare_model::{Invalid, ItemId, UserId};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::app::{App, Likes};
use crate::likers::{self, BESIDE_AN_ITEM};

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
    let found = find(&app, &kind, &ids, &BTreeSet::from_iter(user_ids)).await?;
    let items = ids.into_iter().map(|id| {
        let likes = found.get(&id).map_or(&[][..], Vec::as_slice);
        ItemAmong {
            id,
            count: likes.len(),
            recent_likers: likes
                .iter()
                .take(likers)
                .map(|it| UserId(it.other))
                .collect(),
        }
    });
    Ok(Json(ItemsAmong {
        items: items.collect(),
    }))
}

/// The caches know how many likes each item has, and hold the whole list of one that has only a few.
async fn find(
    app: &Likes,
    kind: &Name,
    ids: &[ItemId],
    users: &BTreeSet<UserId>,
) -> Result<HashMap<ItemId, Vec<Like>>> {
    let ids = ids.iter().copied().unique().collect_vec();
    let summaries = app.likers.newest(kind, &ids, BESIDE_AN_ITEM).await?;
    let mut found = HashMap::new();
    let mut others = Vec::new();
    for (id, mut summary) in ids.into_iter().zip(summaries) {
        if summary.likers.len() < BESIDE_AN_ITEM && !summary.is_damaged {
            summary
                .likers
                .retain(|like| users.contains(&UserId(like.other)));
            found.insert(id, summary.likers);
        } else {
            others.push((id, summary.reactions.sum().unsigned_abs() as usize));
        }
    }
    if !others.is_empty() && !users.is_empty() {
        let rows = others.iter().map(|&(_, likes)| likes.min(users.len()));
        let _permit = app.admit_rows(rows.sum())?;
        found.extend(app.reads.likes_among(kind, &others, users).await?);
    }
    Ok(found)
}
