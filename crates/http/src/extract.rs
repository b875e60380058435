//! Extractors that refuse with a [`Problem`] and name the field at fault.

use std::str::FromStr;

use axum::extract::rejection::PathRejection;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use fanfare_model::{IdempotencyKey, Invalid, json};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Problem, Result, body};

const JSON_LIMIT: (u64, &str) = (json::MAX_BYTES as u64, "a JSON body has at most 4 MiB");

/// A JSON body of up to 4 MiB, in a request or a reply.
pub struct Json<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for Json<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        Ok(Self(json::parse(&body::whole(request, JSON_LIMIT).await?)?))
    }
}

/// A JSON body that may be left out, and then reads as `{}`.
pub struct OptionalJson<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for OptionalJson<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let body = body::whole(request, JSON_LIMIT).await?;
        Ok(Self(json::parse(if body.is_empty() {
            b"{}"
        } else {
            &body
        })?))
    }
}

/// A JSON body, if it is one of this shape. Any other body is ignored, and not refused.
pub struct MaybeJson<T>(pub Option<T>);

impl<S: Sync, T: DeserializeOwned> FromRequest<S> for MaybeJson<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, _: &S) -> Result<Self> {
        let body = body::whole(request, JSON_LIMIT).await?;
        Ok(Self(
            body.trim_ascii_start()
                .starts_with(b"{")
                .then(|| json::parse(&body).ok())
                .flatten(),
        ))
    }
}

impl<T: Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        (
            [(header::CONTENT_TYPE, "application/json")],
            json::to_vec(&self.0),
        )
            .into_response()
    }
}

/// Path parameters.
pub struct Path<T>(pub T);

impl<S: Send + Sync, T: DeserializeOwned + Send> FromRequestParts<S> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        match axum::extract::Path::from_request_parts(parts, state).await {
            Ok(axum::extract::Path(value)) => Ok(Self(value)),
            Err(PathRejection::FailedToDeserializePathParams(error)) => {
                Err(Invalid::new(error.kind()).into())
            }
            Err(error) => Err(Problem::internal(error)),
        }
    }
}

/// An opaque id from a path. Callers know no format, so one that is malformed is just not found.
pub fn opaque<T: FromStr<Err = Invalid>>(id: &str) -> Result<T> {
    id.parse().map_err(Problem::not_found)
}

/// Query parameters. One with an empty value is absent.
pub struct Query<T>(pub T);

impl<S: Sync, T: DeserializeOwned> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let pairs = parts.uri.query().unwrap_or_default().split('&');
        let given = pairs.filter(|pair| {
            pair.split_once('=')
                .is_none_or(|(_, value)| !value.is_empty())
        });
        let given = given.collect::<Vec<_>>().join("&");
        let query = serde_urlencoded::Deserializer::new(form_urlencoded::parse(given.as_bytes()));
        let parsed = serde_path_to_error::deserialize(query);
        Ok(Self(parsed.map_err(|error| {
            json::blame(error.path(), error.inner())
        })?))
    }
}

/// The optional `Idempotency-Key` header.
pub struct Idempotency(pub Option<IdempotencyKey>);

impl Idempotency {
    const HEADER: &str = "Idempotency-Key";

    /// Refuses a key in the body, where only a Kafka record has it.
    pub fn refuse_in_body(key: &Option<IdempotencyKey>) -> Result<(), Invalid> {
        let detail = "unknown field: over HTTP, send the key in the Idempotency-Key header";
        key.as_ref()
            .map_or(Ok(()), |_| Err(Invalid::field("idempotency_key", detail)))
    }
}

impl<S: Sync> FromRequestParts<S> for Idempotency {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let Some(value) = parts.headers.get(Self::HEADER) else {
            return Ok(Self(None));
        };
        let key = String::from_utf8(value.as_bytes().to_vec()).map_err(Invalid::new);
        let key = key.and_then(IdempotencyKey::try_from);
        Ok(Self(Some(
            key.map_err(|error| Invalid::field(Self::HEADER, error))?,
        )))
    }
}
