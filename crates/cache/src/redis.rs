//! The Redis client. No other module knows which library it is.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use bytes::Bytes;
use fanfare_runtime::{Secret, parse_duration};
use fred::native_tls::{Certificate, TlsConnector};
use fred::prelude::{
    Builder, Client, ClientLike, Config, EventInterface, KeysInterface, LuaInterface,
    ReconnectPolicy, Value,
};
use futures::future::try_join_all;
use metrics::{counter, gauge};
use tokio::time::{sleep, timeout};
use tracing::{info, warn};

const KEYS_AT_ONCE: usize = 256;
const MAX_QUEUED_COMMANDS: usize = 65_536;
const PROBE_PAUSE: Duration = Duration::from_millis(50);

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Redis")]
pub struct RedisArgs {
    /// `redis://USER:PASSWORD@HOST:PORT`, or `file:PATH`. Write `rediss` for TLS, and add
    /// `-cluster` for Redis Cluster, whose further seeds go in `?node=HOST:PORT`
    #[arg(long, env = "FANFARE_REDIS_URL", hide_env_values = true)]
    pub redis_url: Secret,

    /// PEM certificates to trust for Redis, besides the system's
    #[arg(long, env = "FANFARE_REDIS_CA")]
    pub redis_ca: Option<PathBuf>,

    /// After a command has taken this long, reads go around Redis until it answers again
    #[arg(long, env = "FANFARE_REDIS_TIMEOUT", default_value = "500ms", value_parser = parse_duration)]
    pub redis_timeout: Duration,

    /// The longest that anything stays in Redis before it is read from MySQL again
    #[arg(long, env = "FANFARE_REDIS_MAX_AGE", default_value = "24h", value_parser = parse_duration)]
    pub redis_max_age: Duration,
}

/// A write may still have happened.
#[derive(Debug, Clone, thiserror::Error)]
#[error("Redis did not answer")]
pub struct RedisError;

/// A single server or a cluster. While it is away, every call fails at once.
#[derive(Clone)]
pub struct Redis {
    client: Client,
    prefix: Arc<str>,
    up: Arc<AtomicBool>,
    pub(crate) max_age: Duration,
}

/// Boxed, so that the client is compiled here and not again in every service.
type Reply<'a> = futures::future::BoxFuture<'a, Result<Vec<Bytes>, RedisError>>;

impl Redis {
    /// Connects in the background, and again whenever that is needed.
    pub fn connect(args: &RedisArgs, prefix: &str) -> anyhow::Result<Self> {
        let client = Builder::from_config(config(args)?)
            .set_policy(ReconnectPolicy::new_exponential(0, 50, 1000, 2))
            .with_performance_config(|it| it.default_command_timeout = args.redis_timeout)
            .with_connection_config(|it| {
                it.connection_timeout = Duration::from_secs(3);
                it.internal_command_timeout = Duration::from_secs(3);
                it.max_command_attempts = 1;
                it.max_command_buffer_len = MAX_QUEUED_COMMANDS;
                it.reconnect_on_auth_error = true;
                it.tcp.nodelay = Some(true);
                it.unresponsive.max_timeout = Some(args.redis_timeout + Duration::from_secs(3));
            })
            .build()?;
        client.on_error(async |(error, _)| {
            warn!(%error, "the connection to Redis failed");
            Ok(())
        });
        let redis =
            Self { client, prefix: prefix.into(), up: Arc::default(), max_age: args.redis_max_age };
        gauge!("fanfare_redis_up").set(0);
        counter!("fanfare_redis_errors_total").absolute(0);
        tokio::spawn(redis.clone().stay_connected());
        tokio::spawn(redis.clone().probe());
        Ok(redis)
    }

    pub fn is_up(&self) -> bool {
        self.up.load(Ordering::Relaxed)
    }

    /// Gives Redis a moment to come up, and says whether it has.
    pub async fn comes_up(&self, patience: Duration) -> bool {
        let up = async {
            while !self.is_up() {
                sleep(PROBE_PAUSE / 5).await;
            }
        };
        timeout(patience, up).await.is_ok()
    }

