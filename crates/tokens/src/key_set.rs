//! The public keys that a product publishes at a URL. The last good set stays while that is away.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::ensure;
use fanfare_runtime::Monitor;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{AlgorithmFamily, DecodingKey};
use parking_lot::RwLock;
use reqwest::{Client, Url, redirect};
use serde::Deserialize;
use serde_json::Value;

const KEPT_FOR: Duration = Duration::from_mins(5);
/// Anyone can send an unknown key id, so the server is never asked more often than this.
const LEAST_PAUSE: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(3);

pub struct PublicKey {
    id: Option<String>,
    pub key: DecodingKey,
}

pub struct KeySet {
    url: Url,
    client: Client,
    keys: RwLock<Vec<Arc<PublicKey>>>,
    /// When it was last asked for, and whether that went well. Holding it is the turn to ask.
    last_try: tokio::sync::Mutex<Option<(Instant, bool)>>,
    monitor: Monitor,
}

impl KeySet {
    pub fn new(url: Url) -> anyhow::Result<Self> {
        let is_loopback = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        ensure!(
            url.scheme() == "https" || (url.scheme() == "http" && is_loopback),
            "--token-jwks-url must begin with https://, since whoever can alter its reply can sign in as anyone"
        );
        let client = Client::builder()
            .timeout(TIMEOUT)
            .redirect(redirect::Policy::none());
        Ok(Self {
            url,
            client: if is_loopback {
                client.no_proxy()
            } else {
                client
            }
            .build()?,
            keys: RwLock::default(),
            last_try: Default::default(),
            monitor: Monitor::of("the key set"),
        })
    }

    /// Those that may have signed a token with this key id. An unknown id may be a key that was just added.
    pub async fn candidates(self: &Arc<Self>, id: Option<&str>) -> Vec<Arc<PublicKey>> {
        let find = || {
            let keys = self.keys.read();
            let has_id = |key: &&Arc<PublicKey>| id.is_none() || key.id.as_deref() == id;
            Vec::from_iter(keys.iter().filter(has_id).cloned())
        };
        let known = find();
        if !known.is_empty() {
            return known;
        }
        // It runs on if the device hangs up, which would otherwise waste the one try.
        let this = self.clone();
        _ = tokio::spawn(async move { this.fetch_if_older_than(LEAST_PAUSE).await }).await;
        find()
    }

    pub async fn keep_fresh(&self) {
        self.fetch_if_older_than(KEPT_FOR).await;
    }

    async fn fetch_if_older_than(&self, age: Duration) {
        let mut last_try = self.last_try.lock().await;
        let is_recent = |(at, went_well): (Instant, bool)| {
            at.elapsed() < if went_well { age } else { LEAST_PAUSE }
        };
        if last_try.is_some_and(is_recent) {
            return;
        }
        let fetched = self.fetch().await;
        *last_try = Some((Instant::now(), fetched.is_ok()));
        match fetched {
            Ok(keys) => {
                *self.keys.write() = keys;
                self.monitor.worked();
            }
            Err(error) => self.monitor.failed(format_args!("{error:#}")),
        }
    }

    async fn fetch(&self) -> anyhow::Result<Vec<Arc<PublicKey>>> {
        #[derive(Deserialize)]
        struct Published {
            keys: Vec<Value>,
        }
        let ask = async {
            let reply = self.client.get(self.url.clone()).send().await?;
            reply.error_for_status()?.json::<Published>().await
        };
        // The URL may hold a secret.
        let published = ask.await.map_err(reqwest::Error::without_url)?;
        let keys = Vec::from_iter(
            published
                .keys
                .into_iter()
                .filter_map(for_signing)
                .map(Arc::new),
        );
        ensure!(!keys.is_empty(), "it has no public key for signing");
        Ok(keys)
    }
}

/// A set may also have keys of other kinds and for other uses.
fn for_signing(published: Value) -> Option<PublicKey> {
    let jwk: Jwk = serde_json::from_value(published).ok()?;
    let key = DecodingKey::from_jwk(&jwk).ok()?;
    let is_for_signing = matches!(
        jwk.common.public_key_use,
        None | Some(PublicKeyUse::Signature)
    );
    (is_for_signing && key.family() != AlgorithmFamily::Hmac).then_some(PublicKey {
        id: jwk.common.key_id,
        key,
    })
}
