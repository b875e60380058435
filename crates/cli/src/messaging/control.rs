//! The subcommands that are one call to dm-api.

use fanfare_model::{Timestamp, UserId};
use itertools::Itertools;
use reqwest::Method;
use serde_json::{Map, Value, json};

use super::api::{Api, Paging, call};
use super::message::Message;
use super::{show, start_time};
use crate::output;

#[derive(clap::Args)]
pub struct Target {
    /// The broadcast
    id: String,

    #[command(flatten)]
    api: Api,
}

impl Target {
    pub async fn act(self, action: &str) -> anyhow::Result<()> {
        let reply =
            call(self.api.request(Method::POST, &["broadcasts", &self.id, action])?).await?;
        self.api.print(&reply, show::broadcast)
    }
}

#[derive(clap::Args)]
pub struct Status {
    /// Show what became of it for this user
    #[arg(long)]
    user: Option<UserId>,

    #[command(flatten)]
    target: Target,
}

impl Status {
    pub async fn run(self) -> anyhow::Result<()> {
        let Target { id, api } = self.target;
        match self.user {
            None => api.print(&api.get(&["broadcasts", &id]).await?, show::broadcast),
            Some(user) => {
                let reply = api.get(&["broadcasts", &id, "recipients", &user.to_string()]).await?;
                api.print(&reply, |reply| output::plain(&reply["status"]))?;
                // Apart from the status, which scripts compare.
                remark(&reply).filter(|_| !api.json).inspect(|remark| eprintln!("{remark}"));
                Ok(())
            }
        }
    }
}

fn remark(recipient: &Value) -> Option<&'static str> {
    let remarks = [
        (
            recipient["certain"] == false,
            "This is a guess: the audience is not resolved, or the message is to all users.",
        ),
        (recipient["clicked"] == true, "They have read and clicked it."),
        (recipient["read"] == true, "They have read it."),
    ];
    remarks.into_iter().find_map(|(applies, remark)| applies.then_some(remark))
}

/// Correct a broadcast's text, also for those who have it already
#[derive(clap::Args)]
pub struct Edit {
    #[command(flatten)]
    message: Message,

    #[command(flatten)]
    target: Target,
}

impl Edit {
    pub async fn run(self) -> anyhow::Result<()> {
        let (Target { id, api }, patch) = (self.target, json!({"parts": self.message.parts()}));
        let request = api.request(Method::PATCH, &["broadcasts", &id])?.json(&patch);
        api.print(&call(request).await?, show::broadcast)
    }
}

/// List broadcasts, newest first
#[derive(clap::Args, serde::Serialize)]
pub struct List {
    #[arg(long)]
    state: Option<String>,
    #[arg(long = "sender", value_name = "USER")]
    sender_id: Option<UserId>,
    #[arg(long)]
    biz_code: Option<String>,
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,

    #[command(flatten)]
    #[serde(skip)]
    paging: Paging,

    #[command(flatten)]
    #[serde(skip)]
    api: Api,
}

impl List {
    pub async fn run(self) -> anyhow::Result<()> {
        let request = self.api.request(Method::GET, &["broadcasts"])?.query(&self);
        let page = call(request.query(&self.paging)).await?;
        self.api.print(&page, show::broadcasts)
    }
}

fn parse_rate(text: &str) -> Result<Value, &'static str> {
    match text {
        "none" => Ok(Value::Null),
        _ => text.parse::<u32>().map(Value::from).or(Err("write a number per second, or `none`")),
    }
}

/// The fields that were given.
fn given<const N: usize>(fields: [(&str, Option<Value>); N]) -> Map<String, Value> {
    fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

/// Change a broadcast's rate, priority or start
#[derive(clap::Args)]
pub struct Set {
    /// Recipients per second, or `none`
    #[arg(long, value_parser = parse_rate)]
    rate: Option<Value>,

    #[arg(long, value_parser = ["low", "normal", "high"])]
    priority: Option<String>,

    /// When to start, in RFC 3339; only while it is scheduled
    #[arg(long, value_name = "TIME")]
    send_at: Option<Timestamp>,

    /// Do not ask before setting a --send-at that has passed
    #[arg(long)]
    yes: bool,

    #[command(flatten)]
    target: Target,
}

impl Set {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { rate, priority, send_at, yes, target: Target { id, api } } = self;
        if let Some(send_at) = send_at {
            start_time::confirm(send_at, yes)?;
        }
        let patch = given([
            ("rate", rate),
            ("priority", priority.map(Value::from)),
            ("send_at", send_at.map(|it| json!(it))),
        ]);
        let reply = call(api.request(Method::PATCH, &["broadcasts", &id])?.json(&patch)).await?;
        api.print(&reply, show::broadcast)
    }
}

/// Show or change the brake and the ceiling for all mass sends. Chat is not affected
#[derive(clap::Args)]
pub struct Sending {
    /// Put the brake on
    #[arg(long, conflicts_with = "resume")]
    pause: bool,

    /// Take the brake off
    #[arg(long)]
    resume: bool,

    /// The ceiling in recipients per second, or `none`
    #[arg(long, value_parser = parse_rate)]
    rate: Option<Value>,

    #[command(flatten)]
    api: Api,
}

impl Sending {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { pause, resume, rate, api } = self;
        let changes =
            given([("paused", (pause || resume).then_some(pause.into())), ("rate", rate)]);
        let mut settings = api.get(&["sending"]).await?;
        if let Some(all) = settings.as_object_mut().filter(|_| !changes.is_empty()) {
            all.extend(changes);
            settings = call(api.request(Method::PUT, &["sending"])?.json(all)).await?;
        }
        // A dm-api of an earlier release cannot say.
        let health = if api.json { None } else { api.get(&["health"]).await.ok() };
        api.print(&settings, |settings| describe_sending(settings, &health.unwrap_or_default()))
    }
}

fn describe_sending(settings: &Value, health: &Value) -> String {
    let is_halted = health["planner_leads"] == false || health["writers_alive"] == 0;
    let state = match health["ok"].as_bool() {
        _ if settings["paused"] == true => "paused",
        _ if is_halted => "not running",
        Some(true) => "running",
        Some(false) => "in trouble",
        None => "not paused",
    };
    let ceiling = settings["rate"].as_u64().map(|rate| format!("at most {rate} a second"));
    let summary =
        format!("Sending is {state}, with {}.", ceiling.as_deref().unwrap_or("no ceiling"));
    let problems = health["problems"].as_array().into_iter().flatten().map(output::plain);
    std::iter::once(summary).chain(problems).join("\n")
}

/// Show the newest items in a user's inbox, without delivering a send on read
#[derive(clap::Args)]
pub struct Inbox {
    user: UserId,

    #[arg(long, default_value_t = 20)]
    limit: u16,

    #[command(flatten)]
    api: Api,
}

impl Inbox {
    pub async fn run(self) -> anyhow::Result<()> {
        let request = self.api.request(Method::GET, &["users", &self.user.to_string(), "sync"])?;
        let request = request.query(&[("limit", self.limit)]).query(&[("deliver", false)]);
        self.api.print(&call(request).await?, show::inbox)
    }
}
