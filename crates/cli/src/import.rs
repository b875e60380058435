//! `fanfare import`.

use std::path::PathBuf;

use fanfare_model::engagement::Name;
use indicatif::HumanCount;
use reqwest::{Method, RequestBuilder};

use crate::api::Api;
use crate::upload::FileOptions;

/// Load a file. Needs a key with the scope `admin`
#[derive(clap::Subcommand)]
pub enum Command {
    /// Add follows, from the columns follower_id and followee_id
    Follows(Import),

    /// Add blocks, from the columns user_id and blocked_id
    Blocks(Import),

    /// Add opt-outs, from the columns user_id and category
    OptOuts(Import),

    /// Add the history of another system, from a JSON object on each line
    #[command(mut_arg("file", |file| file.help("An NDJSON file, which may be packed with gzip")))]
    Messages(Import),

    /// Add likes, from the columns user_id, item_id and optionally liked_at
    #[command(mut_arg("url", |url| url.env("FANFARE_LIKES_URL").help("Where like-graph-service is")))]
    Likes {
        /// Keep them out of the like-events topic, for a first load
        #[arg(long)]
        no_events: bool,

        #[command(flatten)]
        of: ImportOfItems,
    },

    /// Say who owns items, from the columns item_id and owner_id
    #[command(mut_arg("url", |url| url.env("FANFARE_LIKES_URL").help("Where like-graph-service is")))]
    Owners(ImportOfItems),

    /// Set counts, from the column item_id and one for each field
    #[command(mut_arg("url", |url| url.env("FANFARE_COUNTER_URL").help("Where counter-service is")))]
    Counters {
        /// For a counter that already has another value than zero or the file's
        #[arg(long, value_name = "WHAT", value_parser = ["keep", "replace", "add"])]
        existing: Option<String>,

        #[command(flatten)]
        of: ImportOfItems,
    },
}

#[derive(clap::Args)]
pub struct Import {
    /// A CSV file, which may be packed with gzip
    file: PathBuf,

    #[command(flatten)]
    options: FileOptions,

    #[command(flatten)]
    api: Api,
}

#[derive(clap::Args)]
pub struct ImportOfItems {
    /// The type of the items
    #[arg(long = "type", value_name = "TYPE", default_value = "post")]
    kind: Name,

    #[command(flatten)]
    import: Import,
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Follows(import) => import.run(&["follows", "import"]).await,
            Self::Blocks(import) => import.run(&["blocks", "import"]).await,
            Self::OptOuts(import) => import.run(&["opt-outs", "import"]).await,
            Self::Messages(import) => import.run(&["messages", "import"]).await,
            Self::Likes {
                no_events,
                of: ImportOfItems { kind, import },
            } => {
                let request = import
                    .api
                    .request(Method::POST, &["likes", kind.as_str(), "import"])?;
                import
                    .send(request.query(&[("events", no_events.then_some(false))]))
                    .await
            }
            Self::Owners(ImportOfItems { kind, import }) => {
                import.run(&["items", kind.as_str(), "import"]).await
            }
            Self::Counters {
                existing,
                of: ImportOfItems { kind, import },
            } => {
                let request = import
                    .api
                    .request(Method::POST, &["counters", kind.as_str(), "import"])?;
                import.send(request.query(&[("existing", existing)])).await
            }
        }
    }
}

impl Import {
    async fn run(self, route: &[&str]) -> anyhow::Result<()> {
        self.send(self.api.request(Method::POST, route)?).await
    }

    async fn send(&self, request: RequestBuilder) -> anyhow::Result<()> {
        let reply = self.options.upload(&self.file, request).await?;
        self.api.print(&reply, |reply| {
            let [imported, added] =
                ["imported", "added"].map(|name| HumanCount(reply[name].as_u64().unwrap_or(0)));
            format!("Imported {imported} rows, of which {added} changed something.")
        })
    }
}
