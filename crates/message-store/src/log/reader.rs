//! Reading a user's log, with a range for each period.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Error, Executor, FromRow, Result, Row, Sql, sql};
use fanfare_model::{Shard, UserId};

use super::{Entry, between, table};
use crate::clock::{Clock, Position};

/// The most periods that one statement probes.
const MAX_WINDOW: u32 = 512;
/// How far past the last clock it saw a read looks, in case the clock has moved on.
const LOOKAHEAD: u32 = 2;

/// Part of one user's log, oldest first, and the shard's clock as of the same moment.
pub struct Slice {
    pub clock: Clock,
    pub entries: Vec<(Position, Entry)>,
}

pub struct Reader {
    cluster: Cluster,
    /// The period that each shard was last seen in, so that one statement is nearly always enough.
    periods: Vec<AtomicU32>,
}

impl Reader {
    pub async fn open(cluster: Cluster) -> Result<Self> {
        let periods: Vec<_> = Shard::inboxes().map(|_| AtomicU32::new(0)).collect();
        for (pool, shards) in cluster.by_server(Shard::inboxes(), |shard| *shard) {
            for clock in pool.all::<Clock>(Clock::select(shards)).await? {
                periods[clock.shard.index()].store(clock.position.period(), Relaxed);
            }
        }
        Ok(Self { cluster, periods })
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The first `limit` entries after `position`. If there are fewer, they reach to the clock.
    pub async fn after(&self, user: UserId, mut position: Position, limit: usize) -> Result<Slice> {
        let mut entries = Vec::new();
        loop {
            let first = position.period();
            let last = self.horizon(user).max(first).min(first.saturating_add(MAX_WINDOW));
            let range = between(position, last);
            let mut slice = self.probe(user, range, sql!("ASC"), limit - entries.len()).await?;
            entries.append(&mut slice.entries);
            if entries.len() == limit || slice.clock.position.period() <= last {
                return Ok(Slice { entries, ..slice });
            }
            position = Position::new(slice.clock.first_period.max(last + 1), 0);
        }
    }

    /// The last `limit` entries.
    pub async fn newest(&self, user: UserId, limit: usize) -> Result<Slice> {
        let back = async |periods: RangeInclusive<u32>, limit| {
            self.probe(user, sql!("period IN ({it})", it = list(periods)), sql!("DESC"), limit)
                .await
        };
        let (mut slice, mut first) = loop {
            let last = self.horizon(user);
            let first = last.saturating_sub(LOOKAHEAD + 1);
            let slice = back(first..=last, limit).await?;
            if slice.clock.position.period() <= last {
                break (slice, first);
            }
        };
        // Windows grow, so a busy inbox costs few probes and a quiet one few statements.
        let mut width = 16;
        while slice.entries.len() < limit && first > slice.clock.first_period {
            let last = first - 1;
            first = first.saturating_sub(width).max(slice.clock.first_period);
            let older = back(first..=last, limit - slice.entries.len()).await?.entries;
            slice.entries.splice(..0, older);
            width = (width * 8).min(MAX_WINDOW);
        }
        Ok(slice)
    }

    fn horizon(&self, user: UserId) -> u32 {
        self.periods[user.shard().index()].load(Relaxed).saturating_add(LOOKAHEAD)
    }

    /// One statement, so the rows and the clock come from one snapshot.
    async fn probe(&self, user: UserId, periods: Sql, order: Sql, limit: usize) -> Result<Slice> {
        let shard = user.shard();
        let query = sql!(
            "SELECT shard, epoch, position, first_period, entries.* FROM shard_clocks LEFT JOIN (
                SELECT period, seq, kind, message_id, peer_id, at, unread FROM {inbox} FORCE INDEX (PRIMARY)
                WHERE user_id = {user} AND ({periods}) ORDER BY period {order}, seq {order} LIMIT {limit}
             ) entries ON TRUE WHERE shard = {shard}",
            user, periods, order, limit, shard, inbox = table(shard),
        );
        let rows: Vec<(Clock, Joined)> = self.cluster.shard(shard).all(query).await?;
        let (clock, _) = *rows.first().ok_or(Error::Corrupt("the shard's clock is missing"))?;
        self.periods[shard.index()].store(clock.position.period(), Relaxed);
        let mut entries: Vec<_> = rows.into_iter().filter_map(|(_, Joined(entry))| entry).collect();
        entries.sort_unstable_by_key(|&(position, _)| position);
        Ok(Slice { clock, entries })
    }
}

#[derive(Clone, Copy)]
struct Joined(Option<(Position, Entry)>);

impl FromRow for Joined {
    fn from_row(row: &mut Row) -> Result<Self> {
        let Some(period) = row.take()? else { return Ok(Self(None)) };
        let (seq, kind, id, peer, at, unread) = FromRow::from_row(row)?;
        Ok(Self(Some((Position::new(period, seq), Entry { kind, id, peer, at, unread }))))
    }
}
