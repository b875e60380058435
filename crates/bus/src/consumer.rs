//! The consumer loop: it owns polling, batching, retries, dead letters and offsets.

use std::time::Duration;

use backon::BackoffBuilder;
use fanfare_model::{Invalid, Shard, Timestamp};
use fanfare_runtime::{CancellationToken, Monitor, backoff, is_news};
use futures::future::BoxFuture;
use metrics::{counter, gauge, histogram};
use tokio::time::{Instant, sleep};
use tracing::warn;

use crate::member::GroupMember;
use crate::waiting::Waiting;
use crate::{Bus, Record, Rejection, Topic, dead_letter};

/// How often records that wait for their shard are looked at, if nothing else arrives.
const PAUSE_WHILE_WAITING: Duration = Duration::from_millis(50);

/// What a service does with the records of one topic.
pub trait Handler: Sync {
    const TOPIC: Topic;
    /// The consumer group, without the prefix.
    const GROUP: &'static str;
    const MAX_BATCH: usize;

    /// Makes the batch's effects durable, and returns the records that can never be processed.
    ///
    /// A partition's records come in order, within each shard at least. Any of them may come again, even while another
    /// process is still handling them.
    fn handle<'a>(
        &self,
        batch: &[&'a Record],
    ) -> impl Future<Output = Result<Vec<Rejection<'a>>, Failure>> + Send;

    /// Hears of every record about to be dead-lettered, including those that were too old to handle.
    fn rejected(&self, _: &[Rejection<'_>]) -> impl Future<Output = Result<(), Failure>> + Send {
        async { Ok(()) }
    }

    /// The shard that a record changes. A handler needs this to fail with [`Failure::ShardWaits`].
    fn shard_of(&self, _: &Record) -> Option<Shard> {
        None
    }
}

pub enum Failure {
    /// The batch is tried again, for as long as it takes.
    Passing(anyhow::Error),
    /// The shard's records are set aside until then, and the rest are tried again at once.
    ShardWaits {
        shard: Shard,
        until: BoxFuture<'static, ()>,
        cause: anyhow::Error,
    },
    /// The process exits.
    Fatal(anyhow::Error),
}

impl Failure {
    pub fn shard_waits(
        shard: Shard,
        until: impl Future<Output = ()> + Send + 'static,
        cause: impl Into<anyhow::Error>,
    ) -> Self {
        Self::ShardWaits {
            shard,
            until: Box::pin(until),
            cause: cause.into(),
        }
    }

    fn into_cause(self) -> anyhow::Error {
        match self {
            Self::Passing(cause) | Self::ShardWaits { cause, .. } | Self::Fatal(cause) => cause,
        }
    }
}

impl<E: std::error::Error + Send + Sync + 'static> From<E> for Failure {
    fn from(error: E) -> Self {
        Self::Passing(error.into())
    }
}

impl Bus {
    /// Feeds `handler` until `stop`, then finishes the batch in hand and commits.
    pub async fn consume<H: Handler>(
        self,
        handler: H,
        stop: CancellationToken,
    ) -> anyhow::Result<()> {
        dead_letter::export_counts(H::TOPIC);
        // An alert sees a counter's first step only if it was exported at 0.
        counter!("fanfare_kafka_retries_total", "topic" => H::TOPIC.name).absolute(0);
        let waiting_records = gauge!("fanfare_kafka_waiting_records", "topic" => H::TOPIC.name);
        let join = || GroupMember::join(&self, H::TOPIC, H::GROUP, H::MAX_BATCH);
        let mut member = join()?;
        let mut consumer = Consumer {
            bus: &self,
            handler,
            waiting: Waiting::default(),
            monitor: Monitor::of(format_args!("consuming {}", H::TOPIC.name)),
            stop: &stop,
        };
        while let Some(batch) = stop.run_until_cancelled(consumer.next(&mut member)).await {
            let batch = batch?;
            if batch.is_empty() && member.is_stranded() {
                if is_news(format_args!("stranded on {}", H::TOPIC.name)) {
                    warn!(
                        topic = H::TOPIC.name,
                        "still not in its group: trying a new consumer"
                    );
                }
                member.leave().await;
                member = join()?;
                consumer.waiting = Waiting::default();
                continue;
            }
            let handled = tokio::select! {
                handled = consumer.handle_until_done(batch) => handled?,
                error = member.stand_by() => return Err(error),
            };
            if !handled {
                break;
            }
            member.acknowledge(consumer.waiting.first_offsets());
            waiting_records.set(consumer.waiting.len() as f64);
        }
        consumer.monitor.forget();
        waiting_records.set(0);
        member.leave().await;
        Ok(())
    }

