//! `fanfare user show`: what support needs to know of a user.

use itertools::Itertools;
use reqwest::Method;
use serde_json::{Map, Value};

use super::{Services, items};
use crate::api::call;
use crate::output::plain;

impl Services {
    pub(super) async fn show(&self) -> anyhow::Result<()> {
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
