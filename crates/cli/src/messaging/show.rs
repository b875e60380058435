//! Replies as people read them.

use indicatif::HumanCount;
use itertools::Itertools;
use serde_json::Value;

use crate::output::plain;

pub fn count(value: &Value) -> HumanCount {
    HumanCount(value.as_u64().unwrap_or(0))
}

pub fn progress(progress: &Value) -> String {
    if progress.is_null() {
        return "-".to_owned();
    }
    let skipped =
        progress["skipped"].as_object().into_iter().flatten().map(|(why, it)| (why.as_str(), it));
    let rest =
        [("pending", &progress["pending"])].into_iter().chain(skipped).filter(|(_, it)| *it != 0);
    let rest = rest.map(|(what, it)| format!(", {} {what}", count(it))).join("");
    format!("{} of {} delivered{rest}", count(&progress["delivered"]), count(&progress["targeted"]))
}

pub fn broadcast(broadcast: &Value) -> String {
    let fields = [
        "id",
        "state",
        "sender_id",
        "biz_code",
        "audience",
        "delivery",
        "send_at",
        "expires_at",
        "rate",
        "priority",
    ];
    let fields = fields.map(|name| (name, plain(&broadcast[name])));
    let more = [
        ("message", parts(broadcast)),
        ("progress", progress(&broadcast["progress"])),
        ("error", plain(&broadcast["error"]["detail"])),
    ];
    let lines = fields.into_iter().chain(more).filter(|(_, value)| value != "-");
    lines.map(|(name, value)| format!("{name:<11}{value}")).join("\n")
}

pub fn broadcasts(page: &Value) -> String {
    let line = |it: &Value| {
        let [id, state] = ["id", "state"].map(|name| plain(&it[name]));
        format!("{id}  {state:<9}  {}  {}", time(&it["created_at"]), progress(&it["progress"]))
    };
    let more = page["next_cursor"].as_str().map(|cursor| format!("More with --cursor {cursor}"));
    or_none(items(page).map(line).chain(more).join("\n"), "No broadcasts.")
}

pub fn inbox(sync: &Value) -> String {
    let line = |item: &Value| {
        let peer = plain(&item["peer_id"]);
        match item["kind"].as_str() {
            Some("message") => {
                let direction = if item["sender_id"] == item["peer_id"] { "from" } else { "to" };
                format!("{}  {direction} {peer}: {}", time(&item["sent_at"]), parts(item))
            }
            Some("recall") => format!("({peer} recalled message {})", plain(&item["id"])),
            Some("read") => format!("(read the conversation with {peer}; {} left)", item["unread"]),
            _ => format!("({})", plain(&item["kind"])),
        }
    };
    or_none(items(sync).map(line).join("\n"), "The inbox is empty.")
}

fn parts(message: &Value) -> String {
    let part = |part: &Value| {
        let texts =
            ["title", "text", "url", "image_url"].into_iter().filter_map(|name| part.get(name));
        texts.map(plain).join(" ")
    };
    message["parts"].as_array().into_iter().flatten().map(part).join(" | ")
}

fn time(time: &Value) -> String {
    format!("{:.19}Z", plain(time))
}

fn items(page: &Value) -> impl Iterator<Item = &Value> {
    page["items"].as_array().into_iter().flatten()
}

fn or_none(lines: String, otherwise: &str) -> String {
    if lines.is_empty() { otherwise.to_owned() } else { lines }
}
