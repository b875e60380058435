//! Adding likes from a file.

use std::str::FromStr;

use fanfare_http::csv::{Columns, Imported, Row, Upload};
use fanfare_http::{Json, Path, Result, auth};
use fanfare_like_store::Pair;
use fanfare_model::engagement::Name;
use fanfare_model::{Invalid, Timestamp};

use crate::app::App;

/// Import likes
///
/// A CSV file with `user_id`, `item_id` and optionally `liked_at`, as an RFC 3339 time or Unix
/// seconds. It never alters a pair that was liked, unliked or erased before, so it is safe to
/// repeat. A bad row is 422, and earlier rows may remain.
#[utoipa::path(
    post, path = "/v1/likes/{type}/import", tag = "Likes", security(("key" = ["admin"])),
    params(("type" = Name, Path)),
    request_body(content = String, content_type = "text/csv"),
    responses((status = 200, description = "Reads show it within a second", body = Imported)),
)]
pub async fn import_likes(
    _: auth::Admin,
    app: App,
    Path(kind): Path<Name>,
    upload: Upload,
) -> Result<Json<Imported>> {
    let mut rows = upload.rows(Columns::Named(&["user_id", "item_id"]), move |header| {
        let (user, item) = (header.required("user_id")?, header.required("item_id")?);
        let time = header.optional("liked_at")?;
        Ok(move |row: &Row| {
            let pair =
                Pair { user: row.parse(&user)?, kind: kind.clone(), item: row.parse(&item)? };
            let at = time.as_ref().map(|time| row.optional(time)).transpose()?.flatten();
            Ok((pair, at.map(|LikedAt(at)| at)))
        })
    });
    let mut imported = 0;
    while let Some(batch) = rows.next().await? {
        imported += batch.len() as u64;
        app.pipeline.import(batch).await?;
    }
    Ok(Json(Imported { imported }))
}

struct LikedAt(Timestamp);

impl FromStr for LikedAt {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        if !text.bytes().all(|byte| byte.is_ascii_digit()) {
            let or_seconds = |why| Invalid::new(format_args!("{why}, nor whole Unix seconds"));
            return text.parse().map(Self).map_err(or_seconds);
        }
        // Up to the year 2286. Anything larger is in another unit, or a date without separators.
        let seconds = text.parse::<i64>().ok().filter(|&seconds| seconds < 10_000_000_000);
        seconds.map(|it| Self(Timestamp::from_micros(it * 1_000_000))).ok_or_else(|| {
            Invalid::new(format_args!(
                "{text:.40} is too large for Unix seconds: is it milliseconds?"
            ))
        })
    }
}
