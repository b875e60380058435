//! One connection: its requests, and the event stream that it may end in.
//!
//! hyper keeps 16 KiB of buffers for a connection, which is several times what an idle stream needs.
//! So a stream takes the socket over, and is the last reply on it.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONNECTION, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use fanfare_runtime::CancellationToken;
use futures::{Stream, StreamExt, future};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tokio_io_timeout::TimeoutWriter;

/// A stream whose reader takes nothing for this long is closed, and gives its memory back.
const PATIENCE_WITH_STREAMS: Duration = Duration::from_secs(20);
/// The same for one that takes only a trickle.
const LONGEST_WRITE: Duration = Duration::from_mins(2);

type Socket = Pin<Box<TimeoutWriter<TcpStream>>>;

#[derive(Clone)]
pub(crate) struct IsEventStream;

/// A reply of server-sent events. It ends when `events` does, which must be soon after a shutdown begins.
pub fn event_stream(events: impl Stream<Item = Bytes> + Send + 'static) -> Response {
    let headers = [
        (CONTENT_TYPE, "text/event-stream"),
        (CACHE_CONTROL, "no-store, no-transform"),
        (CONNECTION, "close"),
        // Without this, nginx holds events back until its buffer is full.
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    let mut reply = (headers, Body::from_stream(events.map(Ok::<_, Infallible>))).into_response();
    reply.extensions_mut().insert(IsEventStream);
    reply
}

/// Serves until the client leaves, or after `stop` until the request in progress has its reply.
pub(crate) fn serve(
    http: &http1::Builder,
    socket: Socket,
    router: Router,
    stop: CancellationToken,
) -> impl Future<Output = ()> + use<> {
    let (hand_over, mut handed_over) = oneshot::channel::<Response>();
    let hand_over = Arc::new(Mutex::new(Some(hand_over)));
    let router = TowerToHyperService::new(router);
    let service = service_fn(move |request| {
        let (reply, hand_over) = (router.call(request), hand_over.clone());
        async move {
            let Ok(reply) = reply.await;
            if reply.extensions().get::<IsEventStream>().is_none() {
                return Ok::<_, Infallible>(reply);
            }
            _ = hand_over
                .lock()
                .take()
                .map(|hand_over| hand_over.send(reply));
            future::pending().await
        }
    });
    let mut connection = http.serve_connection(TokioIo::new(socket), service);
    let requests = Box::pin(async move {
        let mut is_draining = false;
        loop {
            tokio::select! {
                _ = &mut connection => return None,
                Ok(reply) = &mut handed_over => {
                    return Some(Box::pin(write_stream(connection.into_parts().io.into_inner(), reply)));
                }
                () = stop.cancelled(), if !is_draining => {
                    is_draining = true;
                    Pin::new(&mut connection).graceful_shutdown();
                }
            }
        }
    });
    async move {
        if let Some(stream) = requests.await {
            _ = stream.await;
        }
    }
}

/// The body has no length and no chunks. A client drops an event that was cut short, so it needs neither.
fn write_stream(mut socket: Socket, reply: Response) -> impl Future<Output = std::io::Result<()>> {
    let head = head_of(reply.headers());
    let mut chunks = futures::stream::iter([Ok(head)]).chain(reply.into_body().into_data_stream());
    socket
        .as_mut()
        .set_timeout_pinned(Some(PATIENCE_WITH_STREAMS));
    async move {
        loop {
            let chunk = tokio::select! {
                chunk = chunks.next() => chunk,
                // A client has nothing more to say, so this is how its leaving shows.
                _ = socket.read_u8() => None,
            };
            match chunk {
                Some(Ok(chunk)) => {
                    Box::pin(timeout(LONGEST_WRITE, socket.write_all(&chunk))).await??
                }
                _ => return socket.shutdown().await,
            }
        }
    }
}

fn head_of(headers: &HeaderMap) -> Bytes {
    let mut head = b"HTTP/1.1 200 OK\r\n".to_vec();
    for (name, value) in headers {
        head.extend([name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    head.extend(b"\r\n");
    head.into()
}
