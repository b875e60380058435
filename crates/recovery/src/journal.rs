//! Publishing to the journal, and asking whether the servers reflect it.

use std::collections::BTreeSet;
use std::time::Duration;

use fanfare_bus::topics::JOURNAL;
use fanfare_bus::{Bus, Outgoing};
use fanfare_db::map::CONTROL;
use fanfare_db::{Cluster, Error};
use fanfare_fleet::journal::{self, Outbound, ServerMark};
use fanfare_model::Shard;
use futures::future::join_all;
use tokio::time::timeout;
use tracing::debug;

/// A reply waits this long for Kafka. After that, the entry is published in the background.
const FLUSH_PATIENCE: Duration = Duration::from_secs(1);
/// A server that takes longer is passed over, so that it holds up no other.
pub(crate) const SERVER_PATIENCE: Duration = Duration::from_secs(2);

/// The journal as one part of Fanfare has it.
#[derive(Clone)]
pub struct Journal {
    /// Publishing holds a connection while Kafka is away, so whoever does that needs pools of its own.
    pub cluster: Cluster,
    pub bus: Bus,
    pub part: &'static str,
    /// How many the part has.
    pub shards: u16,
}

impl Journal {
    /// Call this before acknowledging a change that has an entry, on that shard's server or else on the
    /// control server. From then on no restore can undo it, unless Kafka is away.
    pub async fn flush(&self, shard: Option<Shard>) {
        let server = shard.map_or(CONTROL, |shard| self.cluster.server_of(shard));
        match timeout(FLUSH_PATIENCE, self.publish_from(server)).await {
            Ok(Ok(())) => {}
            outcome => debug!(?outcome, "an entry of the journal is left in its outbox"),
        }
    }

    /// The offset after its last entry.
    pub async fn end(&self) -> anyhow::Result<i64> {
        let held = self.bus.offsets_of(JOURNAL, vec![0]).await?;
        Ok(held.first().map_or(0, |offsets| offsets.end))
    }

    /// Whether the control server, and each other that answers, reflects the entries before `end`.
    pub async fn is_applied(&self, end: i64) -> bool {
        let is_applied = async |server| {
            let read = ServerMark::read(self.cluster.server(server), self.part);
            match timeout(SERVER_PATIENCE, read)
                .await
                .unwrap_or(Err(Error::Timeout))
            {
                Ok(ServerMark(mark)) => mark.is_some_and(|mark| mark.next_offset >= end),
                Err(_) => server != CONTROL,
            }
        };
        let mut answers = Vec::new();
        for server in self.servers() {
            answers.push(is_applied(server));
        }
        !join_all(answers).await.contains(&false)
    }

    /// The control server, and those that hold any of the part's shards.
    pub fn servers(&self) -> BTreeSet<usize> {
        let holders = self.cluster.holders((0..self.shards).map(Shard));
        holders.into_keys().chain([CONTROL]).collect()
    }

    pub(crate) async fn publish_from(&self, server: usize) -> anyhow::Result<()> {
        let record =
            |Outbound { key, json }| Outgoing::new(JOURNAL, json).keyed(key).on_partition(0);
        let publish = |entries: Vec<Outbound>| async move {
            let records = Vec::from_iter(entries.into_iter().map(record));
            anyhow::Ok(self.bus.producer().publish(records).await?)
        };
        while journal::relay(self.cluster.server(server), publish).await? {}
        Ok(())
    }
}
