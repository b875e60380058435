//! Removing old messages from inboxes.

use std::collections::HashSet;

use fanfare_broadcast_store::arrivals::{self, Arrival};
use fanfare_broadcast_store::broadcasts;
use fanfare_chat::{copies, groups, tombstones};
use fanfare_db::{Cluster, Executor, Pool, Result, Sql, delete_by_key, retry, sql};
use fanfare_model::messaging::Delivery;
use fanfare_model::{BroadcastId, MessageId, Shard, Timestamp, UserId};
use fanfare_shard::log::{Body, Clock, Entry, Kind, Position};
use fanfare_shard::{UserTransaction, directory, log_table};
use itertools::Itertools;
use metrics::counter;

use crate::hidden_announcements;
use crate::{imported, view};

const ROWS_IN_A_STEP: usize = 2000;

/// The user, the row's place in its period, and its entry's kind, id, peer and time.
type OldRow = (UserId, u32, Kind, MessageId, UserId, Timestamp);

/// The work of removing a shard's rows from before a time, oldest period first, up to the first
/// period that keeps a row.
pub struct RetentionPass<'a> {
    control: &'a Pool,
    pool: &'a Pool,
    shard: Shard,
    cutoff: Timestamp,
    period: u32,
    next_user: UserId,
    /// Only the directory of the removed periods is left.
    is_log_done: bool,
}

impl<'a> RetentionPass<'a> {
    pub async fn begin(cluster: &'a Cluster, shard: Shard, cutoff: Timestamp) -> Result<Self> {
        let pool = cluster.shard(shard);
        let period = pool
            .one::<Clock>(Clock::select([shard]))
            .await?
            .first_period;
        Ok(Self {
            control: cluster.control(),
            pool,
            shard,
            cutoff,
            period,
            next_user: UserId(0),
            is_log_done: false,
        })
    }

    /// Removes some, and says whether there is more to do.
    pub async fn step(&mut self) -> Result<bool> {
        if self.is_log_done {
            return directory::trim(self.pool, self.shard, self.period).await;
        }
        self.is_log_done = !(self.remove_some().await?
            || self.pass_empty_periods().await?
            || self.remove_imported().await?
            || groups::expire(self.pool, self.shard, self.cutoff).await?);
        Ok(true)
    }

    /// Removes the period's next old rows, with their bodies and their place in the views.
    async fn remove_some(&mut self) -> Result<bool> {
        let inbox = log_table(self.shard);
        let is_old = sql!(
            "period = {period} AND user_id >= {first} AND at < {cutoff} AND kind IN ({known})",
            period = self.period,
            first = self.next_user,
            cutoff = self.cutoff,
            known = Kind::known(),
        );
        let next = sql!(
            "SELECT user_id, seq, kind, message_id, peer_id, at FROM {inbox} FORCE INDEX (PRIMARY)
             WHERE {is_old} ORDER BY user_id, seq LIMIT {ROWS_IN_A_STEP}",
            inbox,
            is_old,
            ROWS_IN_A_STEP,
        );
        let rows: Vec<OldRow> = self.pool.all(next).await?;
        let Some(&(last, last_seq, ..)) = rows.last() else {
            return Ok(false);
        };
        let entries = rows
            .iter()
            .map(|&(user, _, kind, id, peer, at)| (user, Entry::new(kind, id, peer, at)));
        let recalls = entries
            .clone()
            .filter(|(_, entry)| entry.kind == Kind::Recall);
        let recalls = recalls.map(|(user, entry)| (user, entry.id)).collect();
        let recalls = hidden_announcements::others(self.pool, recalls).await?;
        let messages: Vec<_> = entries
            .filter(|(_, entry)| entry.kind.body().is_some())
            .collect();
        let keys = sql!(
            "{is_old} AND user_id <= {last} AND (user_id < {last} OR seq <= {last_seq})",
            is_old,
            last,
            last_seq
        );
        let delete = delete_by_key(inbox, keys);
        let expired_through = self.last_that_cursors_need(&rows).await?;
        retry(|| async {
            let mut transaction = UserTransaction::begin(self.pool).await?;
            // The rows first. A fold of them then either has its view in place for `forget` to
            // find, or waits for this commit and sees that they have gone.
            transaction.execute(delete.clone()).await?;
            view::forget(&mut transaction, &messages).await?;
            transaction.write(delete_copies(&messages));
            // The tombstone of a deleted broadcast has no other row to go with.
            transaction.write(tombstones::delete(recalls.iter().copied()));
            transaction.write(Clock::note_expiry(self.shard, expired_through));
            transaction.commit().await
        })
        .await?;
        counter!("fanfare_inbox_rows_expired_total").increment(rows.len() as u64);
        self.next_user = last;
        Ok(true)
    }

