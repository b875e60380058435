//! The leader's loop: see what is due, read the ledgers, and send what the pacer allows.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fanfare_bus::{Outgoing, Producer, topics};
use fanfare_db::{Cluster, Pool};
use fanfare_message_store::broadcasts::{self, Broadcast, Step};
use fanfare_message_store::{ledger, load, sending, sets};
use fanfare_model::messaging::{Packet, Phase, Sending};
use fanfare_model::{BroadcastId, Timestamp};
use fanfare_runtime::{Backoff, CancellationToken};
use futures::future::join_all;
use metrics::{counter, gauge};
use strum::VariantArray;
use tokio_util::task::AbortOnDropHandle;
use tracing::warn;

use crate::chores::{Chore, Chores};
use crate::leader::Leader;
use crate::pacing::{Governor, Grant, Limit, Scheduler, SharedCeiling};

const TICK: Duration = Duration::from_millis(20);
/// A scan this often is cheap, and leaves no wake-up to be lost.
const SCAN: Duration = Duration::from_millis(100);
/// Later ones wait until these finish.
const MAX_ACTIVE: usize = 10_000;
const LEDGER_TIMEOUT: Duration = Duration::from_secs(1);
const PROBE_PAUSE: Duration = Duration::from_millis(500);

pub struct Dispatcher {
    cluster: Cluster,
    producer: Producer,
    partitions: u16,
    chores: Chores,
    ceiling: Arc<SharedCeiling>,
    scheduler: Scheduler,
    governor: Governor,
    /// The broadcasts that were being sent at the last scan.
    active: HashMap<(BroadcastId, Phase), Broadcast>,
    sending: Sending,
    next_scan: Instant,
    /// The servers that are away, each with a task that ends when it answers again.
    away: HashMap<usize, AbortOnDropHandle<()>>,
}

impl Dispatcher {
    pub fn new(leader: &Leader, chores: Chores, ceiling: Arc<SharedCeiling>) -> Self {
        let (cluster, now) = (leader.map.lane("dispatch", 2), Instant::now());
        Self {
            producer: leader.bus.producer().clone(),
            partitions: leader.partitions,
            chores,
            ceiling,
            scheduler: Scheduler::new(now),
            governor: Governor::new(leader.tolerance, now),
            active: HashMap::new(),
            sending: Sending::default(),
            next_scan: now,
            away: HashMap::new(),
            cluster,
        }
    }

    pub async fn run(mut self, term: &CancellationToken) -> anyhow::Result<()> {
        let ticks = async {
            let mut backoff = Backoff::default();
            loop {
                let started = Instant::now();
                match self.tick().await {
                    Ok(()) => backoff = Backoff::default(),
                    Err(error) => {
                        warn!(%error, "cannot plan");
                        backoff.wait().await;
                    }
                }
                let is_idle = self.active.is_empty() && self.chores.is_empty();
                tokio::time::sleep_until((started + if is_idle { SCAN } else { TICK }).into())
                    .await;
            }
        };
        term.run_until_cancelled(ticks).await;
        export(0.0, Limit::Idle);
        Ok(())
    }

    async fn tick(&mut self) -> fanfare_db::Result<()> {
        let loaded = self.chores.collect();
        for run in &loaded {
            self.scheduler.insert(run);
        }
        if Instant::now() >= self.next_scan
            || loaded.iter().any(|it| !self.active.contains_key(&(it.id, it.phase)))
        {
            self.scan().await?;
        }
        self.read_ledgers().await;
        for key @ (_, phase) in self.scheduler.take_finished() {
            if let Some(broadcast) = self.active.get(&key) {
                self.chores.start(broadcast, Chore::Complete(phase));
            }
        }

        let now = Instant::now();
        if self.governor.is_due(now) {
            let load = load::current(self.cluster.control()).await?;
            self.governor.observe(
                load,
                self.scheduler.take_advanced(),
                !self.scheduler.is_empty(),
                now,
            );
        }
        self.scheduler.charge_ceiling(self.ceiling.take_spent());
        let is_up = |shard| !self.away.contains_key(&self.cluster.server_of(shard));
        let (grants, limit) =
            self.scheduler.plan(self.governor.allowance(), self.sending.rate, is_up, now);
        self.ceiling.publish(self.sending, !matches!(limit, Limit::Idle | Limit::Rate));
        export(self.governor.throughput(), if self.sending.paused { Limit::Brake } else { limit });
        gauge!("fanfare_pace_limit_recipients_per_second").set(self.governor.allowance().pace);
        self.send(&grants).await
    }

