//! Removing old messages from inboxes.

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, Pool, Sql, sql};
use fanfare_model::{MessageId, Shard, Timestamp, UserId};
use itertools::Itertools;

use super::{PAUSE, ROWS};
use crate::clock::Clock;
use crate::log::{self, Kind};
use crate::{Result, view};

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
