//! Adding likes from a file.

use fanfare_http::files::{Columns, Imported, Options, Row, Upload};
use fanfare_http::{Json, Path, Result, auth};
use fanfare_like_store::loads::Spooled;
use fanfare_model::engagement::{Name, Reaction};
use fanfare_model::{ItemId, UserId};

use crate::app::App;
use crate::reactions::Declared;

/// Import likes
///
/// A CSV file with `user_id`, `item_id` and optionally `liked_at`, as a time or Unix seconds. It
/// never alters a pair that was liked, unliked or erased before, so it is safe to repeat. A bad row
/// is 422, and earlier rows may remain. The file may be sent with `Content-Encoding: gzip`.
/// Reactions are read only with `?columns=reaction:COLUMN`, and a file that seems to have them is
/// refused without that.
#[utoipa::path(
    post, path = "/v1/likes/{type}/import", tag = "Likes", security(("key" = ["admin"])),
    params(
        ("type" = Name, Path),
        ("events" = Option<bool>, Query, description = "`false` keeps these likes out of the `like-events` topic, for a first load."),
        Options,
    ),
    request_body(content = String, content_type = "text/csv"),
    responses((status = 200, description = "Reads show it within a second", body = Imported)),
)]
pub async fn import_likes(
    _: auth::Admin,
    app: App,
    Path(kind): Path<Name>,
    mut upload: Upload,
) -> Result<Json<Imported>> {
    let has_events = upload.take_events().unwrap_or(true);
    let declared = Declared(app.pipeline.store.reactions(&kind).await?);
    let its_kind = kind.clone();
    let columns = Columns::required(&["user_id", "item_id"]).and_optional(["liked_at", "reaction"]);
    let rows = upload.rows(columns, move |header| {
        let user = header.required("user_id")?;
        let item = header.required("item_id")?;
        let headings = ["reaction", "reaction_type", "reaction_name", "emoji"];
        let reaction = header.if_asked_for("reaction", &headings, "like")?;
        let time = header.optional_times("liked_at")?;
        Ok(move |row: &Row| {
            let user = UserId(row.id(&user)?);
            let item = ItemId(row.id(&item)?);
            let at = time.as_ref().map_or(Ok(None), |time| row.past_time(time))?;
            let reaction = match reaction
                .as_ref()
                .map_or(Ok(""), |column| row.text(column))?
            {
                "" => Reaction::LIKE,
                name => declared.find(&its_kind, &name.to_lowercase())?,
            };
            Ok(Spooled {
                user,
                item,
                at,
                reaction,
                version: 0,
            })
        })
    });
    app.loader.import(kind, rows, has_events).await.map(Json)
}
