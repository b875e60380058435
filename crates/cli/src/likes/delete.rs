//! `fanfare likes delete`.

use anyhow::ensure;
use fanfare_model::{ItemId, Name};
use reqwest::Method;

use crate::api::{Api, call};
use crate::{ask, erasure};

/// Delete an item for good, with its likes, counters, owner and activity. Needs a key with the scope `admin`
#[derive(clap::Args)]
#[command(mut_arg("url", |url| url.env("FANFARE_LIKES_URL").help("Where like-graph-service is")))]
pub struct Delete {
    id: ItemId,

    /// The type of the item
    #[arg(long = "type", value_name = "TYPE", default_value = "post")]
    kind: Name,

    /// Do not ask first
    #[arg(long)]
    yes: bool,

    #[command(flatten)]
    api: Api,
}

impl Delete {
    pub async fn run(self) -> anyhow::Result<()> {
        let Self { id, kind, yes, api } = self;
        eprintln!("This deletes {kind}:{id}. It can never be liked or counted again.");
        ensure!(yes || ask::agrees("Delete?")?, "nothing was deleted");
        let request = api.request(Method::DELETE, &["items", kind.as_str(), &id.to_string()])?;
        let finished = erasure::await_completed(&api, "likes", call(request).await?).await?;
        api.print(&finished, |_| format!("{kind}:{id} is deleted."))
    }
}
