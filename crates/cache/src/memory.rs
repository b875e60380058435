//! The tier in process memory.

use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use crate::Key;
use crate::packed::PackedEntries;

/// A bucket has this many times the room for proven entries that it has for those on trial.
const PROVEN_SHARE: usize = 3;
const MAX_AGE: Duration = Duration::from_mins(10);

/// A fixed number of buckets. An entry joins the proven ones when it is read a second time, so a
/// crawl displaces only those on trial.
pub struct Memory {
    buckets: Box<[Mutex<Bucket>]>,
    trial_room: usize,
    started: Instant,
}

#[derive(Default)]
struct Bucket {
    proven: PackedEntries,
    trial: PackedEntries,
    ticket: FillTicket,
    era: u64,
}

/// The right to fill in a missing value. Any change to its bucket voids it.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash)]
pub struct FillTicket(u64);

impl Memory {
    /// An entry of more than `largest` bytes, with its key, is not kept.
    pub fn new(bytes: u64, largest: usize) -> Self {
        let buckets = bytes as usize / ((PROVEN_SHARE + 1) * largest + size_of::<Mutex<Bucket>>());
        let buckets = std::iter::repeat_with(Mutex::default).take(buckets.max(1));
        Self {
            buckets: buckets.collect(),
            trial_room: largest,
            started: Instant::now(),
        }
    }

    pub fn get(&self, key: &Key, now: Instant) -> (Option<Vec<u8>>, FillTicket) {
        let mut bucket = self.bucket(key, now);
        let value = bucket.proven.touch(key).or_else(|| {
            bucket.trial.take(key).inspect(|value| {
                bucket
                    .proven
                    .add(key, value, PROVEN_SHARE * self.trial_room)
            })
        });
        (value, bucket.ticket)
    }

    pub fn fill(&self, key: &Key, value: &[u8], ticket: FillTicket, now: Instant) {
        let mut bucket = self.bucket(key, now);
        if bucket.ticket == ticket {
            bucket.trial.put(key, value, self.trial_room);
        }
    }

    /// Replaces the value if it is held. A write alone does not make an item hot.
    pub fn change(&self, key: &Key, value: &[u8], now: Instant) {
        let mut bucket = self.bucket(key, now);
        bucket.ticket.0 += 1;
        // Two fills can leave it on both packs.
        if bucket.proven.take(key).is_some() | bucket.trial.take(key).is_some() {
            bucket
                .proven
                .add(key, value, PROVEN_SHARE * self.trial_room);
        }
    }

    /// For values that say themselves how old they are, and so need no ticket.
    pub fn put(&self, key: &Key, value: &[u8], now: Instant) {
        let mut bucket = self.bucket(key, now);
        match bucket.proven.take(key) {
            Some(_) => bucket
                .proven
                .add(key, value, PROVEN_SHARE * self.trial_room),
            None => bucket.trial.put(key, value, self.trial_room),
        }
    }

    pub fn clear(&self) {
        for bucket in &self.buckets {
            let mut bucket = bucket.lock();
            *bucket = Bucket {
                ticket: FillTicket(bucket.ticket.0 + 1),
                ..Bucket::default()
            };
        }
    }

    fn bucket(&self, key: &Key, now: Instant) -> MutexGuard<'_, Bucket> {
        let index = key.bucket(self.buckets.len());
        // Offset by the index, so that buckets come of age one after another.
        let era = (now.duration_since(self.started).as_secs() + index as u64) / MAX_AGE.as_secs();
        let mut bucket = self.buckets[index].lock();
        if era > bucket.era {
            *bucket = Bucket {
                ticket: bucket.ticket,
                era,
                ..Bucket::default()
            };
        }
        bucket
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(id: u64) -> Key {
        Key {
            id,
            scope: [].into(),
        }
    }

    fn read(memory: &Memory, id: u64, now: Instant) -> bool {
        let (value, ticket) = memory.get(&key(id), now);
        if value.is_none() {
            memory.fill(&key(id), b"value", ticket, now);
        }
        value.is_some()
    }

    #[test]
    fn a_change_voids_a_slow_fill() {
        let memory = Memory::new(0, 128);
        let now = Instant::now();
        let (_, ticket) = memory.get(&key(1), now);
        memory.change(&key(1), b"6", now);
        memory.fill(&key(1), b"5", ticket, now);
        assert_eq!(memory.get(&key(1), now).0, None);
    }

    #[test]
    fn what_was_read_twice_outlasts_a_crawl_but_not_its_age() {
        let memory = Memory::new(4096, 128);
        let now = Instant::now();
        assert_eq!(
            [read(&memory, 0, now), read(&memory, 0, now)],
            [false, true]
        );
        assert!((1..10_000).all(|id| !read(&memory, id, now)));
        assert!(read(&memory, 0, now));
        assert!(!read(&memory, 0, now + MAX_AGE));
    }
}
