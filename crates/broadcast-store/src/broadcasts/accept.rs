//! Accepting a request, the same way over HTTP and Kafka.

use fanfare_audience::filtered;
use fanfare_audience::values;
use fanfare_db::{Cluster, Executor, Sql, Transaction, sql};
use fanfare_model::ListId;
use fanfare_model::messaging::{
    Action, Audience, Content, Delivery, NewBroadcast, Personalization, Source, State, Template,
    respell,
};
use fanfare_model::{IdempotencyKey, Invalid, Timestamp, UserId};
use fanfare_shard::group_ids;

use super::history::{Caller, Entries};
use super::timeline::Changes;
use super::{Broadcast, bodies, events, limits, queries};
use crate::barred_senders::BarredSenders;
use crate::{Error, Result, sending, used_lists};

/// Stores a request that was made at `asked_at`, or finds it if it was stored before.
pub async fn accept(
    cluster: &Cluster,
    request: &NewBroadcast,
    asked_at: Timestamp,
    caller: Caller<'_>,
) -> Result<Broadcast> {
    // A repeat gets its first result, even if what it refers to has gone since.
    let refusal = match insert(cluster, request, asked_at, caller).await {
        Ok(broadcast) => return Ok(broadcast),
        Err(Error::Db(error)) if !error.is_duplicate_key() => return Err(error.into()),
        Err(refusal) => refusal,
    };
    let Some(key) = &request.key else {
        return Err(refusal);
    };
    let by_key = sql!(
        "idempotency_key = {key} AND sender_id = {sender}",
        key,
        sender = request.content.sender_id
    );
    let mut first: Broadcast = cluster
        .control()
        .optional(Broadcast::select(by_key))
        .await?
        .ok_or(refusal)?;
    if !first.fingerprint.is_repeated_by(request.fingerprint) {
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
    matches!(request.audience, Some(Audience::Source(Source::Users(_))))
        && request.expires_at.is_none()
        && request
            .send_at
            .is_none_or(|start| start <= Timestamp::now())
        && !request.content.sender_id.may_be_group()
        && request.personalize.is_none()
        && request.delivery == Delivery::Immediate
}

/// Stores [plain](is_plain) requests in one commit, each with when it was made.
///
/// If a key is taken or a sender is barred, it stores none and says `false`.
pub async fn accept_together(
    cluster: &Cluster,
    requests: &[(&NewBroadcast, Timestamp)],
) -> Result<bool> {
    if requests.is_empty() {
        return Ok(true);
    }
    let now = Timestamp::now();
    let mut broadcasts = Vec::new();
    let mut rows = Sql::default();
    for (request, _) in requests {
        let broadcast = Broadcast::new(request, now);
        rows.push(writes(
            &broadcast,
            &request.content,
            request.audience.as_ref(),
            None,
        ));
        broadcasts.push(broadcast);
    }
    rows.push(begin_history(&broadcasts, None));
    let senders = requests
        .iter()
        .map(|(request, asked_at)| (request.content.sender_id, *asked_at));
    match commit_unless_barred(
        cluster.control().begin().await?,
        rows,
        &Vec::from_iter(senders),
    )
    .await
    {
        Ok(()) => Ok(true),
        Err(Error::Refused(_)) => Ok(false),
        Err(Error::Db(error)) if error.is_duplicate_key() => Ok(false),
        Err(error) => Err(error),
    }
}

/// Each sender comes with when they asked.
async fn commit_unless_barred(
    mut transaction: Transaction,
    rows: Sql,
    senders: &[(UserId, Timestamp)],
) -> Result<()> {
    let ids = Vec::from_iter(senders.iter().map(|&(sender, _)| sender));
    let barred = BarredSenders::after(&mut transaction, rows, ids).await?;
    match senders
        .iter()
        .try_for_each(|&(sender, asked_at)| barred.check(sender, asked_at))
    {
        Ok(()) => Ok(transaction.commit(Sql::default()).await?),
        Err(refusal) => {
            transaction.rollback().await?;
            Err(refusal.into())
        }
    }
}

async fn insert(
    cluster: &Cluster,
    request: &NewBroadcast,
    asked_at: Timestamp,
    caller: Caller<'_>,
) -> Result<Broadcast> {
    let (control, now) = (cluster.control(), Timestamp::now());
    let broadcast = Broadcast::new(request, now);
    if broadcast.has_expired(asked_at) {
        return Err(Invalid::field("expires_at", "expires_at has already passed").into());
    }
    // A broadcast is accepted even while its sender's server is away.
    let sender = request.content.sender_id;
    if group_ids::among(cluster, [sender])
        .await
        .is_ok_and(|groups| groups.contains(&sender))
    {
        return Err(group_ids::is_no_user("sender_id").into());
    }
    let starts_now = request.send_at.is_none_or(|start| start <= now);
    let mut lists = Vec::new();
    for source in request.audience.iter().flat_map(Audience::sources) {
        match *source {
            Source::List(id) => lists.push(id),
            Source::Filter(ref filter) => {
                filtered::check(control, filter).await?;
                lists.push(filter.list);
            }
            Source::RecipientsOf(id)
            | Source::TargetedBy(id)
            | Source::ReadersOf(id)
            | Source::ClickersOf(id) => {
                queries::referenced(control, id)
                    .await?
                    .check_source(source, starts_now)?;
            }
            Source::Users(_) | Source::FollowersOf(_) => {}
        }
    }

    let mut content = request.content.clone();
    let mut personalization = None;
    if let Some(option) = &request.personalize {
        let personalization = personalization
            .insert(values::personalization(control, option, ListId(broadcast.id.0)).await?);
        respell(&mut content.parts, personalization)?;
        Template::check(&content, personalization)?;
    }

    let mut transaction = control.begin().await?;
    if let Some(option) = &request.personalize {
        match option.list {
            Some(list) => used_lists::pin_values(&mut transaction, list, broadcast.id).await?,
            None => used_lists::open_values(&mut transaction, broadcast.id).await?,
        }
    }
    used_lists::pin_members(&mut transaction, &lists, broadcast.id).await?;
    if let Some(too_many) = limits::passed_by(&mut transaction, &broadcast).await? {
        transaction.rollback().await?;
        return Err(too_many.into());
    }
    let rows = [
        writes(
            &broadcast,
            &content,
            request.audience.as_ref(),
            personalization.as_ref(),
        ),
        begin_history([&broadcast], caller),
    ];
    commit_unless_barred(
        transaction,
        Sql::from_iter(rows),
        &[(broadcast.sender, asked_at)],
    )
    .await?;

    if broadcast.delivery == Delivery::ToAll && starts_now {
        let start = async {
            if sending::get(control).await?.paused {
                Ok(None)
            } else {
                super::act(cluster, broadcast.id, Action::Start)
                    .await
                    .map(Some)
            }
        };
        // It is accepted either way, and every dm-api looks for those that are due.
        if let Ok(Some(live)) = start.await {
            return Ok(live);
        }
    }
    Ok(broadcast)
}

/// All but the history, whose entries can share a statement.
fn writes(
    broadcast: &Broadcast,
    content: &Content,
    audience: Option<&Audience>,
    personalization: Option<&Personalization>,
) -> Sql {
    let body = bodies::insert(broadcast.id, content, audience, personalization);
    Sql::from_iter([broadcast.insert(), body, events::insert(broadcast)])
}

fn begin_history<'a>(broadcasts: impl IntoIterator<Item = &'a Broadcast>, caller: Caller) -> Sql {
    let mut entries = Entries::default();
    let mut timeline = Changes::default();
    for broadcast in broadcasts {
        timeline.add(broadcast, broadcast.created_at);
        entries.call(broadcast, broadcast.created_at, "create", caller);
        entries.state(broadcast, broadcast.created_at);
    }
    Sql::from_iter([entries.insert(), timeline.insert()])
}
