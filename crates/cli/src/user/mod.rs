//! `fanfare user`: one person's data, in messaging and likes together.

mod erase;
mod export;
mod show;

use anyhow::{Context, ensure};
use fanfare_model::UserId;
use fanfare_model::messaging::AccountState;
use reqwest::{Method, Url};
use serde_json::{Value, json};

use crate::api::{Access, Api, call};
use crate::catalog::{Part, Parts};
use crate::download::Destination;
use crate::output::plain;

/// Show, export or erase a user's messages and likes, or set their account's state
#[derive(clap::Subcommand)]
pub enum Command {
    /// Show what support needs, without delivering or marking anything
    Show(Subject),

    /// Show their account's state in messaging, or set it. Setting needs the scope `moderate`, or `admin` for `closed`
    State {
        user: UserId,
        /// active, suspended or closed
        state: Option<AccountState>,
        #[command(flatten)]
        api: Api,
    },

    /// Save all that is kept of them, as a JSON object on each line. Needs the scopes `admin` and `read`
    Export {
        #[command(flatten)]
        destination: Destination,
        #[command(flatten)]
        subject: Subject,
    },

    /// Close their account and erase them, and wait until that is done. Needs the scope `admin`
    Erase {
        /// Also unsend every chat message that they sent, and recall their broadcasts
        #[arg(long)]
        sent: bool,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        subject: Subject,
    },
}

#[derive(clap::Args)]
pub struct Subject {
    user: UserId,

    #[command(flatten)]
    parts: Parts,

    /// Where dm-api is
    #[arg(long, env = "FANFARE_DM_URL", help_heading = "API")]
    url: Option<Url>,

    /// Where like-graph-service is
    #[arg(
        long,
        env = "FANFARE_LIKES_URL",
        value_name = "URL",
        help_heading = "API"
    )]
    likes_url: Option<Url>,

    #[command(flatten)]
    access: Access,
}

/// The services that hold a user's data, apart from those that are left out.
struct Services {
    user: String,
    messaging: Option<Api>,
    likes: Option<Api>,
    access: Access,
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Show(subject) => subject.services_to_look_at()?.show().await,
            Self::State { user, state, api } => show_or_set_state(&api, user, state).await,
            Self::Export {
                destination,
                subject,
            } => {
                let services = subject.services()?;
                destination.fill(async |to| services.export(to).await).await
            }
            Self::Erase { sent, yes, subject } => subject.services()?.erase(sent, yes).await,
        }
    }
}

async fn show_or_set_state(
    api: &Api,
    user: UserId,
    state: Option<AccountState>,
) -> anyhow::Result<()> {
    let path = ["users", &user.to_string(), "state"];
    let account = match state {
        Some(state) => {
            call(
                api.request(Method::PUT, &path)?
                    .json(&json!({"state": state})),
            )
            .await?
        }
        None => api.get(&path).await?,
    };
    api.print(&account, |account| plain(&account["state"]))
}

impl Subject {
    /// Fails unless it has every chosen part, since a partial export or erasure would pass for a whole one.
    fn services(self) -> anyhow::Result<Services> {
        let messaging = self.messaging()?;
        let advice =
            "give --likes-url or FANFARE_LIKES_URL, or leave likes out with --parts messaging";
        let likes = self.service(Part::Likes, self.likes_url.as_ref(), advice)?;
        self.with(messaging, likes)
    }

    /// Looking does no harm without the likes, so a warning is enough.
    fn services_to_look_at(self) -> anyhow::Result<Services> {
        if self.parts.chosen().contains(&Part::Likes) && self.likes_url.is_none() {
            eprintln!("warning: there is no --likes-url, so likes are left out");
            let messaging = self.messaging()?;
            return self.with(messaging, None);
        }
        self.services()
    }

    fn messaging(&self) -> anyhow::Result<Option<Api>> {
        let advice = "give --url or FANFARE_DM_URL, or leave messaging out with --parts likes";
        self.service(Part::Messaging, self.url.as_ref(), advice)
    }

    /// `None` if the part is left out.
    fn service(
        &self,
        part: Part,
        url: Option<&Url>,
        advice: &'static str,
    ) -> anyhow::Result<Option<Api>> {
        if !self.parts.chosen().contains(&part) {
            return Ok(None);
        }
        Ok(Some(self.access.at(url.context(advice)?.clone())))
    }

    fn with(self, messaging: Option<Api>, likes: Option<Api>) -> anyhow::Result<Services> {
        ensure!(
            messaging.is_some() || likes.is_some(),
            "only messaging and likes keep data of a user, and both are left out"
        );
        Ok(Services {
            user: self.user.to_string(),
            messaging,
            likes,
            access: self.access,
        })
    }
}

fn items(page: &Value) -> impl Iterator<Item = &Value> {
    page["items"].as_array().into_iter().flatten()
}
