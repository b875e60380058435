//! Taking the messages that cannot be sent now out of the queue, and sending them when they can.

use std::time::Duration;

use anyhow::ensure;
use fanfare_bus::{Bus, Record, topics};
use fanfare_chat::parked::{self, Contents, Place};
use fanfare_db::{Pool, from_json};
use fanfare_model::messaging::MessageRequest;
use fanfare_model::{Shard, json};
use futures::future::join_all;
use itertools::Itertools;
use tokio::time::sleep;

use super::courier::{Courier, Queued, Undelivered, pair_of};
use crate::parked_count::ParkedCount;

/// A larger record cannot be parked, so the whole queue waits for it.
const MAX_RECORD_BYTES: usize = 256 << 10;
const PAGE: usize = 200;
/// Tries that fail use up the rate too.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

pub struct Parking {
    control: Pool,
    pub count: ParkedCount,
}

impl Parking {
    pub fn new(control: Pool) -> Self {
        Self {
            control,
            count: ParkedCount::new("fanfare_planner_parked_sends", Duration::from_secs(5)),
        }
    }

    /// Splits off the messages that have to wait behind a parked one of their pair.
    pub async fn behind_others<'a, 'b>(
        &self,
        messages: &'b [Queued<'a>],
    ) -> fanfare_db::Result<(Vec<&'b Queued<'a>>, Vec<&'b Queued<'a>>)> {
        let pairs =
            parked::pairs_among(&self.control, messages.iter().map(pair_of).unique()).await?;
        Ok(messages
            .iter()
            .partition(|message| pairs.contains(&pair_of(message))))
    }

    pub async fn park(&self, messages: &[&Queued<'_>]) -> anyhow::Result<()> {
        let rows = messages
            .iter()
            .map(|message| {
                (
                    pair_of(message),
                    (message.0.value.clone(), json::to_vec(message.0)),
                )
            })
            .collect_vec();
        let fits = |(request, origin): &Contents| request.len() + origin.len() <= MAX_RECORD_BYTES;
        let has_room = self.count.has_room();
        ensure!(
            rows.iter().all(|(_, row)| has_room && fits(row)),
            "a queued send cannot be sent, and there is no room to park it"
        );
        parked::add(&self.control, &rows).await?;
        self.count.add(rows.len());
        Ok(())
    }

    /// Tries those whose servers answer, and fails if any of them has to wait on.
    pub async fn drain(&self, courier: &Courier, bus: &Bus) -> anyhow::Result<()> {
        let mut place = Place::START;
        let mut all_left = true;
        let count = parked::count(&self.control).await?;
        self.count.set(count);
        if count == 0 {
            return Ok(());
        }
        let servers = courier
            .cluster
            .by_server(Shard::inboxes(), |shard| *shard)
            .into_iter();
        let answers =
            join_all(servers.map(async |(pool, shards)| pool.ping().await.map(|()| shards)));
        let shards = answers.await.into_iter().flatten().flatten().collect_vec();
        loop {
            let page = parked::after(&self.control, place, &shards, PAGE).await?;
            let Some(&(last, _)) = page.last() else { break };
            place = last;
            if !self.send_page(page, courier, bus).await? {
                // What follows on its route could overtake a message that failed.
                (place, all_left) = (last.end_of_route(), false);
                sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
        ensure!(
            all_left,
            "a shard that some of them need is still in trouble"
        );
        Ok(())
    }

    /// Says whether all of it has left.
    async fn send_page(
        &self,
        page: Vec<(Place, Contents)>,
        courier: &Courier,
        bus: &Bus,
    ) -> anyhow::Result<bool> {
        let restore = |(place, (value, origin)): (Place, Contents)| {
            from_json(&origin).map(|record| (place, Record { value, ..record }))
        };
        let page: Vec<_> = page.into_iter().map(restore).try_collect()?;
        let records = page.iter().map(|(_, record)| record).collect_vec();
        let (messages, mut rejections) = Record::sift(&records, MessageRequest::validate_record);
        let Undelivered { rejected, waiting } =
            courier.send(&messages.iter().collect_vec()).await?;
        rejections.extend(rejected);
        bus.dead_letter(topics::MESSAGE_REQUESTS, rejections)
            .await?;
        let is_waiting = |record| {
            waiting
                .iter()
                .any(|(other, _)| std::ptr::eq(*other, record))
        };
        let gone = page
            .iter()
            .filter(|(_, record)| !is_waiting(record))
            .map(|&(place, _)| place)
            .collect_vec();
        parked::remove(&self.control, gone.into_iter()).await?;
        Ok(waiting.is_empty())
    }
}
