//! CSV bodies, streamed and read as people really save them. Every CSV route goes through here.

mod layout;
mod lines;
mod quotes;
mod reader;
#[cfg(test)]
mod tests;

use std::time::Duration;

use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use bytes::Bytes;
use fanfare_model::Invalid;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use serde::Serialize;
use tokio::sync::{Semaphore, SemaphorePermit, mpsc};
use tokio::time::{Instant, timeout};
use tokio_util::io::{StreamReader, SyncIoBridge};
use utoipa::ToSchema;

pub use self::layout::{Column, Columns, Header};
pub use self::reader::Row;
use crate::{Admission, Problem, Result, body};

const MAX_BYTES: (u64, &str) = (2 << 30, "an uploaded file has at most 2 GiB");
const MAX_DURATION: Duration = Duration::from_hours(3);
const MAX_WAIT_FOR_TURN: Duration = Duration::from_secs(20);

/// Each upload holds a thread and some megabytes.
static TURNS: Semaphore = Semaphore::const_new(4);

/// The reply to an import.
#[derive(Debug, Serialize, ToSchema)]
pub struct Imported {
    /// Valid rows, whether or not they changed anything.
    pub imported: u64,
}

/// A request's body, not yet read.
pub struct Upload {
    chunks: BoxStream<'static, Result<Bytes>>,
    turn: SemaphorePermit<'static>,
}

impl<S: Sync> FromRequest<S> for Upload {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let admission = request.extensions().get::<Admission>().cloned();
        let chunks = body::chunks(request, MAX_BYTES)?;
        let Ok(Ok(turn)) = timeout(MAX_WAIT_FOR_TURN, TURNS.acquire()).await else {
            return Err(Problem::overloaded("too many uploads are in progress"));
        };
        admission.iter().for_each(Admission::lift_limits);
        Ok(Self { chunks, turn })
    }
}

impl Upload {
    /// Finds the header, lets `prepare` choose its columns, and parses each row with the result.
    pub fn rows<T, P>(
        self,
        columns: Columns,
        prepare: impl FnOnce(&Header) -> Result<P, Invalid> + Send + 'static,
    ) -> Rows<T>
    where
        T: Send + 'static,
        P: FnMut(&Row) -> Result<T, Invalid>,
    {
        let deadline = Instant::now() + MAX_DURATION;
        let chunks = self.chunks.map(move |chunk| match chunk {
            Ok(_) if Instant::now() > deadline => {
                Err(Problem::new(StatusCode::REQUEST_TIMEOUT, "timeout", "an upload has 3 hours"))
            }
            chunk => chunk,
        });
        let input = SyncIoBridge::new(StreamReader::new(chunks.map_err(lines::carry)));
        let (sender, batches) = mpsc::channel(2);
        tokio::task::spawn_blocking(move || {
            let emit = |batch| sender.blocking_send(Ok(Some(batch))).is_ok();
            let end = reader::read(input, &columns, prepare, emit);
            _ = sender.blocking_send(end.map(|()| None));
        });
        Rows { batches, _turn: self.turn }
    }
}

/// The parsed rows of an upload.
pub struct Rows<T> {
    batches: mpsc::Receiver<Result<Option<Vec<T>>>>,
    _turn: SemaphorePermit<'static>,
}

impl<T> Rows<T> {
    /// The next few thousand rows, or `None` once the whole file has been read.
    pub async fn next(&mut self) -> Result<Option<Vec<T>>> {
        self.batches.recv().await.unwrap_or_else(|| Err(Problem::internal("the CSV reader died")))
    }
}
