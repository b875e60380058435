//! The leader's loop: see what is due, read the ledgers, and send what the pacer allows.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use backon::RetryableWithContext;
use fanfare_audience::sets;
use fanfare_broadcast_store::broadcasts::{self, Broadcast, BroadcastStep, events};
use fanfare_broadcast_store::sending;
use fanfare_broadcast_store::timeline_looks;
use fanfare_bus::{Outgoing, Producer, topics};
use fanfare_db::Cluster;
use fanfare_db::sql::list;
use fanfare_fleet::journal::ServerMark;
use fanfare_fleet::load::{self, Load};
use fanfare_messaging_schema::SCHEMA;
use fanfare_model::messaging::{Pace, Packet, Phase, Sending};
use fanfare_model::{BroadcastId, Timestamp};
use fanfare_recovery::Journal;
use fanfare_runtime::{CancellationToken, Monitor, Polling, backoff};
use metrics::{counter, gauge};
use strum::VariantArray;
use tokio::sync::watch;

use crate::inbox_upkeep::UpkeepPace;
use crate::ledger_reader::LedgerReader;
use crate::pacing::{Governor, Grant, Limit, Scheduler, SharedCeiling};
use crate::restores::Restores;
use crate::settings::Settings;
use crate::steps::{Job, StepRunner};

const TICK: Duration = Duration::from_millis(20);
/// A scan this often is cheap, and leaves no wake-up to be lost.
const SCAN: Duration = Duration::from_millis(100);
const SCAN_WHILE_IDLE: Duration = Duration::from_millis(200);
/// Later ones wait until these finish.
const MAX_ACTIVE: usize = 10_000;

/// The pauses of other loops, which a scan ends when it finds work for them.
pub struct ChorePauses {
    pub relaying: Polling,
    pub timelines: Polling,
}

pub struct Dispatcher {
    cluster: Cluster,
    producer: Producer,
    partitions: u16,
    runner: StepRunner,
    ceiling: Arc<SharedCeiling>,
    upkeep: Arc<UpkeepPace>,
    scheduler: Scheduler,
    governor: Governor,
    /// The broadcasts that are being sent.
    active: HashMap<(BroadcastId, Phase), Broadcast>,
    sending: Sending,
    /// Whether any process had reported its load at the last scan.
    is_loaded: bool,
    chores: Arc<ChorePauses>,
    scanning: Polling,
    next_scan: Instant,
    ledgers: LedgerReader,
    restores: Restores,
    pace: watch::Sender<Option<Pace>>,
}

impl Dispatcher {
    pub fn new(
        settings: &Settings,
        runner: StepRunner,
        ceiling: Arc<SharedCeiling>,
        upkeep: Arc<UpkeepPace>,
        chores: Arc<ChorePauses>,
    ) -> Self {
        let cluster = settings.map.pools("dispatch", 2);
        let now = Instant::now();
        Self {
            producer: settings.bus.producer().clone(),
            partitions: settings.partitions,
            runner,
            ceiling,
            upkeep,
            scheduler: Scheduler::new(now),
            governor: Governor::new(settings.tolerance, now),
            active: HashMap::new(),
            sending: Sending::default(),
            is_loaded: false,
            chores,
            scanning: Polling::new(SCAN, SCAN_WHILE_IDLE),
            next_scan: now,
            ledgers: LedgerReader::new(cluster.clone()),
            restores: Restores::new(Journal {
                cluster: cluster.clone(),
                bus: settings.bus.clone(),
                part: SCHEMA.name,
                shards: SCHEMA.shards,
            }),
            pace: settings.pace.clone(),
            cluster,
        }
    }

    pub async fn run(mut self, term: &CancellationToken) -> anyhow::Result<()> {
        let monitor = &Monitor::of("pacing");
        let pace = self.pace.clone();
        let ticks = async move {
            loop {
                let started = Instant::now();
                let tick = |mut this: Self| async {
                    let outcome = this.tick().await;
                    (this, outcome)
                };
                let ticked = tick
                    .retry(backoff())
                    .notify(|error, _| monitor.failed(error));
                (self, _) = ticked.context(self).await;
                monitor.worked();
                tokio::time::sleep_until((started + self.pause()).into()).await;
            }
        };
        term.run_until_cancelled(ticks).await;
        monitor.forget();
        pace.send_replace(None);
        export(0.0, Limit::Idle);
        Ok(())
    }

    async fn tick(&mut self) -> fanfare_db::Result<()> {
        for (broadcast, loaded) in self.runner.collect() {
            self.scheduler.insert(&loaded);
            self.take(&broadcast, BroadcastStep::Send(loaded.phase));
        }
        if Instant::now() >= self.next_scan {
            self.scan().await?;
        }
        for (key, offset) in self.ledgers.read(self.scheduler.in_flight()).await {
            self.scheduler.observe(key, offset, Instant::now());
        }
        for key @ (_, phase) in self.scheduler.take_finished() {
            if let Some(broadcast) = self.active.get(&key) {
                self.runner.start(broadcast, Job::Complete(phase));
            }
        }

        let now = Instant::now();
        if self.governor.is_due(now) {
            let load = if self.is_loaded || !self.active.is_empty() {
                load::current(self.cluster.control()).await?
            } else {
                Load::default()
            };
            self.upkeep.observe(load);
            self.governor.observe(
                load,
                self.scheduler.take_advanced(),
                !self.scheduler.is_empty(),
                now,
            );
        }
        self.scheduler.charge_ceiling(self.ceiling.take_spent());
        let is_up = |shard| self.ledgers.is_up(shard);
        let (grants, limit) =
            self.scheduler
                .plan(self.governor.allowance(), self.sending.rate, is_up, now);
        self.ceiling
            .publish(self.sending, !matches!(limit, Limit::Idle | Limit::Rate));
        self.report(if self.sending.paused {
            Limit::Brake
        } else {
            limit
        });
        self.send(&grants).await
    }

