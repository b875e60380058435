//! The blocks of packed edges.

use fanfare_like_store::{Edge, ListOwner, Side};
use fanfare_model::ItemId;
use itertools::Itertools;

use crate::checker::Checker;

impl Checker<'_> {
    /// A repair unpacks what can be read. The check of edges then restores the rest from the other side.
    pub async fn check_blocks(&mut self) -> anyhow::Result<()> {
        for (side, shard) in Side::BOTH
            .into_iter()
            .cartesian_product(self.store.shards.all().collect_vec())
        {
            let mut after = None;
            while let owners @ [.., (last, _)] = &*self
                .store
                .inspect_blocks(side, shard, after.as_ref())
                .await?
            {
                for (owner, damage) in owners
                    .iter()
                    .filter_map(|(owner, blocks)| Some((owner, blocks.damage()?)))
                {
                    self.report(format_args!("blocks: {owner}: {damage}"));
                    self.unpack(owner).await?;
                }
                // They are read far more cheaply than rows.
                self.pace(owners.iter().map(|(_, blocks)| 1 + blocks.edges / 20).sum())
                    .await;
                after = Some(last.clone());
            }
        }
        Ok(())
    }

    /// A restore can leave a row over a packed edge.
    pub async fn check_each_is_stored_once(
        &mut self,
        side: Side,
        edges: &[Edge],
    ) -> anyhow::Result<()> {
        let doubled = edges
            .iter()
            .tuple_windows()
            .filter(|((pair, _), (next, _))| pair == next);
        for owner in doubled
            .map(|((pair, _), _)| ListOwner::of(side, pair))
            .dedup()
        {
            self.report(format_args!(
                "blocks: {owner}: an edge in them is also a row"
            ));
            self.unpack(&owner).await?;
        }
        Ok(())
    }

    async fn unpack(&self, owner: &ListOwner) -> anyhow::Result<()> {
        if self.options.repair {
            self.store.unpack(owner).await?;
        }
        if owner.side == Side::Item {
            self.recount(&(ItemId(owner.id), owner.kind.clone()))
                .await?;
        }
        Ok(())
    }
}
