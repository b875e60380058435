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
    let skipped = progress["skipped"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(why, number)| (why.as_str(), number));
    let rest = [("pending", &progress["pending"])]
        .into_iter()
        .chain(skipped)
        .filter(|(_, number)| *number != 0);
    let rest = rest
        .map(|(what, number)| format!(", {} {what}", count(number)))
        .join("");
    format!(
        "{} of {} delivered{rest}{}",
        count(&progress["delivered"]),
        count(&progress["targeted"]),
        if_partial(progress)
    )
}

pub fn broadcast(broadcast: &Value) -> String {
    let fields = [
        "id",
        "state",
        "sender_id",
        "biz_code",
        "audience",
        "delivery",
        "category",
        "send_at",
        "started_at",
        "expires_at",
        "rate",
        "priority",
        "edited_at",
        "etag",
    ];
    let fields = fields.map(|name| (name, plain(&broadcast[name])));
    let more = [
        ("message", parts(broadcast)),
        ("progress", progress(&broadcast["progress"])),
        ("results", stats(broadcast)),
        ("error", plain(&broadcast["error"]["detail"])),
    ];
    let lines = fields
        .into_iter()
        .chain(more)
        .filter(|(_, value)| value != "-");
    lines
        .map(|(name, value)| format!("{name:<11}{value}"))
        .join("\n")
}

/// The count alone comes first, for scripts.
pub fn forecast(reply: &Value) -> String {
    let about = if reply["estimated"] == true {
        "about "
    } else {
        ""
    };
    let skipped = reply["skipped"].as_object().into_iter().flatten();
    let lines = skipped.map(|(why, number)| format!("\n{why}: {about}{}", count(number)));
    reply["count"].to_string() + &String::from_iter(lines)
}

pub fn broadcasts(all: &Value) -> String {
    let line = |broadcast: &Value| {
        let [id, state] = ["id", "state"].map(|name| plain(&broadcast[name]));
        format!(
            "{id}  {state:<9}  {}  {}",
            time(&broadcast["created_at"]),
            progress(&broadcast["progress"])
        )
    };
    page(all, line, "No broadcasts.")
}

pub fn page(page: &Value, line: impl Fn(&Value) -> String, if_empty: &str) -> String {
    let more = page["next_cursor"]
        .as_str()
        .map(|cursor| format!("More with --cursor {cursor}"));
    or_none(items(page).map(line).chain(more).join("\n"), if_empty)
}

fn stats(broadcast: &Value) -> String {
    let stats = &broadcast["stats"];
    let delivered = count(&broadcast["progress"]["delivered"]).0;
    if stats.is_null() || delivered == 0 {
        return "-".to_owned();
    }
    let share = |what: &str| {
        let count = count(&stats[what]);
        format!(
            "{count} {what} ({:.1}%)",
            100.0 * count.0 as f64 / delivered as f64
        )
    };
    ["read", "clicked"].map(share).join(", ") + if_partial(stats)
}

fn if_partial(figures: &Value) -> &'static str {
    if figures["partial"] == true {
        " (without a MySQL server that is away)"
    } else {
        ""
    }
}

pub fn inbox(sync: &Value) -> String {
    let line = |item: &Value| {
        let peer = plain(&item["peer_id"]);
        match item["kind"].as_str() {
            Some("message") => {
                let direction = if item["sender_id"] == item["peer_id"] {
                    "from".to_owned()
                } else if item["group"] == true {
                    format!("from {} in", plain(&item["sender_id"]))
                } else {
                    "to".to_owned()
                };
                format!(
                    "{}  {direction} {peer}: {}",
                    time(&item["sent_at"]),
                    parts(item)
                )
            }
            Some("recall") => format!("({peer} recalled message {})", plain(&item["id"])),
            Some("read") => format!(
                "(read the conversation with {peer}; {} left)",
                item["unread"]
            ),
            Some("clear") => format!("(cleared the conversation with {peer})"),
            Some("seen") => format!("({peer} has seen message {})", plain(&item["message_id"])),
            Some("settings") => format!(
                "(the conversation with {peer}: muted {}, pinned {}, in {})",
                item["muted"],
                item["pinned"],
                plain(&item["folder"])
            ),
            _ => format!("({})", plain(&item["kind"])),
        }
    };
    or_none(items(sync).map(line).join("\n"), "The inbox is empty.")
}

pub fn parts(message: &Value) -> String {
    let part = |part: &Value| {
        if part["type"] == "group_change" {
            return format!(
                "({} {})",
                plain(&part["data"]["change"]),
                part["data"]["user_ids"]
            );
        }
        let texts = ["title", "text", "url", "image_url"]
            .into_iter()
            .filter_map(|name| part.get(name));
        texts.map(plain).join(" ")
    };
    message["parts"]
        .as_array()
        .into_iter()
        .flatten()
        .map(part)
        .join(" | ")
}

pub fn time(time: &Value) -> String {
    format!("{:.19}Z", plain(time))
}

pub fn items(page: &Value) -> impl Iterator<Item = &Value> {
    page["items"].as_array().into_iter().flatten()
}

fn or_none(lines: String, otherwise: &str) -> String {
    if lines.is_empty() {
        otherwise.to_owned()
    } else {
        lines
    }
}
