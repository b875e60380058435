//! The secrets that Fanfare shares with a product's backend.

use anyhow::{Context, ensure};
use fanfare_runtime::Secret;
use jsonwebtoken::{DecodingKey, EncodingKey, Header};
use serde::Serialize;

use crate::Claims;

const MIN_BYTES: usize = 32;

pub struct Secrets<'a>(Vec<&'a str>);

impl<'a> Secrets<'a> {
    pub fn parse(setting: &'a Secret) -> anyhow::Result<Self> {
        let secrets = Vec::from_iter(setting.expose().split_whitespace());
        ensure!(
            !secrets.is_empty() && secrets.iter().all(|secret| secret.len() >= MIN_BYTES),
            "--token-secrets: each secret has at least {MIN_BYTES} bytes"
        );
        Ok(Self(secrets))
    }

    /// With the first secret.
    pub fn sign(&self, claims: Claims<u64>, audience: &str) -> anyhow::Result<String> {
        #[derive(Serialize)]
        struct Addressed<'a> {
            aud: &'a str,
            #[serde(flatten)]
            claims: Claims<u64>,
        }
        let secret = self.0.first().context("there is no secret")?;
        let key = EncodingKey::from_secret(secret.as_bytes())?;
        let claims = Addressed {
            aud: audience,
            claims,
        };
        Ok(jsonwebtoken::encode(&Header::default(), &claims, &key)?)
    }

    pub(crate) fn keys(&self) -> jsonwebtoken::errors::Result<Vec<DecodingKey>> {
        let key = |secret: &&str| DecodingKey::from_secret(secret.as_bytes());
        self.0.iter().map(key).collect()
    }
}
