//! What a feed page needs.

use std::ops::Not;

use fanfare_db::Error;
use fanfare_http::{Json, Path, Query, Result, auth};
use fanfare_like_store::Tally;
use fanfare_model::engagement::{ItemIds, Name, Reaction};
use fanfare_model::{ItemId, UserId};
use futures::future::OptionFuture;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use crate::app::App;
use crate::item_counts::ItemCounts;
use crate::likers;

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct StatusQuery {
    /// Up to 200, with commas between them.
    #[param(value_type = String, example = "1,2")]
    ids: ItemIds,
}

#[derive(Serialize, ToSchema)]
pub struct Statuses {
    /// In the order asked.
    items: Vec<Status>,
}

#[derive(Serialize, ToSchema)]
pub struct Status {
    id: ItemId,
    liked: bool,
    /// Null unless they like it.
    #[schema(required)]
    reaction: Option<Reaction>,
}

/// Ask which of these items a user likes
///
/// Shows the user's own change at once, on any replica.
#[utoipa::path(
    get, path = "/v1/users/{user}/likes/{type}/status", tag = "Feeds", security(("key" = ["read"])),
    params(("user" = UserId, Path), ("type" = Name, Path), StatusQuery),
    responses((status = 200, description = "The items", body = Statuses)),
)]
pub async fn read_status(
    _: auth::Read,
    app: App,
    Path((user, kind)): Path<(UserId, Name)>,
    Query(StatusQuery { ids }): Query<StatusQuery>,
) -> Result<Json<Statuses>> {
    let liked = app.status.liked(user, &kind, &ids).await?;
    let items = ids.iter().zip(liked).map(|(&id, reaction)| Status {
        id,
        liked: reaction.is_some(),
        reaction,
    });
    Ok(Json(Statuses {
        items: items.collect(),
    }))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct EngagementQuery {
    /// Up to 200, with commas between them.
    #[param(value_type = String, example = "1,2")]
    ids: ItemIds,
    /// Whose likes to show.
    viewer: Option<UserId>,
    /// How many of each item's newest likers to show; 3 by default.
    #[param(maximum = 50)]
    likers: Option<usize>,
}

#[derive(Serialize, ToSchema)]
pub struct Engagements {
    /// In the order asked.
    items: Vec<Engagement>,
}

#[derive(Serialize, ToSchema)]
pub struct Engagement {
    id: ItemId,
    /// Null when counter-service cannot answer.
    #[schema(value_type = Option<HashMap<String, i64>>, required)]
    counts: Option<ItemCounts>,
    /// Without zeros. They add up to the `like` count.
    #[schema(value_type = HashMap<String, i64>)]
    reactions: Tally,
    /// Null without a viewer, or if that is `unknown`.
    #[schema(required)]
    liked: Option<bool>,
    /// The viewer's, or null.
    #[schema(required)]
    reaction: Option<Reaction>,
    /// Newest first.
    recent_likers: Vec<UserId>,
    /// Only there while damaged data is being healed. `recent_likers` may then be empty, or `liked` null.
    #[serde(skip_serializing_if = "Not::not")]
    #[schema(required = false)]
    unknown: bool,
}

/// Read all that a feed page shows
///
/// Counts and likers may lag by a second, but never contradict `liked`.
#[utoipa::path(
    get, path = "/v1/engagement/{type}", tag = "Feeds", security(("key" = ["read"])),
    params(("type" = Name, Path), EngagementQuery),
    responses((status = 200, description = "The items", body = Engagements)),
)]
pub async fn read_engagement(
    _: auth::Read,
    app: App,
    Path(kind): Path<Name>,
    Query(EngagementQuery {
        ids,
        viewer,
        likers,
    }): Query<EngagementQuery>,
) -> Result<Json<Engagements>> {
    let likers = likers::wanted(likers)?;
    // This always waits for MySQL, so it comes first. The rest is mostly in memory, and is then
    // read and written out in one go, while the processor still has it at hand.
    let theirs = OptionFuture::from(viewer.map(|viewer| app.status.liked(viewer, &kind, &ids)));
    let theirs = match theirs.await {
        Some(Err(Error::Damaged(_))) => None,
        theirs => theirs.transpose()?,
    };
    let (counts, summaries) = tokio::join!(
        app.counts.of(&kind, &ids),
        app.likers.newest(&kind, &ids, likers + 1),
    );
    let mut counts = counts.into_iter();
    let mut theirs = theirs.into_iter().flatten();
    let items = ids.iter().zip(summaries?).map(|(&id, mut summary)| {
        let viewers_like = theirs.next();
        if let Some((viewer, reaction)) = viewer.zip(viewers_like) {
            summary.agree_with(viewer, reaction);
        }
        Engagement {
            id,
            counts: counts.next().map(|others| ItemCounts {
                others,
                likes: summary.reactions.sum(),
            }),
            liked: viewers_like.map(|reaction| reaction.is_some()),
            reaction: viewers_like.flatten(),
            recent_likers: summary.names(likers, None),
            unknown: summary.is_damaged || (viewer.is_some() && viewers_like.is_none()),
            reactions: summary.reactions,
        }
    });
    Ok(Json(Engagements {
        items: items.collect(),
    }))
}
