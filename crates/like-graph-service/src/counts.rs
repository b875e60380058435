//! Asking counter-service, which may be away.

use std::time::Duration;

use anyhow::{Context, ensure};
use fanfare_model::ItemId;
use fanfare_model::engagement::Name;
use fanfare_runtime::{Monitor, Secret, parse_duration};
use itertools::Itertools;
use metrics::counter;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Client, Url};
use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(clap::Args)]
#[command(next_help_heading = "counter-service")]
pub struct CounterArgs {
    /// Where counter-service is. Without it, the engagement call has no counts
    #[arg(long, env = "FANFARE_COUNTER_URL", requires = "counter_key")]
    counter_url: Option<Url>,

    /// A key of counter-service's with the scope `read`, or `file:PATH`
    #[arg(long, env = "FANFARE_COUNTER_KEY", hide_env_values = true)]
    counter_key: Option<Secret>,

    /// How long the engagement call waits for counts before it goes without
    #[arg(long, env = "FANFARE_COUNTER_TIMEOUT", default_value = "500ms", value_parser = parse_duration)]
    counter_timeout: Duration,
}

pub struct Counts {
    client: Client,
    url: Option<String>,
    monitor: Monitor,
}

#[derive(Deserialize)]
struct Reply {
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    counts: Box<RawValue>,
}

impl Counts {
    pub fn new(args: CounterArgs) -> anyhow::Result<Self> {
        let key = format!("Bearer {}", args.counter_key.unwrap_or_default().expose());
        let mut key = HeaderValue::try_from(key).context("--counter-key")?;
        key.set_sensitive(true);
        let client = Client::builder()
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, key)]))
            .timeout(args.counter_timeout)
            .no_proxy()
            .build()?;
        let url = args.counter_url.map(|url| url.as_str().trim_end_matches('/').to_owned());
        counter!("fanfare_counter_service_errors_total").absolute(0);
        Ok(Self { client, url, monitor: Monitor::of("counter-service") })
    }

    /// Each item's counts as counter-service wrote them, or none at all.
    pub async fn of(&self, kind: &Name, ids: &[ItemId]) -> Vec<Box<RawValue>> {
        let Some(url) = &self.url else { return Vec::new() };
        let counts =
            self.ask(format!("{url}/v1/counters/{kind}?ids={}", ids.iter().join(","))).await;
        self.monitor.observe(&counts);
        counts
            .inspect_err(|_| counter!("fanfare_counter_service_errors_total").increment(1))
            .unwrap_or_default()
    }

    async fn ask(&self, url: String) -> anyhow::Result<Vec<Box<RawValue>>> {
        let response = self.client.get(url).send().await.map_err(reqwest::Error::without_url)?;
        ensure!(response.status().is_success(), "counter-service answered {}", response.status());
        let reply: Reply = response.json().await.map_err(reqwest::Error::without_url)?;
        Ok(reply.items.into_iter().map(|item| item.counts).collect())
    }
}