    /// A cursor from before this position has missed one of the rows.
    ///
    /// Sends on read do not count. They are dated when they went live, so one can expire just after
    /// it arrives, and would then take the cursors of the whole shard with it.
    async fn last_that_cursors_need(&self, rows: &[OldRow]) -> Result<Position> {
        let broadcasts = rows
            .iter()
            .filter(|&&(_, _, kind, ..)| kind == Kind::Broadcast);
        let one_of_each = broadcasts
            .map(|&(user, _, _, id, ..)| (BroadcastId(id.0), user))
            .unique_by(|&(id, _)| id);
        let arrived: Vec<Arrival> = self.pool.all(arrivals::select(one_of_each)).await?;
        let ids = arrived.into_iter().map(|(id, _)| id).collect_vec();
        // A triggered send has arrivals too, but its rows are dated when they are delivered.
        let sends = broadcasts::by_ids(self.control, &ids).await?;
        let on_read = sends
            .iter()
            .filter(|send| send.delivery == Delivery::OnRead);
        let on_read: HashSet<_> = on_read.map(|send| send.id).collect();
        let needed = rows.iter().filter(|&&(_, _, kind, id, ..)| {
            kind != Kind::Broadcast || !on_read.contains(&BroadcastId(id.0))
        });
        Ok(needed
            .map(|&(_, seq, ..)| Position::new(self.period, seq))
            .max()
            .unwrap_or_default())
    }

    /// The same as [`Self::remove_some`] for imported messages, which are in no period.
    async fn remove_imported(&self) -> Result<bool> {
        let Self {
            pool,
            shard,
            cutoff,
            ..
        } = *self;
        let (messages, strike_off) = imported::oldest(pool, shard, cutoff, ROWS_IN_A_STEP).await?;
        if messages.is_empty() {
            return Ok(false);
        }
        retry(|| async {
            let mut transaction = UserTransaction::begin(pool).await?;
            view::forget(&mut transaction, &messages).await?;
            transaction.write(delete_copies(&messages));
            transaction.write(strike_off.clone());
            transaction.commit().await
        })
        .await?;
        counter!("fanfare_inbox_rows_expired_total").increment(messages.len() as u64);
        Ok(true)
    }

    /// Moves on to the oldest period that has a row or is open, and says whether that is a later one.
    async fn pass_empty_periods(&mut self) -> Result<bool> {
        let shard = self.shard;
        let oldest = sql!(
            "SELECT COALESCE((SELECT MIN(period) FROM {inbox} WHERE period >= {period}), position >> 32)
             FROM shard_clocks WHERE shard = {shard}",
            shard,
            inbox = log_table(shard),
            period = self.period,
        );
        let oldest: u32 = self.pool.one(oldest).await?;
        if oldest <= self.period {
            return Ok(false);
        }
        let pass = sql!(
            "UPDATE shard_clocks SET first_period = GREATEST(first_period, {oldest}) WHERE shard = {shard}",
            oldest,
            shard,
        );
        retry(|| self.pool.execute(pass.clone())).await?;
        (self.period, self.next_user) = (oldest, UserId(0));
        Ok(true)
    }
}

fn delete_copies(messages: &[(UserId, Entry)]) -> Sql {
    let copies = messages
        .iter()
        .filter(|(_, entry)| entry.kind.body() == Some(Body::Copy));
    copies::delete(copies.map(|(user, entry)| (*user, entry.id)))
}
