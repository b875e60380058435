//! Finding the blocks that an owner has lost, and closing the holes that they leave.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use fanfare_db::{Error, Executor, Result, Sql, Transaction};

use super::block::{Block, Packed, Series};
use super::shelf::{Change, MAX_IN_SERIES};
use super::shelves::Shelves;
use super::walk::Walk;
use crate::{Edge, ListOwner, Pair, State, Store};

/// Below every real version, so that whatever the other side says of the edge wins.
const UNKNOWN_VERSION: u64 = 1;
const MOST_SURVIVORS: usize = 10_000;

/// The keys of a block that cannot be read, or of a series' first block that is missing.
pub(crate) struct Hole {
    pub series: Series,
    keys: RangeInclusive<u128>,
}

impl Hole {
    fn had(&self, edge: Packed) -> bool {
        let copy = self.series.copy(edge);
        copy.is_some_and(|copy| self.keys.contains(&self.series.key(&copy)))
    }
}

impl Store {
    pub(crate) async fn holes(
        &self,
        transaction: &mut Transaction,
        owner: &ListOwner,
    ) -> Result<Vec<Hole>> {
        let mut is_readable = BTreeMap::new();
        let mut walk = self.walk_through(owner);
        while let Some(block) = walk.next(transaction).await? {
            is_readable.insert((block.series, block.lowest), block.edges().is_some());
        }
        if is_readable
            .keys()
            .any(|(series, _)| *series != Series::Whole)
        {
            for series in [Series::ById, Series::ByTime] {
                is_readable.entry((series, 0)).or_insert(false);
            }
        }
        let lost = is_readable.iter().filter(|(_, is_readable)| !**is_readable);
        let hole = |&(series, lowest): &(Series, u128)| {
            let next = is_readable
                .range((series, lowest)..=(series, u128::MAX))
                .nth(1);
            let highest = next.map_or(u128::MAX, |((_, next), _)| next - 1);
            Hole {
                series,
                keys: lowest..=highest,
            }
        };
        Ok(lost.map(|(key, _)| hole(key)).collect())
    }

    /// Drops the owner's damaged blocks, and says how many there were.
    ///
    /// What the other series has of their edges is taken out of it and becomes live rows. If that is
    /// much, all the owner's edges do.
    pub async fn close_holes(&self, owner: &ListOwner) -> Result<usize> {
        let mut transaction = self.lock_blocks(owner).await?;
        let holes = self.holes(&mut transaction, owner).await?;
        let Some(survivors) = self.survivors(&mut transaction, owner, &holes).await? else {
            transaction.rollback().await?;
            return self.unpack(owner).await.map(|()| holes.len());
        };

        let mut shelves = Shelves::new(&self.shards, owner.side);
        // A series always has a first block. Another's keys fall to the block before it.
        let replace = |hole: &Hole| {
            let empty = Block::encode(owner, hole.series, *hole.keys.start(), &[]);
            if empty.lowest == 0 && empty.series != Series::Whole {
                shelves.save(&[empty])
            } else {
                shelves.delete(&empty)
            }
        };
        transaction
            .execute(holes.iter().map(replace).collect())
            .await?;

        let pairs = Vec::from_iter(survivors.iter().map(|&(other, _)| owner.pair(other)));
        shelves
            .find(&mut transaction, pairs.iter().collect())
            .await?;
        let removals = survivors.iter().copied().map(Change::Remove).collect();
        (shelves.change(&mut transaction, [(owner.clone(), removals)].into())).await?;
        let states = survivors.into_iter().map(|(_, state)| state);
        let edges = self.with_versions(owner, &pairs, states).await?;
        (self.restore_rows(&mut transaction, owner.side, edges)).await?;
        transaction.commit(Sql::default()).await?;
        Ok(holes.len())
    }

    /// The copies that are left of the edges in these holes, unless they are too many to hold.
    async fn survivors(
        &self,
        transaction: &mut Transaction,
        owner: &ListOwner,
        holes: &[Hole],
    ) -> Result<Option<Vec<Packed>>> {
        let mut survivors = Vec::new();
        let mut walk = self.walk_through(owner);
        while holes.len() * MAX_IN_SERIES <= MOST_SURVIVORS && survivors.len() <= MOST_SURVIVORS {
            let Some(block) = walk.next(transaction).await? else {
                return Ok(Some(survivors));
            };
            let edges = block.edges().into_iter().flatten();
            survivors.extend(edges.filter(|&edge| holes.iter().any(|hole| hole.had(edge))));
        }
        Ok(None)
    }

    /// The series by time keeps no versions, so its likes get theirs from the other side.
    async fn with_versions(
        &self,
        owner: &ListOwner,
        pairs: &[Pair],
        states: impl Iterator<Item = State>,
    ) -> Result<BTreeMap<Pair, State>> {
        let theirs = match self.edges(owner.side.opposite(), pairs).await {
            Err(Error::Damaged(_)) => BTreeMap::new(),
            theirs => theirs?,
        };
        let with_version = |(pair, ours): (&Pair, State)| -> Edge {
            let is_same = |state: &&State| {
                State {
                    version: 0,
                    ..**state
                } == ours
            };
            let version = match ours.version {
                0 => theirs
                    .get(pair)
                    .filter(is_same)
                    .map_or(UNKNOWN_VERSION, |state| state.version),
                known => known,
            };
            (pair.clone(), State { version, ..ours })
        };
        Ok(pairs.iter().zip(states).map(with_version).collect())
    }

    fn walk_through(&self, owner: &ListOwner) -> Walk {
        Walk::new(
            owner.side,
            self.shards.of(owner.id),
            Block::belongs_to(owner),
        )
    }
}
