//! Reading counts.

use std::sync::Arc;

use fanfare_counter_store::{Catalog, Counts, FieldIndex, Kind};
use fanfare_http::page::{self, Page, PageQuery};
use fanfare_http::{Json, Path, Query, Result, auth};
use fanfare_model::engagement::{ItemIds, Name};
use fanfare_model::{Invalid, ItemId};
use itertools::Itertools;
use serde::{Deserialize, Serialize, Serializer};
use utoipa::{IntoParams, ToSchema};

use crate::counters::{App, Counters};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ItemsQuery {
    /// Up to 200, with commas between them.
    #[param(value_type = String, example = "1,2")]
    ids: ItemIds,
    /// Only these fields, with commas between them. All by default.
    fields: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ItemQuery {
    /// Only these fields, with commas between them. All by default.
    fields: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct StoredQuery {
    /// Only these items, all on one page: up to 200, with commas between them.
    #[param(value_type = Option<String>)]
    ids: Option<ItemIds>,
    /// 50 by default.
    #[param(minimum = 1, maximum = 200)]
    limit: Option<usize>,
    /// The previous page's `next_cursor`.
    cursor: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct CountedItems {
    /// In the order asked.
    items: Vec<Item>,
}

#[derive(Serialize, ToSchema)]
pub struct Item {
    id: ItemId,
    /// By field. All zeros for an unknown item, and empty for an unknown type.
    #[schema(value_type = HashMap<String, i64>)]
    counts: Named,
}

/// Counts, which serialize under the names of the chosen fields.
struct Named(Arc<Choice>, Counts);

/// The fields to show of a type, if that exists.
pub struct Choice {
    kind: Option<Arc<Kind>>,
    indexes: Vec<FieldIndex>,
}

impl Serialize for Named {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(choice, counts) = self;
        let names = choice
            .kind
            .as_ref()
            .map_or([].as_slice(), |kind| &kind.fields);
        serializer.collect_map(
            choice
                .indexes
                .iter()
                .map(|&index| (&names[index], counts.get(index))),
        )
    }
}

impl Choice {
    pub fn new(catalog: &Catalog, name: &Name, fields: Option<&str>) -> Result<Arc<Self>, Invalid> {
        let kind = catalog.kinds.get(name).cloned();
        let indexes = match (&kind, fields) {
            (None, _) => Vec::new(),
            (Some(kind), None) => (0..kind.fields.len()).collect(),
            (Some(_), Some(fields)) => (fields.split(',').map(str::trim).unique())
                .map(|field| catalog.field(name, field).map(|found| found.index))
                .try_collect()
                .map_err(|why| Invalid {
                    field: Some("fields".into()),
                    ..why
                })?,
        };
        Ok(Arc::new(Self { kind, indexes }))
    }

    pub fn show(self: &Arc<Self>, id: ItemId, counts: Counts) -> Item {
        Item {
            id,
            counts: Named(self.clone(), counts),
        }
    }
}

async fn read(
    app: &Counters,
    kind: &Name,
    ids: &[ItemId],
    fields: Option<&str>,
) -> Result<CountedItems> {
    let choice = app
        .fields
        .resolve(|catalog| Choice::new(catalog, kind, fields))
        .await??;
    let counts = match &choice.kind {
        Some(kind) => app.read(kind, ids).await?,
        None => vec![Counts::default(); ids.len()],
    };
    Ok(CountedItems {
        items: ids
            .iter()
            .zip(counts)
            .map(|(&id, counts)| choice.show(id, counts))
            .collect(),
    })
}

/// Read the counts of a page of items
///
/// Items that no cache holds are read from MySQL, within a budget. Past it the reply is 503.
#[utoipa::path(
    get, path = "/v1/counters/{type}", tag = "Counts", security(("key" = ["read"])),
    params(("type" = Name, Path), ItemsQuery),
    responses((status = 200, description = "The items", body = CountedItems)),
)]
pub async fn read_items(
    _: auth::Read,
    app: App,
    Path(kind): Path<Name>,
    Query(query): Query<ItemsQuery>,
) -> Result<Json<CountedItems>> {
    read(&app, &kind, &query.ids, query.fields.as_deref())
        .await
        .map(Json)
}

/// Read the counts of one item
#[utoipa::path(
    get, path = "/v1/counters/{type}/{id}", tag = "Counts", security(("key" = ["read"])),
    params(("type" = Name, Path), ("id" = ItemId, Path), ItemQuery),
    responses((status = 200, description = "The item", body = Item)),
)]
pub async fn read_item(
    _: auth::Read,
    app: App,
    Path((kind, id)): Path<(Name, ItemId)>,
    Query(query): Query<ItemQuery>,
) -> Result<Json<Item>> {
    let CountedItems { mut items } = read(&app, &kind, &[id], query.fields.as_deref()).await?;
    Ok(Json(items.remove(0)))
}

/// List the items that MySQL holds
///
/// For audits and exports: it goes around the caches, and leaves out items that have no row.
#[utoipa::path(
    get, path = "/v1/counter-types/{type}/items", tag = "Types", security(("key" = ["admin"])),
    params(("type" = Name, Path), StoredQuery),
    responses((status = 200, description = "A page, in no useful order", body = Page<Item>)),
)]
pub async fn list_stored(
    _: auth::Admin,
    app: App,
    Path(kind): Path<Name>,
    Query(StoredQuery { ids, limit, cursor }): Query<StoredQuery>,
) -> Result<Json<Page<Item>>> {
    let paging = PageQuery { limit, cursor };
    let limit = paging.limit()?;
    let after = paging.after()?;
    let choice = Choice::new(&*app.fields.refresh().await?, &kind, None)?;
    let _permit = app
        .budget
        .admit(ids.as_ref().map_or(limit, |ids| ids.len()))?;
    let (rows, next_cursor) = match (&choice.kind, ids) {
        (None, _) => (Vec::new(), None),
        (Some(kind), Some(ids)) => (app.reads.read(kind.id, &ids).await?, None),
        (Some(kind), None) => {
            let mut rows = app.reads.scan(kind.id, after, limit + 1).await?;
            let next_cursor = page::cut(&mut rows, limit, |(id, _)| *id);
            (rows, next_cursor)
        }
    };
    let items = rows
        .into_iter()
        .map(|(id, counts)| choice.show(id, counts))
        .collect();
    Ok(Json(Page { items, next_cursor }))
}
