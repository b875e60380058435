//! Records that wait for their shard, while those of the other shards go on.

use std::collections::{BTreeMap, VecDeque};

use fanfare_model::Shard;
use futures::FutureExt;
use futures::future::BoxFuture;

use crate::Record;

const MOST_RECORDS: usize = 200_000;
const MOST_BYTES: usize = 32 << 20;

/// Once a shard has a queue, all its later records join that. So each shard gets its records in order.
#[derive(Default)]
pub(crate) struct Waiting(BTreeMap<Shard, Queue>);

#[derive(Default)]
struct Queue {
    records: VecDeque<Record>,
    /// `None` once the wait is over, and the records only have to be worked off.
    until: Option<BoxFuture<'static, ()>>,
}

impl Waiting {
    pub fn len(&self) -> usize {
        self.0.values().map(|queue| queue.records.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn is_full(&self) -> bool {
        let bytes = self.records().map(Record::size);
        self.len() >= MOST_RECORDS || bytes.sum::<usize>() >= MOST_BYTES
    }

    /// For records that were being handled, and so come before any that their shard has waiting.
    pub fn put_back(&mut self, shard: Shard, records: Vec<Record>, until: BoxFuture<'static, ()>) {
        let queue = self.0.entry(shard).or_default();
        queue.until = Some(until);
        for record in records.into_iter().rev() {
            queue.records.push_front(record);
        }
    }

    /// Keeps the new records whose shard has a queue, and returns the others.
    pub fn sift(
        &mut self,
        new: Vec<Record>,
        shard_of: impl Fn(&Record) -> Option<Shard>,
    ) -> Vec<Record> {
        if self.is_empty() {
            return new;
        }
        let mut others = Vec::new();
        for record in new {
            match shard_of(&record).and_then(|shard| self.0.get_mut(&shard)) {
                Some(queue) => queue.records.push_back(record),
                None => others.push(record),
            }
        }
        others
    }

    /// Takes up to `limit` of the oldest records whose wait is over.
    pub fn take_ready(&mut self, limit: usize) -> Vec<Record> {
        let mut ready = Vec::new();
        for queue in self.0.values_mut() {
            queue.until.take_if(|until| until.now_or_never().is_some());
            if queue.until.is_none() {
                let count = queue.records.len().min(limit - ready.len());
                ready.extend(queue.records.drain(..count));
            }
        }
        self.0.retain(|_, queue| !queue.records.is_empty());
        ready
    }

    /// Their new owner reads them again, since no offset was committed past them.
    pub fn forget(&mut self, partitions: &[i32]) {
        if partitions.is_empty() {
            return;
        }
        for queue in self.0.values_mut() {
            (queue.records).retain(|record| !partitions.contains(&record.partition));
        }
    }

    /// The lowest offset that waits in each partition.
    pub fn first_offsets(&self) -> BTreeMap<i32, i64> {
        let mut firsts = BTreeMap::new();
        for record in self.records() {
            let first = firsts.entry(record.partition).or_insert(record.offset);
            *first = record.offset.min(*first);
        }
        firsts
    }

    fn records(&self) -> impl Iterator<Item = &Record> {
        self.0.values().flat_map(|queue| &queue.records)
    }
}

#[cfg(test)]
mod tests {
    use fanfare_model::Timestamp;
    use tokio::sync::oneshot;

    use super::*;

    /// Even offsets are of shard 0 and partition 0, and odd ones of shard 1 and partition 1.
    fn records(offsets: impl IntoIterator<Item = i64>) -> Vec<Record> {
        let record = |offset: i64| Record {
            partition: (offset % 2) as i32,
            offset,
            at: Timestamp::now(),
            is_stamped: true,
            is_replay: false,
            key: None,
            headers: Vec::new(),
            dead_lettered: Default::default(),
            value: Vec::new(),
        };
        offsets.into_iter().map(record).collect()
    }

    fn shard_of(record: &Record) -> Option<Shard> {
        Some(Shard(record.partition as u16))
    }

    fn offsets(records: Vec<Record>) -> Vec<i64> {
        records.iter().map(|record| record.offset).collect()
    }

    #[test]
    fn a_shard_gets_its_records_in_order_and_holds_its_offset_until_then() {
        let mut waiting = Waiting::default();
        let (release, released) = oneshot::channel::<()>();
        waiting.put_back(Shard(0), records([0, 2]), released.map(drop).boxed());
        assert_eq!(offsets(waiting.sift(records(3..7), shard_of)), [3, 5]);
        assert!(waiting.take_ready(3).is_empty());
        assert_eq!(waiting.first_offsets(), [(0, 0)].into());

        drop(release);
        let ready = waiting.take_ready(3);
        assert_eq!(waiting.first_offsets(), [(0, 6)].into());
        assert!(waiting.sift(records([8]), shard_of).is_empty());
        waiting.put_back(Shard(0), ready, async {}.boxed());
        assert_eq!(offsets(waiting.take_ready(9)), [0, 2, 4, 6, 8]);
        assert!(waiting.is_empty());
    }

    #[test]
    fn keys_and_headers_count_toward_the_limit() {
        let mut waiting = Waiting::default();
        let mut large = records([0, 2]);
        large[0].key = Some(vec![0; MOST_BYTES / 2]);
        large[1].headers = vec![("trace".to_owned(), vec![0; MOST_BYTES / 2])];
        for record in large {
            assert!(!waiting.is_full());
            waiting.put_back(Shard(0), vec![record], std::future::pending().boxed());
        }
        assert!(waiting.is_full());
    }

    #[test]
    fn a_revoked_partition_holds_nothing_back() {
        let mut waiting = Waiting::default();
        waiting.put_back(Shard(0), records(0..4), std::future::pending().boxed());
        waiting.forget(&[0]);
        assert_eq!(waiting.first_offsets(), [(1, 1)].into());
    }
}
