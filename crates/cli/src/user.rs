//! `fanfare user`: one person's data, in messaging and likes together.

use std::io::Write;

use anyhow::{Context, ensure};
use fanfare_model::UserId;
use fanfare_model::messaging::AccountState;
use itertools::Itertools;
use reqwest::{Method, Url};
use serde_json::{Map, Value, json};

use crate::api::{Access, Api, call, open};
use crate::catalog::{Part, Parts};
use crate::download::{self, Destination};
use crate::output::plain;
use crate::{ask, erasure};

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

impl Services {
    async fn show(&self) -> anyhow::Result<()> {
        let mut all = Map::new();
        if let Some(messaging) = &self.messaging {
            all.insert(
                "state".to_owned(),
                messaging.get(&["users", &self.user, "state"]).await?["state"].take(),
            );
            for (route, could_deliver) in [
                ("unread", true),
                ("conversations", true),
                ("groups", false),
                ("preferences", false),
                ("deliveries", false),
                ("blocks", false),
                ("opt-outs", false),
            ] {
                let request = messaging.request(Method::GET, &["users", &self.user, route])?;
                let request = request.query(&[("deliver", could_deliver.then_some(false))]);
                all.insert(route.replace('-', "_"), call(request).await?);
            }
        }
        if let Some(likes) = &self.likes {
            let counts = likes.get(&["users", &self.user, "likes"]).await?;
            all.insert("likes".to_owned(), counts);
            let received = likes.get(&["users", &self.user, "received"]).await?;
            all.insert("received".to_owned(), received);
        }
        self.access.print(&all.into(), describe)
    }

    async fn export(&self, to: &mut dyn Write) -> anyhow::Result<()> {
        if let Some(messaging) = &self.messaging {
            let request = messaging.request(Method::GET, &["users", &self.user, "export"])?;
            download::copy(open(request).await?, to).await?;
        }
        if let Some(likes) = &self.likes {
            self.export_likes(likes, to).await?;
        }
        Ok(())
    }

    async fn export_likes(&self, likes: &Api, to: &mut dyn Write) -> anyhow::Result<()> {
        let counts = likes.get(&["users", &self.user, "likes"]).await?;
        for kind in items(&counts).map(|count| plain(&count["type"])) {
            let like = |like: &Value| {
                json!({
                    "record": "like",
                    "type": kind,
                    "item_id": like["item_id"],
                    "liked_at": like["liked_at"],
                    "reaction": like["reaction"],
                })
            };
            export_list(likes, &["users", &self.user, "likes", &kind], like, to).await?;
        }
        let owned = |item: &Value| {
            json!({
                "record": "owned_item",
                "type": item["type"],
                "item_id": item["item_id"],
                "likes": item["likes"],
            })
        };
        export_list(likes, &["users", &self.user, "items"], owned, to).await
    }

    async fn erase(&self, unsends: bool, is_confirmed: bool) -> anyhow::Result<()> {
        ensure!(
            !unsends || self.messaging.is_some(),
            "--sent unsends messages, but --parts leaves messaging out"
        );
        eprintln!("{}", self.describe_erasure(unsends));
        ensure!(is_confirmed || ask::agrees("Erase?")?, "nothing was erased");

        let mut begun = Vec::new();
        if let Some(messaging) = &self.messaging {
            let request = messaging.request(Method::DELETE, &["users", &self.user])?;
            let erasure = call(request.query(&[("sent", unsends)])).await?;
            begun.push(("messaging", messaging, erasure));
        }
        if let Some(likes) = &self.likes {
            let request = likes.request(Method::DELETE, &["users", &self.user, "likes"])?;
            begun.push(("likes", likes, call(request).await?));
        }
        let mut finished = Map::new();
        for (part, api, begun) in begun {
            let last = erasure::await_completed(api, part, begun).await?;
            finished.insert(part.to_owned(), last);
        }
        let extent = match (&self.messaging, &self.likes) {
            (Some(_), Some(_)) => "",
            (Some(_), None) => " from messaging",
            (None, _) => " from likes",
        };
        self.access.print(&finished.into(), |_| {
            format!("User {} is erased{extent}.", self.user)
        })
    }

