//! What only the holder of the lease does.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use fanfare_audience::Resolver;
use fanfare_bus::{Bus, Outgoing, topics};
use fanfare_db::{Fence, Lease, Pool, ShardMap};
use fanfare_message_store::broadcasts::events;
use fanfare_runtime::{CancellationToken, every};
use metrics::gauge;
use tracing::{info, warn};

use crate::chores::Chores;
use crate::dispatch::Dispatcher;
use crate::housekeeping::Retention;
use crate::pacing::{SharedCeiling, Tolerance};
use crate::singles::Singles;

const RELAY_PAUSE: Duration = Duration::from_millis(100);

pub struct Leader {
    pub map: ShardMap,
    pub bus: Bus,
    pub resolver: Arc<Resolver>,
    /// Of the topic of packets.
    pub partitions: u16,
    pub queued_send_rate: NonZeroU32,
    pub tolerance: Tolerance,
    pub retention: Retention,
}

impl Leader {
    pub async fn run(self, stop: CancellationToken) -> anyhow::Result<()> {
        let lease = Lease::new(self.map.lane("lease", 1).control().clone(), "planner");
        let leading = gauge!("fanfare_planner_leading");
        leading.set(0);
        while let Some(fence) = stop.run_until_cancelled(lease.acquire()).await {
            info!("leading");
            leading.set(1);
            let term = stop.child_token();
            let hold = async {
                if term.run_until_cancelled(lease.hold(fence)).await.is_some() {
                    warn!("lost the lease");
                }
                term.cancel();
                leading.set(0);
                // If this fails the lease runs out by itself.
                _ = lease.release(fence).await;
                Ok(())
            };
            tokio::try_join!(hold, self.lead(fence, &term))?;
        }
        Ok(())
    }

    /// Everything starts afresh from MySQL, because another planner may have led meanwhile.
    async fn lead(&self, fence: Fence, term: &CancellationToken) -> anyhow::Result<()> {
        let ceiling = Arc::new(SharedCeiling::default());
        let chores =
            Chores::new(self.map.lane("chores", Chores::CONNECTIONS), self.resolver.clone(), fence);
        let dispatcher = Dispatcher::new(self, chores, ceiling.clone());
        let singles = Singles::new(self, ceiling, term.clone());
        let background = self.map.lane("background", 2);
        tokio::try_join!(
            dispatcher.run(term),
            self.bus.clone().consume(singles, term.clone()),
            every(RELAY_PAUSE, term.clone(), || self.relay_events(background.control())),
            self.retention.run(&background, self.bus.replay_horizon(), term.clone()),
        )?;
        Ok(())
    }

    async fn relay_events(&self, control: &Pool) -> anyhow::Result<()> {
        let pending = events::oldest(control).await?;
        let records = pending.iter().map(|event| {
            let topic = if event.is_notification {
                topics::INBOX_NOTIFICATIONS
            } else {
                topics::BROADCAST_EVENTS
            };
            Outgoing::new(topic, event.json.clone()).keyed(event.broadcast)
        });
        let records: Vec<_> = records.collect();
        self.bus.producer().publish(records).await?;
        Ok(events::remove(control, &pending).await?)
    }
}
