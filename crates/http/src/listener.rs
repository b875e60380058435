//! Accepting connections, within the limits on connections and on open files.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use fanfare_runtime::CancellationToken;
use hyper::server::conn::http1;
use hyper_util::rt::TokioTimer;
use metrics::counter;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutWriter;
use tokio_util::task::TaskTracker;

use crate::{Problem, connection};

/// These take files too. Connections beyond them wait to be accepted.
const REFUSED_AT_ONCE: u32 = 64;
const PATIENCE_WITH_REFUSED: Duration = Duration::from_secs(2);

pub(crate) struct Limits {
    /// For the metrics.
    pub port: &'static str,
    /// More wait to be accepted.
    pub connections: u32,
    /// More get 503.
    pub files: u32,
    pub idle_timeout: Duration,
}

/// Serves until `stop`, and then until the requests in progress have their replies.
pub(crate) async fn serve(
    mut listener: TcpListener,
    api: Router,
    limits: Limits,
    stop: CancellationToken,
) {
    let places = |count: u32| Arc::new(Semaphore::new(count as usize));
    let accepted = places(limits.connections.min(limits.files + REFUSED_AT_ONCE));
    let served = places(limits.connections.min(limits.files));
    let refusal =
        Router::new().fallback(async || Problem::overloaded("too many connections are open"));
    let connections = TaskTracker::new();
    let refused = counter!("fanfare_http_connections_refused_total", "port" => limits.port);
    let mut http = http1::Builder::new();
    // With `writev`, hyper holds a reply's own bytes until they are sent, and so its share of memory.
    http.timer(TokioTimer::new())
        .max_buf_size(64 << 10)
        .writev(true);
    loop {
        let next = async {
            (
                accepted.clone().acquire_owned().await,
                Listener::accept(&mut listener).await,
            )
        };
        let Some((place, (stream, _))) = stop.run_until_cancelled(next).await else {
            break;
        };
        let file = served.clone().try_acquire_owned();
        let (router, patience) = match file {
            Ok(_) => (&api, limits.idle_timeout),
            Err(_) => (&refusal, PATIENCE_WITH_REFUSED),
        };
        refused.increment(file.is_err().into());
        _ = stream.set_nodelay(true);
        let mut stream = TimeoutWriter::new(stream);
        stream.set_timeout(Some(patience));
        http.keep_alive(file.is_ok()).header_read_timeout(patience);
        let connection = connection::serve(&http, Box::pin(stream), router.clone(), stop.clone());
        connections.spawn(async move {
            connection.await;
            drop((file, place));
        });
    }
    drop(listener);
    connections.close();
    connections.wait().await;
}
