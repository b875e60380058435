//! `fanfare recipients` and `fanfare history`.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use reqwest::{Method, Response};
use serde_json::Value;

use super::api::{Api, Paging, open};
use super::show;
use crate::output::plain;

/// Save a broadcast's recipients as CSV, with who has read and clicked it
#[derive(clap::Args)]
#[command(mut_arg("json", |json| json.hide(true)))]
pub struct Recipients {
    /// The broadcast
    id: String,

    /// Only those who are delivered, recalled, pending, blocked, opted_out, capped or stopped
    #[arg(long)]
    status: Option<String>,

    /// Write this file, which appears only once it is whole; standard output by default
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    api: Api,
}

impl Recipients {
    pub async fn run(self) -> anyhow::Result<()> {
        let request = self.api.request(Method::GET, &["broadcasts", &self.id, "recipients"])?;
        let reply = open(request.query(&[("status", &self.status)])).await?;
        match &self.output {
            Some(path) => {
                save(reply, path).await.with_context(|| plain(&path.display().to_string().into()))
            }
            None => copy(reply, std::io::stdout()).await,
        }
    }
}

async fn save(reply: Response, path: &Path) -> anyhow::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().context("this names no file")?)?;
    copy(reply, &mut file).await?;
    Ok(file.persist(path).map(drop)?)
}

async fn copy(mut reply: Response, mut to: impl Write) -> anyhow::Result<()> {
    while let Some(chunk) =
        reply.chunk().await.context("the download was cut off: run this again")?
    {
        match to.write_all(&chunk) {
            Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
            written => written?,
        }
    }
    Ok(())
}

/// Show who did what to a broadcast, and its changes of state, newest first
#[derive(clap::Args)]
pub struct History {
    /// The broadcast
    id: String,

    #[command(flatten)]
    paging: Paging,

    #[command(flatten)]
    api: Api,
}

impl History {
    pub async fn run(self) -> anyhow::Result<()> {
        let line = |entry: &Value| {
            let by = if entry["by"].is_null() {
                String::new()
            } else {
                format!(" by {}", plain(&entry["by"]))
            };
            format!("{}  {}{by}", show::time(&entry["at"]), plain(&entry["action"]))
        };
        let page = self.api.page(&["broadcasts", &self.id, "history"], &self.paging).await?;
        self.api
            .print(&page, |page| show::page(page, line, "It is from before histories were kept."))
    }
}
