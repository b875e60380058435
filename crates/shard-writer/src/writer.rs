//! Turning a batch of packets into few transactions.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use fanfare_bus::{Failure, Handler, Outgoing, Producer, Record, Rejection, Topic, topics};
use fanfare_db::Cluster;
use fanfare_message_store::broadcasts::{self, Broadcast, Step};
use fanfare_message_store::delivery::{self, Work};
use fanfare_message_store::{load, sending};
use fanfare_model::messaging::{Packet, Phase, State};
use fanfare_model::{Invalid, Shard, Timestamp};
use futures::future::join_all;
use futures::{StreamExt, stream};
use itertools::Itertools;
use metrics::{counter, histogram};
use tracing::warn;

/// Larger transactions are hardly faster, and chat on the shard waits for each.
const TRANSACTION_ROWS: usize = 2000;
/// A packet that comes again this soon may be one whose writer died before notifying.
const RENOTIFY_WITHIN: Duration = Duration::from_mins(5);

pub struct Writer {
    pub cluster: Cluster,
    pub connections: usize,
    pub producer: Producer,
    pub commits: load::Reporter,
}

impl Handler for Writer {
    const TOPIC: Topic = topics::PACKETS;
    const GROUP: &'static str = "shard-writer";
    const MAX_BATCH: usize = 1000;

    async fn handle<'a>(&self, batch: &[&'a Record]) -> Result<Vec<Rejection<'a>>, Failure> {
        let (packets, rejections) = Record::sift(batch, check);

        let ids = packets.iter().map(|(_, packet)| packet.broadcast_id).unique().collect_vec();
        let broadcasts = broadcasts::by_ids(self.cluster.control(), &ids).await?;
        let broadcasts: HashMap<_, _> = broadcasts.iter().map(|it| (it.id, it)).collect();
        let braked = sending::get(self.cluster.control()).await?.paused;

        let mut shards = BTreeMap::<Shard, Vec<_>>::new();
        for (record, packet) in &packets {
            match broadcasts.get(&packet.broadcast_id) {
                Some(&broadcast) if is_wanted(broadcast, packet.phase, record.at, braked) => {
                    shards.entry(Shard(packet.shard)).or_default().push((broadcast, packet));
                }
                _ => counter!("fanfare_packets_dropped_total", "reason" => "not_sending")
                    .increment(1),
            }
        }
        let servers =
            self.cluster.by_server(shards, |(shard, _)| *shard).into_iter().map(|(_, shards)| {
                let writes =
                    shards.into_iter().map(|(shard, packets)| self.write_shard(shard, packets));
                stream::iter(writes.collect_vec()).buffer_unordered(self.connections).concat()
            });
        let notifications = join_all(servers).await.concat();
        self.producer.publish(notifications).await?;
        Ok(rejections)
    }
}

impl Writer {
    /// Returns the notifications for what it wrote.
    ///
    /// A failure drops the shard's packets, for the planner to send again. Retrying here would
    /// make every other shard wait for this one's server.
    async fn write_shard(
        &self,
        shard: Shard,
        mut packets: Vec<(&Broadcast, &Packet)>,
    ) -> Vec<Outgoing> {
        packets.sort_by_key(|(_, packet)| (packet.broadcast_id, packet.phase, packet.offset));
        let mut notifications = Vec::new();
        for work in transactions(packets) {
            let started = Instant::now();
            let outcome = delivery::apply(&self.cluster, shard, &work).await;
            let reached = match outcome {
                Ok(reached) => reached,
                Err(error) => {
                    warn!(shard = shard.0, %error, "packets were dropped, and will be sent again");
                    counter!("fanfare_packets_dropped_total", "reason" => "mysql").increment(1);
                    break;
                }
            };
            self.commits.record(started.elapsed());
            histogram!("fanfare_writer_transaction_seconds").record(started.elapsed());
            for (work, reached) in work.iter().zip(reached) {
                counter!("fanfare_inbox_rows_written_total").increment(reached.now.len() as u64);
                let users = [reached.before, reached.now].concat();
                if !users.is_empty() {
                    let notification = work.broadcast.notification(work.phase, users);
                    notifications.push(Outgoing::json(topics::INBOX_NOTIFICATIONS, &notification));
                }
            }
        }
        notifications
    }
}

fn check(packet: Packet) -> Result<Packet, Invalid> {
    let malformed =
        || Invalid::field("user_ids", "a packet has 1 to 500 ascending ids of its shard");
    Some(packet).filter(Packet::is_well_formed).ok_or_else(malformed)
}

/// Packets of a broadcast that is paused or stopped are dropped; on resuming it sends them again.
fn is_wanted(broadcast: &Broadcast, phase: Phase, sent_at: Timestamp, braked: bool) -> bool {
    let now = Timestamp::now();
    if broadcast.step(now) == Some(Step::Send(phase)) {
        return phase == Phase::Recall || !braked;
    }
    (broadcast.state, phase) == (State::Completed, Phase::Deliver)
        && !broadcast.cleaned
        && now.since(sent_at) < RENOTIFY_WITHIN
}

/// Groups sorted packets into transactions, and within each by broadcast and phase.
fn transactions<'a>(packets: Vec<(&'a Broadcast, &'a Packet)>) -> Vec<Vec<Work<'a>>> {
    let (mut all, mut open, mut rows) = (Vec::new(), Vec::<Work>::new(), 0);
    for (broadcast, packet) in packets {
        if rows + packet.user_ids.len() > TRANSACTION_ROWS {
            all.push(std::mem::take(&mut open));
            rows = 0;
        }
        rows += packet.user_ids.len();
        match open.last_mut() {
            Some(work) if (work.broadcast.id, work.phase) == (broadcast.id, packet.phase) => {
                work.packets.push(packet)
            }
            _ => open.push(Work { broadcast, phase: packet.phase, packets: vec![packet] }),
        }
    }
    all.push(open);
    all
}
