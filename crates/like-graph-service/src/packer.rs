//! Packing old edges in the background. One replica does so at a time, on all servers at once.

use std::time::Duration;

use fanfare_db::{Lease, Result};
use fanfare_like_store::archive::{Packing, Pass};
use fanfare_like_store::{Side, Store};
use fanfare_model::{Shard, Timestamp};
use fanfare_runtime::{CancellationToken, TimeShare, every};
use futures::future::try_join_all;
use itertools::Itertools;
use metrics::counter;

/// A table is walked this many times in `after`, so an owner's blocks are rewritten no more often.
const PASSES: u32 = 30;
const MAX_PAUSE: Duration = Duration::from_mins(1);

pub struct Packer {
    pub lease: Lease,
    pub store: Store,
    pub after: Duration,
    pub time_share: TimeShare,
}

impl Packer {
    pub async fn run(self, stop: CancellationToken) -> anyhow::Result<()> {
        let cluster = self.store.shards.cluster();
        while let Some(fence) = stop.run_until_cancelled(self.lease.acquire()).await {
            let packing = cluster.for_each_layout(stop.clone(), |stop| self.pack_everywhere(stop));
            self.lease.while_held(fence, packing).await.transpose()?;
        }
        Ok(())
    }

    async fn pack_everywhere(&self, stop: CancellationToken) -> anyhow::Result<()> {
        let pause = MAX_PAUSE.min(self.after / PASSES);
        let mut servers = Vec::new();
        for (number, server) in self.store.shards.servers() {
            let what = format!("packing likes on {}", server.address());
            servers.push(every(what, pause, stop.clone(), move || {
                self.visit_server(number)
            }));
        }
        try_join_all(servers).await.map(drop)
    }

    /// A table that is locked or damaged does not keep the others from their turn.
    async fn visit_server(&self, server: usize) -> Result<()> {
        let shards = &self.store.shards;
        let here = shards
            .all()
            .filter(|&shard| shards.cluster().server_of(shard) == server);
        let mut outcome = Ok(());
        for (shard, side) in here.cartesian_product(Side::BOTH).collect_vec() {
            outcome = outcome.and(self.visit(side, shard).await);
        }
        outcome
    }

    /// Finishes the table's pass, or makes a new one if that is due.
    async fn visit(&self, side: Side, shard: Shard) -> Result<()> {
        let mut pass = match self.store.last_pass(side, shard).await? {
            Some(pass) if pass.after.is_some() => pass,
            Some(pass) if Timestamp::now().since(pass.began_at) < self.after / PASSES => {
                return Ok(());
            }
            _ => Pass {
                began_at: Timestamp::now(),
                after: None,
            },
        };
        let mut packing = Packing::new(side, shard, pass.after.clone());
        while !packing.is_finished() {
            let cutoff = Timestamp::now() - self.after;
            let packed = self
                .time_share
                .run(packing.step(&self.store, cutoff))
                .await?;
            counter!("fanfare_like_edges_packed_total").increment(packed as u64);
            if let Some(last) = packing
                .done_through()
                .filter(|&last| pass.after.as_ref() != Some(last))
            {
                pass.after = Some(last.clone());
                self.store.save_pass(side, shard, &pass).await?;
            }
        }
        pass.after = None;
        self.store.save_pass(side, shard, &pass).await?;
        counter!("fanfare_like_packing_passes_total").increment(1);
        Ok(())
    }
}
