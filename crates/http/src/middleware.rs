//! What happens around every request: its id, key, limits, metrics and log line.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequestParts, MatchedPath, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, Version};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use fanfare_runtime::memory::Budget;
use futures::future::BoxFuture;
use metrics::{counter, histogram};
use parking_lot::Mutex;
use scopeguard::{ScopeGuard, guard_on_success};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_util::task::TaskTracker;
use tracing::{Instrument, debug, info_span};

use crate::auth::{Grant, Keys};
use crate::body::{self, LingeringBody};
use crate::connection::IsEventStream;
use crate::{Problem, Result};

const REQUEST_ID: &str = "x-request-id";
/// Pages, which hold no data. A route under these would have no key to take its scope from.
const NEEDS_NO_KEY: [&str; 3] = ["console", "docs", "openapi.json"];
const GUARDED_BODY_LIMIT: (u64, &str) = (128 << 10, "a body has at most 128 KiB here");
const METHODS: [&str; 6] = ["GET", "POST", "PUT", "DELETE", "PATCH", "HEAD"];

pub(crate) struct Gate {
    pub entrance: Entrance,
    pub admissions: Arc<Semaphore>,
    pub memory: Arc<Budget>,
    pub timeout: Duration,
    /// Writes whose callers have hung up.
    pub abandoned: TaskTracker,
}

pub(crate) enum Entrance {
    Keys(Keys),
    Guarded(Arc<dyn Guard>, Arc<Grant>),
}

/// Decides who gets in at a port that faces the internet.
pub trait Guard: Send + Sync + 'static {
    fn admit<'a>(&'a self, request: &'a mut Parts) -> BoxFuture<'a, Result<Pass>>;
}

/// What a request has of its user's own limits.
pub struct Pass {
    /// Among the requests that they may have in progress.
    pub place: OwnedSemaphorePermit,
    /// A permit for each byte of replies that they may leave unread.
    pub room: Arc<Semaphore>,
}

impl Entrance {
    async fn let_in(
        &self,
        mut request: Request,
        patience: Duration,
    ) -> Result<(Request, Option<Pass>)> {
        let first_segment = request.uri().path().split('/').nth(1).unwrap_or_default();
        match self {
            _ if NEEDS_NO_KEY.contains(&first_segment) => Ok((request, None)),
            Self::Keys(keys) => {
                let grant = keys.admit(request.headers())?;
                request.extensions_mut().insert(grant);
                Ok((request, None))
            }
            Self::Guarded(guard, grant) => {
                // The body is read before the request takes a place, so that slow senders hold none.
                let enter = async {
                    let (mut head, body) = request.into_parts();
                    let pass = guard.admit(&mut head).await?;
                    head.extensions.insert(grant.clone());
                    let body = body::whole(Request::new(body), GUARDED_BODY_LIMIT).await?;
                    Ok((Request::from_parts(head, body.into()), Some(pass)))
                };
                let late = Problem::new(
                    StatusCode::REQUEST_TIMEOUT,
                    "timeout",
                    "the request took too long to arrive",
                );
                Box::pin(timeout(patience, enter))
                    .await
                    .unwrap_or(Err(late))
            }
        }
    }

    /// The names of its counter and its histogram. Strangers' requests must not set off the backend's alerts.
    fn metrics(&self) -> [&'static str; 2] {
        match self {
            Self::Keys(_) => [
                "fanfare_http_requests_total",
                "fanfare_http_request_seconds",
            ],
            Self::Guarded(..) => [
                "fanfare_device_requests_total",
                "fanfare_device_request_seconds",
            ],
        }
    }
}

type Places = (OwnedSemaphorePermit, Option<OwnedSemaphorePermit>);

/// A request's place under `--max-requests` and `--request-timeout`.
#[derive(Clone)]
pub struct Admission {
    places: Arc<Mutex<Option<Places>>>,
    memory: Arc<Budget>,
    users_room: Option<Arc<Semaphore>>,
}

impl Admission {
    /// Frees the request from both limits. For long work that has limits of its own.
    pub fn lift_limits(&self) {
        self.places.lock().take();
    }

    /// For one piece of a reply that goes on. The port's memory pays for making it, and for it until it is sent.
    pub async fn pay_for(&self, make: impl Future<Output = Result<Bytes>>) -> Result<Bytes> {
        let share = self.memory.share_that_can_wait();
        body::hold(
            share.clone().pay_for(make).await?,
            share,
            self.users_room.clone(),
        )
    }

