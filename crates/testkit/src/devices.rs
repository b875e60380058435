//! What a device has: a token, and a stream of events.

use jsonwebtoken::{EncodingKey, Header, get_current_timestamp};
use reqwest::{RequestBuilder, Response};
use serde_json::{Value, json};

/// Set `FANFARE_TOKEN_SECRETS` to this, and dm-api gets a device port.
pub const TOKEN_SECRET: &str = "a-secret-that-is-only-for-the-tests";

/// Those of a good token that may send, and lasts an hour.
pub fn claims(user: u64) -> Value {
    let now = get_current_timestamp();
    json!({"sub": user.to_string(), "aud": "fanfare", "iat": now, "exp": now + 3600, "scope": "inbox send"})
}

pub fn sign(claims: &Value, secret: impl AsRef<[u8]>) -> String {
    let key = EncodingKey::from_secret(secret.as_ref()).unwrap();
    jsonwebtoken::encode(&Header::default(), claims, &key).unwrap()
}

pub fn token(user: u64) -> String {
    sign(&claims(user), TOKEN_SECRET)
}

#[derive(Debug, Default)]
pub struct Event {
    pub name: String,
    pub id: Option<String>,
    pub data: Value,
}

/// Hangs up when dropped.
pub struct Events {
    reply: Response,
    unread: Vec<u8>,
}

impl Events {
    /// The error is the status of a refusal, or `None` if there was no reply.
    pub async fn open(request: RequestBuilder) -> Result<Self, Option<u16>> {
        let reply = request.send().await.or(Err(None))?;
        match reply.status().as_u16() {
            200 => Ok(Self {
                reply,
                unread: Vec::new(),
            }),
            status => Err(Some(status)),
        }
    }

    /// Gives `None` once the stream has ended or been cut. It skips comments, and is safe to cancel.
    pub async fn next(&mut self) -> Option<Event> {
        loop {
            let Some(end) = self.unread.windows(2).position(|pair| pair == b"\n\n") else {
                self.unread.extend(self.reply.chunk().await.ok()??);
                continue;
            };
            let text = String::from_utf8(self.unread.drain(..end + 2).collect()).unwrap();
            let field = |name| text.lines().find_map(|line| line.strip_prefix(name));
            if let Some(data) = field("data: ") {
                return Some(Event {
                    name: field("event: ").unwrap().to_owned(),
                    id: field("id: ").map(str::to_owned),
                    data: data.parse().unwrap(),
                });
            }
        }
    }
}
