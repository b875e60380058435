//! Events on their way out of a user's shard.

use std::time::Duration;

use anyhow::Context;
use fanfare_db::{Error, Outbox, Pool, Result, Sql};
use fanfare_model::engagement::{LikeEvent, Name};
use fanfare_model::{ItemId, Timestamp, json};
use itertools::Itertools;
use serde::Deserialize;
use tokio::time::timeout;

use crate::{Item, Store};

/// A row holds a line of JSON for each event.
const OUTBOX: Outbox = Outbox {
    table: "like_outbox",
    columns: "created_at, events",
    rows_at_once: 64,
};
const EVENTS_PER_ROW: usize = 256;

type Row = (Timestamp, Vec<u8>);

/// An event as it was stored, perhaps by a later release.
pub struct StoredEvent {
    pub item: Item,
    pub json: Vec<u8>,
}

impl StoredEvent {
    fn parse(line: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Subject {
            item_id: ItemId,
            r#type: Name,
        }
        let subject: Subject = json::parse(line).or(Err(Error::Corrupt("an outbox row")))?;
        Ok(Self {
            item: (subject.item_id, subject.r#type),
            json: line.to_vec(),
        })
    }
}

pub(crate) fn append(events: &[LikeEvent]) -> Sql {
    let lines = |events: &[LikeEvent]| events.iter().map(json::to_vec).collect_vec().join(&b'\n');
    OUTBOX.append(
        events
            .chunks(EVENTS_PER_ROW)
            .map(|events| (Timestamp::now(), lines(events))),
    )
}

impl Store {
    /// Publishes a server's oldest events. Says whether more may wait.
    pub async fn relay<F>(
        server: &Pool,
        publish: impl FnOnce(Vec<StoredEvent>) -> F,
    ) -> anyhow::Result<bool>
    where
        F: Future<Output = anyhow::Result<()>>,
    {
        let publish_rows = |rows: Vec<Row>| async move {
            let lines = rows
                .iter()
                .flat_map(|(_, events)| events.split(|&byte| byte == b'\n'));
            let events = lines.map(StoredEvent::parse).try_collect()?;
            publish(events).await
        };
        OUTBOX.relay(server, publish_rows).await
    }

    /// How long the oldest row has waited.
    pub async fn outbox_age(server: &Pool) -> Result<Duration> {
        let oldest = OUTBOX.oldest::<Row>(server).await?;
        Ok(oldest.map_or(Duration::ZERO, |(at, _)| Timestamp::now().since(at)))
    }

    /// Waits until every event that has been committed so far has been published.
    pub async fn outboxes_drained(&self, patience: Duration) -> anyhow::Result<()> {
        for server in self.shards.servers().into_values() {
            let stuck = || format!("the outbox on {} is not draining", server.address());
            timeout(patience, OUTBOX.drained(server))
                .await
                .with_context(stuck)??;
        }
        Ok(())
    }
}