    fn report(&self, limit: Limit) {
        export(self.governor.throughput(), limit);
        gauge!("fanfare_pace_limit_recipients_per_second").set(self.governor.allowance().pace);
        let stuck = self
            .scheduler
            .stuck_shards(|shard| self.ledgers.is_up(shard));
        self.pace.send_replace(Some(Pace {
            recipients_per_second: self.governor.throughput() as u64,
            limited_by: <&str>::from(limit).to_owned(),
            stuck_shards: stuck.into_iter().map(|shard| shard.0).collect(),
        }));
    }

    async fn scan(&mut self) -> fanfare_db::Result<()> {
        let control = self.cluster.control();
        let now = Timestamp::now();
        let started = Instant::now();
        // An idle planner runs only this one statement.
        let questions = list([
            broadcasts::is_any_due(now),
            load::is_any_reported(),
            events::is_any_waiting(),
            timeline_looks::is_any_due(now),
            ServerMark::columns(SCHEMA.name),
        ]);
        let (mut sending, (is_any_due, is_loaded, has_events, has_looks, marks)) =
            sending::get_with(control, questions).await?;
        sending.paused |= self.restores.hold_back_sends(marks);
        (self.sending, self.is_loaded) = (sending, is_loaded);
        if has_events {
            self.chores.relaying.note_activity();
        }
        if has_looks {
            self.chores.timelines.note_activity();
        }
        let mut due = Vec::new();
        if is_any_due {
            self.scanning.note_activity();
            due = broadcasts::due(control, now, MAX_ACTIVE).await?;
        }
        self.next_scan = started + SCAN.max(started.elapsed() * 5).min(3 * SCAN);
        gauge!("fanfare_broadcasts_active").set(due.len() as f64);

        let steps = due.iter().flat_map(|broadcast| {
            broadcast
                .steps(now)
                .map(|step| ((broadcast.id, step.track()), step))
        });
        self.runner.abandon_all_but(&steps.collect());
        self.active.clear();
        for broadcast in due {
            broadcast
                .steps(now)
                .for_each(|step| self.take(&broadcast, step));
        }
        self.scheduler.retain(|key| self.active.contains_key(key));
        Ok(())
    }

    fn take(&mut self, broadcast: &Broadcast, step: BroadcastStep) {
        match step {
            // Edits and recalls go on under the brake: that is when they are most needed.
            BroadcastStep::Send(Phase::Deliver) if self.sending.paused => {}
            BroadcastStep::Start if self.sending.paused && broadcast.starts_live() => {}
            BroadcastStep::Send(phase) => {
                if !self.scheduler.configure(broadcast, phase) {
                    self.runner.start(broadcast, Job::Take(step));
                }
                self.active.insert((broadcast.id, phase), broadcast.clone());
            }
            _ => self.runner.start(broadcast, Job::Take(step)),
        }
    }

    /// Every tick costs MySQL and Kafka a few requests, so one comes only when it may be needed.
    fn pause(&self) -> Duration {
        if self.active.is_empty() && self.runner.is_empty() {
            return if self.scanning.is_busy() {
                SCAN
            } else {
                SCAN_WHILE_IDLE
            };
        }
        let seconds_of_work = self.scheduler.moving(|_| true) as f64 / self.governor.throughput();
        Duration::try_from_secs_f64(seconds_of_work / 6.0)
            .map_or(TICK, |pause| pause.clamp(TICK, SCAN))
    }

    /// Does not wait for Kafka: the ledgers show what was lost, and it is sent again.
    async fn send(&self, grants: &[Grant]) -> fanfare_db::Result<()> {
        for grants in grants.chunks(100) {
            let spans: Vec<_> = grants.iter().map(|grant| grant.span.clone()).collect();
            for (grant, users) in grants
                .iter()
                .zip(sets::read(self.cluster.control(), &spans).await?)
            {
                let Grant {
                    broadcast,
                    phase,
                    ref span,
                    is_repeat,
                } = *grant;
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
                    self.producer
                        .offer(&record.on_partition(shard % self.partitions));
                    let attempt = if is_repeat { "repeat" } else { "first" };
                    counter!("fanfare_packets_sent_total", "attempt" => attempt).increment(1);
                }
            }
        }
        Ok(())
    }
}

fn export(throughput: f64, limit: Limit) {
    gauge!("fanfare_pace_recipients_per_second").set(throughput);
    for &reason in Limit::VARIANTS {
        gauge!("fanfare_pace_limited", "reason" => <&str>::from(reason))
            .set(u8::from(reason == limit));
    }
}
