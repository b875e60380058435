//! `fanfare group`.

use fanfare_model::UserId;
use itertools::Itertools;
use reqwest::Method;
use serde_json::Value;

use super::api::{Api, open};
use super::show;
use crate::output::{plain, print};

/// Show a group, remove one of its members, or end it
#[derive(clap::Args)]
pub struct Group {
    id: UserId,

    /// Remove this member
    #[arg(long, value_name = "USER")]
    remove: Option<UserId>,

    /// End the group. Its members keep its messages
    #[arg(long, conflicts_with = "remove")]
    end: bool,

    #[command(flatten)]
    api: Api,
}

impl Group {
    pub async fn run(self) -> anyhow::Result<()> {
        let (api, id) = (&self.api, &self.id.to_string());
        if self.end {
            open(api.request(Method::DELETE, &["groups", id])?).await?;
            return print("The group has ended.");
        }
        if let Some(user) = self.remove {
            open(api.request(
                Method::DELETE,
                &["groups", id, "members", &user.to_string()],
            )?)
            .await?;
            return print(&format!("{user} is not a member."));
        }
        api.print(&api.get(&["groups", id]).await?, describe)
    }
}

fn describe(group: &Value) -> String {
    let member = |member: &Value| {
        let (user, role) = (plain(&member["user_id"]), plain(&member["role"]));
        format!("{user}  {role} since {}", show::time(&member["joined_at"]))
    };
    let mut members = group["members"]
        .as_array()
        .into_iter()
        .flatten()
        .map(member);
    format!("Name: {}\n{}", plain(&group["name"]), members.join("\n"))
}
