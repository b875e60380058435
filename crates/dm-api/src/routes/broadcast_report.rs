//! A broadcast as every route shows it.

use std::collections::HashMap;

use fanfare_broadcast_store::broadcasts::{self, Body, Broadcast};
use fanfare_http::{Json, Problem, Result};
use fanfare_model::messaging::{
    self, Content, DeliveryOption, Failure, Personalization, PersonalizeInReport, Priority,
    Progress, Rate, Stats, StoredContent,
};
use fanfare_model::{BroadcastId, Name, Timestamp};
use fanfare_runtime::memory;
use serde::Serialize;
use serde_json::Value;
use utoipa::ToSchema;

use crate::app::App;

/// Their size is known only once they are in memory, so this bounds what the budget cannot.
const BODIES_AT_ONCE: usize = 16;

/// A mass send, and where it stands.
#[derive(Serialize, ToSchema)]
#[schema(as = Broadcast)]
pub struct Report {
    id: BroadcastId,
    #[schema(value_type = messaging::State)]
    state: String,
    /// Changes with each accepted `PATCH`. Send it back as it is, in `If-Match`.
    etag: String,
    created_at: Timestamp,
    /// When it began sending, or went live.
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
    /// Why it `failed`.
    error: Option<Failure>,
    /// Null until the audience is known, and always for all users.
    progress: Option<Progress>,
    /// Null for all users, and for a send from before reads were kept.
    stats: Option<Stats>,
    idempotency_key: Option<String>,
    /// As it was sent, with `{"user_count": N}` in place of `users`. Empty for a triggered send.
    #[schema(value_type = Object)]
    audience: Value,
    /// Null for all users.
    delivery: Option<DeliveryOption>,
    category: Option<Name>,
    personalize: Option<PersonalizeInReport>,
    send_at: Option<Timestamp>,
    expires_at: Option<Timestamp>,
    rate: Option<Rate>,
    priority: Priority,
    #[serde(flatten)]
    #[schema(value_type = Content)]
    content: StoredContent,
}

impl Report {
    pub async fn all(app: &App, mut all: Vec<Broadcast>) -> Result<Vec<Self>> {
        broadcasts::refresh(&app.db, &mut all).await;
        app.inbox.live.catch_up_with(&all).await;
        let ids: Vec<_> = all.iter().map(|broadcast| broadcast.id).collect();
        let mut bodies = HashMap::new();
        for ids in ids.chunks(BODIES_AT_ONCE) {
            let read = broadcasts::bodies(app.db.control(), ids).await?;
            // A single body is within what any request may hold, and may follow a write that must be answered.
            if all.len() > 1 {
                // Once for the reports, and once for the reply that is made of them.
                let size: usize = read.values().map(|body| body.bytes).sum();
                memory::reserve(2 * size)
                    .map_err(|_| Problem::overloaded("too many bytes are in flight"))?;
            }
            bodies.extend(read);
        }
        let report = |broadcast: Broadcast| {
            let Body {
                content,
                outline: audience,
                personalization,
                ..
            } = bodies.remove(&broadcast.id)?;
            Some(Self {
                id: broadcast.id,
                state: broadcast.state_name().to_owned(),
                etag: broadcast.etag(),
                progress: broadcast.progress(),
                started_at: broadcast.started_at.or(broadcast.live_at),
                created_at: broadcast.created_at,
                finished_at: broadcast.finished_at,
                error: broadcast.error,
                stats: broadcast.stats,
                category: broadcast.category,
                personalize: personalization.map(Personalization::into_report),
                idempotency_key: broadcast.key,
                audience,
                delivery: broadcast.delivery.option(),
                send_at: broadcast.send_at,
                expires_at: broadcast.expires_at,
                rate: broadcast.rate,
                priority: broadcast.priority,
                content: content.at(Timestamp::now()),
            })
        };
        Ok(all.into_iter().filter_map(report).collect())
    }

    pub async fn of(app: &App, broadcast: Broadcast) -> Result<Json<Self>> {
        let report = Self::all(app, vec![broadcast]).await?.pop();
        report
            .map(Json)
            .ok_or_else(|| Problem::internal("a broadcast has no body"))
    }
}
