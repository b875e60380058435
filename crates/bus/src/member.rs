//! A member of a consumer group.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use anyhow::bail;
use futures::FutureExt;
use futures::future::OptionFuture;
use parking_lot::Mutex;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{
    BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance, StreamConsumer,
};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::{ClientContext, Offset, Statistics, TopicPartitionList};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tracing::{debug, info, warn};

use crate::absence::AbsenceWatch;
use crate::complaints::Complaints;
use crate::lag::{self, Membership};
use crate::{Bus, Record, Topic};

const MAX_BUFFERED_BYTES: usize = 8 << 20;
const MARKER_PAUSE: Duration = Duration::from_secs(1);

/// How long a group waits for a member that neither rejoins nor loses its session.
///
/// A restarted broker (Kafka 4.4) can open its groups while it is still reading their log, and it
/// never expires the members that it reads after that.
///
/// The same setting is the longest that a member may go without polling, which is why its default is
/// five minutes. Here [`GroupMember::stand_by`] polls during a long batch.
const LONGEST_REBALANCE: Duration = Duration::from_secs(20);

pub(crate) const FETCHING: [(&str, &str); 6] = [
    ("auto.offset.reset", "earliest"),
    ("enable.auto.offset.store", "false"),
    ("fetch.max.bytes", "8388608"),
    ("fetch.queue.backoff.ms", "10"),
    // A longer wait would save idle CPU, but a partition that is assigned or resumed sits it out.
    ("fetch.wait.max.ms", "250"),
    ("queued.max.messages.kbytes", "16384"),
];

const MEMBERSHIP: [(&str, &str); 7] = [
    ("auto.commit.interval.ms", "1000"),
    ("group.protocol", "classic"),
    ("heartbeat.interval.ms", "1000"),
    ("partition.assignment.strategy", "cooperative-sticky"),
    // The least that a broker allows by default: a killed member's partitions wait this long.
    ("session.timeout.ms", "6000"),
    ("statistics.interval.ms", "5000"),
    ("topic.metadata.refresh.interval.ms", "30000"),
];

struct Context {
    topic: Topic,
    complaints: Complaints,
    membership: watch::Sender<Membership>,
    absence: Mutex<AbsenceWatch>,
    revoked: Mutex<Vec<i32>>,
}

impl ClientContext for Context {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.complaints.log(level, facility, message);
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.complaints.error(error, reason);
    }

    fn stats(&self, statistics: Statistics) {
        let at = Duration::from_micros(statistics.ts.unsigned_abs());
        let membership = Membership::from(statistics);
        // While Kafka is away, a new consumer would do no better.
        let is_absent = !membership.has_joined && !self.complaints.monitor.is_failing();
        self.absence.lock().observe(at, is_absent);
        self.membership.send_replace(membership);
    }
}

impl ConsumerContext for Context {
    fn post_rebalance(&self, _: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        let topic = self.topic.name;
        match rebalance {
            Rebalance::Assign(list) => info!(topic, partitions = ?numbers(list), "assigned"),
            Rebalance::Revoke(list) => {
                info!(topic, partitions = ?numbers(list), "revoked");
                self.revoked.lock().extend(numbers(list));
            }
            Rebalance::Error(error) => warn!(topic, %error, "a rebalance failed"),
        }
    }
}

fn numbers(list: &TopicPartitionList) -> Vec<i32> {
    list.elements()
        .iter()
        .map(|element| element.partition())
        .collect()
}

/// A group member, with a bounded buffer of the records that it has polled.
pub(crate) struct GroupMember {
    consumer: StreamConsumer<Context>,
    topic: String,
    capacity: usize,
    buffer: VecDeque<Record>,
    bytes: usize,
    paused: BTreeSet<i32>,
    pass_markers_at: Instant,
    /// For each partition whose offset has yet to catch up, the one after its last record handed out.
    handed_out: BTreeMap<i32, i64>,
    /// The first record that has been set aside in each partition. No offset moves past it.
    unhandled: BTreeMap<i32, i64>,
    /// The partitions that it has lost, until its caller has heard of them.
    lost: Vec<i32>,
}

impl GroupMember {
    pub fn join(bus: &Bus, topic: Topic, group: &str, capacity: usize) -> KafkaResult<Self> {
        let mut config = bus.config(&[FETCHING.as_slice(), &MEMBERSHIP].concat());
        config.set("group.id", bus.prefixed(group));
        let complaints = bus.complaints().clone();
        let (membership, news) = watch::channel(Membership::default());
        tokio::spawn(lag::export(bus.clone(), topic, news));
        let session = config
            .get("session.timeout.ms")
            .and_then(|text| text.parse().ok())
            .map(Duration::from_millis);
        if let (Some(session), None) = (session, config.get("max.poll.interval.ms")) {
            // librdkafka refuses one that is shorter than the session, which an operator may raise.
            let millis = LONGEST_REBALANCE.max(session).as_millis();
            config.set("max.poll.interval.ms", millis.to_string());
        }
        let context = Context {
            topic,
            complaints,
            membership,
            absence: AbsenceWatch::new(session.unwrap_or(Duration::from_mins(1))).into(),
            revoked: Mutex::default(),
        };
        let consumer: StreamConsumer<_> = config.create_with_context(context)?;
        let topic = bus.name(topic);
        info!(topic, group = bus.prefixed(group), "joining");
        consumer.subscribe(&[&topic])?;
        let (buffer, paused) = Default::default();
        Ok(Self {
            consumer,
            topic,
            capacity,
            buffer,
            bytes: 0,
            paused,
            pass_markers_at: Instant::now(),
            handed_out: BTreeMap::new(),
            unhandled: BTreeMap::new(),
            lost: Vec::new(),
        })
    }

