//! Going through a shard's blocks in order, a few at a time.

use fanfare_db::{Executor, Result, Sql, Transaction, sql};
use fanfare_model::Shard;

use super::block::{Block, Series};
use super::shelves::select;
use crate::schema::blocks;
use crate::{ListOwner, Side};

const BLOCKS_AT_ONCE: usize = 100;

pub struct Walk {
    side: Side,
    shard: Shard,
    within: Sql,
    /// What the next blocks satisfy, unless there are no more.
    next: Option<Sql>,
    fetched: std::vec::IntoIter<Block>,
}

impl Walk {
    pub fn new(side: Side, shard: Shard, within: Sql) -> Self {
        Self {
            side,
            shard,
            within,
            next: Some(sql!("TRUE")),
            fetched: Default::default(),
        }
    }

    /// Leaves out the series in the order of time, so that each edge comes once.
    pub fn each_edge_once(self) -> Self {
        let within = sql!(
            "{within} AND series <> {series}",
            within = self.within,
            series = Series::ByTime
        );
        Self { within, ..self }
    }

    pub fn after_owner(self, owner: &ListOwner) -> Self {
        Self {
            next: Some(from(owner, sql!("FALSE"))),
            ..self
        }
    }

    /// Begins at the block that the edge with this id belongs in.
    pub async fn begin_at(
        self,
        transaction: &mut Transaction,
        owner: &ListOwner,
        other: u64,
    ) -> Result<Self> {
        let home = sql!(
            "SELECT lowest FROM {blocks} WHERE {owner} AND series = {series} AND lowest <= {key}
             ORDER BY lowest DESC LIMIT 1",
            blocks = blocks(self.shard),
            owner = Block::belongs_to(owner),
            series = Series::ById,
            key = u128::from(other),
        );
        let lowest: u128 = transaction.optional(home).await?.unwrap_or(0);
        let rest = sql!(
            "series > {series} OR series = {series} AND lowest >= {lowest}",
            series = Series::ById,
            lowest
        );
        Ok(Self {
            next: Some(from(owner, rest)),
            ..self
        })
    }

    pub async fn next(&mut self, transaction: &mut Transaction) -> Result<Option<Block>> {
        if self.fetched.as_slice().is_empty()
            && let Some(next) = self.next.take()
        {
            let rest = sql!(
                "side = {side} AND {within} AND ({next})
                 ORDER BY owner_id, type, series, lowest LIMIT {BLOCKS_AT_ONCE}",
                side = self.side,
                within = self.within,
                next,
                BLOCKS_AT_ONCE,
            );
            let blocks: Vec<Block> = transaction.all(select(self.shard, rest)).await?;
            self.next = blocks.get(BLOCKS_AT_ONCE - 1).map(|last| {
                let rest = sql!(
                    "series > {series} OR series = {series} AND lowest > {lowest}",
                    series = last.series,
                    lowest = last.lowest,
                );
                from(&last.owner, rest)
            });
            self.fetched = blocks.into_iter();
        }
        Ok(self.fetched.next())
    }
}

/// Those of the owner's blocks that satisfy `rest`, and every later owner's.
fn from(ListOwner { id, kind, .. }: &ListOwner, rest: Sql) -> Sql {
    sql!(
        "owner_id > {id} OR owner_id = {id} AND (type > {kind} OR type = {kind} AND ({rest}))",
        id,
        kind,
        rest
    )
}
