//! The listener: it bounds connections, and drains them at shutdown.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::Html;
use axum::routing::get;
use axum::serve::Listener;
use bytes::Bytes;
use fanfare_model::json;
use fanfare_runtime::{CancellationToken, Secret, parse_duration};
use futures::future::BoxFuture;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutWriter;
use tracing::info;
use utoipa_axum::router::OpenApiRouter;

use crate::auth::Keys;
use crate::middleware::{self, Gate};
use crate::{Problem, describe, docs};

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "HTTP")]
pub struct HttpArgs {
    /// Address of the API
    #[arg(long, env = "FANFARE_LISTEN", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,

    /// `KEY:SCOPE,SCOPE` entries separated by white space, or `file:PATH`. The scopes are read,
    /// write, broadcast and admin. Add `@N` to allow a key N requests a second on each replica
    #[arg(long, env = "FANFARE_API_KEYS", hide_env_values = true)]
    api_keys: Secret,

    /// Requests in progress beyond this get 503. Waiting syncs and uploads have their own limits
    #[arg(long, env = "FANFARE_MAX_REQUESTS", default_value_t = 2048)]
    max_requests: u32,

    /// Connections beyond this wait to be accepted
    #[arg(long, env = "FANFARE_MAX_CONNECTIONS", default_value_t = 20_000)]
    max_connections: u32,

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
}

impl Server {
    /// Call this first, so that bad settings are refused before waiting for any dependency.
    pub async fn bind(args: HttpArgs) -> anyhow::Result<Self> {
        let keys = Keys::parse(args.api_keys.expose()).context("--api-keys")?;
        let listener = TcpListener::bind(args.listen).await;
        let listener = listener.with_context(|| format!("--listen {}", args.listen))?;
        Ok(Self { args, keys, listener })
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
        let Self { args, keys, mut listener } = self;
        let admissions = Arc::new(Semaphore::new(args.max_requests as usize));
        let router = assemble(api, Gate { keys, admissions, timeout: args.request_timeout });
        let connections = Arc::new(Semaphore::new(args.max_connections as usize));
        let draining = GracefulShutdown::new();
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(args.idle_timeout).max_buf_size(64 << 10);
        info!(address = %args.listen, "listening");

        loop {
            let next = async {
                (connections.clone().acquire_owned().await, Listener::accept(&mut listener).await)
            };
            let Some((permit, (stream, _))) = stop.run_until_cancelled(next).await else { break };
            _ = stream.set_nodelay(true);
            let service = TowerToHyperService::new(router.clone());
            let mut stream = TimeoutWriter::new(stream);
            stream.set_timeout(Some(args.idle_timeout));
            let stream = TokioIo::new(Box::pin(stream));
            let connection = draining.watch(http.serve_connection(stream, service));
            tokio::spawn(async move {
                _ = connection.await;
                drop(permit);
            });
        }
        drop(listener);
        draining.shutdown().await;
        Ok(())
    }
}

fn assemble(api: OpenApiRouter, gate: Gate) -> Router {
    let (router, openapi) = api.split_for_parts();
    let document = describe(&openapi);
    let page = Html(Bytes::from(docs::render(&document)));
    let document =
        ([(header::CONTENT_TYPE, "application/json")], Bytes::from(json::to_vec(&document)));
    router
        .route("/openapi.json", get(async move || document))
        .route("/docs", get(async move || page))
        .fallback(async || Problem::not_found("there is no such route: see /docs"))
        .method_not_allowed_fallback(async || {
            let detail = "this route does not take that method: see /docs";
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, "method_not_allowed", detail)
        })
        .layer(axum::middleware::from_fn_with_state(Arc::new(gate), middleware::handle))
        // Turns each handler into a service once, and not on every request.
        .with_state(())
}
