//! API keys and their scopes. A handler takes one of the extractors here to require a scope.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;

use anyhow::{Context, ensure};
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use governor::{DefaultDirectRateLimiter, Quota};
use serde::Serialize;
use sha2::{Digest, Sha256};
use strum::EnumString;
use tracing::warn;
use utoipa::ToSchema;

use crate::{Json, Problem, Result};

const MIN_KEY_BYTES: usize = 16;
const MAX_NAME_BYTES: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString, Serialize, ToSchema)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
enum Scope {
    Read,
    Write,
    Broadcast,
    Moderate,
    Admin,
}

/// What one key may do.
#[derive(Serialize, ToSchema)]
#[schema(as = Key)]
pub(crate) struct Grant {
    /// Null unless `--api-key-names` gives it one.
    name: Option<Arc<str>>,
    scopes: Vec<Scope>,
    #[serde(skip)]
    limiter: Option<DefaultDirectRateLimiter>,
}

/// Keys are looked up by their hash, so the time that takes says nothing about them.
pub(crate) struct Keys(HashMap<[u8; 32], Arc<Grant>>);

impl Keys {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let mut keys = HashMap::new();
        for (number, entry) in (1..).zip(text.split_whitespace()) {
            let (key, grant) = parse_entry(entry).with_context(|| format!("entry {number}"))?;
            let earlier = keys.insert(Sha256::digest(key).into(), Arc::new(grant));
            ensure!(earlier.is_none(), "entry {number} repeats a key");
        }
        ensure!(
            !keys.is_empty(),
            "configure at least one key, as KEY:SCOPE,SCOPE"
        );
        Ok(Self(keys))
    }

    /// Adds a key that may only read. If it is configured already, it keeps what it has.
    pub fn add_for_reading(&mut self, key: &str) -> anyhow::Result<()> {
        check_length(key)?;
        let grant = Grant {
            name: None,
            scopes: vec![Scope::Read],
            limiter: None,
        };
        self.0
            .entry(Sha256::digest(key).into())
            .or_insert(Arc::new(grant));
        Ok(())
    }

    /// Takes `KEY:NAME` entries. One for a key that has been removed stops no service from starting.
    pub fn name(&mut self, text: &str) -> anyhow::Result<()> {
        for (number, entry) in (1..).zip(text.split_whitespace()) {
            let named = entry
                .rsplit_once(':')
                .filter(|(_, name)| (1..=MAX_NAME_BYTES).contains(&name.len()));
            let (key, name) = named.with_context(|| {
                format!("entry {number}: write KEY:NAME, with a name of up to 64 bytes")
            })?;
            match self
                .0
                .get_mut::<[u8; 32]>(&Sha256::digest(key).into())
                .and_then(Arc::get_mut)
            {
                Some(grant) => grant.name = Some(name.into()),
                None => warn!(
                    entry = number,
                    "--api-key-names has a key that --api-keys lacks"
                ),
            }
        }
        Ok(())
    }

    pub fn admit(&self, headers: &HeaderMap) -> Result<Arc<Grant>> {
        let grant =
            bearer(headers).and_then(|key| self.0.get::<[u8; 32]>(&Sha256::digest(key).into()));
        let Some(grant) = grant else {
            let detail = "send `Authorization: Bearer KEY` with a configured key";
            return Err(Problem::new(
                StatusCode::UNAUTHORIZED,
                "unauthorized",
                detail,
            ));
        };
        if grant
            .limiter
            .as_ref()
            .is_some_and(|limiter| limiter.check().is_err())
        {
            let detail = "this key is over its rate limit: slow down";
            return Err(Problem::new(
                StatusCode::TOO_MANY_REQUESTS,
                "rate_limited",
                detail,
            ));
        }
        Ok(grant.clone())
    }
}

/// What follows `Authorization: Bearer`.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, credentials) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    scheme
        .eq_ignore_ascii_case("bearer")
        .then(|| credentials.trim())
}

impl Grant {
    /// For a request that a guard has let in. The guard has settled what it may do, and it is never more than this.
    pub(crate) fn of_an_end_user() -> Self {
        Self {
            name: None,
            scopes: vec![Scope::Read, Scope::Write],
            limiter: None,
        }
    }
}

