//! What counter-service has stored, read through its API.

use std::collections::BTreeMap;
use std::time::Duration;

use backon::Retryable;
use fanfare_api_client::{Client, Refused, call};
use fanfare_like_store::Item;
use fanfare_model::ItemId;
use fanfare_model::engagement::{ItemIds, Name};
use fanfare_runtime::{Secret, backoff};
use itertools::Itertools;
use reqwest::{Method, StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;

/// For one request.
const TIMEOUT: Duration = Duration::from_secs(60);
/// With a service that is overloaded.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct CounterService {
    client: Client,
}

/// What the check needs of an item's counters.
#[derive(Default, Clone, Copy)]
pub(crate) struct Counters {
    pub likes: i64,
    /// Whether any of them is other than zero.
    pub has_any: bool,
}

pub(crate) struct CountersPage {
    pub items: Vec<(Item, Counters)>,
    pub next_cursor: Option<String>,
}

#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
struct Type {
    #[serde(rename = "type")]
    kind: Name,
    fields: Vec<Name>,
}

#[derive(Deserialize)]
struct Counted {
    id: ItemId,
    counts: BTreeMap<String, i64>,
}

impl CounterService {
    /// The key needs the scopes `read` and `admin`.
    pub fn new(url: Url, key: Secret) -> anyhow::Result<Self> {
        let client = Client::new(url, key)?;
        Ok(Self { client })
    }

    /// The types that have a `like` field.
    pub(crate) async fn liked_kinds(&self) -> anyhow::Result<Vec<Name>> {
        let types = self
            .get::<Page<Type>>(&["counter-types"], &[])
            .await?
            .items
            .into_iter();
        Ok(types
            .filter(|declared| declared.fields.iter().any(Name::is_like))
            .map(|declared| declared.kind)
            .collect())
    }

    /// The counters of those items that have a row.
    pub(crate) async fn counters(
        &self,
        items: impl Iterator<Item = &Item>,
    ) -> anyhow::Result<BTreeMap<Item, Counters>> {
        let mut found = BTreeMap::new();
        for (kind, ids) in items.map(|(id, kind)| (kind, id)).into_group_map() {
            for ids in ids.chunks(ItemIds::MAX) {
                found.extend(self.page(kind, ("ids", &ids.iter().join(","))).await?.items);
            }
        }
        Ok(found)
    }

    /// The counters that a filter selects.
    pub(crate) async fn page(
        &self,
        kind: &Name,
        filter: (&str, &str),
    ) -> anyhow::Result<CountersPage> {
        let page: Page<Counted> = self
            .get(
                &["counter-types", kind.as_str(), "items"],
                &[("limit", "200"), filter],
            )
            .await?;
        let items = page.items.into_iter().map(|Counted { id, counts }| {
            let counters = Counters {
                likes: counts.get("like").copied().unwrap_or(0),
                has_any: counts.values().any(|&count| count != 0),
            };
            ((id, kind.clone()), counters)
        });
        Ok(CountersPage {
            items: items.collect(),
            next_cursor: page.next_cursor,
        })
    }

    async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> anyhow::Result<T> {
        let attempt = || async {
            let request = self.client.request(Method::GET, path)?;
            call(request.query(query).timeout(TIMEOUT)).await
        };
        let pauses = backoff().with_total_delay(Some(PATIENCE));
        attempt
            .retry(pauses)
            .when(is_overload)
            .await
            .map_err(|error| {
                if is_overload(&error) {
                    error.context("counter-service stays overloaded: try a lower --rate")
                } else {
                    error.context("cannot read from counter-service")
                }
            })
    }
}

fn is_overload(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|Refused { status, .. }| {
        matches!(
            *status,
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS
        )
    })
}
