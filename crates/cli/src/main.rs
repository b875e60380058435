//! `fanfare`, the operator's command.

mod api;
mod ask;
mod catalog;
mod counters;
mod download;
mod erasure;
mod import;
mod likes;
mod messaging;
mod migrate;
mod operations;
mod output;
mod restored;
mod shards;
mod upload;
mod user;

use std::process::ExitCode;

use clap::Parser;

/// Sets up, drives and checks a Fanfare deployment.
#[derive(Parser)]
#[command(name = "fanfare", version)]
enum Command {
    Migrate(Box<migrate::Migrate>),
    Restored(Box<restored::Restored>),
    Shards(Box<shards::Shards>),
    #[command(flatten)]
    Operations(Box<operations::Command>),
    #[command(flatten)]
    Messaging(Box<messaging::Command>),
    #[command(subcommand)]
    Import(Box<import::Command>),
    #[command(subcommand)]
    Likes(Box<likes::Command>),
    #[command(subcommand)]
    Counters(Box<counters::Command>),
    #[command(subcommand)]
    User(Box<user::Command>),
}

impl Command {
    async fn run(self) -> anyhow::Result<()> {
        fanfare_runtime::log_to_stderr()?;
        match self {
            Command::Migrate(command) => command.run().await,
            Command::Restored(command) => command.run().await,
            Command::Shards(command) => command.run().await,
            Command::Operations(command) => command.run().await,
            Command::Messaging(command) => command.run().await,
            Command::Import(command) => command.run().await,
            Command::User(command) => command.run().await,
            Command::Counters(command) => command.run().await,
            Command::Likes(command) => command.run().await,
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let outcome = Command::parse().run().await;
    outcome.map_or_else(
        |error| {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
