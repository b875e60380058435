//! What one user likes of one type, as Redis holds it.

use integer_encoding::{VarInt, VarIntReader};

/// How many ids to load for a set. Sparse ones fill its bytes sooner.
pub const MAX_IDS: usize = 1000;
const MAX_BYTES: usize = 4000;

/// Every id from `floor` up that the user likes, so that absence is an exact answer there.
///
/// Ids tend to rise with time, so a heavy user's set still covers what feeds show.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct LikedSet {
    floor: u64,
    /// Highest first.
    ids: Vec<u64>,
}

impl LikedSet {
    /// From the user's highest [`MAX_IDS`] ids, highest first.
    pub fn of_highest(ids: Vec<u64>) -> Self {
        Self { floor: ids.get(MAX_IDS - 1).copied().unwrap_or(0), ids }
    }

    /// `None` if the id is below what the set covers.
    pub fn likes(&self, id: u64) -> Option<bool> {
        (id >= self.floor).then(|| self.place(id).is_ok())
    }

    pub fn set(&mut self, id: u64, liked: bool) {
        match (self.place(id), liked) {
            (Err(place), true) if id >= self.floor => self.ids.insert(place, id),
            (Ok(place), false) => _ = self.ids.remove(place),
            _ => {}
        }
    }

    /// The floor, then each id's distance from the one before. Raises the floor to fit.
    pub fn encode(&self) -> Vec<u8> {
        let (mut gaps, mut floor, mut previous) = (Vec::new(), self.floor, u64::MAX);
        for &id in &self.ids {
            if gaps.len() + 20 > MAX_BYTES {
                floor = id + 1;
                break;
            }
            let mut buffer = [0; 10];
            let length = (previous - id).encode_var(&mut buffer);
            gaps.extend(&buffer[..length]);
            previous = id;
        }
        [floor.encode_var_vec(), gaps].concat()
    }

    pub fn decode(mut bytes: &[u8]) -> Self {
        let floor = bytes.read_varint().unwrap_or(u64::MAX);
        let mut previous = u64::MAX;
        let ids = std::iter::from_fn(|| {
            let (gap, length) = u64::decode_var(bytes)?;
            bytes.split_off(..length)?;
            previous = previous.checked_sub(gap).filter(|&id| id < previous || id == u64::MAX)?;
            Some(previous)
        });
        Self { floor, ids: ids.collect() }
    }

    fn place(&self, id: u64) -> Result<usize, usize> {
        self.ids.binary_search_by(|held| id.cmp(held))
    }
}

#[cfg(test)]
mod tests {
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
            mut liked in prop_oneof![btree_set(id(), 0..1500), btree_set(0..3000_u64, 900..1500)],
            changes in vec((id(), any::<bool>()), 0..20),
        ) {
            let mut set = LikedSet::of_highest(liked.iter().rev().copied().take(MAX_IDS).collect());
            for &(id, likes) in &changes {
                set = LikedSet::decode(&set.encode());
                set.set(id, likes);
                _ = if likes { liked.insert(id) } else { liked.remove(&id) };
            }
            prop_assert!(set.encode().len() <= MAX_BYTES);
            set = LikedSet::decode(&set.encode());
            for id in liked.iter().copied().chain(changes.iter().map(|it| it.0)).chain(0..3000) {
                prop_assert!(set.likes(id).is_none_or(|likes| likes == liked.contains(&id)));
            }
            prop_assert!(liked.iter().rev().take(300).all(|&id| set.likes(id).is_some()));
        }
    }
}
