//! A change's way after its commit: outbox, Kafka, the item side, and on to activity and counter-service.

use std::sync::Arc;
use std::time::Duration;

use fanfare_bus::{
    Bus, Failure, Handler, Outgoing, PublishError, Record, Rejection, Topic, topics,
};
use fanfare_db::{Error, Pool, Result};
use fanfare_like_store::{Applied, ListOwner, Store, StoredEvent};
use fanfare_model::engagement::{ActivityNotification, LikeCount, LikeEvent};
use fanfare_model::{Invalid, Shard, Timestamp};
use fanfare_runtime::{CancellationToken, Service, every};
use futures::TryFutureExt;
use futures::future::try_join_all;
use itertools::Itertools;
use metrics::{counter, gauge};
use tokio::sync::watch;

use crate::damage;
use crate::likers::Likers;

/// Lets events gather. Each later stage runs a few statements for every shard that a batch touches.
const RELAY_PAUSE: Duration = Duration::from_millis(200);
/// How soon a relay finds what a replica that died has left.
const RELAY_PATIENCE: Duration = Duration::from_millis(600);
const GAUGE_PAUSE: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Pipeline {
    pub store: Store,
    pub bus: Bus,
    likers: Arc<Likers>,
    written: watch::Sender<()>,
}

impl Pipeline {
    pub fn new(store: Store, bus: Bus, likers: Arc<Likers>) -> Self {
        Self {
            store,
            bus,
            likers,
            written: watch::Sender::default(),
        }
    }

    pub fn start(&self, outboxes: &Store, service: &mut Service) {
        counter!("fanfare_like_activity_alerts_total").absolute(0);
        let (this, shards) = (self.clone(), outboxes.shards.clone());
        service.spawn("relays", async move |stop| {
            let relay_all = |stop: CancellationToken| {
                let servers = shards.servers().into_values();
                let relays = servers.map(|server| this.keep_relaying(server, stop.clone()));
                try_join_all(Vec::from_iter(relays)).map_ok(drop)
            };
            shards.cluster().for_each_layout(stop, relay_all).await
        });
        // The consumer does not wait for a table that is locked, but sets its shard's events aside.
        let shards = self.store.shards.impatient();
        let consumer = Self {
            store: Store { shards },
            ..self.clone()
        };
        service.spawn("like events", |stop| {
            self.bus.clone().consume(consumer, stop)
        });
    }

    /// Tells the relays that an outbox has something new.
    pub fn wake(&self) {
        self.written.send_replace(());
    }

    pub async fn apply(
        &self,
        events: &[LikeEvent],
        packs_before: Option<Timestamp>,
    ) -> Result<Vec<LikeCount>> {
        self.likers.versions.keep_pace().await;
        let alert = |notification: ActivityNotification| {
            counter!("fanfare_like_activity_alerts_total").increment(1);
            let record = Outgoing::json(topics::ACTIVITY_NOTIFICATIONS, &notification);
            self.bus
                .producer()
                .offer(&record.keyed(notification.user_id));
        };
        let Applied { counts, late } = self.store.apply(events, packs_before, &alert).await?;
        self.store.act_anywhere(late).await?;
        Ok(counts)
    }

    /// Passes counts on to counter-service.
    pub async fn publish(&self, counts: &[LikeCount]) -> Result<(), PublishError> {
        let records = Vec::from_iter(counts.iter().map(Outgoing::like_count));
        self.bus.producer().publish(records).await
    }

    /// For one item's events, which its damage keeps out.
    async fn heal_for(&self, events: &[&LikeEvent]) -> Result<()> {
        let Some(item) = events
            .first()
            .map(|event| (event.item_id, event.kind.clone()))
        else {
            return Ok(());
        };
        self.store.note_kept_out(&item, events).await?;
        self.store.submit_healing(ListOwner::item(&item)).await
    }

    async fn keep_relaying(&self, server: &Pool, stop: CancellationToken) -> anyhow::Result<()> {
        let address = server.address();
        let relaying = format!("relaying likes from {address}");
        let measuring = format!("measuring the outbox on {address}");
        let age = gauge!("fanfare_like_outbox_age_seconds", "server" => address);
        let measure = || async {
            Store::outbox_age(server)
                .await
                .map(|seconds| age.set(seconds))
        };
        tokio::try_join!(
            every(relaying, RELAY_PAUSE, stop.clone(), || self.relay(server)),
            every(measuring, GAUGE_PAUSE, stop, measure),
        )?;
        age.set(0);
        Ok(())
    }

    async fn relay(&self, server: &Pool) -> anyhow::Result<()> {
        let mut written = self.written.subscribe();
        let record = |event: StoredEvent| {
            let (id, kind) = event.item;
            Outgoing::new(topics::LIKE_EVENTS, event.json).keyed_by_item(&kind, id)
        };
        let publish = |events: Vec<_>| async move {
            Ok(self
                .bus
                .producer()
                .publish(Vec::from_iter(events.into_iter().map(record)))
                .await?)
        };
        while Store::relay(server, publish).await? {}
        _ = tokio::time::timeout(RELAY_PATIENCE, written.changed()).await;
        Ok(())
    }
}

impl Handler for Pipeline {
    const TOPIC: Topic = topics::LIKE_EVENTS;
    const GROUP: &str = topics::ITEM_SIDE_GROUP;
    const MAX_BATCH: usize = 5000;

    async fn handle<'a>(&self, batch: &[&'a Record]) -> Result<Vec<Rejection<'a>>, Failure> {
        let (events, mut rejections) = Record::sift(batch, Ok::<LikeEvent, _>);
        let items = events
            .into_iter()
            .into_group_map_by(|(_, event)| (event.item_id, event.kind.clone()));
        let items = Vec::from_iter(items.into_values());
        let apply = |items: &[Vec<(&Record, LikeEvent)>]| {
            let events = Vec::from_iter(items.iter().flatten().map(|(_, event)| event.clone()));
            async move { self.apply(&events, None).await }
        };
        let mut counts = Vec::new();
        for (items, outcome) in damage::around(&items, apply).await.map_err(failure)? {
            match outcome {
                Ok(new) => counts.extend(new),
                // The user side has these, and the healing takes them from there.
                Err(Error::Damaged(why)) => {
                    for records in items {
                        let events = Vec::from_iter(records.iter().map(|(_, event)| event));
                        self.heal_for(&events).await.map_err(failure)?;
                    }
                    let why = Invalid::new(why).with_code("damaged");
                    rejections.extend(
                        items
                            .iter()
                            .flatten()
                            .map(|&(record, _)| (record, why.clone())),
                    );
                }
                Err(error) => return Err(failure(error)),
            }
        }
        self.publish(&counts).await?;
        Ok(rejections)
    }

    fn shard_of(&self, record: &Record) -> Option<Shard> {
        let event: LikeEvent = record.parse().ok()?;
        Some(self.store.shards.of(event.item_id.0))
    }
}

fn failure(error: Error) -> Failure {
    match error {
        Error::Locked(lock) => Failure::shard_waits(lock.shard(), lock.clone().released(), lock),
        other => other.into(),
    }
}
