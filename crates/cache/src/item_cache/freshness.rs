//! What one replica knows of a log and of Redis, and so which tiers it may believe.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::Key;
use crate::buckets::Epoch;
use crate::log::Position;

/// How long a look at the log or at Redis is good for.
const FRESH: Duration = Duration::from_millis(700);

/// Redis's buckets of this epoch hold no value that a change up to this position has replaced.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct CopiedUpTo {
    pub epoch: Epoch,
    pub position: Position,
}

pub struct Freshness {
    /// How far the log has been followed.
    position: Position,
    /// When that was last known to be its end.
    followed: Instant,
    /// The latest value of everything that changed after `floor`.
    backlog: HashMap<Key, (Position, Vec<u8>)>,
    floor: Position,
    capacity: usize,
    copied: Option<(CopiedUpTo, Instant)>,
}

impl Freshness {
    pub fn new(position: Position, followed: Instant, capacity: usize) -> Self {
        Self {
            position,
            followed,
            backlog: HashMap::new(),
            floor: position,
            capacity,
            copied: None,
        }
    }

    pub fn restart(&mut self, position: Position, followed: Instant) {
        *self = Self::new(position, followed, self.capacity);
    }

    /// As far in the log, and knowing nothing of Redis.
    pub fn without_redis(&self) -> Self {
        Self::new(self.position, self.followed, self.capacity)
    }

    pub fn position(&self) -> Position {
        self.position
    }

    /// Whether process memory has heard of every change but those of the last moment.
    pub fn is_current(&self, now: Instant) -> bool {
        now.duration_since(self.followed) < FRESH
    }

    /// The epoch to read Redis in, if the backlog covers all that Redis lacks.
    pub fn epoch(&self, now: Instant) -> Option<Epoch> {
        let (copied, seen) = self.copied?;
        (copied.position >= self.floor && now.duration_since(seen) < FRESH).then_some(copied.epoch)
    }

    /// A value that Redis does not have yet.
    pub fn unpushed(&self, key: &Key) -> Option<&Vec<u8>> {
        self.backlog.get(key).map(|(_, value)| value)
    }

    pub fn backlog(&self) -> usize {
        self.backlog.len()
    }

    pub fn is_crowded(&self) -> bool {
        self.backlog.len() > self.capacity / 4
    }

    pub fn advance(&mut self, changes: &HashMap<Key, Vec<u8>>, end: Position) {
        self.position = end;
        if self.backlog.len() + changes.len() > self.capacity {
            (self.backlog, self.floor) = (HashMap::new(), end);
        } else {
            self.backlog.extend(
                changes
                    .iter()
                    .map(|(key, value)| (key.clone(), (end, value.clone()))),
            );
        }
    }

    pub fn caught_up(&mut self, asked: Instant) {
        self.followed = asked;
    }

    /// Notes how far Redis has come. Returns true if it has started over or moved back, as after a restore.
    pub fn observe(&mut self, copied: Option<CopiedUpTo>, asked: Instant) -> bool {
        let before = std::mem::replace(&mut self.copied, copied.map(|copied| (copied, asked)));
        let Some(copied) = copied else { return false };
        let pushed = copied.position.min(self.position);
        if pushed > self.floor {
            self.floor = pushed;
            self.backlog.retain(|_, (position, _)| *position > pushed);
            self.backlog.shrink_to(2 * self.backlog.len());
        }
        before.is_some_and(|(earlier, _)| {
            earlier.epoch != copied.epoch || earlier.position > copied.position
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn changes(ids: impl IntoIterator<Item = u64>) -> HashMap<Key, Vec<u8>> {
        ids.into_iter()
            .map(|id| {
                (
                    Key {
                        id,
                        scope: [].into(),
                    },
                    vec![1],
                )
            })
            .collect()
    }

    fn copied(position: Position) -> Option<CopiedUpTo> {
        Some(CopiedUpTo { epoch: 7, position })
    }

    #[test]
    fn redis_is_read_only_while_the_backlog_covers_what_it_lacks() {
        let now = Instant::now();
        let mut freshness = Freshness::new(10, now, 4);
        freshness.observe(copied(9), now);
        assert_eq!(
            freshness.epoch(now),
            None,
            "it lacks a change from before this replica started"
        );

        freshness.advance(&changes(0..2), 11);
        freshness.advance(&changes(2..3), 12);
        freshness.observe(copied(11), now);
        assert_eq!((freshness.epoch(now), freshness.backlog()), (Some(7), 1));
        assert_eq!(
            freshness.epoch(now + FRESH),
            None,
            "the look at Redis is old"
        );

        freshness.advance(&changes(3..9), 13);
        assert_eq!(
            (freshness.epoch(now), freshness.backlog()),
            (None, 0),
            "the backlog overflowed"
        );
        assert!(!freshness.observe(copied(13), now));
        assert_eq!(freshness.epoch(now), Some(7));

        assert!(freshness.observe(copied(12), now));
        assert_eq!(
            freshness.epoch(now),
            None,
            "it was restored from a snapshot"
        );
    }
}
