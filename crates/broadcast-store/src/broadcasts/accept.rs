//! Accepting a request, the same way over HTTP and Kafka.

use fanfare_db::{Cluster, Executor, Sql, Transaction, sql};
use fanfare_model::messaging::{
    Action, Audience, Delivery, MAX_ON_READ, NewBroadcast, SetOp, Source, State,
};
use fanfare_model::{IdempotencyKey, Invalid, Timestamp, json};
use serde_json::{Value, json};

use super::{Broadcast, events, is_unfinished_on_read, queries};
use crate::{Error, Result, lists, sending};

/// Stores a request that was made at `asked_at`, or finds it if it was stored before.
pub async fn accept(
    cluster: &Cluster,
    request: &NewBroadcast,
    asked_at: Timestamp,
) -> Result<Broadcast> {
    // A repeat gets its first result, even if what it refers to has gone since.
    let refusal = match insert(cluster, request, asked_at).await {
        Ok(broadcast) => return Ok(broadcast),
        Err(Error::Db(error)) if !error.is_duplicate_key() => return Err(error.into()),
        Err(refusal) => refusal,
    };
    let Some(key) = &request.key else { return Err(refusal) };
    let by_key = sql!(
        "idempotency_key = {key} AND sender_id = {sender}",
        key,
        sender = request.content.sender_id
    );
    let mut first: Broadcast =
        cluster.control().optional(Broadcast::select(by_key)).await?.ok_or(refusal)?;
    if first.fingerprint != request.fingerprint {
        return Err(IdempotencyKey::conflict().into());
    }
    queries::refresh(cluster, std::slice::from_mut(&mut first)).await;
    if first.state != State::Unknown {
        cluster.control().execute(events::insert(&first)).await?;
    }
    Ok(first)
}

/// Whether the request refers to nothing and cannot be refused, unless its key is taken.
pub fn is_plain(request: &NewBroadcast) -> bool {
    matches!(request.audience, Audience::Source(Source::Users(_)))
        && request.expires_at.is_none()
        && request.delivery == Delivery::Immediate
}

/// Stores [plain](is_plain) requests in one commit. If a key is taken, stores none and says `false`.
pub async fn accept_together(cluster: &Cluster, requests: &[&NewBroadcast]) -> Result<bool> {
    let now = Timestamp::now();
    let rows: Sql = requests.iter().map(|it| writes(&Broadcast::new(it, now), it)).collect();
    if rows.is_empty() {
        return Ok(true);
    }
    match cluster.control().begin().await?.commit(rows).await {
        Ok(()) => Ok(true),
        Err(error) if error.is_duplicate_key() => Ok(false),
        Err(error) => Err(error.into()),
    }
}

async fn insert(
    cluster: &Cluster,
    request: &NewBroadcast,
    asked_at: Timestamp,
) -> Result<Broadcast> {
    let (control, now) = (cluster.control(), Timestamp::now());
    let broadcast = Broadcast::new(request, now);
    if broadcast.has_expired(asked_at) {
        return Err(Invalid::field("expires_at", "expires_at has already passed").into());
    }
    let starts_now = request.send_at.is_none_or(|start| start <= now);
    let mut lists = Vec::new();
    for source in request.audience.sources() {
        match *source {
            Source::List(id) => lists.push(id),
            Source::RecipientsOf(id) | Source::TargetedBy(id) => {
                let other = queries::referenced(control, id).await?;
                if starts_now {
                    other.check_ready(matches!(source, Source::RecipientsOf(_)))?;
                }
            }
            Source::Users(_) | Source::FollowersOf(_) => {}
        }
    }

    let mut transaction = control.begin().await?;
    lists::pin(&mut transaction, &lists, broadcast.id).await?;
    if broadcast.delivery == Delivery::OnRead && !has_room_on_read(&mut transaction).await? {
        transaction.rollback().await?;
        return Err(Error::TooManyLive);
    }
    transaction.commit(writes(&broadcast, request)).await?;

    if broadcast.delivery == Delivery::ToAll && starts_now {
        let start = async {
            if sending::get(control).await?.paused {
                Ok(None)
            } else {
                super::act(cluster, broadcast.id, Action::Start).await.map(Some)
            }
        };
        // It is accepted either way, and every dm-api looks for those that are due.
        if let Ok(Some(live)) = start.await {
            return Ok(live);
        }
    }
    Ok(broadcast)
}

/// The answer holds until commit.
async fn has_room_on_read(transaction: &mut Transaction) -> fanfare_db::Result<bool> {
    let count = sql!(
        "SELECT id FROM messaging_state FOR UPDATE; SELECT COUNT(*) FROM broadcasts WHERE {unfinished}",
        unfinished = is_unfinished_on_read(),
    );
    Ok(transaction.one::<u64>(count).await? < MAX_ON_READ)
}

fn writes(broadcast: &Broadcast, NewBroadcast { content, audience, .. }: &NewBroadcast) -> Sql {
    let body = (
        broadcast.id,
        json::to_vec(content),
        json::to_vec(&outline(audience)),
        json::to_vec(audience),
    );
    sql!(
        "{row}; INSERT INTO broadcast_bodies (id, content, outline, audience) VALUES {body}; {event}",
        body,
        row = broadcast.insert(),
        event = events::insert(broadcast),
    )
}

/// The audience with a count in place of each array of ids.
fn outline(audience: &Audience) -> Value {
    match audience {
        Audience::Source(Source::Users(users)) => json!({"user_count": users.len()}),
        Audience::Combined(op, operands) => {
            let name = match op {
                SetOp::Union => "union",
                SetOp::Intersection => "intersection",
                SetOp::Difference => "difference",
            };
            json!({name: operands.iter().map(outline).collect::<Value>()})
        }
        other => json!(other),
    }
}
