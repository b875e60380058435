//! What has been read of one owner's blocks, and what changes do to them. No I/O happens here.

use std::collections::BTreeMap;

use fanfare_db::Result;
use itertools::Itertools;

use super::block::{Block, MAX_EDGES, Packed, Series};
use super::damage::damaged;
use crate::ListOwner;

/// A change rewrites a block of each series, so they are smaller than a whole one may be.
pub const MAX_IN_SERIES: usize = 128;

#[derive(Debug, Clone, Copy)]
pub enum Change {
    Remove(Packed),
    Add(Packed),
}

pub enum Write {
    Save(Block),
    Delete(Block),
}

pub struct Shelf {
    owner: ListOwner,
    /// By series and lowest key, each with the highest key that is known to belong in it.
    held: BTreeMap<(Series, u128), (Block, u128)>,
}

impl Change {
    /// Its key in a series, and what is there afterwards. `None` if the series has no part in it.
    pub fn in_series(self, series: Series) -> Option<(u128, Option<Packed>)> {
        let (Self::Remove(edge) | Self::Add(edge)) = self;
        let copy = series.copy(edge)?;
        Some((
            series.key(&copy),
            matches!(self, Self::Add(_)).then_some(copy),
        ))
    }
}

impl Shelf {
    /// If the owner has blocks, it must next be given the whole one, or the first by id.
    pub fn new(owner: ListOwner) -> Self {
        Self {
            owner,
            held: BTreeMap::new(),
        }
    }

    pub fn hold(&mut self, block: Block) -> Result<()> {
        let last = match block.series {
            // Every key belongs in it, so it need not be decoded yet.
            Series::Whole => u128::MAX,
            series => (block.decode()?.last()).map_or(block.lowest, |edge| series.key(edge)),
        };
        self.held
            .entry((block.series, block.lowest))
            .or_insert((block, last));
        Ok(())
    }

    /// Whether the block for this key has yet to be read.
    pub fn lacks(&self, series: Series, key: u128) -> bool {
        self.has_series() && self.home(series, key).is_none_or(|(_, reach)| *reach < key)
    }

    /// Notes that the block for this key is among those held.
    pub fn has_read(&mut self, series: Series, key: u128) -> Result<()> {
        let home = self.held.range_mut((series, 0)..=(series, key)).next_back();
        let (_, (_, reach)) = home.ok_or_else(|| damaged(&self.owner, "one is missing"))?;
        *reach = key.max(*reach);
        Ok(())
    }

    /// The edges of those ids that are packed. The ids must be sorted, and their blocks read.
    pub fn find(&self, others: &[u128]) -> Result<Vec<Packed>> {
        let series = if self.has_series() {
            Series::ById
        } else {
            Series::Whole
        };
        let mut found = Vec::new();
        for (block, _) in others
            .iter()
            .filter_map(|&other| self.home(series, other))
            .dedup_by(|a, b| a.0.lowest == b.0.lowest)
        {
            let edges = block.decode()?.into_iter();
            found.extend(edges.filter(|&(other, _)| others.binary_search(&other.into()).is_ok()));
        }
        Ok(found)
    }

    /// The changes are made in order. Their blocks must have been read, in both series.
    pub fn change(&self, changes: &[Change]) -> Result<Vec<Write>> {
        let mut writes = Vec::new();
        if self.has_series() {
            for series in [Series::ById, Series::ByTime] {
                let changes = changes.iter().filter_map(|change| change.in_series(series));
                let homes = changes.into_group_map_by(|(key, _)| {
                    self.home(series, *key).map(|held| held.0.lowest)
                });
                for (lowest, changes) in homes {
                    let block = lowest.and_then(|lowest| self.held.get(&(series, lowest)));
                    let (block, _) = block.ok_or_else(|| damaged(&self.owner, "one is missing"))?;
                    let edges = changed(series, block.decode()?, changes);
                    writes.extend(self.rewrite(block, &edges));
                }
            }
            return Ok(writes);
        }
        let whole = self.home(Series::Whole, 0).map(|(block, _)| block);
        let edges = whole.map_or(Ok(Vec::new()), Block::decode)?;
        let edges = changed(
            Series::Whole,
            edges,
            changes
                .iter()
                .filter_map(|change| change.in_series(Series::Whole)),
        );
        if (1..=MAX_EDGES).contains(&edges.len()) {
            return Ok(vec![Write::Save(Block::encode(
                &self.owner,
                Series::Whole,
                0,
                &edges,
            ))]);
        }
        writes.extend(whole.cloned().map(Write::Delete));
        if !edges.is_empty() {
            let by_time = edges.iter().filter_map(|&edge| Series::ByTime.copy(edge));
            let by_time = by_time
                .sorted_by_key(|edge| Series::ByTime.key(edge))
                .collect_vec();
            writes.extend(self.cut(Series::ById, 0, &edges));
            writes.extend(self.cut(Series::ByTime, 0, &by_time));
        }
        Ok(writes)
    }

    fn has_series(&self) -> bool {
        self.held.contains_key(&(Series::ById, 0))
    }