    pub(crate) fn prefixed(&self, name: &str) -> String {
        format!("{}{name}", self.prefix)
    }

    /// How many keys one command may name. In a cluster they would have to share a slot.
    pub(crate) fn keys_at_once(&self) -> usize {
        if self.client.is_clustered() { 1 } else { KEYS_AT_ONCE }
    }

    /// The keys' values, empty for those that have none.
    pub(crate) fn get<'a>(&'a self, keys: &'a [String]) -> Reply<'a> {
        Box::pin(async {
            let commands =
                keys.chunks(self.keys_at_once()).map(|keys| self.client.mget(keys.to_vec()));
            let replies: Vec<Value> = self.attempt(try_join_all(commands)).await?;
            Ok(replies.into_iter().flat_map(Value::into_array).map(bytes).collect())
        })
    }

    /// Runs a script that returns an array of strings.
    pub(crate) fn run<'a>(
        &'a self,
        script: &'a Script,
        keys: Vec<String>,
        args: Vec<Bytes>,
    ) -> Reply<'a> {
        let run = async move {
            // Unlike SCRIPT LOAD, EVAL goes to the node that lacks the script.
            match self.client.evalsha(&script.digest, keys.clone(), args.clone()).await {
                Err(error) if error.details().starts_with("NOSCRIPT") => {
                    self.client.eval(script.source, keys, args).await
                }
                reply => reply,
            }
        };
        Box::pin(async {
            let reply: Value = self.attempt(run).await?;
            Ok(reply.into_array().into_iter().map(bytes).collect())
        })
    }

    async fn attempt<T>(
        &self,
        command: impl Future<Output = Result<T, fred::error::Error>>,
    ) -> Result<T, RedisError> {
        if !self.is_up() {
            return Err(RedisError);
        }
        command.await.map_err(|error| {
            counter!("fanfare_redis_errors_total").increment(1);
            if self.up.swap(false, Ordering::Relaxed) {
                gauge!("fanfare_redis_up").set(0);
                warn!(%error, "going around Redis");
            }
            RedisError
        })
    }

    /// The client reconnects by itself, but gives up on some errors, such as a refused password.
    async fn stay_connected(self) {
        loop {
            if let Ok(Err(error)) = self.client.connect().await {
                warn!(%error, "cannot connect to Redis");
            }
            sleep(Duration::from_secs(1)).await;
        }
    }

    async fn probe(self) {
        loop {
            sleep(PROBE_PAUSE).await;
            if !self.is_up() && self.client.ping::<()>(None).await.is_ok() {
                self.up.store(true, Ordering::Relaxed);
                gauge!("fanfare_redis_up").set(1);
                info!("using Redis");
            }
        }
    }
}

pub(crate) struct Script {
    source: &'static str,
    digest: String,
}

impl Script {
    pub fn new(source: &'static str) -> Self {
        Self { source, digest: fred::util::sha1_hash(source) }
    }
}

fn bytes(value: Value) -> Bytes {
    value.into_bytes().unwrap_or_default()
}

fn config(args: &RedisArgs) -> anyhow::Result<Config> {
    let url = args.redis_url.expose();
    // The parser's own message could quote the password.
    let config = Config::from_url(url).ok().filter(|_| url.starts_with("redis"));
    let mut config = config.ok_or_else(|| {
        anyhow!("--redis-url: write redis://USER:PASSWORD@HOST:PORT, percent-encoded")
    })?;
    config.fail_fast = false;
    if let Some(path) = &args.redis_ca {
        ensure!(config.uses_tls(), "--redis-ca needs a --redis-url that begins with rediss");
        let flag = || format!("--redis-ca {}", path.display());
        let pem = std::fs::read(path).with_context(flag)?;
        let mut tls = TlsConnector::builder();
        for certificate in Certificate::stack_from_pem(&pem).with_context(flag)? {
            tls.add_root_certificate(certificate);
        }
        config.tls = Some(fred::types::config::TlsConnector::try_from(tls)?.into());
    }
    Ok(config)
}