fn check_length(key: &str) -> anyhow::Result<()> {
    ensure!(
        key.len() >= MIN_KEY_BYTES,
        "a key has at least {MIN_KEY_BYTES} characters"
    );
    Ok(())
}

/// No error quotes the entry, since any piece of it may be a key.
fn parse_entry(entry: &str) -> anyhow::Result<(&str, Grant)> {
    let (key, rest) = entry.rsplit_once(':').context("write KEY:SCOPE,SCOPE")?;
    check_length(key)?;
    let (scopes, rate) = rest
        .split_once('@')
        .map_or((rest, None), |(scopes, rate)| (scopes, Some(rate)));
    let scopes = scopes
        .split(',')
        .map(str::parse)
        .collect::<Result<_, _>>()
        .ok();
    let scopes = scopes.context("the scopes are read, write, broadcast, moderate and admin")?;
    let rate = rate.map(str::parse::<NonZeroU32>).transpose();
    let rate = rate.context("after @ comes a number of requests per second")?;
    let limiter = rate.map(|rate| DefaultDirectRateLimiter::direct(Quota::per_second(rate)));
    Ok((
        key,
        Grant {
            name: None,
            scopes,
            limiter,
        },
    ))
}

/// Describe the key that this is called with
#[utoipa::path(
    get, path = "/v1/key", security(("key" = [])),
    responses((status = 200, body = Grant, description = "For any valid key")),
)]
pub(crate) async fn get_key(Caller(grant): Caller) -> Json<Arc<Grant>> {
    Json(grant)
}

/// The request's key, whatever its scopes.
pub struct Caller(Arc<Grant>);

impl Caller {
    pub fn name(&self) -> Option<&str> {
        self.0.name.as_deref()
    }

    /// For a route that more than one scope may call, but that lets `admin` do more.
    pub fn is_admin(&self) -> bool {
        self.0.scopes.contains(&Scope::Admin)
    }

    /// For a route that changes something, and whose reply could show what is stored.
    pub fn may_read(&self) -> bool {
        self.0.scopes.contains(&Scope::Read)
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        let grant = parts.extensions.get().cloned();
        grant
            .map(Self)
            .ok_or_else(|| Problem::internal("the request has no key"))
    }
}

macro_rules! extractors {
    ($($(#[$doc:meta])* $name:ident: $needs:literal = $scopes:pat,)*) => {$(
        $(#[$doc])*
        pub struct $name;

        impl<S: Sync> FromRequestParts<S> for $name {
            type Rejection = Problem;

            async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
                let grant = parts.extensions.get::<Arc<Grant>>();
                if grant.is_some_and(|grant| grant.scopes.iter().any(|scope| matches!(scope, $scopes))) {
                    return Ok(Self);
                }
                let detail = concat!("use a key with the scope ", $needs);
                Err(Problem::forbidden(detail))
            }
        }
    )*};
}
extractors! {
    Read: "`read`" = Scope::Read,
    Write: "`write`" = Scope::Write,
    Broadcast: "`broadcast`" = Scope::Broadcast,
    Moderate: "`moderate`" = Scope::Moderate,
    Admin: "`admin`" = Scope::Admin,
    /// Take a [`Caller`] as well, to learn which of the two it is.
    AdminOrModerate: "`admin` or `moderate`" = Scope::Admin | Scope::Moderate,
    /// Whoever may suspend an account may also see its state.
    ReadOrModerate: "`read` or `moderate`" = Scope::Read | Scope::Moderate,
    /// Whoever may start an erasure may also watch it.
    ReadOrAdmin: "`read` or `admin`" = Scope::Read | Scope::Admin,
    /// Whoever may start a broadcast may also watch it.
    ReadOrBroadcast: "`read` or `broadcast`" = Scope::Read | Scope::Broadcast,
    /// A product's backend names the recipients of a triggered send, and so may whoever made it.
    WriteOrBroadcast: "`write` or `broadcast`" = Scope::Write | Scope::Broadcast,
}
