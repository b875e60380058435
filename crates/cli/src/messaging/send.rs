//! `fanfare send` and `fanfare count`.

use std::path::PathBuf;

use fanfare_model::{Timestamp, UserId, json};
use reqwest::Method;
use serde_json::{Value, json};

use super::api::{Api, call};
use super::{show, start_time, watch};
use crate::output;
use crate::upload::FileOptions;

const WITHOUT_A_FILE: [&str; 4] = ["users", "followers_of", "all", "audience"];

/// Send a message to many users, and print the broadcast's id
#[derive(clap::Args)]
pub struct Send {
    /// The account that it is from
    #[arg(long, value_name = "USER")]
    sender: UserId,

    #[command(flatten)]
    message: Message,

    #[command(flatten)]
    audience: Audience,

    /// With on_read it goes live at once, and each member gets it with their first read
    #[arg(long, value_parser = ["immediate", "on_read"])]
    delivery: Option<String>,

    /// Names the calling business
    #[arg(long)]
    biz_code: Option<String>,

    /// When to start, in RFC 3339
    #[arg(long, value_name = "TIME")]
    send_at: Option<Timestamp>,

    /// Do not ask before sending with a --send-at that has passed
    #[arg(long)]
    yes: bool,

    /// Deliver nothing after this time
    #[arg(long, value_name = "TIME")]
    expires_at: Option<Timestamp>,

    /// Recipients per second
    #[arg(long)]
    rate: Option<u32>,

    #[arg(long, value_parser = ["low", "normal", "high"])]
    priority: Option<String>,

    /// Makes it safe to run this command again
    #[arg(long, value_name = "KEY")]
    idempotency_key: Option<String>,

    /// Then watch it until it has finished or is live
    #[arg(long)]
    watch: bool,

    #[command(flatten)]
    api: Api,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Message {
    /// A message of one text part
    #[arg(long)]
    text: Option<String>,

    /// Any parts, as a JSON array
    #[arg(long, value_name = "JSON", value_parser = parse_json)]
    parts: Option<Value>,
}

#[derive(clap::Args)]
#[command(mut_group("FileOptions", |group| group.conflicts_with_all(WITHOUT_A_FILE)))]
struct Audience {
    #[command(flatten)]
    who: Who,

    /// The column of ids in the list; by default user_id, or the only one
    #[arg(long, requires = "list", conflicts_with = "columns")]
    column: Option<String>,

    #[command(flatten)]
    file: FileOptions,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Who {
    /// The users in this CSV file, which may be packed with gzip
    #[arg(long, value_name = "FILE")]
    list: Option<PathBuf>,

    /// These users
    #[arg(long, value_name = "USER,USER", value_delimiter = ',')]
    users: Vec<UserId>,

    /// This account's followers
    #[arg(long, value_name = "USER")]
    followers_of: Option<UserId>,

    /// Every user
    #[arg(long)]
    all: bool,

    /// Any audience, as the API takes it
    #[arg(long, value_name = "JSON", value_parser = parse_json)]
    audience: Option<Value>,
}

fn parse_json(text: &str) -> Result<Value, String> {
    serde_json::from_str(text).map_err(|why| json::broken_text(&why).unwrap_or(why.to_string()))
}

impl Audience {
    /// Uploads the list, if that is what it is.
    async fn resolve(&self, api: &Api) -> anyhow::Result<Value> {
        let Who { list, users, followers_of, all, audience } = &self.who;
        let Some(path) = list else {
            let users = (!users.is_empty()).then_some(users);
            return Ok(audience.clone().unwrap_or(
                json!({"users": users, "followers_of": followers_of, "all": all.then_some(true)}),
            ));
        };
        let request = api.request(Method::POST, &["lists"])?.query(&[("column", &self.column)]);
        let list = self.file.upload(path, request).await?;
        eprintln!(
            "Uploaded {} users ({} duplicates).",
            show::count(&list["size"]),
            show::count(&list["duplicates"])
        );
        Ok(json!({"list": list["id"]}))
    }
}

impl Send {
    pub async fn run(self) -> anyhow::Result<()> {
        if let Some(send_at) = self.send_at {
            start_time::confirm(send_at, self.yes)?;
        }
        let broadcast = match self.earlier_send_of_list().await? {
            Some(list) => self.post(list).await?,
            None => self.post(self.audience.resolve(&self.api).await?).await?,
        };
        let id = output::plain(&broadcast["id"]);
        if !self.watch {
            return self.api.print(&broadcast, |_| id);
        }
        watch::until_finished(&self.api, &id).await
    }

    /// Every upload is a new list, so a repeat has to name the first one or it would conflict.
    async fn earlier_send_of_list(&self) -> anyhow::Result<Option<Value>> {
        let (Some(key), Some(_)) = (&self.idempotency_key, &self.audience.who.list) else {
            return Ok(None);
        };
        let filter = [("idempotency_key", key), ("sender_id", &self.sender.to_string())];
        let page = call(self.api.request(Method::GET, &["broadcasts"])?.query(&filter)).await?;
        let earlier = page["items"]
            .get(0)
            .map(|it| it["audience"].clone())
            .filter(|it| it.get("list").is_some());
        Ok(earlier.inspect(|_| {
            eprintln!("This key has been used: the file is not read, and nothing new is sent.")
        }))
    }

    async fn post(&self, audience: Value) -> anyhow::Result<Value> {
        let Self { sender, message, biz_code, send_at, expires_at, rate, priority, .. } = self;
        let parts =
            message.parts.clone().unwrap_or(json!([{"type": "text", "text": message.text}]));
        let mut body = json!({
            "sender_id": sender, "parts": parts, "audience": audience, "biz_code": biz_code,
            "send_at": send_at, "expires_at": expires_at, "rate": rate, "priority": priority,
        });
        // Left out unless asked for, since an earlier release's dm-api would refuse it.
        if let Some(delivery) = &self.delivery {
            body["delivery"] = delivery.as_str().into();
        }
        let mut request = self.api.request(Method::POST, &["broadcasts"])?.json(&body);
        if let Some(key) = &self.idempotency_key {
            request = request.header("Idempotency-Key", key.as_bytes());
        }
        call(request).await
    }
}

/// Count an audience, without sending
#[derive(clap::Args)]
pub struct Count {
    #[command(flatten)]
    audience: Audience,

    #[command(flatten)]
    api: Api,
}

impl Count {
    pub async fn run(self) -> anyhow::Result<()> {
        let body = json!({"audience": self.audience.resolve(&self.api).await?});
        let reply =
            call(self.api.request(Method::POST, &["audiences", "count"])?.json(&body)).await?;
        self.api.print(&reply, |reply| reply["count"].to_string())
    }
}