    fn describe_erasure(&self, unsends: bool) -> String {
        let user = &self.user;
        if self.messaging.is_none() {
            return format!("This erases user {user}'s likes and activity, for good.");
        }
        let likes = if self.likes.is_some() {
            "likes, activity, "
        } else {
            ""
        };
        let peers = if unsends {
            "Every chat message that they sent is unsent, and their broadcasts are recalled."
        } else {
            "Their peers keep their own copies."
        };
        format!(
            "This erases user {user}'s {likes}messages, settings, blocks, follows and personal values, for good, and closes their account. {peers}"
        )
    }
}

/// Writes a line for each entry of a list that comes in pages.
async fn export_list(
    api: &Api,
    path: &[&str],
    record: impl Fn(&Value) -> Value,
    to: &mut dyn Write,
) -> anyhow::Result<()> {
    let mut cursor = Some(String::new());
    while let Some(after) = cursor {
        let request = api.request(Method::GET, path)?;
        let page = call(request.query(&[("limit", "200"), ("cursor", &after)])).await?;
        for entry in items(&page) {
            writeln!(to, "{}", record(entry))?;
        }
        cursor = page["next_cursor"].as_str().map(str::to_owned);
    }
    Ok(())
}

/// Leaves out the sections of a part that was not asked.
fn describe(user: &Value) -> String {
    let section = |name: &str, describe_item: fn(&Value) -> String| {
        let page = user.get(name)?;
        let more = page["next_cursor"]
            .is_string()
            .then(|| "and maybe more".to_owned());
        let lines = items(page).map(describe_item).chain(more);
        let lines = lines.map(|line| format!("\n  {line}")).join("");
        let lines = if lines.is_empty() { " none" } else { &lines };
        Some(format!("{}:{lines}", name.replace('_', "-")))
    };
    let sections = [
        user.get("state")
            .map(|state| format!("state: {}", plain(state))),
        user.get("unread")
            .map(|unread| format!("unread: {}", unread["total"])),
        section("conversations", describe_conversation),
        section("groups", |group| {
            format!("{}  {}", plain(&group["group_id"]), plain(&group["role"]))
        }),
        user.get("preferences")
            .map(|chosen| format!("takes messages from: {}", plain(&chosen["messages_from"]))),
        section("deliveries", describe_delivery),
        section("blocks", |block| plain(&block["user_id"])),
        section("opt_outs", |opt_out| plain(&opt_out["category"])),
        section("likes", |likes| {
            format!("{} of {}", likes["count"], plain(&likes["type"]))
        }),
        user["received"]["counts"].as_object().map(|counts| {
            let lines = counts
                .iter()
                .map(|(kind, likes)| format!("\n  {likes} of {kind}"));
            let none = if counts.is_empty() { " none" } else { "" };
            format!("received:{none}{}", lines.format(""))
        }),
    ];
    sections.into_iter().flatten().join("\n")
}

fn describe_conversation(conversation: &Value) -> String {
    let flags = ["muted", "pinned"]
        .into_iter()
        .filter(|&flag| conversation[flag] == true);
    format!(
        "with {}, {} unread{}",
        plain(&conversation["peer_id"]),
        conversation["unread"],
        flags.map(|flag| format!(", {flag}")).join("")
    )
}

fn describe_delivery(delivery: &Value) -> String {
    let guess = if delivery["certain"] == false {
        " (a guess)"
    } else {
        ""
    };
    format!(
        "{}  {}{guess}",
        plain(&delivery["broadcast_id"]),
        plain(&delivery["status"])
    )
}

fn items(page: &Value) -> impl Iterator<Item = &Value> {
    page["items"].as_array().into_iter().flatten()
}
