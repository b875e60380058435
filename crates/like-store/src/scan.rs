//! Reading edges, tombstones included, for checks and erasures.

use std::collections::BTreeMap;

use fanfare_db::{Executor, Pool, Result, Sql, sql};
use fanfare_model::Shard;
use futures::future::try_join_all;
use itertools::Itertools;

use crate::archive::Walk;
use crate::stored_edges::{Holdings, StoredEdges};
use crate::{Edge, ListOwner, Pair, Side, State, Store, rows};

/// What a scan does about a block that cannot be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum IfDamaged {
    Fail,
    Skip,
}

impl Store {
    /// What one side holds of these pairs.
    pub async fn edges(&self, side: Side, pairs: &[Pair]) -> Result<BTreeMap<Pair, State>> {
        let servers = self
            .shards
            .by_server(pairs, |pair| side.owner(pair))
            .into_iter();
        let reads =
            servers.map(|(server, pairs)| async move { self.edges_on(&server, side, pairs).await });
        Ok(try_join_all(Vec::from_iter(reads))
            .await?
            .into_iter()
            .flatten()
            .collect())
    }

    async fn edges_on(&self, server: &Pool, side: Side, pairs: Vec<&Pair>) -> Result<Vec<Edge>> {
        let mut snapshot = server.snapshot().await?;
        let anywhere = pairs
            .iter()
            .map(|&pair| (pair, Holdings::RowsAndBlocks))
            .collect();
        let edges = StoredEdges::read(self, &mut snapshot, side, anywhere).await?;
        snapshot.rollback().await?;
        Ok(pairs
            .into_iter()
            .filter_map(|pair| Some((pair.clone(), edges.get(pair)?)))
            .collect())
    }

    /// Up to `limit` of a shard's edges, in the order of the side's key.
    pub async fn scan(
        &self,
        side: Side,
        shard: Shard,
        after: Option<&Pair>,
        limit: usize,
    ) -> Result<Vec<Edge>> {
        self.scan_within(side, shard, |_| sql!("TRUE"), after, limit, IfDamaged::Fail)
            .await
    }

    /// `within` makes a condition from the name of the owner's column.
    pub(crate) async fn scan_within(
        &self,
        side: Side,
        shard: Shard,
        within: impl Fn(Sql) -> Sql,
        after: Option<&Pair>,
        limit: usize,
        if_damaged: IfDamaged,
    ) -> Result<Vec<Edge>> {
        let key = |pair: &Pair| (ListOwner::of(side, pair), side.other(pair));
        let mut snapshot = self.shards.cluster().shard(shard).snapshot().await?;
        let live = rows::select_after(side, shard, within(side.owner_column()), after, limit);
        let live: Vec<Edge> = snapshot.all(live).await?;

        let mut walk = Walk::new(side, shard, within(sql!("owner_id"))).each_edge_once();
        let start = after.map(key);
        let mut packed = Vec::new();
        if let Some((owner, other)) = &start {
            walk = walk.begin_at(&mut snapshot, owner, *other).await?;
        }
        while packed.len() < limit
            && let Some(block) = walk.next(&mut snapshot).await?
        {
            let edges = match block.decode() {
                Err(_) if if_damaged == IfDamaged::Skip => continue,
                edges => edges?,
            };
            let edges = edges
                .into_iter()
                .map(|(other, state)| (block.owner.pair(other), state));
            packed.extend(edges.filter(|(pair, _)| start < Some(key(pair))));
        }
        snapshot.rollback().await?;
        Ok(live
            .into_iter()
            .merge_by(packed, |a, b| key(&a.0) <= key(&b.0))
            .take(limit)
            .collect())
    }
}