    /// Whether it has been out of its group for so long that it should be replaced.
    pub fn is_stranded(&self) -> bool {
        self.consumer.context().absence.lock().is_too_long()
    }

    /// Waits for a record, and takes with it all that have arrived. Gives up if it is stranded.
    ///
    /// Every earlier batch must have been acknowledged, because this moves the offsets past them.
    pub async fn next_batch(&mut self, give_up_at: Option<Instant>) -> anyhow::Result<Vec<Record>> {
        // Pausing outlives an assignment, so this includes partitions that have since left.
        if !self.paused.is_empty() {
            let paused = std::mem::take(&mut self.paused);
            self.consumer.resume(&self.list(paused))?;
        }
        while self.buffer.is_empty() && !self.is_stranded() {
            tokio::select! {
                biased;
                () = sleep_until(self.pass_markers_at) => self.pass_markers(),
                Some(()) = OptionFuture::from(give_up_at.map(sleep_until)) => break,
                polled = self.poll() => polled?,
            }
        }
        while !self.is_full() && self.poll().now_or_never().transpose()?.is_some() {}
        self.forget_revoked();
        self.bytes = 0;
        let ends = self
            .buffer
            .iter()
            .map(|record| (record.partition, record.offset + 1));
        self.handed_out.extend(ends);
        Ok(self.buffer.drain(..).collect())
    }

    /// The partitions that it has lost since the last call.
    pub fn take_lost(&mut self) -> Vec<i32> {
        std::mem::take(&mut self.lost)
    }

    /// A transaction's marker and aborted records take offsets but are never delivered, so they
    /// would count as lag for ever. With nothing in hand, all that has been read is done with.
    fn pass_markers(&mut self) {
        self.pass_markers_at = Instant::now() + MARKER_PAUSE;
        for read in self
            .consumer
            .position()
            .iter()
            .flat_map(TopicPartitionList::elements)
        {
            if let Offset::Offset(next) = read.offset() {
                self.store(read.partition(), next);
            }
        }
    }

    /// Keeps the membership alive while a batch is handled, however long that takes.
    pub async fn stand_by(&mut self) -> anyhow::Error {
        // Pausing drops what was prefetched, so it is not worth doing for a batch of usual length.
        tokio::time::sleep(Duration::from_secs(2)).await;
        loop {
            if let Err(error) = self.pause_and_poll().await {
                return error;
            }
        }
    }

    async fn pause_and_poll(&mut self) -> anyhow::Result<()> {
        let assigned = self.consumer.assignment()?;
        self.paused.extend(numbers(&assigned));
        self.consumer.pause(&assigned)?;
        self.poll().await
    }

    /// Marks all that it has handed out as handled, but for the records from these offsets on.
    /// That is committed in the background.
    pub fn acknowledge(&mut self, unhandled: BTreeMap<i32, i64>) {
        self.unhandled = unhandled;
        for (&partition, &next) in &self.handed_out {
            self.store(partition, next);
        }
        (self.handed_out).retain(|partition, _| self.unhandled.contains_key(partition));
    }

    fn store(&self, partition: i32, next: i64) {
        let next = self
            .unhandled
            .get(&partition)
            .map_or(next, |unhandled| next.min(*unhandled));
        let mut list = TopicPartitionList::new();
        let stored = list
            .add_partition_offset(&self.topic, partition, Offset::Offset(next))
            .and_then(|()| self.consumer.store_offsets(&list));
        if let Err(error) = stored {
            debug!(%error, "the partition has moved, and its new owner will repeat the batch");
        }
    }

    /// Commits and leaves the group, so that the others take over at once.
    pub async fn leave(self) {
        let leaving = tokio::task::spawn_blocking(move || {
            _ = self.consumer.commit_consumer_state(CommitMode::Sync);
            drop(self);
        });
        _ = tokio::time::timeout(Duration::from_secs(3), leaving).await;
    }

    async fn poll(&mut self) -> anyhow::Result<()> {
        let polled = self
            .consumer
            .recv()
            .await
            .map(|message| Record::from(&message));
        self.forget_revoked();
        match polled {
            Ok(record) => {
                self.bytes += record.size();
                self.buffer.push_back(record);
            }
            // The context has heard of it, and unless it is fatal the client recovers by itself.
            Err(_) => {
                if let Some((_, reason)) = self.consumer.client().fatal_error() {
                    bail!("the Kafka consumer failed: {reason}");
                }
            }
        }
        Ok(())
    }

    fn forget_revoked(&mut self) {
        let revoked = std::mem::take(&mut *self.consumer.context().revoked.lock());
        if !revoked.is_empty() {
            self.buffer
                .retain(|record| !revoked.contains(&record.partition));
            (self.handed_out).retain(|partition, _| !revoked.contains(partition));
            self.lost.extend(revoked);
        }
    }

    fn is_full(&self) -> bool {
        self.buffer.len() >= self.capacity || self.bytes >= MAX_BUFFERED_BYTES
    }

    fn list(&self, partitions: impl IntoIterator<Item = i32>) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for partition in partitions {
            list.add_partition(&self.topic, partition);
        }
        list
    }
}
