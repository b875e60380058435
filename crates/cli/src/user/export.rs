//! `fanfare user export`: all that is kept of a user, as a JSON object on each line.

use std::io::Write;

use reqwest::Method;
use serde_json::{Value, json};

use super::{Services, items};
use crate::api::{Api, call, open};
use crate::download;
use crate::output::plain;

impl Services {
    pub(super) async fn export(&self, to: &mut dyn Write) -> anyhow::Result<()> {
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
