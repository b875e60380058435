//! Asking before something that cannot be undone.

use std::io::{IsTerminal, stderr, stdin};

/// Says true for a yes, and where there is no one to ask.
pub fn agrees(question: &str) -> anyhow::Result<bool> {
    if !stdin().is_terminal() || !stderr().is_terminal() {
        return Ok(true);
    }
    eprint!("{question} [y/N] ");
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
