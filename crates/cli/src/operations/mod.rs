//! The subcommands for whoever runs a deployment.

mod dead_letters;
mod doctor;
mod topics;

#[derive(clap::Subcommand)]
pub enum Command {
    Doctor(doctor::Doctor),
    Topics(topics::Topics),
    /// Look at the records that could not be processed, or send them again
    #[command(subcommand)]
    DeadLetters(dead_letters::Command),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Doctor(command) => command.run().await,
            Self::Topics(command) => command.run(),
            Self::DeadLetters(command) => command.run().await,
        }
    }
}
