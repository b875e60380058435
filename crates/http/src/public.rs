//! A second port, for end users' devices. It has limits of its own, and takes no key.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::Router;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderName, HeaderValue, Method, Uri};
use fanfare_runtime::CancellationToken;
use fanfare_runtime::memory::Budget;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use tower_http::cors::CorsLayer;
use tracing::{info, warn};

use crate::auth::Grant;
use crate::listener::{self, Limits};
use crate::middleware::{Entrance, Gate, Guard};
use crate::server::{Server, assemble};

const BYTES_IN_FLIGHT: usize = 64 << 20;

#[derive(Debug, Clone, clap::Args)]
pub struct PublicArgs {
    /// Address of the port for end users' devices. Without it there is none
    #[arg(long, env = "FANFARE_DEVICE_LISTEN")]
    device_listen: Option<SocketAddr>,

    /// The web origins that may call it, such as `https://app.example.com`, separated by commas
    #[arg(long, env = "FANFARE_DEVICE_ORIGINS", value_delimiter = ',', value_parser = parse_origin)]
    device_origins: Vec<HeaderValue>,

    /// Its connections beyond this wait to be accepted
    #[arg(long, env = "FANFARE_DEVICE_MAX_CONNECTIONS", default_value_t = 50_000)]
    device_max_connections: u32,

    /// Its requests in progress beyond this get 503. Open streams do not count
    #[arg(long, env = "FANFARE_DEVICE_MAX_REQUESTS", default_value_t = 256)]
    device_max_requests: u32,
}

/// A browser sends an origin in exactly this form, so any other would never match.
fn parse_origin(text: &str) -> anyhow::Result<HeaderValue> {
    let text = text.trim().trim_end_matches('/').to_ascii_lowercase();
    let is_origin =
        |uri: Uri| uri.scheme().is_some() && uri.path_and_query().is_none_or(|rest| rest == "/");
    ensure!(
        text.parse().is_ok_and(is_origin) && !text.contains('*'),
        "write a scheme and a host, such as https://app.example.com"
    );
    Ok(text.parse()?)
}

pub struct PublicServer {
    args: PublicArgs,
    listener: TcpListener,
    limits: Limits,
    request_timeout: Duration,
}

impl PublicServer {
    /// Gives `None` unless it is configured. Its open files are taken from `first`, so that it can never use up that port's.
    pub async fn bind(args: PublicArgs, first: &mut Server) -> anyhow::Result<Option<Self>> {
        let Some(address) = args.device_listen else {
            return Ok(None);
        };
        let listener = TcpListener::bind(address).await;
        let listener = listener.with_context(|| format!("--device-listen {address}"))?;
        let (request_timeout, idle_timeout) = first.timeouts();
        let connections = args.device_max_connections;
        let files = first.give_files(connections);
        if files < connections {
            warn!(
                connections = files,
                "the limit on open files is below --device-max-connections"
            );
        }
        Ok(Some(Self {
            args,
            listener,
            limits: Limits {
                port: "device",
                connections,
                files,
                idle_timeout,
            },
            request_timeout,
        }))
    }

    /// Serves until `stop`, then finishes the requests and streams in progress.
    pub fn serve(
        self,
        routes: Router,
        document: &Value,
        guard: Arc<dyn Guard>,
        stop: CancellationToken,
    ) -> BoxFuture<'static, ()> {
        let abandoned = TaskTracker::new();
        let gate = Gate {
            entrance: Entrance::Guarded(guard, Arc::new(Grant::of_an_end_user())),
            admissions: Arc::new(Semaphore::new(self.args.device_max_requests as usize)),
            memory: Budget::new("device", BYTES_IN_FLIGHT),
            timeout: self.request_timeout,
            abandoned: abandoned.clone(),
        };
        let mut router = assemble(routes, document, gate);
        if !self.args.device_origins.is_empty() {
            router = router.layer(cors(self.args.device_origins));
        }
        Box::pin(async move {
            info!(
                address = self.args.device_listen.map(tracing::field::display),
                "listening for devices"
            );
            listener::serve(self.listener, router, self.limits, stop).await;
            abandoned.close();
            abandoned.wait().await;
        })
    }
}

fn cors(origins: Vec<HeaderValue>) -> CorsLayer {
    let [key, last_event, request_id] =
        ["idempotency-key", "last-event-id", "x-request-id"].map(HeaderName::from_static);
    CorsLayer::new()
        .allow_origin(origins)
        .allow_methods([
            Method::GET,
            Method::POST,
            Method::PUT,
            Method::PATCH,
            Method::DELETE,
        ])
        .allow_headers([
            AUTHORIZATION,
            CONTENT_TYPE,
            key,
            last_event,
            request_id.clone(),
        ])
        .expose_headers([RETRY_AFTER, request_id])
        .max_age(Duration::from_hours(2))
}
