//! A user reports a message.

use std::time::Duration;

use fanfare_db::{Cluster, Executor, sql};
use fanfare_inbox::{Inbox, Item};
use fanfare_model::{Invalid, MessageId, ReportId, Timestamp, UserId, json};
use fanfare_shard::Account;
use fanfare_shard::erased::CutOffs;
use metrics::counter;
use serde::Deserialize;
use utoipa::ToSchema;

use crate::limits::{REPORTS_IN_A_DAY, check_length};
use crate::{Error, Result};

/// The reported message, and the 20 before it.
const MESSAGES_KEPT: usize = 21;

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ReportRequest {
    message_id: MessageId,
    /// In your own words or codes, such as `spam`. Up to 255 bytes.
    reason: String,
    /// What the user has to add. Up to 4,000 bytes.
    note: Option<String>,
}

/// A user reports a message once, so a repeat gives the same id.
pub async fn file(
    cluster: &Cluster,
    inbox: &Inbox,
    reporter: UserId,
    request: &ReportRequest,
) -> Result<ReportId> {
    let ReportRequest {
        message_id,
        reason,
        note,
    } = request;
    let note = note.as_deref().filter(|note| !note.trim().is_empty());
    check_length("reason", reason, 255)?;
    note.map(|note| check_length("note", note, 4000))
        .transpose()?;

    let (control, now) = (cluster.control(), Timestamp::now());
    let existing = sql!(
        "SELECT id FROM reports WHERE reporter_id = {reporter} AND message_id = {message_id}",
        reporter,
        message_id
    );
    if let Some(id) = control.optional(existing.clone()).await? {
        return Ok(id);
    }
    let recent = sql!(
        "SELECT COUNT(*) FROM reports WHERE reporter_id = {reporter} AND created_at > {since}",
        reporter,
        since = now - Duration::from_hours(24),
    );
    if control.one::<u64>(recent).await? >= REPORTS_IN_A_DAY {
        return Err(Error::TooManyReports);
    }

    let messages = inbox
        .leading_up_to(reporter, *message_id, MESSAGES_KEPT)
        .await?;
    let reported = match messages.last().and_then(Item::author) {
        Some((author, false)) if author != reporter => author,
        _ => {
            return Err(Invalid::field(
                "message_id",
                "report a message that another user has sent",
            )
            .into());
        }
    };
    let store = sql!(
        "INSERT INTO reports (id, reporter_id, user_id, message_id, reason, note, created_at, messages)
         VALUES {row} ON DUPLICATE KEY UPDATE id = id; {existing}",
        existing,
        row = (ReportId::generate(), reporter, reported, message_id, reason, note, now, json::to_vec(&messages)),
    );
    let id = control.one(store).await?;
    counter!("fanfare_reports_filed_total").increment(1);

    // An erasure of either user that has begun by now may have passed the reports already.
    let cut_offs = CutOffs::read(cluster.shard(reporter.shard()), [reporter]).await?;
    if cut_offs.cover(reporter, now)
        || Account::of(cluster.shard(reported.shard()), reported)
            .await?
            .is_erased
    {
        control
            .execute(sql!("DELETE FROM reports WHERE id = {id}", id))
            .await?;
    }
    Ok(id)
}
