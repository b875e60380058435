//! Following an erasure to its end.

use std::time::Duration;

use serde_json::Value;

use crate::api::Api;
use crate::output::plain;

const POLL: Duration = Duration::from_millis(250);

/// `erasure` is the reply that began it. Returns the last one.
pub async fn await_completed(api: &Api, part: &str, mut erasure: Value) -> anyhow::Result<Value> {
    let id = plain(&erasure["id"]);
    eprintln!("Waiting for erasure {id} of {part}, which goes on even if this command ends.");
    while erasure["state"] != "completed" {
        tokio::time::sleep(POLL).await;
        erasure = api.get(&["erasures", &id]).await?;
    }
    Ok(erasure)
}
