//! A service's API: its settings, and its routes with their docs.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::http::{StatusCode, header};
use axum::routing::get;
use axum::{Extension, Router};
use bytes::Bytes;
use bytesize::ByteSize;
use fanfare_model::json;
use fanfare_runtime::memory::Budget;
use fanfare_runtime::{CancellationToken, Secret, parse_duration, room_for_clients};
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;
use tracing::{info, warn};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::auth::{self, Keys};
use crate::listener::{self, Limits};
use crate::middleware::{self, Entrance, Gate};
use crate::{Problem, body, describe, docs};

/// The largest body and the largest reply each fit in this.
const LEAST_BUDGET: ByteSize = ByteSize::mib(64);

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "HTTP")]
pub struct HttpArgs {
    /// Address of the API
    #[arg(long, env = "FANFARE_LISTEN", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,

    /// `KEY:SCOPE,SCOPE` entries separated by white space, or `file:PATH`. The scopes are read,
    /// write, broadcast, moderate and admin. Add `@N` to allow a key N requests a second on each replica
    #[arg(long, env = "FANFARE_API_KEYS", hide_env_values = true)]
    api_keys: Secret,

    /// `KEY:NAME` entries separated by white space, or `file:PATH`. A broadcast's history shows the names
    #[arg(long, env = "FANFARE_API_KEY_NAMES", hide_env_values = true)]
    api_key_names: Option<Secret>,

    /// Requests in progress beyond this get 503. Waiting syncs and uploads have their own limits
    #[arg(long, env = "FANFARE_MAX_REQUESTS", default_value_t = 2048)]
    max_requests: u32,

    /// Connections beyond this wait to be accepted
    #[arg(long, env = "FANFARE_MAX_CONNECTIONS", default_value_t = 20_000)]
    max_connections: u32,

    /// Memory for request bodies and replies in flight. Large ones get 503 past three quarters of it
    #[arg(long, env = "FANFARE_MAX_BYTES_IN_FLIGHT", default_value = "192MiB")]
    max_bytes_in_flight: ByteSize,

    /// A request that takes longer gets 503
    #[arg(long, env = "FANFARE_REQUEST_TIMEOUT", default_value = "30s", value_parser = parse_duration)]
    request_timeout: Duration,

    /// A connection that sends no complete request head, or reads none of a reply, for this long
    /// is closed. Keep it above the idle timeout of the load balancer
    #[arg(long, env = "FANFARE_IDLE_TIMEOUT", default_value = "95s", value_parser = parse_duration)]
    idle_timeout: Duration,
}

pub struct Server {
    args: HttpArgs,
    keys: Keys,
    listener: TcpListener,
    files: u32,
}

impl Server {
    /// Call this first, so that bad settings are refused before waiting for any dependency.
    pub async fn bind(args: HttpArgs) -> anyhow::Result<Self> {
        let mut keys = Keys::parse(args.api_keys.expose()).context("--api-keys")?;
        keys.name(args.api_key_names.as_ref().map_or("", Secret::expose))
            .context("--api-key-names")?;
        ensure!(
            args.max_bytes_in_flight >= LEAST_BUDGET,
            "--max-bytes-in-flight must be at least {LEAST_BUDGET}"
        );
        let listener = TcpListener::bind(args.listen).await;
        let listener = listener.with_context(|| format!("--listen {}", args.listen))?;
        Ok(Self {
            args,
            keys,
            listener,
            files: room_for_clients(),
        })
    }

    /// How many connections it can have open.
    pub fn files(&self) -> u32 {
        self.files
    }

    /// Gives up to `wanted` of the process's open files to another port, and keeps at least a quarter.
    pub(crate) fn give_files(&mut self, wanted: u32) -> u32 {
        let given = wanted.min(self.files / 4 * 3);
        self.files -= given;
        given
    }

    pub(crate) fn timeouts(&self) -> (Duration, Duration) {
        (self.args.request_timeout, self.args.idle_timeout)
    }

    /// Also admits this key, with the scope `read`. Unlike `--api-keys`, other services do not share it.
    pub fn admit_for_reading(&mut self, key: &Secret) -> anyhow::Result<()> {
        self.keys.add_for_reading(key.expose())
    }

    /// Serves `api` with its docs until `stop`, then finishes the requests in progress.
    ///
    /// Boxed, so that hyper is compiled here and not again in every service.
    pub fn serve(
        self,
        api: OpenApiRouter,
        stop: CancellationToken,
    ) -> BoxFuture<'static, anyhow::Result<()>> {
        Box::pin(self.accept_until(api, stop))
    }

    async fn accept_until(self, api: OpenApiRouter, stop: CancellationToken) -> anyhow::Result<()> {
        let Self {
            args,
            keys,
            listener,
            files,
        } = self;
        let limits = Limits {
            port: "backend",
            connections: args.max_connections,
            files,
            idle_timeout: args.idle_timeout,
        };
        if limits.files < limits.connections {
            warn!(
                connections = limits.files,
                "the limit on open files is below --max-connections"
            );
        }
        let abandoned = TaskTracker::new();
        let gate = Gate {
            entrance: Entrance::Keys(keys),
            admissions: Arc::new(Semaphore::new(args.max_requests as usize)),
            memory: Budget::new("backend", args.max_bytes_in_flight.as_u64() as usize),
            timeout: args.request_timeout,
            abandoned: abandoned.clone(),
        };
        info!(address = %args.listen, "listening");
        let (router, openapi) = api.routes(routes!(auth::get_key)).split_for_parts();
        let router = assemble(router.merge(docs::routes()), &describe(&openapi), gate);
        listener::serve(listener, router, limits, stop).await;
        abandoned.close();
        abandoned.wait().await;
        Ok(())
    }
}

pub(crate) fn assemble(router: Router, document: &Value, gate: Gate) -> Router {
    let document = (
        [(header::CONTENT_TYPE, "application/json")],
        Extension(body::IsShared),
        Bytes::from(json::to_vec(document)),
    );
    router
        .route("/openapi.json", get(async move || document))
        .fallback(async || Problem::not_found("there is no such route: see /docs"))
        .method_not_allowed_fallback(async || {
            let detail = "this route does not take that method: see /docs";
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", detail)
        })
        .layer(axum::middleware::from_fn_with_state(
            Arc::new(gate),
            middleware::handle,
        ))
        // Turns each handler into a service once, and not on every request.
        .with_state(())
}
