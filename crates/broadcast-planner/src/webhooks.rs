//! Posting broadcast events to a webhook, as Standard Webhooks specifies.
//!
//! It is a consumer of their topic, so a receiver that is down makes only this fall behind.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, bail, ensure};
use fanfare_bus::{Failure, Handler, Record, Rejection, Topic, topics};
use fanfare_model::{Fingerprint, Invalid, Timestamp};
use fanfare_runtime::{CancellationToken, Secret, parse_duration};
use futures::future::join_all;
use itertools::Itertools;
use metrics::counter;
use parking_lot::Mutex;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Response, StatusCode, Url, redirect};
use standardwebhooks::{
    HEADER_WEBHOOK_ID, HEADER_WEBHOOK_SIGNATURE, HEADER_WEBHOOK_TIMESTAMP, Webhook,
};
use tokio::time::sleep_until;
use uuid::Uuid;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// These blame the event, which must not hold up the later ones for good.
const REFUSALS: [u16; 3] = [400, 413, 422];
/// These say that the receiver is under load.
const OVERLOADS: [u16; 3] = [429, 502, 504];
const PAUSE_UNDER_LOAD: Duration = Duration::from_secs(10);
/// A longer `Retry-After` is more likely a mistake than a wish.
const LONGEST_PAUSE: Duration = Duration::from_hours(1);
/// Of base64 without its padding, for 24 to 64 bytes.
const SECRET_CHARS: RangeInclusive<usize> = 32..=86;
const SECRET_RULE: &str =
    "--webhook-secret is whsec_ and the base64 of 24 to 64 random bytes, or two of those";

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Webhooks")]
pub struct WebhookArgs {
    /// Also post each record of `broadcast-events` to this URL, or `file:PATH`
    #[arg(long, env = "FANFARE_WEBHOOK_URL", hide_env_values = true)]
    webhook_url: Option<Secret>,

    /// Signs those posts: `whsec_` and the base64 of 24 to 64 random bytes, or `file:PATH`. Give two,
    /// separated by white space, while the receiver changes from one to the other
    #[arg(long, env = "FANFARE_WEBHOOK_SECRET", hide_env_values = true)]
    webhook_secret: Option<Secret>,

    /// An event that the webhook keeps answering with 400, 413 or 422 for this long goes to the dead letters
    #[arg(long, env = "FANFARE_WEBHOOK_PATIENCE", default_value = "10m", value_parser = parse_duration)]
    webhook_patience: Duration,
}

pub struct Webhooks {
    http: reqwest::Client,
    url: Url,
    signers: Vec<Webhook>,
    next_post: Mutex<NextPost>,
    stopping: CancellationToken,
    patience: Duration,
    /// By partition and offset, so that trying a batch again repeats nothing that was taken.
    tried: Mutex<HashMap<(i32, i64), PostOutcome>>,
}

/// When the receiver wants its next post.
#[derive(Clone, Copy)]
enum NextPost {
    From(Instant),
    /// It has answered 410. The events wait in Kafka until the planner is started again.
    Never,
}

#[derive(Clone, Copy)]
enum PostOutcome {
    Taken,
    RefusedSince(Instant),
}

