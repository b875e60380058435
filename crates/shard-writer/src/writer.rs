//! Turning a batch of packets into few transactions.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use fanfare_broadcast_store::broadcasts::{self, Broadcast, BroadcastStep};
use fanfare_broadcast_store::delivery::{self, Applied, Work};
use fanfare_broadcast_store::{previews, sending};
use fanfare_bus::{Failure, Handler, Outgoing, Producer, Record, Rejection, Topic, topics};
use fanfare_db::{Cluster, Pool};
use fanfare_fleet::journal::{RestoreWatch, ServerMark};
use fanfare_fleet::load;
use fanfare_messaging_schema::SCHEMA;
use fanfare_model::messaging::{Packet, Phase, State};
use fanfare_model::{BroadcastId, Invalid, Shard, Timestamp};
use fanfare_runtime::is_news;
use fanfare_shard::{Hints, Previews};
use futures::future::try_join_all;
use futures::{StreamExt, stream};
use itertools::Itertools;
use metrics::{counter, histogram};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tracing::warn;

/// Larger transactions are hardly faster, and chat on the shard waits for each.
const TRANSACTION_ROWS: usize = 5000;
/// A cap is counted while chat waits, and makes each recipient cost about as much as this many rows.
const ROWS_FOR_A_CAPPED_RECIPIENT: usize = 2;
/// A larger transaction is reported to the planner with its time for this many rows.
const REPORTED_ROWS: u32 = 2000;
/// While people chat, a writer has large transactions on one in this many of its connections.
/// An even stream of single
/// transactions leaves chat a free core, where the same rows in bunches would take them all.
const SPARING_BESIDE_CHAT: usize = 4;
/// A shard that takes longer is waiting for a lock, and lets the next begin.
const TURN: Duration = Duration::from_millis(300);
/// A packet that comes again this soon may be one whose writer died before notifying.
const RENOTIFY_WITHIN: Duration = Duration::from_mins(5);

/// How long a broadcast's state is trusted, and so how late a pause can take hold.
const ROUND: Duration = Duration::from_millis(800);
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(4);

type ShardPackets<'a> = (Shard, Vec<&'a (&'a Record, Packet)>);

pub struct Writer {
    pub cluster: Cluster,
    pub connections: usize,
    pub producer: Producer,
    pub previews: Previews,
    pub commits: load::Reporter,
    /// Only for commits whose reply was lost. Other hints are published before their packets are let go.
    pub hints: Hints,
    pub restores: RestoreWatch,
}

impl Handler for Writer {
    const TOPIC: Topic = topics::PACKETS;
    const GROUP: &'static str = "shard-writer";
    const MAX_BATCH: usize = 1000;

    async fn handle<'a>(&self, batch: &[&'a Record]) -> Result<Vec<Rejection<'a>>, Failure> {
        let (packets, rejections) = Record::sift(batch, check);
        let mut shards = packets
            .iter()
            .into_group_map_by(|(_, packet)| Shard(packet.shard))
            .into_iter()
            .collect_vec();
        // In the order they came, which is the order the planner chose.
        shards.sort_by_key(|(_, packets)| packets.first().map(|(record, _)| record.at));
        let servers = self.cluster.by_server(shards, |(shard, _)| *shard);
        let writes = servers
            .into_iter()
            .map(|(pool, shards)| self.write_server(pool, shards))
            .collect_vec();
        try_join_all(writes).await?;
        Ok(rejections)
    }
}

impl Writer {
    /// Writes one server's shards, in rounds that each begin by reading the broadcasts' states.
    async fn write_server(
        &self,
        pool: Pool,
        mut waiting: Vec<ShardPackets<'_>>,
    ) -> Result<(), Failure> {
        while !waiting.is_empty() {
            let packets = waiting.iter().flat_map(|(_, packets)| packets);
            let ids = packets
                .map(|(_, packet)| packet.broadcast_id)
                .unique()
                .collect_vec();
            let control = self.cluster.control();
            let (mut broadcasts, sending, load) = tokio::try_join!(
                broadcasts::by_ids(control, &ids),
                sending::get(control),
                load::current(control)
            )?;
            let is_behind = self.is_behind_the_journal(&pool).await;
            previews::add(self.previews, control, &mut broadcasts).await?;
            let at_once = self
                .connections
                .div_ceil(load.chat.map_or(1, |_| SPARING_BESIDE_CHAT));
            let round = Round {
                broadcasts: broadcasts
                    .into_iter()
                    .map(|broadcast| (broadcast.id, broadcast))
                    .collect(),
                braked: sending.paused || is_behind,
                turns: Semaphore::new(at_once),
                began: Instant::now(),
                is_hung: AtomicBool::new(false),
            };
            let writes = waiting
                .into_iter()
                .map(|shard| self.write_in_time(&round, shard))
                .collect_vec();
            let outcomes: Vec<_> = stream::iter(writes)
                .buffer_unordered(self.connections)
                .collect()
                .await;
            let (notifications, late): (Vec<_>, _) = outcomes.into_iter().partition_result();
            self.producer.publish(notifications.concat()).await?;
            waiting = if round.is_hung.load(Relaxed) {
                Vec::new()
            } else {
                late
            };
        }
        Ok(())
    }

    /// After a restore the server may lack closed accounts. One that is away fails the writes too.
    async fn is_behind_the_journal(&self, pool: &Pool) -> bool {
        let look = async {
            let server = pool.settled_server().await.ok()?;
            let marks = ServerMark::read(self.cluster.server(server), SCHEMA.name)
                .await
                .ok()?;
            Some(self.restores.is_behind(server, marks))
        };
        timeout(TRANSACTION_TIMEOUT, look)
            .await
            .ok()
            .flatten()
            .unwrap_or(true)
    }

