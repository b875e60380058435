//! Calling a service over HTTP.

use reqwest::RequestBuilder;
use reqwest::header::HeaderMap;
use serde_json::Value;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub url: String,
    pub(crate) key: String,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Client {
    pub fn new(url: &str, key: &str) -> Self {
        // Loading the system's certificates would take longer than most tests' requests.
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .build()
            .unwrap();
        Self {
            http,
            url: url.to_owned(),
            key: key.to_owned(),
        }
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self {
            key: key.to_owned(),
            ..self.clone()
        }
    }

    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let url = format!("{}{path}", self.url);
        self.http
            .request(method.parse().unwrap(), url)
            .bearer_auth(&self.key)
    }

    pub async fn call(&self, method: &str, path: &str) -> Reply {
        Reply::to(self.request(method, path)).await
    }

    pub async fn send(&self, method: &str, path: &str, body: &Value) -> Reply {
        Reply::to(self.request(method, path).json(body)).await
    }

    pub async fn get(&self, path: &str) -> Reply {
        self.call("GET", path).await
    }

    pub async fn post(&self, path: &str, body: &Value) -> Reply {
        self.send("POST", path, body).await
    }

    pub async fn post_keyed(&self, path: &str, key: &str, body: &Value) -> Reply {
        Reply::to(
            self.request("POST", path)
                .header("Idempotency-Key", key)
                .json(body),
        )
        .await
    }

    /// Repeats a request for as long as it gets 503.
    pub async fn insist(&self, request: impl Fn(&Self) -> RequestBuilder) -> Reply {
        let answer = async || Some(Reply::to(request(self)).await).filter(|it| it.status != 503);
        crate::eventually("an answer", answer).await
    }

    pub async fn post_csv(&self, path: &str, file: impl Into<reqwest::Body>) -> Reply {
        Reply::to(
            self.request("POST", path)
                .header("Content-Type", "text/csv")
                .body(file),
        )
        .await
    }
}

impl Reply {
    pub async fn to(request: RequestBuilder) -> Self {
        Self::try_to(request).await.unwrap()
    }

    pub async fn try_to(request: RequestBuilder) -> reqwest::Result<Self> {
        let response = request.send().await?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Self {
            status,
            headers,
            text: response.text().await?,
        })
    }

    /// Asserts the status, and returns the JSON body, or null if there is none.
    #[track_caller]
    pub fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{:.500}", self.text);
        if self.text.is_empty() {
            Value::Null
        } else {
            serde_json::from_str(&self.text).unwrap()
        }
    }

    /// Asserts a well-formed problem with this status and code, and returns it.
    #[track_caller]
    pub fn problem(&self, status: u16, code: &str) -> Value {
        let problem = self.expect(status);
        assert_eq!(self.headers["content-type"], "application/problem+json");
        assert_eq!(
            (&problem["status"], &problem["code"]),
            (&status.into(), &code.into()),
            "{problem}"
        );
        assert_eq!(
            self.headers.contains_key("retry-after"),
            matches!(status, 429 | 503)
        );
        problem
    }
}
