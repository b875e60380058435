//! Removing what is no longer needed, a small batch at a time. Every step is safe to repeat.
//!
//! Cleaning cannot let a replay deliver twice: a broadcast keeps its row and key for good, and
//! writers drop the packets of one that is not sending.

use std::time::Duration;

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, Pool, Sql, sql};
use fanfare_model::{BroadcastId, ListId, MessageId, Shard, Timestamp, UserId};
use itertools::Itertools;
use uuid::Uuid;

use crate::clock::Clock;
use crate::log::{self, Kind};
use crate::sets::IdSet;
use crate::{Error, Result, lists, view};

const ROWS: u64 = 1000;
/// For rows of up to some megabytes.
const LARGE_ROWS: u64 = 50;
const PAUSE: Duration = Duration::from_millis(50);
const DAY: Duration = Duration::from_hours(24);

/// Deletes matching rows until none is left.
async fn purge(pool: &Pool, rows: Sql, limit: u64) -> Result<()> {
    while pool.execute(sql!("DELETE FROM {rows} LIMIT {limit}", rows, limit)).await? == limit {
        tokio::time::sleep(PAUSE).await;
    }
    Ok(())
}

/// Removes the audiences and ledgers of broadcasts that finished before `cutoff`.
pub async fn broadcasts(cluster: &Cluster, cutoff: Timestamp) -> Result<()> {
    let control = cluster.control();
    // Marked first, so that a reference or a recall is refused before it could see part of the data.
    let mark = sql!(
        "UPDATE broadcasts SET cleaned = 1 WHERE cleaned = 0 AND finished_at < {cutoff} AND due_at IS NULL LIMIT {ROWS}",
        cutoff,
        ROWS,
    );
    control.execute(mark).await?;
    let marked = sql!("SELECT id, set_id FROM broadcasts WHERE cleaned = 1 LIMIT {ROWS}", ROWS);
    for (id, set) in control.all::<(BroadcastId, Option<Uuid>)>(marked).await? {
        for pool in cluster.servers() {
            purge(pool, sql!("skips WHERE broadcast_id = {id}", id), ROWS).await?;
            purge(pool, sql!("ledgers WHERE broadcast_id = {id}", id), ROWS).await?;
        }
        let finish = sql!(
            "UPDATE broadcasts SET cleaned = 2, set_id = NULL WHERE id = {id};
             UPDATE broadcast_bodies SET audience = NULL WHERE id = {id}",
            id,
        );
        control
            .begin()
            .await?
            .commit([finish].into_iter().chain(set.map(IdSet::release)).collect())
            .await?;
    }
    Ok(())
}

