//! Calling a service: dm-api, unless a subcommand gives `--url` another meaning.

use std::cell::OnceCell;

use fanfare_api_client::Client;
pub use fanfare_api_client::{Refused, open};
use fanfare_runtime::Secret;
use reqwest::{Method, RequestBuilder, Url};
use serde_json::Value;

use crate::output::print;

#[derive(clap::Args)]
#[command(next_help_heading = "API")]
pub struct Api {
    /// Where dm-api is
    #[arg(long, env = "FANFARE_DM_URL")]
    url: Url,

    #[command(flatten)]
    access: Access,

    #[arg(skip)]
    client: OnceCell<Client>,
}

// What a command needs for any of the services, apart from their addresses.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "API")]
pub struct Access {
    /// An API key, or `file:PATH`
    #[arg(long, env = "FANFARE_API_KEY", hide_env_values = true)]
    key: Secret,

    /// Print the reply as JSON
    #[arg(long)]
    json: bool,
}

impl Access {
    pub fn at(&self, url: Url) -> Api {
        Api {
            url,
            access: self.clone(),
            client: Default::default(),
        }
    }

    pub fn print(
        &self,
        reply: &Value,
        readable: impl FnOnce(&Value) -> String,
    ) -> anyhow::Result<()> {
        print(&if self.json {
            reply.to_string()
        } else {
            readable(reply)
        })
    }
}

impl Api {
    pub fn prints_json(&self) -> bool {
        self.access.json
    }

    pub fn request(&self, method: Method, path: &[&str]) -> anyhow::Result<RequestBuilder> {
        let client = match self.client.get() {
            Some(client) => client,
            None => {
                let client = Client::new(self.url.clone(), self.access.key.clone())?;
                self.client.get_or_init(|| client)
            }
        };
        client.request(method, path)
    }

    pub async fn get(&self, path: &[&str]) -> anyhow::Result<Value> {
        call(self.request(Method::GET, path)?).await
    }

    pub async fn page(&self, path: &[&str], paging: &Paging) -> anyhow::Result<Value> {
        call(self.request(Method::GET, path)?.query(paging)).await
    }

    pub fn print(
        &self,
        reply: &Value,
        readable: impl FnOnce(&Value) -> String,
    ) -> anyhow::Result<()> {
        self.access.print(reply, readable)
    }
}

pub async fn call(request: RequestBuilder) -> anyhow::Result<Value> {
    fanfare_api_client::call(request).await
}

// The query parameters of a route that gives pages.
#[derive(Clone, clap::Args, serde::Serialize)]
pub struct Paging {
    #[arg(long)]
    pub limit: Option<u16>,
    #[arg(long)]
    pub cursor: Option<String>,
}
