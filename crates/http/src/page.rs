//! Pages, and the opaque cursors between them.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use fanfare_model::Invalid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

#[derive(Debug, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct PageQuery {
    /// 50 by default.
    #[param(minimum = 1, maximum = 200)]
    pub limit: Option<usize>,
    /// The previous page's `next_cursor`.
    pub cursor: Option<String>,
}

impl PageQuery {
    pub fn limit(&self) -> Result<usize, Invalid> {
        limit(self.limit, 50, 200)
    }

    /// Where the previous page ended.
    pub fn after<K: DeserializeOwned>(&self) -> Result<Option<K>, Invalid> {
        let refusal = || Invalid::field("cursor", "pass a next_cursor of this list unchanged");
        self.cursor.as_deref().map(|cursor| decode(cursor).ok_or_else(refusal)).transpose()
    }
}

/// One page of a list.
#[derive(Debug, Serialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
}

/// Cuts up to `limit + 1` rows down to a page, and gives the next cursor if there was one more.
pub fn cut<T, K: Serialize>(
    rows: &mut Vec<T>,
    limit: usize,
    key: impl Fn(&T) -> K,
) -> Option<String> {
    let more = rows.len() > limit;
    rows.truncate(limit);
    rows.last().filter(|_| more).map(|last| encode(&key(last)))
}

pub fn limit(asked: Option<usize>, default: usize, max: usize) -> Result<usize, Invalid> {
    Some(asked.unwrap_or(default))
        .filter(|limit| (1..=max).contains(limit))
        .ok_or_else(|| Invalid::field("limit", format_args!("limit is from 1 to {max}")))
}

pub fn encode(key: &impl Serialize) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(fanfare_model::json::to_vec(key))
}

pub fn decode<K: DeserializeOwned>(cursor: &str) -> Option<K> {
    serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(cursor).ok()?).ok()
}
