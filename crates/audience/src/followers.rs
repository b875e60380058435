//! Reading an account's followers from the product's own service, a page at a time.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use backon::Retryable;
use fanfare_model::messaging::Audience;
use fanfare_model::{Invalid, UserId};
use fanfare_runtime::{Monitor, Secret, backoff, parse_duration};
use reqwest::{StatusCode, Url, redirect};
use serde::Deserialize;

use crate::Result;
use crate::follower_pages::{Page, Pages};

const PAGE_SIZE: u32 = 10_000;
const MAX_PAGES: u32 = 1_000_000;
const MAX_PAGE_BYTES: usize = 4 << 20;
const MAX_CURSOR_BYTES: usize = 4096;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Followers")]
pub struct FollowersArgs {
    /// The product's follower service. Without it, `followers_of` reads Fanfare's follows table
    #[arg(long, env = "FANFARE_FOLLOWERS_URL")]
    followers_url: Option<Url>,

    /// The bearer token for that service, or `file:PATH`
    #[arg(long, env = "FANFARE_FOLLOWERS_TOKEN", hide_env_values = true)]
    followers_token: Option<Secret>,

    /// A broadcast fails when the service has given no page for this long
    #[arg(long, env = "FANFARE_FOLLOWERS_PATIENCE", default_value = "2m", value_parser = parse_duration)]
    followers_patience: Duration,
}

pub struct FollowerService {
    http: reqwest::Client,
    url: Url,
    token: Option<Secret>,
    patience: Duration,
}

/// A reply with a mistyped `next_cursor` must not pass for the last page.
#[derive(Deserialize)]
struct Reply {
    items: Vec<UserId>,
    #[serde(deserialize_with = "Option::deserialize")]
    next_cursor: Option<String>,
}

enum Trouble {
    Passing(String),
    Lasting(String),
}

impl Trouble {
    fn why(&self) -> &str {
        let (Self::Passing(why) | Self::Lasting(why)) = self;
        why
    }
}

impl From<reqwest::Error> for Trouble {
    fn from(error: reqwest::Error) -> Self {
        Self::Passing(format!("{:#}", anyhow::Error::from(error.without_url())))
    }
}

impl FollowerService {
    pub fn new(args: FollowersArgs) -> anyhow::Result<Option<Self>> {
        let Some(url) = args.followers_url else {
            return Ok(None);
        };
        let http = reqwest::Client::builder()
            .redirect(redirect::Policy::none())
            .timeout(REQUEST_TIMEOUT)
            .build()?;
        Ok(Some(Self {
            http,
            url,
            token: args.followers_token,
            patience: args.followers_patience,
        }))
    }

    /// Fetches and keeps the pages that are not kept yet. Returns how many there are in all.
    pub async fn fetch(&self, pages: &Pages) -> Result<u32> {
        let (mut count, mut cursor) = pages.resume().await?;
        let (hasher, mut seen) = (RandomState::new(), HashSet::new());
        while count == 0 || cursor.is_some() {
            if count == MAX_PAGES || !seen.insert(hasher.hash_one(&cursor)) {
                return Err(unavailable(pages.account, "its pages never end").into());
            }
            let page = self
                .page_with_retries(pages.account, cursor.as_deref())
                .await?;
            pages.keep(count, &page).await?;
            (count, cursor) = (count + 1, page.next_cursor);
        }
        Ok(count)
    }

    async fn page_with_retries(
        &self,
        account: UserId,
        cursor: Option<&str>,
    ) -> Result<Page, Invalid> {
        let started = Instant::now();
        // Once no send waits for the service, its outage is not this process's.
        let monitor = scopeguard::guard(Monitor::of("the follower service"), |monitor| {
            monitor.forget()
        });
        let page = (|| self.page(account, cursor))
            .retry(backoff())
            .when(|trouble| {
                matches!(trouble, Trouble::Passing(_)) && started.elapsed() < self.patience
            })
            .notify(|trouble, _| monitor.failed(trouble.why()));
        page.await
            .inspect(|_| monitor.worked())
            .map_err(|trouble| unavailable(account, trouble.why()))
    }

    async fn page(&self, account: UserId, cursor: Option<&str>) -> Result<Page, Trouble> {
        let mut request = self
            .http
            .get(self.url.clone())
            .query(&[("user_id", account.0), ("limit", PAGE_SIZE.into())]);
        if let Some(cursor) = cursor {
            request = request.query(&[("cursor", cursor)]);
        }
        if let Some(token) = &self.token {
            request = request.bearer_auth(token.expose());
        }
        let mut response = request.send().await?;
        let status = response.status();
        if status != StatusCode::OK {
            let passing = status.is_server_error() || matches!(status.as_u16(), 408 | 429);
            let why = format!("it answered {status}");
            return Err(if passing {
                Trouble::Passing(why)
            } else {
                Trouble::Lasting(why)
            });
        }
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            body.extend(chunk);
            if body.len() > MAX_PAGE_BYTES {
                return Err(Trouble::Lasting("a page is over 4 MiB".to_owned()));
            }
        }
        let Reply { items, next_cursor } = serde_json::from_slice(&body)
            .map_err(|error| Trouble::Passing(format!("its reply is not a page: {error}")))?;
        if next_cursor
            .as_ref()
            .is_some_and(|cursor| cursor.len() > MAX_CURSOR_BYTES)
        {
            return Err(Trouble::Lasting("a cursor is over 4 KiB".to_owned()));
        }
        Ok(Page {
            ids: items,
            next_cursor,
        })
    }
}

fn unavailable(account: UserId, why: &str) -> Invalid {
    Invalid::new(format_args!(
        "the follower service did not give the followers of {account}: {why}"
    ))
    .with_code(Audience::FOLLOWERS_UNAVAILABLE)
}
