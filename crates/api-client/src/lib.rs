//! Calling a service's API for an operator, with errors that are fit for a terminal.
//!
//! It knows no route.

use std::time::Duration;

use anyhow::Context;
use fanfare_runtime::Secret;
use reqwest::{Method, RequestBuilder, Response, StatusCode, Url};
use serde::Deserialize;
use serde::de::DeserializeOwned;

const NOT_OURS: &str = "the reply is not Fanfare's";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub struct Client {
    http: reqwest::Client,
    url: Url,
    key: Secret,
}

/// The service answered with a problem.
#[derive(Debug, thiserror::Error)]
#[error("{detail} ({status})")]
pub struct Refused {
    pub status: StatusCode,
    pub detail: String,
}

#[derive(Deserialize)]
struct Problem {
    field: Option<String>,
    detail: String,
}

impl Client {
    pub fn new(url: Url, key: Secret) -> anyhow::Result<Self> {
        let http = reqwest::Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .build()?;
        Ok(Self { http, url, key })
    }

    /// `path` has the segments after `/v1`, which may hold any text.
    pub fn request(&self, method: Method, path: &[&str]) -> anyhow::Result<RequestBuilder> {
        let mut url = self.url.clone();
        url.path_segments_mut()
            .ok()
            .context("the service's address must begin with http")?
            .pop_if_empty()
            .push("v1")
            .extend(path);
        Ok(self
            .http
            .request(method, url)
            .bearer_auth(self.key.expose()))
    }
}

/// The body of a successful reply.
pub async fn call<T: DeserializeOwned>(request: RequestBuilder) -> anyhow::Result<T> {
    open(request).await?.json().await.context(NOT_OURS)
}

/// A successful reply, whose body is yet to be read.
pub async fn open(request: RequestBuilder) -> anyhow::Result<Response> {
    let response = request
        .send()
        .await
        .map_err(without_query)
        .context("cannot reach the service")?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let detail = match response.json().await {
        Ok(Problem {
            field: Some(field),
            detail,
        }) => escape(&format!("{field}: {detail}")),
        Ok(Problem { detail, .. }) => escape(&detail),
        Err(_) => NOT_OURS.to_owned(),
    };
    Err(Refused { status, detail }.into())
}

/// The text as one line, with nothing in it that a terminal would act on.
pub fn escape(text: &str) -> String {
    let escape = |character: char| {
        if character.is_control() {
            character.escape_default().to_string()
        } else {
            character.to_string()
        }
    };
    text.chars().map(escape).collect()
}

/// A query can hold hundreds of ids, which would bury the cause.
fn without_query(mut error: reqwest::Error) -> reqwest::Error {
    if let Some(url) = error.url_mut() {
        url.set_query(None);
    }
    error
}