    async fn scan(&mut self) -> fanfare_db::Result<()> {
        let (control, now, started) = (self.cluster.control(), Timestamp::now(), Instant::now());
        self.sending = sending::get(control).await?;
        let due = broadcasts::due(control, now, MAX_ACTIVE).await?;
        self.next_scan = started + SCAN.max(started.elapsed() * 5).min(5 * SCAN);
        gauge!("fanfare_broadcasts_active").set(due.len() as f64);

        let steps: HashMap<_, _> =
            due.iter().filter_map(|it| Some((it.id, it.step(now)?))).collect();
        self.chores
            .abandon_freezes(|id| matches!(steps.get(&id), Some(Step::Freeze | Step::Send(_))));
        self.active.clear();
        for broadcast in due {
            match steps.get(&broadcast.id).copied() {
                // A recall goes on under the brake: that is when it is most needed.
                Some(Step::Send(Phase::Deliver)) if self.sending.paused => {}
                Some(Step::Start) if self.sending.paused && broadcast.to_all => {}
                Some(step @ Step::Send(phase)) => {
                    if !self.scheduler.configure(&broadcast, phase) {
                        self.chores.start(&broadcast, Chore::Take(step));
                    }
                    self.active.insert((broadcast.id, phase), broadcast);
                }
                Some(step) => self.chores.start(&broadcast, Chore::Take(step)),
                None => {}
            }
        }
        self.scheduler.retain(|key| self.active.contains_key(key));
        Ok(())
    }

    async fn read_ledgers(&mut self) {
        let mut keys = self.scheduler.in_flight();
        self.away.retain(|_, probe| !probe.is_finished());
        keys.retain(|key| !self.away.contains_key(&self.cluster.server_of(key.shard)));
        let reads = self.cluster.by_server(keys, |key| key.shard).into_iter().map(
            |(pool, keys)| async move {
                let ledgers = tokio::time::timeout(LEDGER_TIMEOUT, ledger::get(pool, &keys)).await;
                (pool, keys, ledgers.unwrap_or(Err(fanfare_db::Error::Timeout)))
            },
        );
        for (pool, keys, ledgers) in join_all(reads).await {
            let now = Instant::now();
            match ledgers {
                Ok(ledgers) => {
                    let offsets: HashMap<_, _> =
                        ledgers.iter().map(|it| (it.key, it.next_offset)).collect();
                    for key in keys {
                        self.scheduler.observe(key, offsets.get(&key).copied().unwrap_or(0), now);
                    }
                }
                Err(error) => {
                    warn!(server = pool.address(), %error, "holding back this server's shards");
                    let probe = AbortOnDropHandle::new(tokio::spawn(answers(pool.clone())));
                    self.away
                        .extend(keys.first().map(|key| (self.cluster.server_of(key.shard), probe)));
                }
            }
        }
    }

    /// Does not wait for Kafka: the ledgers show what was lost, and it is sent again.
    async fn send(&self, grants: &[Grant]) -> fanfare_db::Result<()> {
        for grants in grants.chunks(100) {
            let spans: Vec<_> = grants.iter().map(|grant| grant.span.clone()).collect();
            for (grant, users) in
                grants.iter().zip(sets::read(self.cluster.control(), &spans).await?)
            {
                let Grant { broadcast, phase, ref span, is_repeat } = *grant;
                let offsets = span.offsets.clone().step_by(Packet::MAX_USERS);
                for (offset, users) in offsets.zip(users.chunks(Packet::MAX_USERS)) {
                    let shard = span.shard.0;
                    let packet = Packet {
                        broadcast_id: broadcast,
                        phase,
                        shard,
                        offset,
                        user_ids: users.to_vec(),
                    };
                    let record = Outgoing::json(topics::PACKETS, &packet).keyed(shard);
                    self.producer.offer(&record.on_partition(shard % self.partitions));
                    let attempt = if is_repeat { "repeat" } else { "first" };
                    counter!("fanfare_packets_sent_total", "attempt" => attempt).increment(1);
                }
            }
        }
        Ok(())
    }
}

async fn answers(pool: Pool) {
    tokio::time::sleep(PROBE_PAUSE).await;
    while !pool.is_reachable().await {
        tokio::time::sleep(PROBE_PAUSE).await;
    }
}

fn export(throughput: f64, limit: Limit) {
    gauge!("fanfare_pace_recipients_per_second").set(throughput);
    for &reason in Limit::VARIANTS {
        gauge!("fanfare_pace_limited", "reason" => <&str>::from(reason))
            .set(u8::from(reason == limit));
    }
}
