//! What a batch of writes does to the rows that it touches. No I/O happens here.

use std::collections::{BTreeMap, BTreeSet};

use fanfare_model::engagement::{Existing, LikeCount};
use fanfare_model::{Fingerprint, ItemId, Shard, Timestamp};

use crate::gaps::Gaps;
use crate::{Counts, Field, KindId};

/// Changes to shards of one server, which are applied together and once.
#[derive(Debug, Clone, Default)]
pub struct Write {
    pub changes: Vec<Change>,
    pub claim: Option<Claim>,
    pub offset: Option<Offset>,
}

#[derive(Debug, Clone, Copy)]
pub struct Change {
    pub item: ItemId,
    pub field: Field,
    pub edit: Edit,
}

#[derive(Debug, Clone, Copy)]
pub enum Edit {
    /// Stops at the ends of the 64-bit range.
    Add(i64),
    Set(i64),
    /// Sets a counter that is at zero. Without a rule for one that is in use, it is a conflict.
    Import {
        value: i64,
        existing: Option<Existing>,
    },
    /// Ignored unless its version is the highest so far. [`LikeCount::DELETED`] ends all the item's counts.
    Likes {
        count: i64,
        version: u64,
    },
}

/// An idempotency key. Each shard that its request changes remembers it, so shards can move apart.
#[derive(Debug, Clone)]
pub struct Claim {
    /// Of the key and its scope.
    pub digest: Fingerprint,
    /// Of the body.
    pub fingerprint: Fingerprint,
    /// A shard that remembers it even if nothing changes there.
    pub home: Option<Shard>,
}

/// Where in the increments topic a write came from.
#[derive(Debug, Clone, Copy)]
pub struct Offset {
    pub partition: i32,
    pub shard: Shard,
    pub offset: i64,
    pub at: Timestamp,
    /// It comes after a restore, and out of turn.
    pub is_replay: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// Now, or earlier.
    Applied,
    /// The key was used with another body, or an import met a counter that is in use.
    Conflict,
}

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub(crate) struct Item {
    pub counts: Counts,
    pub like_version: u64,
}

/// The last offset that a shard took from a partition, and the latest timestamp that it has seen.
pub(crate) type Progress = (i64, Timestamp);
pub(crate) type Digest = [u8; 16];

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub(crate) struct Ledger {
    pub items: BTreeMap<(KindId, ItemId), Item>,
    pub keys: BTreeMap<(Digest, Shard), Fingerprint>,
    pub offsets: BTreeMap<(i32, Shard), Progress>,
    /// The offsets that a live record has moved since their server last restarted, failed over or was restored.
    pub unbroken: BTreeSet<(i32, Shard)>,
    pub gaps: Gaps,
}

impl Ledger {
    pub fn apply(&mut self, write: &Write, shard_of: impl Fn(ItemId) -> Shard) -> Outcome {
        let is_new = write.offset.is_none_or(|offset| self.advance(offset));
        // Also for a replayed record, in case its dead letter was never sent.
        if write
            .claim
            .as_ref()
            .is_some_and(|claim| self.conflicts(claim))
        {
            return Outcome::Conflict;
        }
        if !is_new {
            return Outcome::Applied;
        }
        if write.changes.iter().any(|change| self.refuses(change)) {
            return Outcome::Conflict;
        }
        let digest = write.claim.as_ref().map(|claim| claim.digest.0);
        for change in &write.changes {
            if digest.is_none_or(|digest| !self.keys.contains_key(&(digest, shard_of(change.item))))
            {
                self.items
                    .entry((change.field.kind, change.item))
                    .or_default()
                    .edit(change);
            }
        }
        if let Some(claim) = &write.claim {
            let shards = write
                .changes
                .iter()
                .map(|change| shard_of(change.item))
                .chain(claim.home);
            self.keys
                .extend(shards.map(|shard| ((claim.digest.0, shard), claim.fingerprint)));
        }
        Outcome::Applied
    }

    fn refuses(&self, change: &Change) -> bool {
        let Edit::Import {
            value,
            existing: None,
        } = change.edit
        else {
            return false;
        };
        let item = self.items.get(&(change.field.kind, change.item));
        item.is_some_and(|item| ![0, value].contains(&item.counts.get(change.field.index)))
    }

    fn conflicts(&self, claim: &Claim) -> bool {
        let Fingerprint(digest) = claim.digest;
        let mut earlier = self
            .keys
            .range((digest, Shard(0))..=(digest, Shard(u16::MAX)));
        earlier.any(|(_, fingerprint)| *fingerprint != claim.fingerprint)
    }

    /// Whether the record is new. One with an old offset but a later timestamp than any seen is no
    /// replay: the topic has been made again, and its offsets have started over.
    fn advance(
        &mut self,
        Offset {
            partition,
            shard,
            offset,
            at,
            is_replay,
        }: Offset,
    ) -> bool {
        let (last, latest) = self.offsets.entry((partition, shard)).or_insert((-1, at));
        let is_new = offset > *last || (at > *latest && !is_replay);
        if !is_new {
            return is_replay && self.gaps.fill(partition, shard, offset);
        }
        // The first live record may come in the middle of a replay, and must still leave a gap for the rest.
        if !is_replay && self.unbroken.insert((partition, shard)) {
            self.gaps.open(partition, shard, *last, offset);
        }
        (*last, *latest) = (offset, at.max(*latest));
        true
    }
}

/// What an import of `value` makes of a counter.
pub fn imported(current: i64, value: i64, existing: Option<Existing>) -> i64 {
    match existing {
        _ if current == 0 || current == value => value,
        Some(Existing::Replace) => value,
        Some(Existing::Add) => current.saturating_add(value),
        Some(Existing::Keep) | None => current,
    }
}

