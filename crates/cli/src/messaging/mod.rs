//! The subcommands for broadcasts and inboxes.

mod audience;
mod categories;
mod control;
mod database;
mod groups;
mod inbox;
mod lists;
mod message;
mod reports;
mod results;
mod search;
mod send;
mod sending;
mod show;
mod start_time;
mod token;
mod trigger;
mod watch;

use crate::api;

#[derive(clap::Subcommand)]
pub enum Command {
    Send(Box<send::Send>),
    Trigger(trigger::Trigger),
    Count(audience::Count),
    Upload(lists::Upload),
    Lists(lists::Lists),
    Watch(watch::Watch),
    /// Show a broadcast, or what became of it for one user
    Status(control::Status),
    List(search::List),
    /// Pause a broadcast
    Pause(control::Target),
    /// Resume a paused broadcast
    Resume(control::Target),
    /// Stop the rest of a broadcast
    Cancel(control::Target),
    /// Stop a broadcast, and withdraw what it delivered
    Recall(control::Target),
    Edit(control::Edit),
    Set(control::Set),
    Recipients(results::Recipients),
    History(results::History),
    Timeline(results::Timeline),
    Cap(categories::Cap),
    Categories(categories::Categories),
    OptOuts(categories::OptOuts),
    Sending(sending::Sending),
    Inbox(inbox::Inbox),
    Group(groups::Group),
    Token(token::Token),
    SignOut(token::SignOut),
    #[command(subcommand)]
    Reports(reports::Reports),
    Audit(database::Audit),
}

impl Command {
    pub async fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Send(command) => command.run().await,
            Self::Trigger(command) => command.run().await,
            Self::Timeline(command) => command.run().await,
            Self::Count(command) => command.run().await,
            Self::Watch(command) => command.run().await,
            Self::Status(command) => command.run().await,
            Self::List(command) => command.run().await,
            Self::Pause(target) => target.act("pause").await,
            Self::Resume(target) => target.act("resume").await,
            Self::Cancel(target) => target.act("cancel").await,
            Self::Recall(target) => target.act("recall").await,
            Self::Upload(command) => command.run().await,
            Self::Lists(command) => command.run().await,
            Self::Edit(command) => command.run().await,
            Self::Recipients(command) => command.run().await,
            Self::History(command) => command.run().await,
            Self::Cap(command) => command.run().await,
            Self::Categories(command) => command.run().await,
            Self::OptOuts(command) => command.run().await,
            Self::Set(command) => command.run().await,
            Self::Sending(command) => command.run().await,
            Self::Inbox(command) => command.run().await,
            Self::Token(command) => command.run(),
            Self::SignOut(command) => command.run().await,
            Self::Group(command) => command.run().await,
            Self::Reports(command) => command.run().await,
            Self::Audit(command) => command.run().await,
        }
    }
}