    /// Gives the shard back if the round has ended before its turn.
    async fn write_in_time<'a>(
        &self,
        round: &Round,
        shard: ShardPackets<'a>,
    ) -> Result<Vec<Outgoing>, ShardPackets<'a>> {
        let rows: usize = shard
            .1
            .iter()
            .map(|(_, packet)| packet.user_ids.len())
            .sum();
        let turn = if rows < Packet::MAX_USERS {
            None
        } else {
            round.turns.acquire().await.ok()
        };
        if !round.is_open() {
            return Err(shard);
        }
        let mut write = pin!(self.write_shard(round, &shard));
        if let Ok(notifications) = timeout(TURN, &mut write).await {
            return Ok(notifications);
        }
        drop(turn);
        Ok(write.await)
    }

    /// Returns the notifications for what it wrote.
    ///
    /// A failure drops the shard's packets, for the planner to send again. Retrying here would
    /// make every other shard wait for this one's server.
    async fn write_shard(
        &self,
        round: &Round,
        (shard, packets): &ShardPackets<'_>,
    ) -> Vec<Outgoing> {
        let wanted = packets
            .iter()
            .filter_map(|(record, packet)| Some((round.wants(packet, record.at)?, packet)));
        let wanted = wanted
            .sorted_by_key(|(_, packet)| (packet.broadcast_id, packet.phase, packet.offset))
            .collect_vec();
        counter!("fanfare_packets_dropped_total", "reason" => "not_sending")
            .increment((packets.len() - wanted.len()) as u64);

        let mut notifications = Vec::new();
        for work in transactions(wanted) {
            let started = Instant::now();
            let outcome = timeout(
                TRANSACTION_TIMEOUT,
                delivery::apply(&self.cluster, *shard, &work, &self.hints),
            )
            .await;
            let rows: usize = work
                .iter()
                .flat_map(|batch| &batch.packets)
                .map(|packet| packet.user_ids.len())
                .sum();
            self.commits
                .record(started.elapsed() * REPORTED_ROWS / REPORTED_ROWS.max(rows as u32));
            histogram!("fanfare_writer_transaction_seconds").record(started.elapsed());
            round.is_hung.fetch_or(outcome.is_err(), Relaxed);
            let Applied { rows, hints } = match outcome.unwrap_or(Err(fanfare_db::Error::Timeout)) {
                Ok(applied) => applied,
                Err(error) => {
                    if is_news(&error) {
                        warn!(shard = shard.0, %error, "packets were dropped, and will be sent again");
                    }
                    counter!("fanfare_packets_dropped_total", "reason" => "mysql").increment(1);
                    break;
                }
            };
            counter!("fanfare_inbox_rows_written_total").increment(rows as u64);
            notifications.extend(
                hints
                    .iter()
                    .map(|hint| Outgoing::json(topics::INBOX_NOTIFICATIONS, hint)),
            );
        }
        notifications
    }
}

/// What was true when a round of writing began.
struct Round {
    broadcasts: HashMap<BroadcastId, Broadcast>,
    braked: bool,
    /// For shards that have a full packet or more.
    turns: Semaphore,
    began: Instant,
    /// The server let a transaction time out, so its other shards are not worth waiting for.
    is_hung: AtomicBool,
}

impl Round {
    fn is_open(&self) -> bool {
        self.began.elapsed() < ROUND && !self.is_hung.load(Relaxed)
    }

    /// Packets of a broadcast that is paused or stopped are dropped; on resuming it sends them again.
    fn wants(&self, packet: &Packet, sent_at: Timestamp) -> Option<&Broadcast> {
        let broadcast = self.broadcasts.get(&packet.broadcast_id)?;
        let now = Timestamp::now();
        let is_sending = broadcast
            .steps(now)
            .contains(&BroadcastStep::Send(packet.phase))
            && (packet.phase.follows_up() || !self.braked);
        let may_be_unannounced = (broadcast.state, packet.phase)
            == (State::Completed, Phase::Deliver)
            && !broadcast.cleaned
            && now.since(sent_at) < RENOTIFY_WITHIN;
        (is_sending || may_be_unannounced).then_some(broadcast)
    }
}

fn check(packet: Packet) -> Result<Packet, Invalid> {
    let malformed = || {
        Invalid::field(
            "user_ids",
            "a packet has 1 to 500 ascending ids of its shard",
        )
    };
    Some(packet)
        .filter(Packet::is_well_formed)
        .ok_or_else(malformed)
}

/// Groups sorted packets into transactions, and within each by broadcast and phase.
fn transactions<'a>(packets: Vec<(&'a Broadcast, &'a Packet)>) -> Vec<Vec<Work<'a>>> {
    let mut all = Vec::new();
    let mut open = Vec::<Work>::new();
    let mut rows = 0;
    for (broadcast, packet) in packets {
        let is_capped = broadcast.cap.is_some() && packet.phase == Phase::Deliver;
        let cost = packet.user_ids.len()
            * if is_capped {
                ROWS_FOR_A_CAPPED_RECIPIENT
            } else {
                1
            };
        if rows + cost > TRANSACTION_ROWS {
            all.push(std::mem::take(&mut open));
            rows = 0;
        }
        rows += cost;
        match open.last_mut() {
            Some(work) if (work.broadcast.id, work.phase) == (broadcast.id, packet.phase) => {
                work.packets.push(packet)
            }
            _ => open.push(Work {
                broadcast,
                phase: packet.phase,
                packets: vec![packet],
            }),
        }
    }
    all.extend((!open.is_empty()).then_some(open));
    all
}
