//! Reading and rewriting the blocks that some pairs belong in.

use std::collections::BTreeMap;

use fanfare_db::sql::list;
use fanfare_db::{Executor, Result, Shards, Sql, Transaction, any_key, sql, union};
use fanfare_model::Shard;
use itertools::{Either, Itertools};

use super::block::{Block, Series};
use super::shelf::{Change, Shelf, Write};
use crate::schema::blocks;
use crate::{Edge, ListOwner, Pair, Side};

const FIRST_PROBES: usize = 8;
const MAX_PROBES: usize = 1000;
/// About 2 MB of SQL.
const BLOCKS_IN_A_STATEMENT: usize = 500;

/// The blocks that a transaction has read. It must lock their owners, or be a snapshot.
pub struct Shelves<'a> {
    shards: &'a Shards,
    side: Side,
    shelves: BTreeMap<ListOwner, Shelf>,
}

impl<'a> Shelves<'a> {
    pub fn new(shards: &'a Shards, side: Side) -> Self {
        Self {
            shards,
            side,
            shelves: BTreeMap::new(),
        }
    }

    /// Those of the pairs that are packed. Call it once, before any change to an owner who has blocks.
    pub async fn find(
        &mut self,
        transaction: &mut Transaction,
        pairs: Vec<&Pair>,
    ) -> Result<Vec<Edge>> {
        let side = self.side;
        let mut wanted = BTreeMap::<ListOwner, Vec<u128>>::new();
        for pair in pairs {
            wanted
                .entry(ListOwner::of(side, pair))
                .or_default()
                .push(side.other(pair).into());
        }
        wanted.values_mut().for_each(|keys| keys.sort_unstable());
        let owners = wanted
            .keys()
            .map(|owner| (owner.id, (&owner.kind, owner.id)));
        let first_blocks = union(self.shards.each(owners, |shard, owners| {
            let owners = any_key(owners, |kind, ids| {
                sql!("type = {kind} AND owner_id IN ({ids})", kind, ids)
            });
            let first = sql!(
                "side = {side} AND ({owners}) AND series IN {series} AND lowest = {zero}",
                side,
                owners,
                series = (Series::ById, Series::Whole),
                zero = 0_u128,
            );
            select(shard, first)
        }));
        self.hold(transaction.all(first_blocks).await?)?;
        self.read(transaction, Series::ById, &wanted).await?;

        let mut found = Vec::new();
        for (owner, shelf) in &self.shelves {
            let edges = wanted
                .get(owner)
                .map_or(Ok(Vec::new()), |others| shelf.find(others))?;
            found.extend(
                edges
                    .into_iter()
                    .map(|(other, state)| (owner.pair(other), state)),
            );
        }
        Ok(found)
    }

    pub async fn change(
        mut self,
        transaction: &mut Transaction,
        changes: BTreeMap<ListOwner, Vec<Change>>,
    ) -> Result<()> {
        for series in [Series::ById, Series::ByTime] {
            let keys = |changes: &[Change]| {
                changes
                    .iter()
                    .filter_map(|change| Some(change.in_series(series)?.0))
                    .sorted()
                    .collect()
            };
            let with_blocks = changes
                .iter()
                .filter(|(owner, _)| self.shelves.contains_key(owner));
            let wanted = with_blocks
                .map(|(owner, changes)| (owner.clone(), keys(changes)))
                .collect();
            self.read(transaction, series, &wanted).await?;
        }
        let mut writes = Vec::new();
        for (owner, changes) in changes {
            writes.extend(
                self.shelves
                    .remove(&owner)
                    .unwrap_or_else(|| Shelf::new(owner))
                    .change(&changes)?,
            );
        }
        let (deleted, mut saved): (Vec<_>, Vec<_>) =
            writes.into_iter().partition_map(|write| match write {
                Write::Delete(block) => Either::Left(block),
                Write::Save(block) => Either::Right(block),
            });
        transaction
            .execute(deleted.iter().map(|block| self.delete(block)).collect())
            .await?;
        saved.sort_by_key(|block| (block.owner.id, block.series, block.lowest));
        for blocks in saved.chunks(BLOCKS_IN_A_STATEMENT) {
            transaction.execute(self.save(blocks)).await?;
        }
        Ok(())
    }

    /// Reads the blocks of these sorted keys. Keys that are close share a block, so it asks for a
    /// few at first, and then for more of those that are left.
    async fn read(
        &mut self,
        transaction: &mut Transaction,
        series: Series,
        wanted: &BTreeMap<ListOwner, Vec<u128>>,
    ) -> Result<()> {
        let mut for_each_owner = FIRST_PROBES;
        loop {
            let mut probes = Vec::new();
            for (owner, shelf) in &self.shelves {
                let keys = wanted.get(owner).into_iter().flatten();
                let lacking = keys.filter(|&&key| shelf.lacks(series, key)).collect_vec();
                let stride = lacking.len().div_ceil(for_each_owner).max(1);
                probes.extend(
                    lacking
                        .into_iter()
                        .rev()
                        .step_by(stride)
                        .map(|&key| (owner.clone(), key)),
                );
            }
            probes.truncate(MAX_PROBES);
            if probes.is_empty() {
                return Ok(());
            }
            let queries = probes.iter().map(|(owner, key)| {
                let home = sql!(
                    "{owner} AND series = {series} AND lowest <= {key}
                     ORDER BY lowest DESC LIMIT 1",
                    owner = Block::belongs_to(owner),
                    series,
                    key,
                );
                select(self.shards.of(owner.id), home)
            });
            let queries = queries.collect();
            self.hold(transaction.all(queries).await?)?;
            for (owner, key) in probes {
                self.shelves
                    .get_mut(&owner)
                    .map_or(Ok(()), |shelf| shelf.has_read(series, key))?;
            }
            for_each_owner = MAX_PROBES.min(4 * for_each_owner);
        }
    }

    fn hold(&mut self, blocks: Vec<Block>) -> Result<()> {
        blocks.into_iter().try_for_each(|block| {
            self.shelves
                .entry(block.owner.clone())
                .or_insert_with_key(|owner| Shelf::new(owner.clone()))
                .hold(block)
        })
    }

    pub fn save(&self, saved: &[Block]) -> Sql {
        let rows = saved.iter().map(|block| {
            let ListOwner { side, id, kind } = &block.owner;
            let row = (side, id, kind, block.series, block.lowest, &block.bytes);
            (*id, row)
        });
        let upsert = |shard, rows| {
            sql!(
                "INSERT INTO {blocks} ({columns}) VALUES {rows}
                 ON DUPLICATE KEY UPDATE edges = VALUES(edges)",
                blocks = blocks(shard),
                columns = Block::columns(),
                rows = list(rows),
            )
        };
        self.shards.each(rows, upsert).collect()
    }

    pub fn delete(&self, block: &Block) -> Sql {
        sql!(
            "DELETE FROM {blocks} WHERE {owner} AND series = {series} AND lowest = {lowest}",
            blocks = blocks(self.shards.of(block.owner.id)),
            owner = Block::belongs_to(&block.owner),
            series = block.series,
            lowest = block.lowest,
        )
    }
}

pub fn select(shard: Shard, rest: Sql) -> Sql {
    sql!(
        "SELECT {columns} FROM {blocks} FORCE INDEX (PRIMARY) WHERE {rest}",
        columns = Block::columns(),
        blocks = blocks(shard),
        rest,
    )
}
