//! Checking a token's signature and audience.

use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use fanfare_model::Timestamp;
use fanfare_runtime::Secret;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use moka::sync::Cache;
use sha2::{Digest, Sha256};

use crate::key_set::KeySet;
use crate::{Claims, Refusal, Secrets, Token};

const ALGORITHMS: [Algorithm; 4] = [
    Algorithm::HS256,
    Algorithm::RS256,
    Algorithm::ES256,
    Algorithm::EdDSA,
];
const NOT_SIGNED: Refusal = Refusal::Invalid(
    "send `Authorization: Bearer TOKEN` with a JWT that a configured key has signed",
);
/// A key that has left the key set lets the tokens that it signed in for at most this much longer.
const REMEMBERED_FOR: Duration = Duration::from_mins(1);
const REMEMBERED_TOKENS: u64 = 50_000;

#[derive(Debug, Clone, clap::Args)]
pub struct TokenArgs {
    /// Secrets for tokens signed with HS256, of at least 32 bytes each and separated by white space, or `file:PATH`
    #[arg(long, env = "FANFARE_TOKEN_SECRETS", hide_env_values = true)]
    token_secrets: Option<Secret>,

    /// The public keys for tokens signed with RS256, ES256 or EdDSA
    #[arg(long, env = "FANFARE_TOKEN_JWKS_URL")]
    token_jwks_url: Option<reqwest::Url>,

    /// What a token's `aud` must be
    #[arg(long, env = "FANFARE_TOKEN_AUDIENCE", default_value = "fanfare")]
    token_audience: String,
}

pub struct Verifier {
    secrets: Vec<DecodingKey>,
    key_set: Option<Arc<KeySet>>,
    validations: [Validation; 4],
    /// The tokens that passed lately, by their SHA-256. A device sends the same one with every request.
    passed: Cache<[u8; 32], Token>,
}

impl Verifier {
    pub fn new(args: TokenArgs) -> anyhow::Result<Self> {
        ensure!(
            args.token_secrets.is_some() || args.token_jwks_url.is_some(),
            "--device-listen needs --token-secrets or --token-jwks-url"
        );
        let secrets = args
            .token_secrets
            .as_ref()
            .map(Secrets::parse)
            .transpose()?;
        let validation = |algorithm| {
            let mut validation = Validation::new(algorithm);
            validation.set_audience(&[&args.token_audience]);
            validation.set_required_spec_claims(&["aud"]);
            // Expiry is checked with the other times, and has no leeway.
            (
                validation.validate_exp,
                validation.validate_nbf,
                validation.leeway,
            ) = (false, true, 5);
            validation
        };
        Ok(Self {
            secrets: secrets
                .map(|secrets| secrets.keys())
                .transpose()?
                .unwrap_or_default(),
            key_set: args
                .token_jwks_url
                .clone()
                .map(KeySet::new)
                .transpose()?
                .map(Arc::new),
            validations: ALGORITHMS.map(validation),
            passed: Cache::builder()
                .max_capacity(REMEMBERED_TOKENS)
                .time_to_live(REMEMBERED_FOR)
                .build(),
        })
    }

    /// Call this every few seconds. It fetches the key set when that is due.
    pub async fn keep_fresh(&self) {
        if let Some(key_set) = &self.key_set {
            key_set.keep_fresh().await;
        }
    }

    /// A signature that passed lately is not checked again, but the expiry always is.
    pub async fn verify(&self, text: &str) -> Result<Token, Refusal> {
        let digest: [u8; 32] = Sha256::digest(text).into();
        match self.passed.get(&digest) {
            Some(token) if Timestamp::now() < token.expires_at => Ok(token),
            Some(_) => Err(Refusal::Expired),
            None => {
                let token = Box::pin(self.check(text)).await?;
                self.passed.insert(digest, token);
                Ok(token)
            }
        }
    }

    async fn check(&self, token: &str) -> Result<Token, Refusal> {
        let header = jsonwebtoken::decode_header(token).or(Err(NOT_SIGNED))?;
        let validation = self
            .validations
            .iter()
            .find(|known| known.algorithms == [header.alg]);
        let validation = validation.ok_or(NOT_SIGNED)?;
        // The algorithm chooses the kind of key, so that a public key never serves as a secret.
        let claims = match (header.alg, &self.key_set) {
            (Algorithm::HS256, _) => decode(token, self.secrets.iter(), validation),
            (_, Some(key_set)) => {
                let candidates = key_set.candidates(header.kid.as_deref()).await;
                let keys = candidates.iter().map(|public| &public.key);
                decode(
                    token,
                    keys.filter(|key| key.family() == header.alg.family()),
                    validation,
                )
            }
            (_, None) => Err(NOT_SIGNED),
        };
        claims?.check(Timestamp::now())
    }
}

fn decode<'a>(
    token: &str,
    keys: impl Iterator<Item = &'a DecodingKey>,
    validation: &Validation,
) -> Result<Claims, Refusal> {
    for key in keys {
        let rule =
            match jsonwebtoken::decode(token, key, validation).map_err(|error| error.into_kind()) {
                Ok(decoded) => return Ok(decoded.claims),
                Err(ErrorKind::InvalidAudience) => "the token's `aud` is not --token-audience",
                Err(ErrorKind::ImmatureSignature) => "the token's `nbf` is in the future",
                Err(ErrorKind::Json(_) | ErrorKind::MissingRequiredClaim(_)) => {
                    "a token needs `aud`, `iat`, `exp`, and `sub` as a string"
                }
                Err(_) => continue,
            };
        return Err(Refusal::Invalid(rule));
    }
    Err(NOT_SIGNED)
}
