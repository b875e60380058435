//! Moving edges from live rows into blocks, and back.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fanfare_db::sql::list;
use fanfare_db::{Executor, Result, Sql, Transaction, hold_tables, retry, sql};
use fanfare_model::{Shard, Timestamp};

use super::block::Block;
use super::shelf::Change;
use super::shelves::{Shelves, select};
use super::walk::Walk;
use crate::edge::any_item;
use crate::schema::{blocks, totals};
use crate::{Edge, ListOwner, Pair, Side, State, Store};

const UNPACKING_TIMEOUT: Duration = Duration::from_mins(10);

impl Store {
    /// Packs those of a shard's rows that last changed before `cutoff`, and says how many.
    pub(super) async fn pack(
        &self,
        side: Side,
        shard: Shard,
        pairs: &[Pair],
        cutoff: Timestamp,
    ) -> Result<usize> {
        let owners = BTreeSet::from_iter(pairs.iter().map(|pair| ListOwner::of(side, pair)));
        retry(|| async {
            let mut transaction = self.shards.cluster().shard(shard).begin().await?;
            let lock = Sql::from_iter([
                hold_tables([side.table(shard), blocks(shard)]),
                note_blocks(side, shard, &owners),
                self.select_rows(side, pairs),
            ]);
            let mut old: Vec<Edge> = transaction.all(lock).await?;
            old.retain(|(_, state)| state.changed_before(cutoff));
            let pairs = || old.iter().map(|(pair, _)| pair);

            let mut shelves = Shelves::new(&self.shards, side);
            // A row that hides a packed edge is damage, but must not leave the two series at odds.
            let covered = shelves.find(&mut transaction, pairs().collect()).await?;
            let mut changes = BTreeMap::<ListOwner, Vec<Change>>::new();
            for (edges, change) in [
                (&covered, Change::Remove as fn(_) -> _),
                (&old, Change::Add),
            ] {
                for (pair, state) in edges {
                    changes
                        .entry(ListOwner::of(side, pair))
                        .or_default()
                        .push(change((side.other(pair), *state)));
                }
            }
            shelves.change(&mut transaction, changes).await?;
            transaction
                .commit(self.delete_rows(side, pairs()))
                .await
                .map(|()| old.len())
        })
        .await
    }

    /// Begins a transaction that has locked the owner, and may take long.
    pub(crate) async fn lock_blocks(&self, owner: &ListOwner) -> Result<Transaction> {
        let server = self.shards.pool_of(owner.id);
        let mut transaction = server.with_timeout(UNPACKING_TIMEOUT).begin().await?;
        let lock = note_blocks(
            owner.side,
            self.shards.of(owner.id),
            &[owner.clone()].into(),
        );
        transaction.execute(lock).await.map(|_| transaction)
    }

    /// Makes live rows of all that can be read of an owner's blocks, and removes the blocks.
    pub async fn unpack(&self, owner: &ListOwner) -> Result<()> {
        let side = owner.side;
        let shard = self.shards.of(owner.id);
        let mut transaction = self.lock_blocks(owner).await?;
        let mut walk = Walk::new(side, shard, Block::belongs_to(owner)).each_edge_once();
        while let Some(block) = walk.next(&mut transaction).await? {
            let edges = block.edges().unwrap_or_default().into_iter();
            self.restore_rows(
                &mut transaction,
                side,
                edges
                    .map(|(other, state)| (owner.pair(other), state))
                    .collect(),
            )
            .await?;
        }
        let delete = sql!(
            "DELETE FROM {blocks} WHERE {owner}",
            blocks = blocks(shard),
            owner = Block::belongs_to(owner)
        );
        transaction.commit(delete).await
    }

    /// The statement that deletes an owner's blocks if all their edges have been taken out.
    ///
    /// The first block of each series stays when it is emptied. The owner must be locked.
    pub(crate) async fn delete_empty_series(
        &self,
        transaction: &mut Transaction,
        owner: &ListOwner,
    ) -> Result<Sql> {
        let shard = self.shards.of(owner.id);
        let its = Block::belongs_to(owner);
        let first = select(shard, sql!("{its} LIMIT 3", its));
        let found: Vec<Block> = transaction.all(first).await?;
        let is_empty = |block: &Block| block.decode().is_ok_and(|edges| edges.is_empty());
        Ok(match &found[..] {
            [by_id, by_time] if is_empty(by_id) && is_empty(by_time) => sql!(
                "DELETE FROM {blocks} WHERE {its}",
                blocks = blocks(shard),
                its
            ),
            _ => Sql::default(),
        })
    }

    /// A live row wins.
    pub(crate) async fn restore_rows(
        &self,
        transaction: &mut Transaction,
        side: Side,
        mut edges: BTreeMap<Pair, State>,
    ) -> Result<()> {
        edges.extend(
            transaction
                .all::<Edge>(self.select_rows(side, edges.keys()))
                .await?,
        );
        let save = self.save_rows(side, edges.iter().map(|(pair, state)| (pair, *state)));
        transaction.execute(save).await.map(drop)
    }
}

/// Locks the owners' rows, and notes in them that they have blocks.
fn note_blocks(side: Side, shard: Shard, owners: &BTreeSet<ListOwner>) -> Sql {
    let (table, keys) = match side {
        Side::User => (
            sql!("like_users"),
            sql!(
                "user_id IN ({ids})",
                ids = list(owners.iter().map(|owner| owner.id))
            ),
        ),
        Side::Item => {
            let items = owners.iter().map(|owner| (&owner.kind, owner.id));
            (totals(shard), any_item(items))
        }
    };
    sql!(
        "UPDATE {table} FORCE INDEX (PRIMARY) SET has_blocks = 1 WHERE {keys}",
        table,
        keys
    )
}
