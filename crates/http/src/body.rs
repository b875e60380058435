//! Request bodies, bounded in size and in patience.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::{Body, BodyDataStream, HttpBody};
use axum::extract::Request;
use axum::http::StatusCode;
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, stream};
use hyper::body::{Frame, SizeHint};
use tokio::time::timeout;

use crate::{Problem, Result};

const MAX_SILENCE: Duration = Duration::from_secs(20);
const MAX_LINGER: Duration = Duration::from_secs(5);

/// The body, which ends in 413 past `limit` bytes and in 408 if the client goes quiet.
pub fn chunks(
    request: Request,
    (limit, rule): (u64, &'static str),
) -> Result<BoxStream<'static, Result<Bytes>>> {
    if request.body().size_hint().lower() > limit {
        return Err(Problem::too_large(rule));
    }
    let next = move |(mut body, room): (BodyDataStream, u64)| async move {
        let quiet =
            |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body stopped arriving");
        let Some(chunk) = timeout(MAX_SILENCE, body.next()).await.map_err(quiet)? else {
            return Ok(None);
        };
        let cut =
            |_| Problem::new(StatusCode::BAD_REQUEST, "incomplete_body", "the body was cut short");
        let chunk = chunk.map_err(cut)?;
        let room = room.checked_sub(chunk.len() as u64).ok_or_else(|| Problem::too_large(rule))?;
        Ok(Some((chunk, (body, room))))
    };
    Ok(stream::try_unfold((request.into_body().into_data_stream(), limit), next).boxed())
}

/// A body that is read on for a while after it has been refused.
///
/// Closing a socket with unread data resets it, and a client that is still sending then never
/// sees the reason.
pub struct Lingering(pub Body);

impl HttpBody for Lingering {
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

impl Drop for Lingering {
    fn drop(&mut self) {
        if !self.0.is_end_stream() {
            let mut rest = std::mem::take(&mut self.0).into_data_stream();
            let discard = async move { while let Some(Ok(_)) = rest.next().await {} };
            tokio::spawn(timeout(MAX_LINGER, discard));
        }
    }
}
