//! What one user likes of one type, as Redis holds it.

use fanfare_like_store::columns::{Decoder, Encoder};
use fanfare_model::engagement::Reaction;

/// How many ids to load for a set. Sparse ones fill its bytes sooner.
pub const MAX_IDS: usize = 1000;
const MAX_BYTES: usize = 4000;

/// Every id from `floor` up that the user likes, so that absence is an exact answer there.
///
/// Ids tend to rise with time, so a heavy user's set still covers what feeds show.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct LikedSet {
    floor: u64,
    /// Lowest first.
    ids: Vec<u64>,
    /// One for each id.
    reactions: Vec<Reaction>,
}

impl LikedSet {
    /// From the user's highest [`MAX_IDS`] ids, highest first.
    pub fn of_highest(likes: impl DoubleEndedIterator<Item = (u64, Reaction)>) -> Self {
        let (ids, reactions): (Vec<_>, _) = likes.rev().unzip();
        Self {
            floor: if ids.len() < MAX_IDS { 0 } else { ids[0] },
            ids,
            reactions,
        }
    }

    pub fn covers(&self, id: u64) -> bool {
        id >= self.floor
    }

    pub fn reaction(&self, id: u64) -> Option<Reaction> {
        self.ids
            .binary_search(&id)
            .ok()
            .map(|place| self.reactions[place])
    }

    pub fn set(&mut self, id: u64, reaction: Option<Reaction>) {
        let start = self.ids.partition_point(|&other| other < id);
        let end = self.ids.partition_point(|&other| other <= id);
        let reaction = reaction.filter(|_| self.covers(id));
        self.ids.splice(start..end, reaction.map(|_| id));
        self.reactions.splice(start..end, reaction);
    }

    /// Raises the floor to fit.
    pub fn encode(&self) -> Vec<u8> {
        let mut dropped = self.ids.len().saturating_sub(MAX_IDS);
        loop {
            let mut encoder = Encoder::default();
            let ids = &self.ids[dropped..];
            encoder.number(if dropped == 0 { self.floor } else { ids[0] });
            encoder.number(ids.len() as u64);
            encoder.numbers(ids.iter().copied());
            encoder.reactions(self.reactions[dropped..].iter().copied());
            if encoder.0.len() <= MAX_BYTES {
                return encoder.0;
            }
            dropped += ids.len().div_ceil(8);
        }
    }

    /// Bytes that make no sense give a set that covers next to nothing.
    pub fn decode(bytes: &[u8]) -> Self {
        let read = |mut decoder: Decoder| {
            let floor = decoder.number()?;
            let count = decoder.count(MAX_IDS)?;
            Some(Self {
                floor,
                ids: decoder.numbers(count)?,
                reactions: decoder.reactions(count)?,
            })
        };
        read(Decoder(bytes)).unwrap_or(Self {
            floor: u64::MAX,
            ..Self::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn id() -> impl Strategy<Value = u64> {
        prop_oneof![0..3000_u64, any::<u64>(), Just(u64::MAX)]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(6), ..Default::default() })]

        #[test]
        fn an_answer_is_exact_and_the_highest_ids_have_one(
            ids in prop_oneof![btree_set(id(), 0..1500), btree_set(0..3000_u64, 900..1500)],
            changes in vec((id(), proptest::option::of("like|sad")), 0..20),
        ) {
            let reaction = |id: u64| if id.is_multiple_of(3) { "love".parse().unwrap() } else { Reaction::LIKE };
            let mut liked = BTreeMap::from_iter(ids.into_iter().map(|id| (id, reaction(id))));
            let mut set = LikedSet::of_highest(liked.clone().into_iter().rev().take(MAX_IDS));
            for (id, name) in &changes {
                let reaction = name.as_ref().map(|it| it.parse().unwrap());
                set = LikedSet::decode(&set.encode());
                set.set(*id, reaction);
                _ = match reaction { Some(it) => liked.insert(*id, it), None => liked.remove(id) };
            }
            prop_assert!(set.encode().len() <= MAX_BYTES);
            set = LikedSet::decode(&set.encode());
            for id in liked.keys().copied().chain(changes.iter().map(|it| it.0)).chain(0..3000) {
                prop_assert!(!set.covers(id) || set.reaction(id) == liked.get(&id).copied());
            }
            prop_assert!(liked.keys().rev().take(300).all(|&id| set.covers(id)));
        }
    }
}
