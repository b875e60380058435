//! Writing to a terminal.

use std::io::{ErrorKind, Write};

use serde_json::Value;

/// A reader that has had enough, such as `head`, is no error.
pub fn print(text: &str) -> anyhow::Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// A value as one line, with nothing in it that a terminal would act on.
pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => "-".to_owned(),
        Value::String(text) => fanfare_api_client::escape(text),
        other => other.to_string(),
    }
}
