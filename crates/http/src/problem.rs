//! Errors, as `application/problem+json`.

use std::fmt::Display;

use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use fanfare_model::messaging::Audience;
use fanfare_model::{Fault, IdempotencyKey, Invalid, json};
use fanfare_runtime::is_news;
use serde::Serialize;
use tracing::{error, warn};
use utoipa::ToSchema;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// Why a request was refused.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Problem {
    status: u16,
    title: &'static str,
    /// Stable, for programs to act on. More codes may be added.
    code: &'static str,
    /// What to change.
    detail: String,
    /// The field at fault, such as `parts[0].url`.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
    /// Trying again within the hour is unlikely to help.
    #[serde(skip)]
    lasts: bool,
}

#[derive(Clone, Copy)]
struct Code(&'static str);

impl Problem {
    pub fn new(status: StatusCode, code: &'static str, detail: impl Display) -> Self {
        let title = status.canonical_reason().unwrap_or_default();
        Self {
            status: status.as_u16(),
            title,
            code,
            detail: detail.to_string(),
            field: None,
            lasts: false,
        }
    }

    pub fn is_callers_fault(&self) -> bool {
        self.status < 500
    }

    /// The code of the problem that a reply has, if it has one.
    pub fn code_of(reply: &Response) -> Option<&'static str> {
        reply.extensions().get().map(|&Code(code)| code)
    }

    pub fn forbidden(detail: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", detail)
    }

    pub fn not_found(detail: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", detail)
    }

    pub fn conflict(code: &'static str, detail: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, code, detail)
    }

    pub fn too_large(detail: impl Display) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", detail)
    }

    pub fn overloaded(what: impl Display) -> Self {
        let detail = format_args!("{what}: try again shortly");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "overloaded", detail)
    }

    /// A dependency failed. The cause is logged once, and not shown to the caller.
    pub fn unavailable(cause: impl Display) -> Self {
        if is_news(&cause) {
            warn!(%cause, "a dependency is unavailable");
        }
        let detail = "a server that this needs did not answer, so a write may or may not have \
                      happened: repeat the request, with the same Idempotency-Key if it had one";
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", detail)
    }

    pub fn internal(cause: impl Display) -> Self {
        error!(%cause, "a request failed");
        let detail = "Fanfare failed: give its operators this reply's X-Request-Id";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", detail)
    }
}

impl<E: Into<Fault>> From<E> for Problem {
    fn from(error: E) -> Self {
        match error.into() {
            Fault::Invalid(Invalid {
                code,
                detail,
                field,
            }) => {
                let status = match code {
                    json::MALFORMED => StatusCode::BAD_REQUEST,
                    IdempotencyKey::CONFLICT => StatusCode::CONFLICT,
                    Audience::FOLLOWERS_UNAVAILABLE => StatusCode::SERVICE_UNAVAILABLE,
                    _ => StatusCode::UNPROCESSABLE_ENTITY,
                };
                Self {
                    field,
                    ..Self::new(status, code, detail)
                }
            }
            Fault::NotFound(detail) => Self::not_found(detail),
            Fault::Forbidden { code, detail } => Self::new(StatusCode::FORBIDDEN, code, detail),
            Fault::DailyLimit { code, detail } => Self {
                lasts: true,
                ..Self::new(StatusCode::TOO_MANY_REQUESTS, code, detail)
            },
            Fault::Conflict { code, detail } => Self::conflict(code, detail),
            Fault::Stale(detail) => {
                Self::new(StatusCode::PRECONDITION_FAILED, "changed_meanwhile", detail)
            }
            Fault::Overloaded(what) => Self::overloaded(what),
            Fault::Unavailable(cause) => Self::unavailable(cause),
            Fault::Internal(cause) => Self::internal(cause),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let content_type = [(header::CONTENT_TYPE, "application/problem+json")];
        let mut response = (status, content_type, json::to_vec(&self)).into_response();
        response.extensions_mut().insert(Code(self.code));
        let (name, value) = match status {
            StatusCode::UNAUTHORIZED => (header::WWW_AUTHENTICATE, "Bearer"),
            _ if self.lasts => (header::RETRY_AFTER, "3600"),
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => {
                (header::RETRY_AFTER, "1")
            }
            _ => return response,
        };
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
        response
    }
}
