//! The outbox of broadcast events: written with each change, and relayed to Kafka by the planner.

use fanfare_db::sql::list;
use fanfare_db::{Executor, Pool, Result, Sql, sql};
use fanfare_model::messaging::{BroadcastEvent, Notification, Phase};
use fanfare_model::{BroadcastId, Timestamp, json};

use super::Broadcast;

pub struct Pending {
    number: u64,
    pub broadcast: BroadcastId,
    /// For push gateways, and not for the topic of events.
    pub is_notification: bool,
    pub json: Vec<u8>,
}

pub(super) fn insert(broadcast: &Broadcast) -> Sql {
    let event = BroadcastEvent {
        broadcast_id: Some(broadcast.id),
        sender_id: Some(broadcast.sender),
        biz_code: broadcast.biz_code.clone(),
        idempotency_key: broadcast.key.clone(),
        state: broadcast.state,
        progress: broadcast.progress(),
        error: broadcast.error.clone(),
        version: broadcast.version,
        at: Timestamp::now(),
    };
    let row = (broadcast.id, json::to_vec(&event));
    sql!("INSERT INTO broadcast_events (broadcast_id, event) VALUES {row}", row)
}

pub(super) fn notify_all(broadcast: &Broadcast, phase: Phase) -> Sql {
    let notification = Notification { all: true, ..broadcast.notification(phase, Vec::new()) };
    let row = (broadcast.id, true, json::to_vec(&notification));
    sql!("INSERT INTO broadcast_events (broadcast_id, is_notification, event) VALUES {row}", row)
}

pub async fn oldest(pool: &Pool) -> Result<Vec<Pending>> {
    let rows = pool.all(sql!("SELECT id, broadcast_id, is_notification, event FROM broadcast_events ORDER BY id LIMIT 1000")).await?;
    Ok(rows
        .into_iter()
        .map(|(number, broadcast, is_notification, json)| Pending {
            number,
            broadcast,
            is_notification,
            json,
        })
        .collect())
}

/// By number and not by range, since a lower number may commit later.
pub async fn remove(pool: &Pool, published: &[Pending]) -> Result<()> {
    let numbers = list(published.iter().map(|it| it.number));
    pool.execute(numbers.if_any(|it| sql!("DELETE FROM broadcast_events WHERE id IN ({it})", it)))
        .await
        .map(drop)
}