    fn home(&self, series: Series, key: u128) -> Option<&(Block, u128)> {
        self.held
            .range((series, 0)..=(series, key))
            .next_back()
            .map(|(_, held)| held)
    }

    /// A block's key names its first edge, so the key must not outlast that edge.
    fn rewrite(&self, block: &Block, edges: &[Packed]) -> Vec<Write> {
        let series = block.series;
        let lowest = match block.lowest {
            0 => Some(0),
            _ => edges.first().map(|edge| series.key(edge)),
        };
        let mut writes = Vec::new();
        if lowest != Some(block.lowest) {
            writes.push(Write::Delete(block.clone()));
        }
        if let Some(lowest) = lowest {
            writes.extend(self.cut(series, lowest, edges));
        }
        writes
    }

    /// Blocks of even size, and at least one. The first begins at `lowest`.
    fn cut(&self, series: Series, lowest: u128, edges: &[Packed]) -> Vec<Write> {
        let pieces = edges.len().div_ceil(MAX_IN_SERIES).max(1);
        let piece = |number: usize| {
            let edges = &edges[edges.len() * number / pieces..edges.len() * (number + 1) / pieces];
            let lowest = if number == 0 {
                lowest
            } else {
                series.key(&edges[0])
            };
            Write::Save(Block::encode(&self.owner, series, lowest, edges))
        };
        (0..pieces).map(piece).collect()
    }
}

fn changed(
    series: Series,
    edges: Vec<Packed>,
    changes: impl IntoIterator<Item = (u128, Option<Packed>)>,
) -> Vec<Packed> {
    let mut all = Vec::from_iter(
        edges
            .into_iter()
            .map(|edge| (series.key(&edge), Some(edge)))
            .chain(changes),
    );
    // Stable, so the last word on each key stays last.
    all.sort_by_key(|&(key, _)| key);
    all.chunk_by(|a, b| a.0 == b.0)
        .filter_map(|same| same.last()?.1)
        .collect()
}

#[cfg(test)]
mod tests {
    use fanfare_model::Timestamp;
    use fanfare_model::engagement::Reaction;
    use proptest::collection::{btree_set, vec};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::block::tests::owner;
    use super::*;
    use crate::State;

    type Table = BTreeMap<(Series, u128), Block>;

    fn read(shelf: &mut Shelf, table: &Table, series: Series, key: u128) {
        if shelf.lacks(series, key) {
            let (_, block) = table
                .range((series, 0)..=(series, key))
                .next_back()
                .unwrap();
            shelf
                .hold(block.clone())
                .and_then(|()| shelf.has_read(series, key))
                .unwrap();
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(16), ..Default::default() })]

        #[test]
        fn both_series_hold_what_was_put_in_and_not_taken_out(
            steps in vec((btree_set(0..700_u64, 0..500), any::<bool>(), 1..900_u64), 1..8),
        ) {
            let mut table = Table::new();
            let mut model = BTreeMap::<u64, State>::new();
            for (others, adds, spread) in steps {
                let mut shelf = Shelf::new(owner());
                for first in table.values().filter(|it| it.lowest == 0 && it.series != Series::ByTime) {
                    shelf.hold(first.clone()).unwrap();
                }
                let keys = others.iter().map(|&it| u128::from(it)).collect_vec();
                keys.iter().for_each(|&key| read(&mut shelf, &table, Series::ById, key));
                let found = shelf.find(&keys).unwrap();
                prop_assert_eq!(&found, &others.iter().filter_map(|it| model.remove_entry(it)).collect_vec());

                let new = others.iter().filter(|_| adds).map(|&other| {
                    let at = Timestamp::from_micros((other * 7919 % spread) as i64 - 9);
                    (other, State { liked: other % 5 > 0, version: spread, at, reaction: Reaction::LIKE })
                });
                model.extend(new.clone());
                let changes = found.into_iter().map(Change::Remove).chain(new.map(Change::Add)).collect_vec();
                for (key, _) in changes.iter().filter_map(|it| it.in_series(Series::ByTime)) {
                    read(&mut shelf, &table, Series::ByTime, key);
                }
                for write in shelf.change(&changes).unwrap() {
                    match write {
                        Write::Save(block) => table.insert((block.series, block.lowest), block),
                        Write::Delete(block) => table.remove(&(block.series, block.lowest)),
                    };
                }

                let edges = |is_by_time: bool| {
                    let blocks = table.values().filter(|it| (it.series == Series::ByTime) == is_by_time);
                    blocks.flat_map(|it| it.decode().unwrap()).collect_vec()
                };
                for block in table.values().filter(|it| it.lowest > 0) {
                    prop_assert_eq!(block.lowest, block.series.key(&block.decode().unwrap()[0]));
                }
                prop_assert_eq!(edges(false), Vec::from_iter(model.clone()));
                let likes = model.clone().into_iter().filter_map(|it| Series::ByTime.copy(it));
                let likes = likes.filter(|_| table.contains_key(&(Series::ById, 0)));
                prop_assert_eq!(edges(true), likes.sorted_by_key(|it| Series::ByTime.key(it)).collect_vec());
            }
        }
    }
}
