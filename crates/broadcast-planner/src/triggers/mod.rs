//! Delivering triggered sends. Only the leader does, so the brake and the ceiling hold for the deployment.

mod parking;
mod writer;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use fanfare_broadcast_store::delivery::turns::Turn;
use fanfare_broadcast_store::triggers::Targets;
use fanfare_broadcast_store::triggers::parked::{self, Parked};
use fanfare_bus::{Failure, Handler, Record, Rejection, Topic, topics};
use fanfare_db::Pool;
use fanfare_model::Shard;
use fanfare_model::messaging::TriggerRequest;
use fanfare_recovery::replay;
use fanfare_runtime::every;
use fanfare_shard::Previews;
use tokio_util::sync::CancellationToken;

use self::parking::Parking;
use self::writer::{Outcome, TurnWriter};
use crate::pacing::SharedCeiling;
use crate::settings::Settings;

const TICK: Duration = Duration::from_millis(25);
/// Sends are read afresh for each of so many turns, so a cancel or a new cap is soon seen.
const TURNS_IN_A_STEP: usize = 5000;

pub async fn run(
    settings: &Settings,
    ceiling: Arc<SharedCeiling>,
    term: &CancellationToken,
) -> anyhow::Result<()> {
    let cluster = settings.map.pools("triggers", 2);
    let triggers = &Triggers {
        control: cluster.control().clone(),
        previews: settings.previews,
        parking: Parking::new(cluster.control().clone()),
        writer: TurnWriter::new(cluster, settings.bus.producer().clone()),
        ceiling,
        term: term.clone(),
    };
    tokio::try_join!(
        settings.bus.clone().consume(triggers, term.clone()),
        replay(
            settings.bus.clone(),
            settings.replays.clone(),
            triggers,
            term.clone()
        ),
        every(
            "delivering parked triggers",
            &triggers.parking.count.draining,
            term.clone(),
            || triggers.drain()
        ),
    )?;
    Ok(())
}

struct Triggers {
    control: Pool,
    previews: Previews,
    parking: Parking,
    writer: TurnWriter,
    ceiling: Arc<SharedCeiling>,
    term: CancellationToken,
}

impl Triggers {
    /// Waits until the brake and the ceiling let some of `wanted` go, and returns how many.
    async fn admit(&self, wanted: usize) -> anyhow::Result<usize> {
        let wait = async {
            loop {
                match self
                    .ceiling
                    .admit(wanted.min(TURNS_IN_A_STEP) as u64, Instant::now())
                {
                    0 => tokio::time::sleep(TICK).await,
                    count => return count as usize,
                }
            }
        };
        self.term
            .run_until_cancelled(wait)
            .await
            .context("this planner no longer leads")
    }

    /// Returns the turns whose shard is in trouble. Neither they nor repeats use up the ceiling.
    async fn give(&self, turns: Vec<Turn>) -> Vec<Turn> {
        let admitted = turns.len() as u64;
        let Outcome { had, in_trouble } = self.writer.give(turns).await;
        self.ceiling.refund(admitted - had);
        in_trouble
    }

    async fn deliver<'a>(
        &self,
        requests: &[(&'a Record, TriggerRequest)],
    ) -> anyhow::Result<Vec<Rejection<'a>>> {
        let mut rejections = Vec::new();
        let mut left: usize = requests
            .iter()
            .map(|(_, request)| request.recipients.len())
            .sum();
        let mut requests = requests.iter().peekable();
        let mut admitted = 0;
        let mut turns = Vec::new();
        while left > 0 {
            admitted += self.admit(left.saturating_sub(admitted).max(1)).await?;
            let named = requests.clone().map(|(_, request)| request.broadcast_id);
            let ids = named.chain(turns.iter().map(|turn: &Turn| turn.send.id));
            let targets = Targets::load(&self.control, ids, self.previews).await?;
            anyhow::ensure!(
                !targets.is_any_starting(),
                "a triggered send is about to go live"
            );
            // The rest of a large record may have waited through an edit, a new cap or a cancel.
            left -= turns.len();
            turns = targets.renew(turns);
            left += turns.len();
            while let Some((record, request)) = requests.next_if(|_| turns.len() < admitted) {
                match targets.turns(request, record.first_at()) {
                    Ok(more) => turns.extend(more),
                    Err(error) => {
                        rejections.push((*record, error.into_refusal()?));
                        left -= request.recipients.len();
                    }
                }
            }
            let now = Vec::from_iter(turns.drain(..admitted.min(turns.len())));
            (left, admitted) = (left - now.len(), admitted - now.len());
            self.parking.park(&self.give(now).await).await?;
        }
        Ok(rejections)
    }

    async fn drain(&self) -> anyhow::Result<()> {
        let mut are_all_given = true;
        for shard in self.parking.shards().await? {
            are_all_given &= self.drain_shard(shard).await?;
        }
        anyhow::ensure!(
            are_all_given,
            "a shard that some of them need is still in trouble"
        );
        Ok(())
    }

    /// Says whether none is left. Those of a send that has ended are dropped.
    async fn drain_shard(&self, shard: Shard) -> anyhow::Result<bool> {
        loop {
            let mut waiting = parked::some_of(&self.control, shard).await?;
            if waiting.is_empty() {
                return Ok(true);
            }
            waiting.truncate(self.admit(waiting.len()).await?);
            let targets = Targets::load(
                &self.control,
                waiting.iter().map(|parked| parked.broadcast),
                self.previews,
            )
            .await?;
            let turns = waiting.iter().filter_map(
                |Parked {
                     user,
                     broadcast,
                     trigger,
                 }| {
                    let send = targets.live(*broadcast).ok()?.clone();
                    Some(Turn {
                        send,
                        user: *user,
                        trigger: Some(trigger.clone()),
                    })
                },
            );
            if !self.give(turns.collect()).await.is_empty() {
                return Ok(false);
            }
            parked::remove(&self.control, &waiting).await?;
        }
    }
}

impl Handler for &Triggers {
    const TOPIC: Topic = topics::BROADCAST_TRIGGERS;
    const GROUP: &'static str = topics::TRIGGERS_GROUP;
    const MAX_BATCH: usize = TURNS_IN_A_STEP;

    async fn handle<'a>(&self, batch: &[&'a Record]) -> Result<Vec<Rejection<'a>>, Failure> {
        let (requests, mut rejections) = Record::sift(batch, TriggerRequest::validate);
        rejections.extend(self.deliver(&requests).await.map_err(Failure::Passing)?);
        Ok(rejections)
    }
}
