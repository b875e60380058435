//! The edges that a transaction works on, wherever they are stored.

use std::collections::{BTreeMap, BTreeSet};

use fanfare_db::{Executor, Result, Sql, Transaction};
use fanfare_model::Timestamp;

use crate::archive::{Change, Shelves};
use crate::{ListOwner, Pair, Side, State, Store};

/// Where an owner may have edges.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holdings {
    Nothing,
    Rows,
    RowsAndBlocks,
}

impl Holdings {
    /// `has_blocks` is from the owner's row, if there is one. A repair does not trust that.
    pub fn of(has_blocks: Option<bool>, is_repair: bool) -> Self {
        match (has_blocks, is_repair) {
            (Some(true), _) | (_, true) => Self::RowsAndBlocks,
            (Some(false), _) => Self::Rows,
            (None, _) => Self::Nothing,
        }
    }
}

pub struct StoredEdges<'a> {
    store: &'a Store,
    side: Side,
    live: BTreeMap<Pair, State>,
    packed: BTreeMap<Pair, State>,
    /// `None` for an edge that is to be removed.
    changed: BTreeMap<Pair, Option<State>>,
    shelves: Shelves<'a>,
}

impl<'a> StoredEdges<'a> {
    /// The transaction must have locked the owners, or be a snapshot.
    pub async fn read(
        store: &'a Store,
        transaction: &mut Transaction,
        side: Side,
        pairs: Vec<(&Pair, Holdings)>,
    ) -> Result<Self> {
        let in_rows = pairs
            .iter()
            .filter(|(_, holdings)| *holdings != Holdings::Nothing)
            .map(|&(pair, _)| pair);
        let query = store.select_rows(side, in_rows);
        let live = BTreeMap::from_iter(transaction.all(query).await?);
        let in_blocks = pairs
            .iter()
            .filter(|(_, holdings)| *holdings == Holdings::RowsAndBlocks)
            .map(|&(pair, _)| pair)
            .filter(|pair| !live.contains_key(*pair))
            .collect();
        let mut shelves = Shelves::new(&store.shards, side);
        let packed = BTreeMap::from_iter(shelves.find(transaction, in_blocks).await?);
        Ok(Self {
            store,
            side,
            live,
            packed,
            changed: BTreeMap::new(),
            shelves,
        })
    }

    pub fn get(&self, pair: &Pair) -> Option<State> {
        let stored = || self.live.get(pair).or(self.packed.get(pair)).copied();
        self.changed.get(pair).copied().unwrap_or_else(stored)
    }

    pub fn set(&mut self, pair: &Pair, state: State) {
        self.changed.insert(pair.clone(), Some(state));
    }

    pub fn remove(&mut self, pair: &Pair) {
        self.changed.insert(pair.clone(), None);
    }

    /// Changed edges become live rows, but new ones from before `packs_before` go into blocks.
    ///
    /// Returns the statements that are left to run, and the owners whose blocks it has added to.
    pub async fn save(
        self,
        transaction: &mut Transaction,
        packs_before: Option<Timestamp>,
    ) -> Result<(Sql, BTreeSet<ListOwner>)> {
        let side = self.side;
        let mut saved_rows = Vec::new();
        let mut deleted_rows = Vec::new();
        let mut packers = BTreeSet::new();
        let mut changes = BTreeMap::<ListOwner, Vec<Change>>::new();
        for (pair, &state) in &self.changed {
            let owner = || ListOwner::of(side, pair);
            let packed = self.packed.get(pair);
            if let Some(&old) = packed {
                let change = Change::Remove((side.other(pair), old));
                changes.entry(owner()).or_default().push(change);
            }
            let is_new = || packed.is_none() && !self.live.contains_key(pair);
            match state {
                Some(state) if Some(state.at) < packs_before && is_new() => {
                    let change = Change::Add((side.other(pair), state));
                    changes.entry(owner()).or_default().push(change);
                    packers.insert(owner());
                }
                Some(state) => saved_rows.push((pair, state)),
                None if packed.is_none() => deleted_rows.push(pair),
                None => {}
            }
        }
        self.shelves.change(transaction, changes).await?;
        let mut statements = self.store.save_rows(side, saved_rows);
        statements.push(self.store.delete_rows(side, deleted_rows));
        Ok((statements, packers))
    }
}
