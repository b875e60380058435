//! Reading and resolving reports.

use fanfare_db::sql::list;
use fanfare_db::{Executor, FromRow, Pool, Row, Sql, from_json, sql};
use fanfare_inbox::MessageItem;
use fanfare_model::page::{self, Page};
use fanfare_model::{Invalid, MessageId, ReportId, Timestamp, UserId};
use fanfare_runtime::memory;
use metrics::counter;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::limits::check_length;
use crate::{Error, Result};

/// A page ends early once its messages take this much.
const MAX_PAGE_BYTES: u64 = 4 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum ReportState {
    Open,
    Resolved,
}

#[derive(Serialize, ToSchema)]
#[schema(as = AbuseReport)]
pub struct Report {
    id: ReportId,
    state: ReportState,
    reporter_id: UserId,
    /// Who sent the reported message.
    user_id: UserId,
    message_id: MessageId,
    reason: String,
    note: Option<String>,
    created_at: Timestamp,
    resolved_at: Option<Timestamp>,
    resolution: Option<String>,
    /// As the reporter had them, oldest first. The reported one is the last.
    #[schema(value_type = Vec<MessageItem>)]
    messages: Box<RawValue>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolution {
    /// It can only be `resolved`, and may be left out.
    state: Option<ReportState>,
    /// What was decided, in up to 4,000 bytes.
    resolution: String,
}

#[derive(Clone, Copy)]
pub struct Filter {
    pub state: Option<ReportState>,
    pub user: Option<UserId>,
}

impl FromRow for Report {
    fn from_row(row: &mut Row) -> fanfare_db::Result<Self> {
        let resolved_at = row.get::<Option<_>>("resolved_at")?;
        Ok(Self {
            id: row.get("id")?,
            state: resolved_at.map_or(ReportState::Open, |_| ReportState::Resolved),
            reporter_id: row.get("reporter_id")?,
            user_id: row.get("user_id")?,
            message_id: row.get("message_id")?,
            reason: row.get("reason")?,
            note: row.get("note")?,
            created_at: row.get("created_at")?,
            resolved_at,
            resolution: row.get("resolution")?,
            messages: from_json(&row.get::<Vec<u8>>("messages")?)?,
        })
    }
}

pub async fn get(control: &Pool, id: ReportId) -> Result<Report> {
    control
        .optional(select([id]))
        .await?
        .ok_or(Error::NoSuchReport)
}

/// Newest first.
pub async fn page(
    control: &Pool,
    filter: Filter,
    before: Option<ReportId>,
    limit: usize,
) -> Result<Page<Report>> {
    let sizes = sql!(
        "SELECT id, LENGTH(messages) FROM reports WHERE TRUE {state} {user} {before}
         ORDER BY id DESC LIMIT {one_more}",
        state = match filter.state {
            Some(ReportState::Open) => sql!("AND resolved_at IS NULL"),
            Some(ReportState::Resolved) => sql!("AND resolved_at IS NOT NULL"),
            None => Sql::default(),
        },
        user = list(filter.user).if_any(|user| sql!("AND user_id = {user}", user)),
        before = list(before).if_any(|id| sql!("AND id < {id}", id)),
        one_more = limit + 1,
    );
    let mut sizes: Vec<(ReportId, u64)> = control.all(sizes).await?;
    let mut bytes = 0;
    let fitting = sizes.iter().take(limit).take_while(|(_, size)| {
        let has_room = bytes < MAX_PAGE_BYTES;
        bytes += u64::from(has_room) * size;
        has_room
    });
    let fitting = fitting.count();
    let next_cursor = page::cut(&mut sizes, fitting, |&(id, _)| id);
    // Once for the reports, and once for the reply that is made of them.
    memory::reserve(2 * bytes as usize).map_err(fanfare_db::Error::from)?;
    let items = control
        .all(select(sizes.into_iter().map(|(id, _)| id)))
        .await?;
    Ok(Page { items, next_cursor })
}

/// Repeating it is harmless, but it does not replace what another moderator has decided.
pub async fn resolve(
    control: &Pool,
    id: ReportId,
    Resolution { state, resolution }: &Resolution,
) -> Result<Report> {
    if *state == Some(ReportState::Open) {
        return Err(Invalid::field("state", "a report can only become `resolved`").into());
    }
    check_length("resolution", resolution, 4000)?;
    let update = sql!(
        "UPDATE reports SET resolved_at = {now}, resolution = {resolution} WHERE id = {id} AND resolved_at IS NULL",
        id,
        resolution,
        now = Timestamp::now(),
    );
    counter!("fanfare_reports_resolved_total").increment(control.execute(update).await?);
    let report = get(control, id).await?;
    if report.resolution.as_ref() == Some(resolution) {
        Ok(report)
    } else {
        Err(Error::AlreadyResolved)
    }
}

pub async fn count_open(control: &Pool) -> fanfare_db::Result<u64> {
    control
        .one(sql!(
            "SELECT COUNT(*) FROM reports WHERE resolved_at IS NULL"
        ))
        .await
}

fn select(ids: impl IntoIterator<Item = ReportId>) -> Sql {
    list(ids).if_any(|ids| {
        sql!(
            "SELECT * FROM reports WHERE id IN ({ids}) ORDER BY id DESC",
            ids
        )
    })
}
