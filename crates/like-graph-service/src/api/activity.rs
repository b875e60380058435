//! "Ann and 12 others liked your post."

use std::collections::HashMap;
use std::ops::Not;

use axum::http::StatusCode;
use fanfare_http::page::{Page, PageQuery};
use fanfare_http::{Json, OptionalJson, Path, Query, Result, auth};
use fanfare_like_store::Item;
use fanfare_like_store::owners::ActivityEntry;
use fanfare_model::engagement::Name;
use fanfare_model::{ItemId, Timestamp, UserId};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::app::{App, Likes};
use crate::like_summary::LikeSummary;
use crate::likers;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ActivityQuery {
    /// How many of each item's newest likers to show; 3 by default.
    #[param(maximum = 50)]
    likers: Option<usize>,
    /// 50 by default.
    #[param(minimum = 1, maximum = 200)]
    limit: Option<usize>,
    /// The previous page's `next_cursor`.
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct Activity {
    #[serde(rename = "type")]
    kind: Name,
    item_id: ItemId,
    /// How many like it, without its owner.
    count: i64,
    /// Newest first, and without its owner.
    recent_likers: Vec<UserId>,
    /// When someone last liked it for the first time.
    at: Timestamp,
    unread: bool,
    /// Only there while damaged data is being healed. `recent_likers` is then empty.
    #[serde(skip_serializing_if = "Not::not")]
    #[schema(required = false)]
    unknown: bool,
}

/// List who liked a user's items
///
/// One entry for each item that others like. Only a user's first like of an item moves it up and
/// makes it unread: not a like after an unlike, a change of reaction, or an import. May lag by a second.
#[utoipa::path(
    get, path = "/v1/users/{user}/activity", tag = "Activity", security(("key" = ["read"])),
    params(("user" = UserId, Path), ActivityQuery),
    responses((status = 200, description = "A page, latest first", body = Page<Activity>)),
)]
pub async fn list_activity(
    _: auth::Read,
    app: App,
    Path(user): Path<UserId>,
    Query(ActivityQuery {
        likers,
        limit,
        cursor,
    }): Query<ActivityQuery>,
) -> Result<Json<Page<Activity>>> {
    let likers = likers::wanted(likers)?;
    let query = PageQuery { limit, cursor };
    let permit = app.admit_rows(query.limit()?)?;
    let load = |after, limit| app.reads.activity(user, after, limit);
    let page = query
        .fetch(load, |entry| (entry.at, entry.item.clone()))
        .await?;
    drop(permit);
    // One more, in case the owner is among them.
    let summaries = summaries(&app, &page.items, likers + 1).await?;
    Ok(Json(page.map(|entry| {
        let summary = summaries.get(&entry.item);
        let (item_id, kind) = entry.item;
        Activity {
            kind,
            item_id,
            count: entry.count,
            recent_likers: summary
                .map(|summary| summary.names(likers, Some(user)))
                .unwrap_or_default(),
            at: entry.at,
            unread: entry.is_unread,
            unknown: summary.is_some_and(|summary| summary.is_damaged),
        }
    })))
}

/// Names are read when the page is, so none stays after an unlike or an erasure.
async fn summaries(
    app: &Likes,
    entries: &[ActivityEntry],
    likers: usize,
) -> Result<HashMap<Item, LikeSummary>> {
    let items = entries.iter().map(|entry| (&entry.item.1, entry.item.0));
    let mut all = HashMap::new();
    for (kind, ids) in items.into_group_map() {
        let found = app.likers.newest(kind, &ids, likers).await?;
        all.extend(ids.into_iter().map(|id| (id, kind.clone())).zip(found));
    }
    Ok(all)
}

#[derive(Serialize, ToSchema)]
pub struct UnreadActivity {
    /// In items.
    total: i64,
}

/// Count a user's unread activity
#[utoipa::path(
    get, path = "/v1/users/{user}/activity/unread", tag = "Activity", security(("key" = ["read"])),
    params(("user" = UserId, Path)),
    responses((status = 200, description = "The total", body = UnreadActivity)),
)]
pub async fn count_unread_activity(
    _: auth::Read,
    app: App,
    Path(user): Path<UserId>,
) -> Result<Json<UnreadActivity>> {
    let _permit = app.budget.admit(1)?;
    let total = app.reads.owner(user).await?.sums.unread;
    Ok(Json(UnreadActivity { total }))
}

#[derive(Deserialize, ToSchema)]
pub struct ActivityRead {
    /// The `at` of the latest entry that the user has seen, unchanged. Without it, all is read.
    at: Option<Timestamp>,
}

/// Mark a user's activity as read
#[utoipa::path(
    post, path = "/v1/users/{user}/activity/read", tag = "Activity", security(("key" = ["write"])),
    params(("user" = UserId, Path)),
    request_body = Option<ActivityRead>,
    responses((status = 204, description = "Durable, and safe to repeat")),
)]
pub async fn mark_activity_read(
    _: auth::Write,
    app: App,
    Path(user): Path<UserId>,
    OptionalJson(ActivityRead { at }): OptionalJson<ActivityRead>,
) -> Result<StatusCode> {
    app.owners.read_activity(user, at).await?;
    Ok(StatusCode::NO_CONTENT)
}
