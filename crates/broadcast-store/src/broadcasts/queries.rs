//! Reading broadcasts.

use std::collections::HashMap;

use fanfare_db::sql::{join, list};
use fanfare_db::{Cluster, Executor, Pool, sql};
use fanfare_model::messaging::{
    Audience, Phase, Priority, RecipientStatus, State, StoredContent, WrongState,
};
use fanfare_model::{BroadcastId, Invalid, Timestamp, UserId};
use serde_json::Value;
use strum::VariantArray;

use super::{Broadcast, has_known_state};
use crate::error::stored;
use crate::ledger::{self, Key};
use crate::sets::IdSet;
use crate::{Error, Result, passed, skips};

pub async fn get(pool: &Pool, id: BroadcastId) -> Result<Broadcast> {
    by_ids(pool, &[id]).await?.pop().ok_or(Error::NotFound("broadcast"))
}

pub async fn by_ids(pool: &Pool, ids: &[BroadcastId]) -> fanfare_db::Result<Vec<Broadcast>> {
    pool.all(list(ids).if_any(|ids| Broadcast::select(sql!("id IN ({ids})", ids)))).await
}

/// A broadcast that an audience refers to.
pub async fn referenced(pool: &Pool, id: BroadcastId) -> Result<Broadcast> {
    let missing = || Invalid::field("audience", format_args!("there is no broadcast {id}"));
    let broadcast = by_ids(pool, &[id]).await?.pop().ok_or_else(missing)?;
    broadcast.check_referable()?;
    Ok(broadcast)
}

/// Those that have a [`Broadcast::step`] to take, oldest first. Of more than `limit`, the most urgent.
pub async fn due(pool: &Pool, now: Timestamp, limit: usize) -> fanfare_db::Result<Vec<Broadcast>> {
    let first_by = |order| {
        let due = sql!(
            "due_at <= {now} AND {known} ORDER BY {order} LIMIT {limit}",
            known = has_known_state(),
            now,
            order,
            limit
        );
        pool.all(Broadcast::select(due))
    };
    let oldest = first_by(sql!("due_at, id")).await?;
    if oldest.len() < limit {
        return Ok(oldest);
    }
    // Only now, because no index has this order.
    let priorities = list(Priority::VARIANTS.iter().map(<&str>::from));
    first_by(sql!("FIELD(priority, {priorities}) DESC, due_at, id", priorities)).await
}

#[derive(Debug, Default)]
pub struct Filter {
    pub state: Option<State>,
    pub sender: Option<UserId>,
    pub biz_code: Option<String>,
    pub key: Option<String>,
    pub before: Option<BroadcastId>,
}

/// Newest first.
pub async fn page(pool: &Pool, filter: Filter, limit: usize) -> fanfare_db::Result<Vec<Broadcast>> {
    let conditions = [
        Some(sql!("TRUE")),
        filter.state.map(|it| sql!("state = {it}", it = <&str>::from(it))),
        filter.sender.map(|it| sql!("sender_id = {it}", it)),
        filter.biz_code.map(|it| sql!("biz_code = {it}", it)),
        filter.key.map(|it| sql!("idempotency_key = {it}", it)),
        filter.before.map(|it| sql!("id < {it}", it)),
    ];
    let all = join(" AND ", conditions.into_iter().flatten());
    pool.all(Broadcast::select(sql!("{all} ORDER BY id DESC LIMIT {limit}", all, limit))).await
}

/// Brings the figures of unsettled broadcasts up to the ledgers. A server that is away counts as pending.
pub async fn refresh(cluster: &Cluster, broadcasts: &mut [Broadcast]) {
    let is_moving = |it: &Broadcast| it.set.is_some() && !it.settled;
    let ids: Vec<_> = broadcasts.iter().filter(|it| is_moving(it)).map(|it| it.id).collect();
    let ledgers = ledger::reachable(cluster, &ids, Phase::Deliver).await;
    for broadcast in broadcasts.iter_mut().filter(|it| is_moving(it)) {
        broadcast.tally = ledgers.iter().filter(|it| it.key.broadcast == broadcast.id).collect();
    }
}

pub struct Body {
    pub content: StoredContent,
    /// The audience, without inline ids.
    pub outline: Value,
}

pub async fn bodies(
    pool: &Pool,
    ids: &[BroadcastId],
) -> fanfare_db::Result<HashMap<BroadcastId, Body>> {
    let query = list(ids).if_any(|ids| {
        sql!("SELECT id, content, outline FROM broadcast_bodies WHERE id IN ({ids})", ids)
    });
    let rows: Vec<(_, Vec<u8>, Vec<u8>)> = pool.all(query).await?;
    let body = |content: &[u8], outline: &[u8]| {
        Ok(Body { content: stored(content)?, outline: stored(outline)? })
    };
    rows.iter()
        .map(|(id, content, outline)| body(content, outline).map(|body| (*id, body)))
        .collect()
}

/// The content, as JSON, of those that have not been recalled.
pub async fn readable(
    pool: &Pool,
    ids: &[BroadcastId],
) -> fanfare_db::Result<Vec<(BroadcastId, Vec<u8>)>> {
    let query = list(ids).if_any(|ids| sql!(
        "SELECT id, content FROM broadcasts JOIN broadcast_bodies USING (id) WHERE id IN ({ids}) AND state <> {recalled}",
        ids, recalled = <&str>::from(State::Recalled),
    ));
    pool.all(query).await
}

pub async fn audience(pool: &Pool, id: BroadcastId) -> fanfare_db::Result<Audience> {
    stored(
        &pool
            .one::<Vec<u8>>(sql!("SELECT audience FROM broadcast_bodies WHERE id = {id}", id))
            .await?,
    )
}

pub async fn recipient(
    cluster: &Cluster,
    id: BroadcastId,
    user: UserId,
) -> Result<RecipientStatus> {
    let broadcast = get(cluster.control(), id).await?;
    let reached = if broadcast.state == State::Recalled {
        RecipientStatus::Recalled
    } else {
        RecipientStatus::Delivered
    };
    let not_yet =
        if broadcast.settled { RecipientStatus::Stopped } else { RecipientStatus::Pending };
    let set = match broadcast.set {
        _ if broadcast.live_at.is_some() && !broadcast.delivery.has_recipients() => {
            return Ok(reached);
        }
        _ if broadcast.cleaned => return Err(WrongState::CleanedUp.into()),
        None => return Ok(not_yet),
        Some(set) => set,
    };
    let Some(offset) = IdSet::offset_of(cluster.control(), set, user).await? else {
        return Ok(RecipientStatus::NotTargeted);
    };
    let key = Key { broadcast: id, phase: Phase::Deliver, shard: user.shard() };
    let ledger = ledger::get(cluster.shard(key.shard), &[key]).await?.pop();
    if passed::among(cluster, &broadcast, ledger.as_ref(), (offset, &[user])).await?.is_empty() {
        return Ok(not_yet);
    }
    Ok(skips::reason(cluster, id, user).await?.map_or(reached, Into::into))
}
