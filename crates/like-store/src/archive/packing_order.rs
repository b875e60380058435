//! The order in which a table's old rows are packed.
//!
//! As a rule that is the order of its key. But a popular item's likes, taken by id, are scattered in
//! time, and each would rewrite a block of its own in the series by time. Taken by time, they would do
//! the same to the series by id. So they are taken a slice of time after another, and by id within each.
//! A step then touches a small part of both series.

use std::collections::VecDeque;

use fanfare_db::{Executor, Result, sql};
use fanfare_model::{Shard, Timestamp};

use crate::{Edge, Entry, ListOwner, Pair, Side, Store, rows};

const ROWS_IN_A_LOOK: usize = 2000;
/// For an item with a million likes, a step then touches about as many blocks of each series.
const LIKES_IN_A_SLICE: usize = 50_000;

/// One walk through a shard's live rows of one side.
pub struct Packing {
    side: Side,
    shard: Shard,
    /// The last row that it has looked at.
    after: Option<Pair>,
    has_seen_all: bool,
    chosen: VecDeque<Pair>,
    /// Of the last owner who had many rows.
    slices: Option<Slices>,
}

struct Slices {
    owner: ListOwner,
    after: Option<Entry>,
    are_all_taken: bool,
}

impl Packing {
    pub fn new(side: Side, shard: Shard, after: Option<Pair>) -> Self {
        Self {
            side,
            shard,
            after,
            has_seen_all: false,
            chosen: VecDeque::new(),
            slices: None,
        }
    }

    pub fn is_finished(&self) -> bool {
        self.has_seen_all && self.chosen.is_empty()
    }

    /// The row that another walk could go on after, if all up to it are done.
    pub fn done_through(&self) -> Option<&Pair> {
        self.after.as_ref().filter(|_| self.chosen.is_empty())
    }

    /// Packs the next rows that last changed before `cutoff`, and says how many.
    pub async fn step(&mut self, store: &Store, cutoff: Timestamp) -> Result<usize> {
        if self.chosen.is_empty() {
            self.chosen = match self.slices.as_mut().filter(|slices| !slices.are_all_taken) {
                Some(slices) => slices.next(store, cutoff).await?,
                None => self.look_further(store, cutoff).await?,
            };
        }
        // A step holds its owners' locks, and on the user side it is live likes that wait for those.
        let most = match self.side {
            Side::User => 200,
            Side::Item => ROWS_IN_A_LOOK,
        };
        let pairs = Vec::from_iter(self.chosen.drain(..most.min(self.chosen.len())));
        if pairs.is_empty() {
            return Ok(0);
        }
        store.pack(self.side, self.shard, &pairs, cutoff).await
    }

    /// Gives no rows if it finds an owner who has many. They are looked at again after that owner's slices.
    async fn look_further(&mut self, store: &Store, cutoff: Timestamp) -> Result<VecDeque<Pair>> {
        let (side, shard, after) = (self.side, self.shard, self.after.as_ref());
        let next = rows::select_after(side, shard, sql!("TRUE"), after, ROWS_IN_A_LOOK);
        let seen: Vec<Edge> = store.shards.cluster().shard(shard).all(next).await?;
        let owner_at = |place| {
            seen.get(place)
                .map(|(pair, _): &Edge| ListOwner::of(side, pair))
        };
        if let Some(owner) = owner_at(ROWS_IN_A_LOOK - 1)
            && owner_at(ROWS_IN_A_LOOK / 2).as_ref() == Some(&owner)
            && self
                .slices
                .as_ref()
                .is_none_or(|slices| slices.owner != owner)
        {
            self.slices = Some(Slices {
                owner,
                after: None,
                are_all_taken: false,
            });
            return Ok(VecDeque::new());
        }
        self.has_seen_all = seen.len() < ROWS_IN_A_LOOK;
        self.after = seen.last().map(|(pair, _)| pair.clone());
        let old = seen
            .into_iter()
            .filter(|(_, state)| state.changed_before(cutoff));
        Ok(old.map(|(pair, _)| pair).collect())
    }
}

impl Slices {
    /// The owner's next likes in time, sorted by id. Tombstones are in no series by time, and are left to the walk.
    async fn next(&mut self, store: &Store, cutoff: Timestamp) -> Result<VecDeque<Pair>> {
        let ListOwner { side, id, kind } = &self.owner;
        let other = side.opposite().owner_column();
        let after = self.after.map_or(sql!("TRUE"), |(at, last)| {
            sql!(
                "changed_at > {at} OR changed_at = {at} AND {other} > {last}",
                at,
                other,
                last
            )
        });
        let query = sql!(
            "SELECT changed_at, {other} FROM {edges} FORCE INDEX (newest)
             WHERE {owner} = {id} AND type = {kind} AND liked = 1
                AND changed_at < {cutoff} AND ({after})
             ORDER BY changed_at, {other} LIMIT {LIKES_IN_A_SLICE}",
            other,
            edges = side.table(store.shards.of(*id)),
            owner = side.owner_column(),
            id,
            kind,
            cutoff,
            after,
            LIKES_IN_A_SLICE,
        );
        let mut likes: Vec<Entry> = store.shards.pool_of(*id).all(query).await?;
        self.after = likes.last().copied();
        self.are_all_taken = likes.len() < LIKES_IN_A_SLICE;
        likes.sort_unstable_by_key(|&(_, other)| other);
        let pairs = likes.into_iter().map(|(_, other)| self.owner.pair(other));
        Ok(pairs.collect())
    }
}
