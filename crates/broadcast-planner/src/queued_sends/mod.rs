//! Draining the queue of single sends. Only the leader does, so the rate is the deployment's.

mod courier;
mod parking;

use std::sync::Arc;

use fanfare_bus::{Failure, Handler, Record, Rejection, Topic, topics};
use fanfare_model::messaging::MessageRequest;
use fanfare_recovery::replay;
use fanfare_runtime::{CancellationToken, every};

use self::courier::Courier;
use self::parking::Parking;
use crate::pacing::SharedCeiling;
use crate::settings::Settings;

pub async fn run(
    settings: &Settings,
    ceiling: Arc<SharedCeiling>,
    term: &CancellationToken,
) -> anyhow::Result<()> {
    let bus = &settings.bus;
    let courier = &Courier::new(settings, ceiling, term.clone());
    let parking = &Parking::new(settings.map.pools("parking", 2).control().clone());
    tokio::try_join!(
        bus.clone()
            .consume(Queue { courier, parking }, term.clone()),
        replay(
            bus.clone(),
            settings.replays.clone(),
            Queue { courier, parking },
            term.clone()
        ),
        every(
            "sending parked messages",
            &parking.count.draining,
            term.clone(),
            || { parking.drain(courier, bus) }
        ),
    )?;
    Ok(())
}

struct Queue<'a> {
    courier: &'a Courier,
    parking: &'a Parking,
}

impl Handler for Queue<'_> {
    const TOPIC: Topic = topics::MESSAGE_REQUESTS;
    const GROUP: &'static str = "single-sends";
    const MAX_BATCH: usize = 200;

    async fn handle<'a>(&self, batch: &[&'a Record]) -> Result<Vec<Rejection<'a>>, Failure> {
        let (messages, mut rejections) = Record::sift(batch, MessageRequest::validate_record);
        let (mut waiting, free) = self.parking.behind_others(&messages).await?;
        let undelivered = self.courier.send(&free).await.map_err(Failure::Passing)?;
        rejections.extend(undelivered.rejected);
        waiting.extend(undelivered.waiting);
        self.parking
            .park(&waiting)
            .await
            .map_err(Failure::Passing)?;
        Ok(rejections)
    }
}