    fn has_limits(&self) -> bool {
        self.places.lock().is_some()
    }
}

impl<S: Sync> FromRequestParts<S> for Admission {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        parts
            .extensions
            .get()
            .cloned()
            .ok_or_else(|| Problem::internal("the request has no admission"))
    }
}

pub(crate) async fn handle(
    State(gate): State<Arc<Gate>>,
    request: Request,
    next: Next,
) -> Response {
    let started = Instant::now();
    let id = request_id(&request);
    // Labels come from fixed sets, never from what the client wrote.
    let method = method_label(request.method());
    let matched = request.extensions().get::<MatchedPath>();
    let route: Arc<str> = matched.map_or("unmatched", MatchedPath::as_str).into();
    let span = info_span!(
        "request",
        request_id = id.to_str().unwrap_or_default(),
        method,
        route = &*route
    );

    let mut response = admit(&gate, request, next)
        .instrument(span.clone())
        .await
        .into_response();

    let status = response.status();
    let elapsed = started.elapsed();
    let millis = elapsed.as_millis() as u64;
    debug!(parent: &span, status = status.as_u16(), millis, "replied");
    let status = status.as_str().to_owned();
    let [requests, seconds] = gate.entrance.metrics();
    counter!(requests, "method" => method, "route" => route.clone(), "status" => status)
        .increment(1);
    histogram!(seconds, "method" => method, "route" => route).record(elapsed);
    response.headers_mut().insert(REQUEST_ID, id);
    response
}

async fn admit(gate: &Gate, mut request: Request, next: Next) -> Result<Response> {
    if !request.body().is_end_stream() {
        request = request.map(|body| Body::new(LingeringBody(body)));
    }
    let share = gate.memory.share();
    let entering = gate.entrance.let_in(request, gate.timeout);
    let (mut request, pass) = share.clone().pay_for(entering).await?;
    let (users_place, users_room) = pass.map(|pass| (pass.place, pass.room)).unzip();
    let permit = gate.admissions.clone().try_acquire_owned();
    let permit = permit.map_err(|_| Problem::overloaded("too many requests are in progress"))?;
    let admission = Admission {
        places: Arc::new(Mutex::new(Some((permit, users_place)))),
        memory: gate.memory.clone(),
        users_room,
    };
    request.extensions_mut().insert(admission.clone());

    let is_read = request.method().is_safe();
    let is_old_http = request.version() < Version::HTTP_11;
    let work = share.clone().pay_for(next.run(request));
    let work = within(gate.timeout, admission.clone(), work);
    if is_read {
        let reply = match work.await? {
            reply if reply.extensions().get::<IsEventStream>().is_some() => return Ok(reply),
            reply if is_old_http => body::with_length(reply).await?,
            reply => reply,
        };
        return body::held_until_sent(reply, share, admission.users_room).await;
    }
    // A write that stopped when its caller hung up could be stored, and never announced.
    let mut work = guard_on_success(Box::pin(work), |rest| {
        if admission.has_limits() {
            gate.abandoned.spawn(rest.in_current_span());
        }
    });
    let response = work.as_mut().await;
    drop(ScopeGuard::into_inner(work));
    response
}

async fn within(
    limit: Duration,
    admission: Admission,
    work: impl Future<Output = Response>,
) -> Result<Response> {
    let mut work = std::pin::pin!(work);
    if let Ok(response) = timeout(limit, &mut work).await {
        return Ok(response);
    }
    if admission.has_limits() {
        let detail = "this took too long, and a write may or may not have happened: repeat it";
        return Err(Problem::new(
            StatusCode::SERVICE_UNAVAILABLE,
            "timeout",
            detail,
        ));
    }
    Ok(work.await)
}

/// The caller's id if it is a plain token, or else a new one.
fn request_id(request: &Request) -> HeaderValue {
    let is_plain = |id: &&HeaderValue| {
        let plain = |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.:".contains(byte);
        (1..=128).contains(&id.len()) && id.as_bytes().iter().all(plain)
    };
    let given = request.headers().get(REQUEST_ID).filter(is_plain);
    given.cloned().unwrap_or_else(|| {
        let id = uuid::Uuid::new_v4().to_string();
        id.try_into().unwrap_or(HeaderValue::from_static("unknown"))
    })
}

fn method_label(method: &Method) -> &'static str {
    METHODS
        .into_iter()
        .find(|&known| method == known)
        .unwrap_or("OTHER")
}
