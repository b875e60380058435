//! Removing what an erasure had to leave, once no replay can come any more.
//!
//! Tombstones and the rows that clear conversations say whom the user wrote to, and when. After
//! they have gone the cut-off alone keeps old data out, and a device that never heard of the
//! erasure is told to start afresh.

use std::time::Duration;

use fanfare_chat::reactions;
use fanfare_db::{Executor, FromRow, Pool, Result, Row, Sql, is_on_shards, retry, sql};
use fanfare_model::{Shard, Timestamp, UserId};
use fanfare_shard::UserTransaction;
use fanfare_shard::log::{self, Kind, LogReader, Position};
use metrics::counter;

use super::on_shard;

const USERS_AT_ONCE: usize = 1000;
const ROWS_AT_ONCE: usize = 1000;

struct Leftovers {
    user: UserId,
    /// The last row that the erasure appended, if any.
    log_end: Position,
    /// When the last of them was written.
    at: Timestamp,
    cut_off: Timestamp,
}

impl FromRow for Leftovers {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (user, log_end, at, cut_off) = FromRow::from_row(row)?;
        Ok(Self {
            user,
            log_end,
            at,
            cut_off,
        })
    }
}

pub async fn remove_leftovers(log: &LogReader, replay_horizon: Duration) -> Result<()> {
    for (pool, shards) in log.cluster().by_server(Shard::inboxes(), |shard| *shard) {
        let due = sql!(
            "SELECT user_id, log_end, at, cut_off FROM erasure_leftovers JOIN erased_users USING (user_id)
             WHERE at < {horizon} AND {is_here} AND NOT ({is_running})
             ORDER BY at LIMIT {USERS_AT_ONCE}",
            USERS_AT_ONCE,
            horizon = Timestamp::now() - replay_horizon,
            is_here = is_on_shards(sql!("user_id"), &shards),
            is_running = on_shard::is_any_running(sql!("erasure_leftovers.user_id")),
        );
        loop {
            let page: Vec<Leftovers> = pool.all(due.clone()).await?;
            for leftovers in &page {
                leftovers.remove(log).await?;
                counter!("fanfare_erasure_leftovers_removed_total").increment(1);
            }
            if page.len() < USERS_AT_ONCE {
                break;
            }
        }
    }
    Ok(())
}

impl Leftovers {
    async fn remove(&self, log: &LogReader) -> Result<()> {
        let Self {
            user,
            log_end,
            at,
            cut_off,
        } = *self;
        let pool = log.cluster().shard(user.shard());
        let tombstones = sql!(
            "DELETE FROM chat_messages
             WHERE user_id = {user} AND content = '' AND sent_at <= {cut_off} LIMIT {ROWS_AT_ONCE}",
            user,
            cut_off,
            ROWS_AT_ONCE,
        );
        while commit(pool, &tombstones).await? == ROWS_AT_ONCE as u64 {}
        while commit(pool, &reactions::delete_orphans(user, ROWS_AT_ONCE)).await?
            == ROWS_AT_ONCE as u64
        {}

        // This goes first, so that no device can pass the rows below without hearing of them.
        commit(pool, &log::turn_into_reset(user, log_end)).await?;
        let mut after = Position::default();
        while after < log_end {
            let mut rows = log.after(user, after, ROWS_AT_ONCE).await?.entries;
            after = rows
                .get(ROWS_AT_ONCE - 1)
                .map_or(log_end, |&(position, _)| position);
            rows.retain(|(position, entry)| *position < log_end && entry.kind != Kind::Broadcast);
            commit(
                pool,
                &log::delete(user, rows.into_iter().map(|(position, _)| position)),
            )
            .await?;
        }

        // If more has been left meanwhile, the row stays for that.
        let done = sql!(
            "DELETE FROM erasure_leftovers WHERE user_id = {user} AND at = {at}",
            user,
            at
        );
        commit(pool, &done).await.map(drop)
    }
}

/// Returns how many rows changed.
async fn commit(pool: &Pool, statement: &Sql) -> Result<u64> {
    retry(|| async {
        let mut transaction = UserTransaction::begin(pool).await?;
        let changed = transaction.execute(statement.clone()).await?;
        transaction.commit().await.map(|()| changed)
    })
    .await
}
