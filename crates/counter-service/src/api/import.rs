//! Setting counts from a file.

use std::str::FromStr;

use fanfare_counter_store::{Catalog, Change, Edit, Field, Write};
use fanfare_http::csv::{Column, Columns, Header, Imported, Row, Upload};
use fanfare_http::{Json, Path, Result, auth};
use fanfare_model::engagement::Name;
use fanfare_model::{Invalid, ItemId};
use itertools::Itertools;

use crate::counters::App;

/// Import counts
///
/// A CSV file with `item_id` and a column for each field to set. A blank cell leaves its count
/// alone. A bad row is 422 and earlier rows may remain, so mend it and send the file again.
#[utoipa::path(
    post, path = "/v1/counters/{type}/import", tag = "Counts", security(("key" = ["admin"])),
    params(("type" = Name, Path)),
    request_body(content = String, content_type = "text/csv"),
    responses((status = 200, description = "Reads show it within a second", body = Imported)),
)]
pub async fn import_counts(
    _: auth::Admin,
    app: App,
    Path(kind): Path<Name>,
    upload: Upload,
) -> Result<Json<Imported>> {
    let catalog = app.fields.refresh().await?;
    let mut rows = upload.rows(Columns::Named(&["item_id"]), move |header| {
        let (item, fields) = (header.required("item_id")?, fields(header, &catalog, &kind)?);
        Ok(move |row: &Row| parse(row, &item, &fields))
    });
    let mut imported = 0;
    while let Some(batch) = rows.next().await? {
        imported += batch.len() as u64;
        app.write_batch(batch).await?;
    }
    Ok(Json(Imported { imported }))
}

fn fields(
    header: &Header,
    catalog: &Catalog,
    kind: &Name,
) -> Result<Vec<(Column, Field)>, Invalid> {
    let mut fields = Vec::new();
    for heading in header.names() {
        let name = heading.to_lowercase().split([' ', '-']).join("_");
        if name.replace('_', "") != "itemid" {
            let blame = |why| Invalid { field: Some(format!("{heading:.40}")), ..why };
            fields.push((header.required(heading)?, catalog.writable(kind, &name).map_err(blame)?));
        }
    }
    if fields.is_empty() {
        return Err(Invalid::new("add a column for each field to set, beside item_id"));
    }
    Ok(fields)
}

fn parse(
    row: &Row,
    item: &Column,
    fields: &[(Column, Field)],
) -> Result<(ItemId, Write, ()), Invalid> {
    let item = row.parse(item)?;
    let mut write = Write::default();
    for &(ref column, field) in fields {
        if let Some(Count(count)) = row.optional(column)? {
            write.changes.push(Change { item, field, edit: Edit::Set(count) });
        }
    }
    Ok((item, write, ()))
}

struct Count(i64);

impl FromStr for Count {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.parse().map(Self).map_err(|_| {
            format!(
                "\"{text:.40}\" is not a count: write a whole 64-bit number, without separators"
            )
        })
    }
}
