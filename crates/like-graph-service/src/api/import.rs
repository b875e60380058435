//! Adding likes from a file.

use fanfare_http::files::{Columns, Imported, Options, Row, Upload};
use fanfare_http::{Json, Path, Result, auth};
use fanfare_like_store::Pair;
use fanfare_model::engagement::Name;
use fanfare_model::{ItemId, UserId};

use crate::app::App;

/// Import likes
///
/// A CSV file with `user_id`, `item_id` and optionally `liked_at`, as a time or Unix seconds. It
/// never alters a pair that was liked, unliked or erased before, so it is safe to repeat. A bad row
/// is 422, and earlier rows may remain. The file may be sent with `Content-Encoding: gzip`.
#[utoipa::path(
    post, path = "/v1/likes/{type}/import", tag = "Likes", security(("key" = ["admin"])),
    params(("type" = Name, Path), Options),
    request_body(content = String, content_type = "text/csv"),
    responses((status = 200, description = "Reads show it within a second", body = Imported)),
)]
pub async fn import_likes(
    _: auth::Admin,
    app: App,
    Path(kind): Path<Name>,
    upload: Upload,
) -> Result<Json<Imported>> {
    let columns = Columns::required(&["user_id", "item_id"]).and_optional(["liked_at"]);
    let rows = upload.rows(columns, move |header| {
        let (user, item) = (header.required("user_id")?, header.required("item_id")?);
        let time = header.optional_times("liked_at")?;
        Ok(move |row: &Row| {
            let (user, item) = (UserId(row.id(&user)?), ItemId(row.id(&item)?));
            let at = time.as_ref().map_or(Ok(None), |time| row.past_time(time))?;
            Ok((Pair { user, kind: kind.clone(), item }, at))
        })
    });
    rows.import(|batch| app.pipeline.import(batch)).await.map(Json)
}
