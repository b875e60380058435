//! Reading broadcasts.

use fanfare_audience::lists;
use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, Pool, Sql, sql};
use fanfare_model::messaging::{Phase, Priority, Stats};
use fanfare_model::{BroadcastId, Invalid, ListId, Name, Timestamp};
use strum::VariantArray;

use super::{Broadcast, bodies, has_known_state};
use crate::{Error, Result, ledger, reads};

pub async fn get(pool: &Pool, id: BroadcastId) -> Result<Broadcast> {
    by_ids(pool, &[id])
        .await?
        .pop()
        .ok_or(Error::NotFound("broadcast"))
}

pub async fn by_ids(pool: &Pool, ids: &[BroadcastId]) -> fanfare_db::Result<Vec<Broadcast>> {
    pool.all(list(ids).if_any(|ids| Broadcast::select(sql!("id IN ({ids})", ids))))
        .await
}

/// A broadcast that an audience refers to.
pub async fn referenced(pool: &Pool, id: BroadcastId) -> Result<Broadcast> {
    let missing = || Invalid::field("audience", format_args!("there is no broadcast {id}"));
    let broadcast = by_ids(pool, &[id]).await?.pop().ok_or_else(missing)?;
    broadcast.check_referable()?;
    Ok(broadcast)
}

/// Those that have [`Broadcast::steps`] to take, oldest first. Of more than `limit`, the most urgent.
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
    first_by(sql!(
        "FIELD(priority, {priorities}) DESC, due_at, id",
        priorities
    ))
    .await
}

/// A yes-or-no question.
pub fn is_any_due(now: Timestamp) -> Sql {
    sql!(
        "EXISTS (SELECT 1 FROM broadcasts WHERE due_at <= {now})",
        now
    )
}

pub async fn count_due(pool: &Pool) -> fanfare_db::Result<u64> {
    let now = Timestamp::now();
    pool.one(sql!(
        "SELECT COUNT(*) FROM broadcasts WHERE due_at <= {now}",
        now
    ))
    .await
}

/// Brings the figures up to those on the shards. Those that lack a server are marked as partial.
pub async fn refresh(cluster: &Cluster, broadcasts: &mut [Broadcast]) {
    let is_moving = |broadcast: &Broadcast| broadcast.has_ledgers() && !broadcast.settled;
    let is_read = |broadcast: &Broadcast| broadcast.has_ledgers() && broadcast.stats.is_some();
    let ids = |test: fn(&Broadcast) -> bool| {
        Vec::from_iter(
            broadcasts
                .iter()
                .filter(|broadcast| test(broadcast))
                .map(|broadcast| broadcast.id),
        )
    };
    let (moving, read) = (ids(is_moving), ids(is_read));
    let (ledgers, (totals, is_partial)) = tokio::join!(
        ledger::reachable(cluster, &moving, Phase::Deliver),
        reads::reachable(cluster, &read)
    );
    for broadcast in broadcasts {
        if is_moving(broadcast) {
            broadcast.tally = ledgers.tally_of(broadcast.id);
        }
        // Clean-up moves the totals into the row before it removes them.
        if is_read(broadcast)
            && let Some(stats) = &mut broadcast.stats
        {
            let total = totals.get(&broadcast.id).copied().unwrap_or_default();
            *stats = Stats {
                read: stats.read.max(total.read),
                clicked: stats.clicked.max(total.clicked),
                partial: is_partial,
            };
        }
    }
}

/// The names of a list's values, from the list or else from a broadcast that has outlived it.
pub async fn value_names(control: &Pool, list: ListId) -> Result<Vec<Name>> {
    let mut fields = lists::get(control, list).await?.map(|stored| stored.fields);
    if fields.is_none() {
        let user = sql!(
            "SELECT broadcast_id FROM value_list_broadcasts WHERE list_id = {list} LIMIT 1",
            list
        );
        let bodies = bodies::bodies(control, &control.all(user).await?).await?;
        fields = bodies
            .into_values()
            .find_map(|body| Some(body.personalization?.fields));
    }
    Ok(fields
        .into_iter()
        .flatten()
        .map(|field| field.name)
        .collect())
}
