//! `fanfare reports`.

use fanfare_model::UserId;
use itertools::Itertools;
use reqwest::Method;
use serde_json::{Value, json};

use super::api::{Api, Paging, call};
use super::show;
use crate::output::plain;

/// Read and resolve users' reports of abuse. Needs the scope `moderate`
#[derive(clap::Subcommand)]
pub enum Reports {
    /// List reports, newest first
    List {
        #[arg(long, value_parser = ["open", "resolved"])]
        state: Option<String>,
        /// Only those about this user
        #[arg(long)]
        user: Option<UserId>,
        #[command(flatten)]
        paging: Paging,
        #[command(flatten)]
        api: Api,
    },
    /// Show a report with its messages
    Show {
        id: String,
        #[command(flatten)]
        api: Api,
    },
    /// Close a report, saying what was decided
    Resolve {
        id: String,
        resolution: String,
        #[command(flatten)]
        api: Api,
    },
}

impl Reports {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::List {
                state,
                user,
                paging,
                api,
            } => {
                let request = api.request(Method::GET, &["reports"])?.query(&paging);
                let page = call(
                    request
                        .query(&[("state", state)])
                        .query(&[("user_id", user)]),
                )
                .await?;
                api.print(&page, |page| show::page(page, headline, "No reports."))
            }
            Self::Show { id, api } => api.print(&api.get(&["reports", &id]).await?, describe),
            Self::Resolve {
                id,
                resolution,
                api,
            } => {
                let request = api.request(Method::PATCH, &["reports", &id])?;
                let body = json!({"state": "resolved", "resolution": resolution});
                api.print(&call(request.json(&body)).await?, headline)
            }
        }
    }
}

fn headline(report: &Value) -> String {
    let [id, state, reporter, user, reason] =
        ["id", "state", "reporter_id", "user_id", "reason"].map(|name| plain(&report[name]));
    format!(
        "{id}  {}  {state}  {reporter} reports {user}: {reason}",
        show::time(&report["created_at"])
    )
}

fn describe(report: &Value) -> String {
    let line = |message: &Value| {
        let (time, sender) = (
            show::time(&message["sent_at"]),
            plain(&message["sender_id"]),
        );
        format!("{time}  {sender}: {}", show::parts(message))
    };
    format!(
        "{}\nNote: {}\nResolution: {}\n\n{}  (reported)",
        headline(report),
        plain(&report["note"]),
        plain(&report["resolution"]),
        report["messages"]
            .as_array()
            .into_iter()
            .flatten()
            .map(line)
            .join("\n"),
    )
}
