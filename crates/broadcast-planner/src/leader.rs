//! What only the holder of the lease does.

use std::sync::Arc;
use std::time::Duration;

use fanfare_broadcast_store::broadcasts::events::{self, Pending};
use fanfare_broadcast_store::previews;
use fanfare_broadcast_store::timeline_looks;
use fanfare_bus::{Outgoing, topics};
use fanfare_db::{Fence, Lease, Pool};
use fanfare_fleet::health::PLANNER_LEASE;
use fanfare_runtime::{CancellationToken, Polling, every};
use metrics::gauge;
use tracing::{info, warn};

use crate::dispatch::ChorePauses;
use crate::dispatch::Dispatcher;
use crate::inbox_upkeep::{InboxUpkeep, UpkeepPace};
use crate::pacing::SharedCeiling;
use crate::queued_sends;
use crate::settings::Settings;
use crate::steps::StepRunner;
use crate::triggers;

const RELAY_PAUSE: Duration = Duration::from_millis(100);
const TIMELINE_PAUSE: Duration = Duration::from_millis(250);
/// The dispatcher's scan ends this pause as soon as there is work.
const PAUSE_WHILE_IDLE: Duration = Duration::from_secs(10);

pub async fn run(settings: Settings, stop: CancellationToken) -> anyhow::Result<()> {
    let lease = Lease::new(
        settings.map.pools("lease", 1).control().clone(),
        PLANNER_LEASE,
    );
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
        tokio::try_join!(hold, lead(&settings, fence, &term))?;
    }
    Ok(())
}

/// Everything starts afresh from MySQL, because another planner may have led meanwhile.
async fn lead(settings: &Settings, fence: Fence, term: &CancellationToken) -> anyhow::Result<()> {
    let Settings {
        map,
        bus,
        resolver,
        tolerance,
        retention,
        ..
    } = settings;
    let ceiling = Arc::new(SharedCeiling::default());
    let pace = Arc::new(UpkeepPace::new(*tolerance));
    let runner = StepRunner::new(
        map.pools("chores", StepRunner::CONNECTIONS),
        resolver.clone(),
        fence,
    );
    let chores = Arc::new(ChorePauses {
        relaying: Polling::new(RELAY_PAUSE, PAUSE_WHILE_IDLE),
        timelines: Polling::new(TIMELINE_PAUSE, PAUSE_WHILE_IDLE),
    });
    let dispatcher = Dispatcher::new(
        settings,
        runner,
        ceiling.clone(),
        pace.clone(),
        chores.clone(),
    );
    let background = map.pools("background", 2);
    tokio::try_join!(
        dispatcher.run(term),
        queued_sends::run(settings, ceiling.clone(), term),
        triggers::run(settings, ceiling, term),
        every("keeping timelines", &chores.timelines, term.clone(), || {
            timeline_looks::take_some(&background)
        }),
        every(
            "relaying broadcast events",
            &chores.relaying,
            term.clone(),
            || relay_events(settings, background.control())
        ),
        retention.run(&background, bus.replay_horizon(), term.clone()),
        InboxUpkeep::run(map, *retention, pace, term),
    )?;
    Ok(())
}

async fn relay_events(
    Settings { bus, previews, .. }: &Settings,
    control: &Pool,
) -> anyhow::Result<()> {
    let publish = |events: Vec<Pending>| async move {
        let mut records = Vec::new();
        for Pending {
            broadcast,
            is_notification,
            json,
        } in events
        {
            let record = if is_notification {
                Outgoing::new(
                    topics::INBOX_NOTIFICATIONS,
                    previews::add_to_hint(*previews, control, json).await?,
                )
            } else {
                Outgoing::new(topics::BROADCAST_EVENTS, json)
            };
            records.push(record.keyed(broadcast));
        }
        anyhow::Ok(bus.producer().publish(records).await?)
    };
    events::relay(control, publish).await.map(drop)
}