    /// One try at records that were read outside the group.
    pub async fn handle_again<H: Handler>(
        &self,
        handler: &H,
        batch: &[Record],
    ) -> anyhow::Result<()> {
        (self.attempt(handler, batch).await).map_err(Failure::into_cause)
    }

    async fn attempt<H: Handler>(&self, handler: &H, batch: &[Record]) -> Result<(), Failure> {
        let horizon = Timestamp::now() - self.replay_horizon();
        let (fresh, old): (Vec<_>, Vec<_>) = batch.iter().partition(|record| record.at >= horizon);
        let mut rejections = if fresh.is_empty() {
            Vec::new()
        } else {
            handler.handle(&fresh).await?
        };
        let too_old = Invalid::new("the record is older than the replay horizon")
            .with_code(dead_letter::TOO_OLD);
        rejections.extend(old.into_iter().map(|record| (record, too_old.clone())));
        if rejections.is_empty() {
            return Ok(());
        }

        handler.rejected(&rejections).await?;
        Ok(self.dead_letter(H::TOPIC, rejections).await?)
    }
}

struct Consumer<'a, H> {
    bus: &'a Bus,
    handler: H,
    waiting: Waiting,
    monitor: Monitor,
    stop: &'a CancellationToken,
}

impl<H: Handler> Consumer<'_, H> {
    /// The new records whose shard does not wait, and old ones whose wait is over. There may be none.
    async fn next(&mut self, member: &mut GroupMember) -> anyhow::Result<Vec<Record>> {
        let give_up_at = (!self.waiting.is_empty()).then(|| Instant::now() + PAUSE_WHILE_WAITING);
        let new = member.next_batch(give_up_at).await?;
        self.waiting.forget(&member.take_lost());
        let mut batch = self
            .waiting
            .sift(new, |record| self.handler.shard_of(record));
        batch.extend(self.waiting.take_ready(H::MAX_BATCH));
        Ok(batch)
    }

    /// Tries until every record is handled or set aside. While too many are set aside, it then waits for those.
    /// Returns false if told to stop first.
    async fn handle_until_done(&mut self, batch: Vec<Record>) -> anyhow::Result<bool> {
        let mut is_done = self.handle_or_set_aside(batch).await?;
        while is_done && self.waiting.is_full() {
            let ready = self.waiting.take_ready(H::MAX_BATCH);
            if ready.is_empty() {
                sleep(PAUSE_WHILE_WAITING).await;
            }
            is_done = self.handle_or_set_aside(ready).await? && !self.stop.is_cancelled();
        }
        Ok(is_done)
    }

    async fn handle_or_set_aside(&mut self, mut batch: Vec<Record>) -> anyhow::Result<bool> {
        let topic = H::TOPIC.name;
        let started = Instant::now();
        let mut pauses = backoff().build();
        while !batch.is_empty() {
            if self.stop.is_cancelled() {
                return Ok(false);
            }
            let cause = match self.bus.attempt(&self.handler, &batch).await {
                Ok(()) => {
                    let count = batch.len() as u64;
                    counter!("fanfare_kafka_records_total", "topic" => topic).increment(count);
                    histogram!("fanfare_kafka_batch_seconds", "topic" => topic)
                        .record(started.elapsed());
                    self.monitor.worked();
                    break;
                }
                Err(Failure::ShardWaits {
                    shard,
                    until,
                    cause,
                }) => {
                    let is_its = |record: &mut Record| self.handler.shard_of(record) == Some(shard);
                    let its = Vec::from_iter(batch.extract_if(.., is_its));
                    if !its.is_empty() {
                        self.waiting.put_back(shard, its, until);
                        continue;
                    }
                    cause
                }
                Err(Failure::Passing(cause)) => cause,
                Err(Failure::Fatal(cause)) => return Err(cause),
            };
            counter!("fanfare_kafka_retries_total", "topic" => topic).increment(1);
            self.monitor.failed(&cause);
            let pause = pauses.next().ok_or(cause)?;
            self.stop.run_until_cancelled(sleep(pause)).await;
        }
        Ok(true)
    }
}
