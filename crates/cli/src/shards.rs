//! `fanfare shards`: where the shards are, and moving them.

use std::time::Duration;

use anyhow::{Context, ensure};
use bytesize::ByteSize;
use fanfare_db::map::ShardRange;
use fanfare_db::map::moves::{Move, Stage};
use fanfare_db::{MysqlArgs, ShardMap};
use fanfare_moves::{CleanUp, Installation, Mover, Promotion};
use fanfare_runtime::{Secret, TimeShare, parse_duration};
use itertools::Itertools;

use crate::ask;
use crate::catalog::Part;
use crate::output::print;

/// Show where each shard is, or move some to another server
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Shards {
    #[command(subcommand)]
    command: Option<Command>,

    #[command(flatten)]
    mysql: Option<MysqlArgs>,
}

#[derive(clap::Subcommand)]
enum Command {
    Move(MoveShards),
    Tidy(Tidy),
}

/// Move shards to a replica of their server, while the services run. Safe to interrupt and repeat
#[derive(clap::Args)]
struct MoveShards {
    /// FIRST-LAST. The inbox, like and counter shards with these numbers all move
    #[arg(required_unless_present = "abort")]
    shards: Option<ShardRange>,

    /// The replica, by its name in `--mysql-servers`
    #[arg(long, required_unless_present = "abort")]
    to: Option<String>,

    /// The replica's URL for a user who may promote it, or `file:PATH`
    #[arg(long, env = "FANFARE_ADMIN_URL", hide_env_values = true)]
    admin_url: Option<Secret>,

    /// Or a shell command that promotes it, for a managed server
    #[arg(long)]
    promote_command: Option<String>,

    /// How long the replica may take to catch up, and to be promoted
    #[arg(long, default_value = "15m", value_parser = parse_duration)]
    patience: Duration,

    /// Only check, and say what would be done
    #[arg(long)]
    dry_run: bool,

    /// Do not ask first
    #[arg(long)]
    yes: bool,

    /// Undo an unfinished move, unless the new server has taken over
    #[arg(long, conflicts_with = "dry_run")]
    abort: bool,

    #[command(flatten)]
    tidy: Tidy,
}

/// Remove from each server the rows of shards that it does not hold. A move does this by itself
#[derive(clap::Args)]
struct Tidy {
    /// The percentage of the time that the clean-up works on each server
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..=100))]
    pace: u32,

    #[command(flatten)]
    mysql: MysqlArgs,
}

impl Shards {
    pub async fn run(self) -> anyhow::Result<()> {
        match self.command {
            Some(Command::Move(command)) => command.run().await,
            Some(Command::Tidy(tidy)) => {
                let installation = open(&tidy.mysql).await?;
                tidy.clean_up(&installation).everywhere().await
            }
            None => show(&open(&self.mysql.context("give --mysql-url")?).await?).await,
        }
    }
}

pub async fn open(mysql: &MysqlArgs) -> anyhow::Result<Installation> {
    Installation::open(
        mysql.shard_map()?.pools("cli", 2),
        Part::all().map(Part::schema),
    )
    .await
}

/// A closed pipe must not stop a move between its fence and its switch.
pub fn say(sentence: &str) {
    _ = print(sentence);
}

async fn show(installation: &Installation) -> anyhow::Result<()> {
    let line = |[name, shards, size, address]: [&str; 4]| {
        print(&format!("{name:<12} {shards:<16} {size:>10}  {address}"))
    };
    let servers = installation.summary().await?;
    line(["SERVER", "SHARDS", "SIZE", "ADDRESS"])?;
    for server in servers {
        let shards = match server.shards.iter().join(",") {
            ranges if ranges.is_empty() => "none".to_owned(),
            ranges => ranges,
        };
        let size = (server.bytes).map_or("away".to_owned(), |bytes| ByteSize(bytes).to_string());
        line([&server.name, &shards, &size, &server.address])?;
    }
    match installation.cluster.map().layout().unfinished_move() {
        Some(unfinished) => print(&describe(unfinished)),
        None => Ok(()),
    }
}

pub fn describe(
    Move {
        shards, to, stage, ..
    }: &Move,
) -> String {
    let state = match stage {
        Stage::Announced => "has begun",
        Stage::Fenced => "is at its fence, so their requests wait or fail",
        _ => "has yet to finish its clean-up",
    };
    format!(
        "The move of shards {shards} to {to} {state}. \
         If its command has ended, run `fanfare shards move {shards} --to {to}` again."
    )
}

impl Tidy {
    fn clean_up<'a>(&self, installation: &'a Installation) -> CleanUp<'a> {
        CleanUp {
            installation,
            time_share: TimeShare(self.pace),
            progress: &say,
        }
    }
}

impl MoveShards {
    async fn run(self) -> anyhow::Result<()> {
        let installation = &open(&self.tidy.mysql).await?;
        let Some((shards, to)) = self.shards.zip(self.to.as_deref()).filter(|_| !self.abort) else {
            return print(&match fanfare_moves::abort(installation).await? {
                Some(Move { shards, from, .. }) => format!("Shards {shards} stay on {from}."),
                None => "No move is unfinished.".to_owned(),
            });
        };
        let mover = Mover {
            installation,
            shards,
            to,
            promotion: self.promotion()?,
            patience: self.patience,
            clean_up: self.tidy.clean_up(installation),
            progress: &say,
        };
        let Some(from) = mover.check().await? else {
            return print(&format!("Shards {shards} are on {to} already."));
        };
        print(&format!(
            "Shards {shards} will move from {from} to {to}, whose replication ends for good. Their requests \
             wait for the switch.\nThen {from} loses its copy of them, and {to} its copy of all else."
        ))?;
        if self.dry_run {
            return Ok(());
        }
        ensure!(self.yes || ask::agrees("Go on?")?, "nothing was changed");
        mover.run().await
    }

    fn promotion(&self) -> anyhow::Result<Option<Promotion>> {
        Ok(match (&self.promote_command, &self.admin_url) {
            (Some(command), _) => Some(Promotion::By(command.clone())),
            (None, Some(url)) => {
                let map = ShardMap::parse(url.expose(), "", "").context("--admin-url")?;
                Some(Promotion::Directly(map.pools("admin", 1).control().clone()))
            }
            (None, None) => None,
        })
    }
}
