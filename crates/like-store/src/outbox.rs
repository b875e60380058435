//! Events on their way from a user's shard to Kafka. A row is deleted once Kafka has them.

use std::time::Duration;

use anyhow::Context;
use fanfare_bus::{Bus, Outgoing, topics};
use fanfare_db::sql::list;
use fanfare_db::{Error, Executor, Pool, Result, Sql, sql};
use fanfare_model::engagement::{LikeCount, LikeEvent};
use fanfare_model::{Timestamp, json};
use itertools::Itertools;
use tokio::time::{sleep, timeout};

use crate::Store;

/// The consumer group that applies events to the item side.
pub const ITEM_GROUP: &str = "like-events";

const EVENTS_PER_ROW: usize = 256;
const ROWS_AT_ONCE: usize = 64;

/// A row holds a line of JSON for each event.
pub(crate) fn append(events: &[LikeEvent]) -> Sql {
    let lines = |events: &[LikeEvent]| events.iter().map(json::to_vec).collect_vec().join(&b'\n');
    list(events.chunks(EVENTS_PER_ROW).map(|events| (Timestamp::now(), lines(events))))
        .if_any(|rows| sql!("INSERT INTO like_outbox (created_at, events) VALUES {rows}", rows))
}

/// The record that passes a count on to counter-service.
pub fn count_record(count: &LikeCount) -> Outgoing {
    let key = format_args!("{}:{}", count.kind, count.item_id);
    Outgoing::json(topics::LIKE_COUNTS, count).keyed(key)
}

fn event_record(line: &[u8]) -> Result<Outgoing> {
    let event: LikeEvent = json::parse(line).or(Err(Error::Corrupt("an outbox row")))?;
    let key = format_args!("{}:{}", event.kind, event.item_id);
    Ok(Outgoing::new(topics::LIKE_EVENTS, line.to_vec()).keyed(key))
}

impl Store {
    /// Publishes the oldest rows that no other replica has in hand. Says whether more may wait.
    pub async fn relay(server: &Pool, bus: &Bus) -> anyhow::Result<bool> {
        let mut transaction = server.begin().await?;
        let take = sql!(
            "SELECT id, events FROM like_outbox ORDER BY id LIMIT {limit} FOR UPDATE SKIP LOCKED",
            limit = ROWS_AT_ONCE,
        );
        let rows: Vec<(u64, Vec<u8>)> = transaction.all(take).await?;
        let lines = rows.iter().flat_map(|(_, events)| events.split(|&byte| byte == b'\n'));
        let records: Vec<_> = lines.map(event_record).try_collect()?;
        bus.producer().publish(records).await?;
        // Without the hint a small table is scanned, which waits for rows that others hold.
        let delete = list(rows.iter().map(|(id, _)| id)).if_any(|ids| {
            sql!(
                "DELETE like_outbox FROM like_outbox FORCE INDEX (PRIMARY) WHERE id IN ({ids})",
                ids
            )
        });
        transaction.commit(delete).await?;
        Ok(rows.len() == ROWS_AT_ONCE)
    }

    /// How long the oldest row has waited.
    pub async fn outbox_age(server: &Pool) -> Result<Duration> {
        let oldest =
            server.optional(sql!("SELECT created_at FROM like_outbox ORDER BY id LIMIT 1"));
        Ok(oldest.await?.map_or(Duration::ZERO, |at| Timestamp::now().since(at)))
    }

    /// Waits until the item side has taken every change that has been committed so far.
    pub async fn settle(&self, bus: &Bus, patience: Duration) -> anyhow::Result<()> {
        for server in self.shards.servers().into_values() {
            let last: Option<u64> = server.one(sql!("SELECT MAX(id) FROM like_outbox")).await?;
            let left = sql!("SELECT id FROM like_outbox WHERE id <= {last} LIMIT 1", last);
            let drained = async {
                while server.optional::<u64>(left.clone()).await?.is_some() {
                    sleep(Duration::from_millis(50)).await;
                }
                anyhow::Ok(())
            };
            let stuck = || format!("the outbox on {} is not draining", server.address());
            timeout(patience, drained).await.with_context(stuck)??;
        }
        bus.await_group(ITEM_GROUP, topics::LIKE_EVENTS, patience).await
    }
}