impl Webhooks {
    pub fn new(args: WebhookArgs, stopping: CancellationToken) -> anyhow::Result<Option<Self>> {
        let Some(url) = args.webhook_url else {
            return Ok(None);
        };
        let url = Url::parse(url.expose())
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        let url =
            url.context("--webhook-url must be a URL that begins with http:// or https://")?;
        let secret = args
            .webhook_secret
            .context("--webhook-url needs --webhook-secret")?;
        let signers = secret.expose().split_whitespace().map(signer);
        let signers = signers.collect::<Option<Vec<_>>>();
        let signers = signers
            .filter(|all| matches!(all.len(), 1 | 2))
            .context(SECRET_RULE)?;
        let http = reqwest::Client::builder()
            .user_agent(concat!("Fanfare/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .timeout(REQUEST_TIMEOUT)
            .build()?;
        counter!("fanfare_webhook_posts_total", "outcome" => "failed").absolute(0);
        Ok(Some(Self {
            http,
            url,
            signers,
            next_post: NextPost::From(Instant::now()).into(),
            stopping,
            patience: args.webhook_patience,
            tried: Mutex::default(),
        }))
    }

    /// Returns the events that it has given up on.
    async fn post_in_order<'a>(
        &self,
        events: Vec<(&'a Record, &str)>,
    ) -> anyhow::Result<Vec<Rejection<'a>>> {
        let mut rejections = Vec::new();
        for (record, event) in events {
            let key = (record.partition, record.offset);
            let refused_since = match self.tried.lock().get(&key) {
                Some(PostOutcome::Taken) => continue,
                Some(&PostOutcome::RefusedSince(since)) => since,
                None => Instant::now(),
            };
            let NextPost::From(time) = *self.next_post.lock() else {
                bail!(
                    "the webhook answered 410 Gone, so nothing more is posted until the planner restarts"
                );
            };
            let pause = self.stopping.run_until_cancelled(sleep_until(time.into()));
            pause.await.context("stopping")?;
            let answer = self.post(event).await;
            let is_taken = answer.as_ref().is_ok_and(StatusCode::is_success);
            counter!("fanfare_webhook_posts_total", "outcome" => if is_taken { "taken" } else { "failed" }).increment(1);
            let status = answer?;
            let why = format!("the webhook answered {status}");
            if is_taken {
                self.tried.lock().insert(key, PostOutcome::Taken);
            } else if REFUSALS.contains(&status.as_u16()) {
                self.tried
                    .lock()
                    .insert(key, PostOutcome::RefusedSince(refused_since));
                ensure!(refused_since.elapsed() >= self.patience, why);
                rejections.push((record, Invalid::new(why).with_code("webhook_refused")));
            } else {
                bail!(why);
            }
        }
        Ok(rejections)
    }

    async fn post(&self, event: &str) -> anyhow::Result<StatusCode> {
        // From the event itself, so that it is the same however often that comes.
        let id = format!(
            "msg_{}",
            Uuid::from_bytes(Fingerprint::of(&event).0).simple()
        );
        let seconds = Timestamp::now().micros() / 1_000_000;
        let sign = |signer: &Webhook| signer.sign(&id, seconds, event.as_bytes());
        let signatures: Vec<String> = self.signers.iter().map(sign).try_collect()?;
        let request = (self.http.post(self.url.clone()))
            .header(CONTENT_TYPE, "application/json")
            .header(HEADER_WEBHOOK_SIGNATURE, signatures.join(" "))
            .header(HEADER_WEBHOOK_ID, id)
            .header(HEADER_WEBHOOK_TIMESTAMP, seconds)
            .body(event.to_owned());
        match request.send().await {
            Ok(reply) => {
                if let Some(next_post) = next_post_after(&reply) {
                    *self.next_post.lock() = next_post;
                }
                Ok(reply.status())
            }
            Err(error) => bail!(
                "the webhook: {:#}",
                anyhow::Error::from(error.without_url())
            ),
        }
    }
}

/// The library's error would quote a part of the secret.
fn signer(secret: &str) -> Option<Webhook> {
    let digits = secret.trim_start_matches("whsec_").trim_end_matches('=');
    Webhook::new(secret)
        .ok()
        .filter(|_| SECRET_CHARS.contains(&digits.len()))
}

/// `None` if the reply asks for no pause.
fn next_post_after(reply: &Response) -> Option<NextPost> {
    let status = reply.status();
    if status == StatusCode::GONE {
        return Some(NextPost::Never);
    }
    let asked = reply.headers().get(RETRY_AFTER).and_then(|value| {
        let text = value.to_str().ok()?;
        let until_date = || {
            httpdate::parse_http_date(text)
                .ok()?
                .duration_since(SystemTime::now())
                .ok()
        };
        text.parse()
            .map(Duration::from_secs)
            .ok()
            .or_else(until_date)
    });
    let pause = asked.or(OVERLOADS
        .contains(&status.as_u16())
        .then_some(PAUSE_UNDER_LOAD))?;
    (!status.is_success()).then(|| NextPost::From(Instant::now() + pause.min(LONGEST_PAUSE)))
}

impl Handler for Webhooks {
    const TOPIC: Topic = topics::BROADCAST_EVENTS;
    const GROUP: &'static str = topics::WEBHOOKS_GROUP;
    const MAX_BATCH: usize = 100;

    async fn handle<'a>(&self, batch: &[&'a Record]) -> Result<Vec<Rejection<'a>>, Failure> {
        let as_text = |&record: &&'a Record| match str::from_utf8(&record.value) {
            Ok(event) => Ok((record, event)),
            Err(error) => Err((record, Invalid::new(error))),
        };
        let (events, mut rejections): (Vec<_>, Vec<_>) =
            batch.iter().map(as_text).partition_result();
        let partitions = events
            .into_iter()
            .into_group_map_by(|(record, _)| record.partition);
        let posts = partitions
            .into_values()
            .map(|events| self.post_in_order(events))
            .collect_vec();
        for refused in join_all(posts).await {
            rejections.extend(refused.map_err(Failure::Passing)?);
        }
        // A group that is rewound is to be posted again.
        self.tried.lock().clear();
        Ok(rejections)
    }
}
