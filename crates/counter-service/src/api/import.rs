//! Setting counts from a file.

use std::collections::{BTreeMap, HashSet};

use fanfare_counter_store::{Catalog, Change, Counts, Edit, Field, Write, imported};
use fanfare_http::files::{Column, Columns, Header, Imported, Options, Row, Upload};
use fanfare_http::{Json, Path, Problem, Result, auth};
use fanfare_model::engagement::{Existing, Name};
use fanfare_model::{Invalid, ItemId};
use itertools::Itertools;

use crate::counters::{App, Counters, ItemWrite};

const ITEM_ID: &str = "item_id";

/// One row of the file.
struct Values {
    line: u64,
    item: ItemId,
    counts: Vec<(Field, i64)>,
}

/// Import counts
///
/// A CSV file with `item_id` and a column for each field to set. A blank cell leaves its count alone.
/// A counter that already has another value than zero or the file's is 409 `counter_in_use`, unless
/// `existing` says what to do. A bad row is 422. After either, other rows may have been stored. The
/// file may be sent with `Content-Encoding: gzip`.
#[utoipa::path(
    post, path = "/v1/counters/{type}/import", tag = "Counts", security(("key" = ["admin"])),
    params(
        ("type" = Name, Path),
        ("existing" = inline(Option<Existing>), Query, description = "For a counter that already has another value than zero or the file's."),
        Options,
    ),
    request_body(content = String, content_type = "text/csv"),
    responses((status = 200, description = "Reads show it within a second", body = Imported)),
)]
pub async fn import_counts(
    _: auth::Admin,
    app: App,
    Path(kind): Path<Name>,
    mut upload: Upload,
) -> Result<Json<Imported>> {
    let existing = upload.take_existing();
    let catalog = app.fields.refresh().await?;
    let names = catalog
        .kinds
        .get(&kind)
        .into_iter()
        .flat_map(|kind| &kind.fields);
    let columns = Columns::required(&[ITEM_ID]).and_optional(names.filter(|name| !name.is_like()));
    let rows = upload.rows(columns, move |header| {
        let item = header.required(ITEM_ID)?;
        let fields = fields(header, &catalog, &kind)?;
        Ok(move |row: &Row| values(row, &item, &fields))
    });
    rows.import(|batch| store(&app, batch, existing))
        .await
        .map(Json)
}

/// A column that is no field may be a typo, so it is ignored only if the caller has given a map.
fn fields(
    header: &mut Header,
    catalog: &Catalog,
    kind: &Name,
) -> Result<Vec<(Column, Field)>, Invalid> {
    let mapped = header.mapped();
    let mut fields = Vec::new();
    for name in mapped.iter().filter(|&name| name != ITEM_ID) {
        let field = catalog.writable(kind, name)?;
        fields.extend(header.optional(name)?.map(|column| (column, field)));
    }
    for heading in header.other_names() {
        let name = heading.to_lowercase().split([' ', '-']).join("_");
        match catalog.writable(kind, &name) {
            Ok(field) if !mapped.contains(&name) => fields.push((header.required(&name)?, field)),
            Err(why) if mapped.is_empty() => {
                let detail = format!(
                    "{why}; or name the columns to read with ?columns=FIELD:COLUMN, or leave it out with ?ignore={heading:.40}"
                );
                return Err(Invalid {
                    detail,
                    field: Some(format!("{heading:.40}")),
                    ..why
                });
            }
            _ => {}
        }
    }
    if fields.is_empty() {
        return Err(Invalid::new(
            "add a column for each field to set, beside item_id, or name them with \
             ?columns=FIELD:COLUMN",
        ));
    }
    Ok(fields)
}

fn values(row: &Row, item: &Column, fields: &[(Column, Field)]) -> Result<Values, Invalid> {
    let item = ItemId(row.id(item)?);
    let mut values = Vec::new();
    for (column, field) in fields {
        values.extend(row.count(column)?.map(|count| (*field, count)));
    }
    Ok(Values {
        line: row.line(),
        item,
        counts: values,
    })
}

/// Stores the rows, and says how many of them differ from what was there just before.
async fn store(
    counters: &Counters,
    mut rows: Vec<Values>,
    existing: Option<Existing>,
) -> Result<u64> {
    let Some(&(Field { kind, .. }, _)) = rows.iter().find_map(|row| row.counts.first()) else {
        return Ok(0);
    };
    // Of a counter's repeated rows the last wins.
    let mut later = HashSet::new();
    for row in rows.iter_mut().rev() {
        row.counts
            .retain(|(field, _)| later.insert((row.item, field.index)));
    }

    let items = rows.iter().map(|row| row.item).collect_vec();
    let stored: BTreeMap<ItemId, Counts> = counters
        .writes
        .read(kind, &items)
        .await?
        .into_iter()
        .collect();
    let mut changed = 0;
    let mut writes = Vec::new();
    for Values { line, item, counts } in rows {
        let differs = |&(field, value): &(Field, i64)| {
            let current = stored
                .get(&item)
                .map_or(0, |counts| counts.get(field.index));
            imported(current, value, existing) != current
        };
        changed += u64::from(counts.iter().any(differs));
        let change = |(field, value)| Change {
            item,
            field,
            edit: Edit::Import { value, existing },
        };
        let write = Write {
            changes: counts.into_iter().map(change).collect(),
            ..Write::default()
        };
        writes.push(ItemWrite {
            item,
            write,
            tag: (line, item),
        });
    }
    match counters
        .write_batch(&counters.writes, writes)
        .await?
        .into_iter()
        .min()
    {
        None => Ok(changed),
        Some((line, item)) => Err(Problem::conflict(
            "counter_in_use",
            format!(
                "line {line}: item {item} already has another count, from live increments or an \
                 earlier row: say what to do with ?existing=keep, replace or add"
            ),
        )),
    }
}