/// Removes lists uploaded before `cutoff` that no unfinished broadcast needs.
pub async fn lists(control: &Pool, cutoff: Timestamp) -> Result<()> {
    let old = sql!(
        "SELECT id FROM lists WHERE created_at < {cutoff} ORDER BY created_at LIMIT {ROWS}",
        cutoff,
        ROWS
    );
    for id in control.all::<ListId>(old).await? {
        match lists::delete(control, id).await {
            Ok(()) | Err(Error::ListInUse | Error::NotFound(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// Removes the sets up for review that no list or broadcast refers to.
pub async fn sets(control: &Pool, now: Timestamp) -> Result<()> {
    let due = sql!(
        "SELECT id, review_at, EXISTS (SELECT 1 FROM lists WHERE set_id = id_sets.id)
            OR EXISTS (SELECT 1 FROM broadcasts WHERE set_id = id_sets.id)
         FROM id_sets WHERE review_at <= {now} LIMIT {ROWS}",
        now,
        ROWS,
    );
    for (id, at, is_used) in control.all::<(Uuid, Timestamp, bool)>(due).await? {
        if is_used {
            // Whatever lets go of it puts it up for review again.
            control
                .execute(sql!(
                    "UPDATE id_sets SET review_at = NULL WHERE id = {id} AND review_at = {at}",
                    id,
                    at
                ))
                .await?;
        } else {
            purge(control, sql!("id_chunks WHERE set_id = {id}", id), LARGE_ROWS).await?;
            control.execute(sql!("DELETE FROM id_sets WHERE id = {id}", id)).await?;
        }
    }
    Ok(())
}

/// Removes follower pages, load reports and the key claims of queued messages.
pub async fn leftovers(cluster: &Cluster, now: Timestamp, replay_horizon: Duration) -> Result<()> {
    let control = cluster.control();
    let pages = sql!(
        "follower_pages WHERE at < {cutoff}
            AND NOT EXISTS (SELECT 1 FROM broadcasts WHERE id = owner AND finished_at IS NULL AND set_id IS NULL)",
        cutoff = now - DAY,
    );
    purge(control, pages, LARGE_ROWS).await?;
    purge(control, sql!("load_reports WHERE at < UTC_TIMESTAMP() - INTERVAL 1 HOUR"), ROWS).await?;
    for pool in cluster.servers() {
        purge(
            pool,
            sql!("chat_claims WHERE at < {cutoff}", cutoff = now - replay_horizon.max(DAY)),
            ROWS,
        )
        .await?;
    }
    Ok(())
}

/// Removes the rows older than `cutoff` from a shard's oldest periods, up to the first with a younger row.
pub async fn inbox(cluster: &Cluster, shard: Shard, cutoff: Timestamp) -> Result<()> {
    let (pool, inbox) = (cluster.shard(shard), log::table(shard));
    let clock: Clock = pool.one(Clock::select([shard])).await?;
    for period in clock.first_period..=clock.position.period() {
        let is_young = sql!(
            "SELECT 1 FROM {inbox} WHERE period = {period} AND at >= {cutoff} LIMIT 1",
            inbox,
            period,
            cutoff
        );
        let mut after = None;
        while let Some(last) = expire_some(pool, shard, period, after, cutoff).await? {
            after = Some(last);
            tokio::time::sleep(PAUSE).await;
        }
        if period == clock.position.period() || pool.optional::<u8>(is_young).await?.is_some() {
            break;
        }
        let pass = sql!(
            "UPDATE shard_clocks SET first_period = {period} + 1 WHERE shard = {shard}",
            period,
            shard
        );
        pool.execute(pass).await?;
    }
    Ok(())
}

/// Removes a batch of old rows from user `from` on, with their bodies and their place in the views.
/// Returns the last user, if there were any.
async fn expire_some(
    pool: &Pool,
    shard: Shard,
    period: u32,
    from: Option<UserId>,
    cutoff: Timestamp,
) -> Result<Option<UserId>> {
    let inbox = log::table(shard);
    let old = sql!(
        "SELECT user_id, seq, kind, message_id FROM {inbox} WHERE period = {period} AND user_id >= {from}
            AND at < {cutoff} ORDER BY user_id, seq LIMIT {ROWS}",
        inbox, period, cutoff, ROWS, from = from.unwrap_or(UserId(0)),
    );
    let rows: Vec<(UserId, u32, Kind, MessageId)> = pool.all(old).await?;
    let (Some(&(first, ..)), Some(&(last, last_seq, ..))) = (rows.first(), rows.last()) else {
        return Ok(None);
    };
    let of_kinds = |kinds: &[Kind]| {
        rows.iter().filter(|it| kinds.contains(&it.2)).map(|it| (it.0, it.3)).collect_vec()
    };

    let mut transaction = pool.begin().await?;
    let mut messages =
        of_kinds(&[Kind::Received, Kind::Sent, Kind::Broadcast]).into_iter().into_group_map();
    let viewers = list(messages.keys()).if_any(|users| {
        sql!("SELECT user_id FROM inbox_views WHERE user_id IN ({users}) FOR UPDATE", users)
    });
    for user in transaction.all(viewers).await? {
        view::forget(&mut transaction, user, &messages.remove(&user).unwrap_or_default()).await?;
    }
    let body = |(user, id)| {
        sql!("DELETE FROM chat_messages WHERE user_id = {user} AND id = {id}", user, id)
    };
    let mut deletes: Sql = of_kinds(&[Kind::Received, Kind::Sent]).into_iter().map(body).collect();
    deletes.push(sql!(
        "DELETE FROM {inbox} WHERE period = {period} AND user_id BETWEEN {first} AND {last}
            AND (user_id < {last} OR seq <= {last_seq}) AND at < {cutoff}",
        inbox,
        period,
        first,
        last,
        last_seq,
        cutoff,
    ));
    transaction.commit(deletes).await?;
    Ok(Some(last))
}
