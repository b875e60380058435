//! Catching a start time that has passed, which is most often a wrong year.

use std::io::{IsTerminal, stderr, stdin};
use std::time::Duration;

use anyhow::ensure;
use fanfare_model::Timestamp;
use indicatif::HumanDuration;

/// A script that passes the current time means now.
const GRACE: Duration = Duration::from_mins(1);

/// Warns that the send would start at once, and asks if there is someone to ask.
pub fn confirm(send_at: Timestamp, is_confirmed: bool) -> anyhow::Result<()> {
    let age = Timestamp::now().since(send_at);
    if age <= GRACE {
        return Ok(());
    }
    let age = HumanDuration(age);
    eprintln!("warning: --send-at {send_at} is {age} in the past, so sending starts at once");
    if is_confirmed || !stdin().is_terminal() || !stderr().is_terminal() {
        return Ok(());
    }
    eprint!("Send now? [y/N] ");
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "nothing was sent");
    Ok(())
}
