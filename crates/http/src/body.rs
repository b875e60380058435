//! Bodies, bounded in size, in memory and in patience.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::Response;
use bytes::Bytes;
use fanfare_runtime::Overloaded;
use fanfare_runtime::memory::{self, Share};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt, stream};
use hyper::body::{Frame, SizeHint};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::{Problem, Result};

const MAX_SILENCE: Duration = Duration::from_secs(20);
const MAX_LINGER: Duration = Duration::from_secs(5);
/// A reply up to this size fits in the socket's own buffer, so it is never waited for.
const SENT_AT_ONCE: u64 = 16 << 10;
const MAX_GATHERED: usize = 8 << 20;

/// The body, which ends in 413 past `limit` bytes and in 408 if the client goes quiet.
pub fn chunks(
    request: Request,
    (limit, rule): (u64, &'static str),
) -> Result<BoxStream<'static, Result<Bytes>>> {
    if request.body().size_hint().lower() > limit {
        return Err(Problem::too_large(rule));
    }
    let next = move |(mut body, room): (BodyDataStream, u64)| async move {
        let quiet = |_| {
            Problem::new(
                StatusCode::REQUEST_TIMEOUT,
                "timeout",
                "the body stopped arriving",
            )
        };
        let Some(chunk) = timeout(MAX_SILENCE, body.next()).await.map_err(quiet)? else {
            return Ok(None);
        };
        let cut = |_| {
            Problem::new(
                StatusCode::BAD_REQUEST,
                "incomplete_body",
                "the body was cut short",
            )
        };
        let chunk = chunk.map_err(cut)?;
        let room = room
            .checked_sub(chunk.len() as u64)
            .ok_or_else(|| Problem::too_large(rule))?;
        Ok(Some((chunk, (body, room))))
    };
    Ok(stream::try_unfold((request.into_body().into_data_stream(), limit), next).boxed())
}

/// All of the body. Its request's share of memory pays for it, and for a parsed copy.
pub async fn whole(request: Request, limit: (u64, &'static str)) -> Result<Vec<u8>> {
    let mut chunks = chunks(request, limit)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.try_next().await? {
        memory::reserve(chunk.len()).map_err(no_room)?;
        bytes.extend_from_slice(&chunk);
    }
    memory::reserve(bytes.len()).map_err(no_room)?;
    Ok(bytes)
}

/// For HTTP/1.0, where a reply of unknown length ends when its connection closes. One that was
/// cut off would look whole, so it is gathered first, and sent with its length.
pub async fn with_length(reply: Response) -> Result<Response> {
    if reply.body().size_hint().exact().is_some() {
        return Ok(reply);
    }
    let (head, body) = reply.into_parts();
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.try_next().await.map_err(Problem::unavailable)? {
        if bytes.len() + chunk.len() > MAX_GATHERED {
            let detail =
                "a download of more than 8 MiB needs HTTP/1.1, from every proxy on its way too";
            return Err(Problem::new(
                StatusCode::UPGRADE_REQUIRED,
                "needs_http_1_1",
                detail,
            ));
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(Response::from_parts(head, bytes.into()))
}

/// Marks a reply whose bytes all requests share, and which so takes no memory of its own.
#[derive(Clone)]
pub struct IsShared;

struct Held {
    bytes: Bytes,
    _share: Arc<Share>,
    _of_its_user: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Keeps their size in `share`, and in the room that their user has, until they are dropped.
pub fn hold(bytes: Bytes, share: Arc<Share>, users_room: Option<Arc<Semaphore>>) -> Result<Bytes> {
    let size = u32::try_from(bytes.len()).unwrap_or(u32::MAX);
    let taken = users_room
        .map(|room| room.try_acquire_many_owned(size))
        .transpose();
    let taken = taken.map_err(|_| Problem::overloaded("this user has too many unread replies"))?;
    share.resize(bytes.len()).map_err(no_room)?;
    Ok(Bytes::from_owner(Held {
        bytes,
        _share: share,
        _of_its_user: taken,
    }))
}

/// Holds a reply's size for as long as its client takes to read it.
pub async fn held_until_sent(
    reply: Response,
    share: Arc<Share>,
    users_room: Option<Arc<Semaphore>>,
) -> Result<Response> {
    let size = reply.body().size_hint().exact();
    if size.is_none_or(|size| size <= SENT_AT_ONCE)
        || reply.extensions().get::<IsShared>().is_some()
    {
        return Ok(reply);
    }
    let (head, body) = reply.into_parts();
    let bytes = axum::body::to_bytes(body, usize::MAX)
        .await
        .map_err(Problem::internal)?;
    Ok(Response::from_parts(
        head,
        hold(bytes, share, users_room)?.into(),
    ))
}

fn no_room(_: Overloaded) -> Problem {
    Problem::overloaded("too many bytes are in flight")
}

/// A body that is read on for a while after it has been refused.
///
/// Closing a socket with unread data resets it, and a client that is still sending then never
/// sees the reason.
pub struct LingeringBody(pub Body);

impl HttpBody for LingeringBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        Pin::new(&mut self.0).poll_frame(context)
    }

    fn size_hint(&self) -> SizeHint {
        self.0.size_hint()
    }
}

impl Drop for LingeringBody {
    fn drop(&mut self) {
        if !self.0.is_end_stream() {
            let mut rest = std::mem::take(&mut self.0).into_data_stream();
            let discard = async move { while let Some(Ok(_)) = rest.next().await {} };
            tokio::spawn(timeout(MAX_LINGER, discard));
        }
    }
}
