//! Another service's values in this process's memory, kept true by that service's list of changes.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use parking_lot::RwLock;

use crate::Key;
use crate::memory::{FillTicket, Memory};

/// How long a look at the changes is good for.
const FRESH: Duration = Duration::from_millis(700);
/// The other service answers from caches too, but none of its answers lacks a change this old.
const SETTLED: Duration = Duration::from_secs(2);
/// An answer that took longer is not kept.
const MAX_WAIT: Duration = Duration::from_secs(1);
const MAX_RECENT: usize = 100_000;
/// About 30 fields with short names.
const LARGEST: usize = 512;

pub struct Replica {
    memory: Memory,
    following: RwLock<Option<Following>>,
}

struct Following {
    since: Instant,
    /// When the last look at the changes began.
    heard: Instant,
    /// The changes since `turned`, and those of the span before. An answer may lack them.
    recent: [HashMap<Key, Vec<u8>>; 2],
    turned: Instant,
}

/// The right to keep a value that is asked for now.
pub struct Miss {
    key: Key,
    ticket: FillTicket,
    asked: Instant,
}

impl Replica {
    pub fn new(size: ByteSize) -> Self {
        Self {
            memory: Memory::new(size.as_u64(), LARGEST),
            following: RwLock::default(),
        }
    }

    pub fn get(&self, key: Key, now: Instant) -> Result<Vec<u8>, Miss> {
        let is_current = self
            .following
            .read()
            .as_ref()
            .is_some_and(|following| now - following.heard < FRESH);
        let (value, ticket) = self.memory.get(&key, now);
        value.filter(|_| is_current).ok_or(Miss {
            key,
            ticket,
            asked: now,
        })
    }

    pub fn fill(&self, Miss { key, ticket, asked }: Miss, answer: &[u8], now: Instant) {
        if let Some(following) = &*self.following.read()
            && asked - following.since >= SETTLED
            && now - asked <= MAX_WAIT
        {
            let newer = following
                .recent
                .iter()
                .find_map(|changes| changes.get(&key));
            self.memory
                .fill(&key, newer.map_or(answer, |newer| newer), ticket, now);
        }
    }

    /// Takes all that has changed since the last call, up to `asked` at least.
    pub fn follow(&self, changes: Vec<(Key, Vec<u8>)>, asked: Instant, now: Instant) {
        let mut following = self.following.write();
        let begin = || Following {
            since: now,
            heard: asked,
            recent: Default::default(),
            turned: now,
        };
        let Following {
            since,
            heard,
            recent,
            turned,
        } = following.get_or_insert_with(begin);
        if now - *turned >= SETTLED + MAX_WAIT {
            (*recent, *turned) = ([HashMap::new(), std::mem::take(&mut recent[0])], now);
        }
        for (key, value) in changes {
            self.memory.change(&key, &value, now);
            recent[0].insert(key, value);
        }
        // What is held stays true, and nothing more is taken in until these have settled.
        if recent[0].len() > MAX_RECENT {
            (*recent, *since) = (Default::default(), now);
        }
        *heard = asked;
    }

    /// For when some changes will never be heard of.
    pub fn forget(&self) {
        if self.following.write().take().is_some() {
            self.memory.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_old_answer_is_kept_and_nothing_is_believed_without_news() {
        let replica = Replica::new(ByteSize::kib(64));
        let start = Instant::now();
        let key = Key {
            id: 1,
            scope: [].into(),
        };
        let at = |millis| start + Duration::from_millis(millis);
        let read = |millis, answer: &[u8]| {
            replica
                .get(key.clone(), at(millis))
                .map_err(|miss| replica.fill(miss, answer, at(millis)))
                .ok()
        };
        let hear = |millis, value: Option<&[u8]>| {
            replica.follow(
                Vec::from_iter(value.map(|value| (key.clone(), value.to_vec()))),
                at(millis),
                at(millis),
            );
        };
        hear(0, None);
        assert_eq!(
            [read(1, b"0"), read(2, b"0")],
            [None, None],
            "an answer may predate the following"
        );
        hear(2900, Some(b"2"));
        hear(3100, None);
        assert_eq!(
            [read(3200, b"1"), read(3201, b"1")],
            [None, Some(b"2".to_vec())]
        );
        hear(3300, Some(b"3"));
        assert_eq!(
            [read(3999, b"3"), read(4000, b"3")],
            [Some(b"3".to_vec()), None]
        );
        replica.forget();
        hear(4100, None);
        assert_eq!(read(4101, b"4"), None);
    }
}
