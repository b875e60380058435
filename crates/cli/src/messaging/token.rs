//! Tokens for the device port.

use std::time::Duration;

use anyhow::ensure;
use fanfare_model::{Timestamp, UserId};
use fanfare_runtime::{Secret, parse_duration};
use fanfare_tokens::{Claims, LONGEST_LIFE, Secrets};
use reqwest::Method;

use super::api::{Api, open};
use crate::output::print;

/// Sign a token with which to try the device port as a user
#[derive(clap::Args)]
pub struct Token {
    user: UserId,

    #[arg(long, default_value = "inbox send", value_parser = ["inbox", "inbox send"])]
    scope: String,

    /// Up to 24 hours
    #[arg(long, default_value = "1h", value_parser = parse_duration)]
    lasts: Duration,

    /// As dm-api has them. It signs with the first
    #[arg(long, env = "FANFARE_TOKEN_SECRETS", hide_env_values = true)]
    token_secrets: Secret,

    #[arg(long, env = "FANFARE_TOKEN_AUDIENCE", default_value = "fanfare")]
    token_audience: String,
}

impl Token {
    pub fn run(self) -> anyhow::Result<()> {
        ensure!(self.lasts <= LONGEST_LIFE, "a token lasts at most 24 hours");
        let now = Timestamp::now().since(Timestamp::from_micros(0));
        let claims = Claims {
            sub: self.user.to_string(),
            iat: now.as_secs(),
            exp: (now + self.lasts).as_secs(),
            scope: self.scope,
        };
        print(&Secrets::parse(&self.token_secrets)?.sign(claims, &self.token_audience)?)
    }
}

/// Refuse the tokens that a user's devices have, and end their streams
#[derive(clap::Args)]
pub struct SignOut {
    user: UserId,

    #[command(flatten)]
    api: Api,
}

impl SignOut {
    pub async fn run(self) -> anyhow::Result<()> {
        let user = self.user.to_string();
        open(
            self.api
                .request(Method::POST, &["users", &user, "sign-out"])?,
        )
        .await?;
        print(&format!("User {user} is signed out."))
    }
}
