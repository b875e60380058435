//! How far one phase of one broadcast has got in each shard.

use std::ops::Range;
use std::time::{Duration, Instant};

use fanfare_model::Shard;
use uuid::Uuid;

use super::Bucket;
use super::governor::BURST;
use crate::chores::Loaded;

pub const MAX_IN_FLIGHT_PER_SHARD: u64 = 2 * BURST;

pub struct Run {
    pub set: Uuid,
    pub version: Option<u32>,
    pub weight: u32,
    pub rate: Option<f64>,
    pub bucket: Bucket,
    /// Recipients granted, divided by weight. The run that has had least goes next.
    pub served: f64,
    /// The shards that are not finished.
    pub lanes: Vec<Lane>,
    turn: usize,
}

pub struct Lane {
    pub shard: Shard,
    size: u64,
    /// The ledger's offset.
    done: u64,
    sent: u64,
    /// When the ledger last moved, or packets were sent to an idle shard. `None` means send again now.
    since: Option<Instant>,
    repeats: u32,
}

impl Run {
    pub fn new(Loaded { set, ledgers, .. }: &Loaded, served: f64) -> Self {
        let lanes = Shard::inboxes().zip(set.sizes.iter()).filter_map(|(shard, &size)| {
            let done =
                ledgers.iter().find(|it| it.key.shard == shard).map_or(0, |it| it.next_offset);
            (done < size).then_some(Lane { shard, size, done, sent: done, since: None, repeats: 0 })
        });
        let (lanes, bucket) = (lanes.collect(), Bucket::default());
        Self { set: set.id, version: None, weight: 1, rate: None, bucket, served, lanes, turn: 0 }
    }

    /// With a rate, at most a second's worth is in flight, so writers that return bring no burst.
    pub fn room(&self) -> u64 {
        let in_flight: u64 = self.lanes.iter().map(Lane::in_flight).sum();
        self.rate.map_or(u64::MAX, |rate| (rate as u64 + 1).saturating_sub(in_flight))
    }

    /// Sends up to `most` from the next shard in turn that has room, which is for two bursts.
    pub fn grant(
        &mut self,
        most: u64,
        burst: u64,
        is_up: impl Fn(Shard) -> bool,
        now: Instant,
    ) -> Option<(Shard, Range<u64>)> {
        let count = self.lanes.len();
        let has_room =
            |it: &Lane| it.sent < it.size && it.repeats == 0 && it.in_flight() + most <= 2 * burst;
        let mut order = (0..count).map(|step| (self.turn + step) % count);
        let index =
            order.find(|&index| has_room(&self.lanes[index]) && is_up(self.lanes[index].shard))?;
        self.turn = index + 1;

        let lane = &mut self.lanes[index];
        if lane.in_flight() == 0 {
            lane.since = Some(now);
        }
        let offsets = lane.sent..lane.size.min(lane.sent + most);
        lane.sent = offsets.end;
        self.bucket.take(offsets.end - offsets.start);
        self.served += (offsets.end - offsets.start) as f64 / f64::from(self.weight);
        Some((lane.shard, offsets))
    }
}

impl Lane {
    pub fn in_flight(&self) -> u64 {
        self.sent - self.done
    }

    pub fn is_finished(&self) -> bool {
        self.done >= self.size
    }

    pub fn is_stalled(&self) -> bool {
        self.repeats > 0
    }

    /// Takes the ledger's word, which after a restore may be lower. Returns the gain, and how long it took.
    pub fn observe(&mut self, offset: u64, now: Instant) -> Option<(u64, Option<Duration>)> {
        if offset == self.done {
            return None;
        }
        let gain = offset.min(self.sent).saturating_sub(self.done);
        let took = self.since.replace(now).filter(|_| self.repeats == 0).map(|since| now - since);
        (self.done, self.repeats) = (offset, 0);
        self.sent = self.sent.clamp(offset, offset + MAX_IN_FLIGHT_PER_SHARD);
        Some((gain, took))
    }

    pub fn repeat_soon(&mut self) {
        self.since = None;
    }

    /// What to send again if the shard has stood still for `patience`, which doubles twice.
    pub fn repeat(&mut self, patience: Duration, now: Instant) -> Option<Range<u64>> {
        let is_late =
            self.since.is_none_or(|since| now - since >= patience * (1 << self.repeats.min(2)));
        (is_late && self.in_flight() > 0).then(|| {
            (self.since, self.repeats) = (Some(now), self.repeats + 1);
            self.done..self.sent
        })
    }
}
