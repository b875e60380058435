//! Asking counter-service.

use std::time::Duration;

use anyhow::{Context, ensure};
use fanfare_model::ItemId;
use fanfare_model::engagement::Name;
use fanfare_runtime::{Secret, parse_duration};
use itertools::Itertools;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Client, StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::item_counts::PackedCounts;

#[derive(clap::Args)]
#[command(next_help_heading = "counter-service")]
pub struct CounterArgs {
    /// Where counter-service is. Without it, the engagement call has no counts
    #[arg(long, env = "FANFARE_COUNTER_URL", requires = "counter_key")]
    counter_url: Option<Url>,

    /// The same as counter-service's `--counter-key`, or `file:PATH`
    #[arg(long, env = "FANFARE_COUNTER_KEY", hide_env_values = true)]
    counter_key: Option<Secret>,

    /// How long the engagement call waits for counts before it goes without
    #[arg(long, env = "FANFARE_COUNTER_TIMEOUT", default_value = "500ms", value_parser = parse_duration)]
    counter_timeout: Duration,
}

pub struct CounterClient {
    client: Client,
    url: String,
}

#[derive(Debug, thiserror::Error)]
#[error("counter-service answered {0}")]
pub struct Refused(pub StatusCode);

#[derive(Deserialize)]
struct Page {
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    counts: PackedCounts,
}

#[derive(Deserialize)]
pub struct ChangedCounts {
    pub items: Vec<ChangedItem>,
    pub next_cursor: String,
}

#[derive(Deserialize)]
pub struct ChangedItem {
    pub r#type: Name,
    pub id: ItemId,
    pub counts: PackedCounts,
}

impl CounterClient {
    /// `None` without `--counter-url`.
    pub fn new(args: CounterArgs) -> anyhow::Result<Option<Self>> {
        let key = format!("Bearer {}", args.counter_key.unwrap_or_default().expose());
        let mut key = HeaderValue::try_from(key).context("--counter-key")?;
        key.set_sensitive(true);
        let client = Client::builder()
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, key)]))
            .timeout(args.counter_timeout)
            .no_proxy()
            .build()?;
        Ok(args.counter_url.map(|url| Self {
            client,
            url: url.as_str().trim_end_matches('/').to_owned(),
        }))
    }

    /// Each item's counts, in the order asked.
    pub async fn counts(&self, kind: &Name, ids: &[ItemId]) -> anyhow::Result<Vec<PackedCounts>> {
        let page: Page = self
            .get(format!("counters/{kind}?ids={}", ids.iter().join(",")))
            .await?;
        ensure!(
            page.items.len() == ids.len(),
            "counter-service left out an item"
        );
        Ok(page.items.into_iter().map(|item| item.counts).collect())
    }

    pub async fn changes(&self, cursor: &str) -> anyhow::Result<ChangedCounts> {
        self.get(format!("counter-changes?cursor={cursor}")).await
    }

    async fn get<T: DeserializeOwned>(&self, path: String) -> anyhow::Result<T> {
        let request = self.client.get(format!("{}/v1/{path}", self.url));
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        ensure!(response.status().is_success(), Refused(response.status()));
        Ok(response.json().await.map_err(reqwest::Error::without_url)?)
    }
}
