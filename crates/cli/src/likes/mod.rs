//! `fanfare likes`.

mod check;
mod delete;
mod pack;
mod reactions;

pub use check::repair;

/// Look after the like graph
#[derive(clap::Subcommand)]
pub enum Command {
    Check(Box<check::Check>),
    Delete(delete::Delete),
    Pack(pack::Pack),
    Reactions(reactions::Reactions),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Check(command) => command.run().await,
            Self::Delete(command) => command.run().await,
            Self::Pack(command) => command.run().await,
            Self::Reactions(command) => command.run().await,
        }
    }
}