impl Item {
    fn edit(
        &mut self,
        Change {
            field: Field { index, .. },
            edit,
            ..
        }: &Change,
    ) {
        let value = match *edit {
            Edit::Likes {
                version: LikeCount::DELETED,
                ..
            } => {
                self.like_version = LikeCount::DELETED;
                self.counts = Counts::default();
                return;
            }
            // So no late view and no replay brings a deleted item back.
            _ if self.like_version == LikeCount::DELETED => return,
            Edit::Add(delta) => self.counts.get(*index).saturating_add(delta),
            Edit::Set(value) => value,
            Edit::Import { value, existing } => imported(self.counts.get(*index), value, existing),
            Edit::Likes { version, .. } if version <= self.like_version => return,
            Edit::Likes { count, version } => {
                self.like_version = version;
                count
            }
        };
        self.counts.set(*index, value);
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn shard_of(item: ItemId) -> Shard {
        Shard(item.0 as u16 % 2)
    }

    fn write(item: u64, edit: Edit) -> Write {
        let change = Change {
            item: ItemId(item),
            field: Field { kind: 1, index: 0 },
            edit,
        };
        Write {
            changes: vec![change],
            ..Write::default()
        }
    }

    fn record(item: u64, offset: usize, at: i64) -> Write {
        let shard = shard_of(ItemId(item));
        let at = Timestamp::from_micros(at);
        let offset = Some(Offset {
            partition: 0,
            shard,
            offset: offset as i64,
            at,
            is_replay: false,
        });
        Write {
            offset,
            ..write(item, Edit::Add(1))
        }
    }

    fn total(ledger: &Ledger) -> i64 {
        ledger.items.values().map(|item| item.counts.get(0)).sum()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), ..Default::default() })]

        #[test]
        fn records_count_once_through_rewinds_and_a_new_topic(
            topic in vec((0..4_u64, 0..50_i64), 1..30),
            rewinds in vec(any::<prop::sample::Index>(), 30),
        ) {
            let mut ledger = Ledger::default();
            for (incarnation, start) in [(1, 0), (2, 50)] {
                for (end, rewind) in (0..topic.len()).zip(&rewinds) {
                    let records = topic[..=end].iter().enumerate();
                    for (offset, &(item, at)) in records.skip(rewind.index(end + 1)) {
                        ledger.apply(&record(item, offset, start + at), shard_of);
                    }
                }
                prop_assert_eq!(total(&ledger), incarnation * topic.len() as i64);
            }
        }

        #[test]
        fn a_replay_counts_what_a_restore_lost_and_nothing_else(
            items in vec(0..4_u64, 1..40),
            moments in any::<[prop::sample::Index; 3]>(),
            interruption in any::<prop::sample::Index>(),
        ) {
            let mut moments = moments.map(|moment| moment.index(items.len() + 1));
            moments.sort_unstable();
            let [backup, restore, replay] = moments;
            let feed = |ledger: &mut Ledger, offsets: std::ops::Range<usize>, is_replay| {
                for offset in offsets {
                    let mut write = record(items[offset], offset, offset as i64);
                    write.offset = write.offset.map(|it| Offset { is_replay, ..it });
                    ledger.apply(&write, shard_of);
                }
            };
            let mut ledger = Ledger::default();
            feed(&mut ledger, 0..backup, false);
            ledger.unbroken.clear();
            feed(&mut ledger, restore..replay, false);
            let interruption = interruption.index(replay + 1);
            feed(&mut ledger, 0..interruption, true);
            feed(&mut ledger, replay..items.len(), false);
            feed(&mut ledger, interruption..replay, true);
            feed(&mut ledger, 0..items.len(), true);
            prop_assert_eq!(total(&ledger), items.len() as i64);
        }

        #[test]
        fn the_highest_version_holds_in_any_order(versions in vec(1..20_u64, 1..20)) {
            let mut ledger = Ledger::default();
            for &version in &versions {
                ledger.apply(&write(1, Edit::Likes { count: -(version as i64), version }), shard_of);
            }
            prop_assert_eq!(-total(&ledger) as u64, versions.into_iter().max().unwrap());
        }
    }

    #[test]
    fn a_deleted_item_has_no_counts_whatever_comes_before_or_after() {
        let deletion = Edit::Likes {
            count: 0,
            version: LikeCount::DELETED,
        };
        let mut ledger = Ledger::default();
        for edit in [Edit::Add(3), deletion, Edit::Add(4), Edit::Set(5)] {
            ledger.apply(&write(1, edit), shard_of);
        }
        assert_eq!(total(&ledger), 0);
    }

    #[test]
    fn a_repeated_key_finishes_the_shards_that_lack_it() {
        let keyed = |body: u8, items: &[u64]| Write {
            changes: items
                .iter()
                .flat_map(|&item| write(item, Edit::Add(1)).changes)
                .collect(),
            claim: Some(Claim {
                digest: Fingerprint([0; 16]),
                fingerprint: Fingerprint([body; 16]),
                home: None,
            }),
            offset: None,
        };
        let mut ledger = Ledger::default();
        let writes = [keyed(1, &[0, 2]), keyed(2, &[1]), keyed(1, &[0, 1, 2])];
        let outcomes = writes.map(|write| ledger.apply(&write, shard_of));
        assert_eq!(
            outcomes,
            [Outcome::Applied, Outcome::Conflict, Outcome::Applied]
        );
        assert_eq!(total(&ledger), 3);
    }
}
