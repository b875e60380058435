//! The pools of one kind of work: for the control tables, for each server and for each shard.

use std::collections::BTreeMap;
use std::sync::Arc;

use fanfare_model::Shard;
use fanfare_runtime::CancellationToken;
use futures::future::BoxFuture;
use itertools::Itertools;

use crate::connections::{Connections, Patience};
use crate::map::{CONTROL, MAX_SHARDS, Route, ShardMap};
use crate::pool::Lane;
use crate::{Executor, Pool, Result, Sql, retry};

#[derive(Clone)]
pub struct Cluster {
    lane: Arc<Lane>,
    patience: Patience,
    servers: Arc<[Pool]>,
    shards: Arc<[Pool]>,
}

impl ShardMap {
    /// Up to `size` connections to each server, opened as they are needed.
    ///
    /// Work that must not wait for other work gets pools of its own.
    pub fn pools(&self, name: &'static str, size: u16) -> Cluster {
        let connections = |lookout| Connections::new(lookout, name, size.into());
        let lane = Arc::new(Lane {
            map: self.clone(),
            servers: self.lookouts().map(connections).collect(),
        });
        Cluster::new(lane, Patience::Usual)
    }
}

impl Cluster {
    fn new(lane: Arc<Lane>, patience: Patience) -> Self {
        let server = |number| Pool::new(&lane, Route::Server(number), patience);
        let shard = |number| Pool::new(&lane, Route::Shards([Shard(number)].into()), patience);
        Self {
            servers: (0..lane.servers.len()).map(server).collect(),
            shards: (0..MAX_SHARDS).map(shard).collect(),
            lane,
            patience,
        }
    }

    /// The same connections, where every pool is [impatient](Pool::impatient).
    pub fn impatient(&self) -> Self {
        Self::new(self.lane.clone(), Patience::None)
    }

    pub fn map(&self) -> &ShardMap {
        &self.lane.map
    }

    pub fn control(&self) -> &Pool {
        self.server(CONTROL)
    }

    pub fn shard(&self, shard: Shard) -> &Pool {
        &self.shards[shard.index()]
    }

    /// For a server's own tables. It does not check which shards are there.
    pub fn server(&self, number: usize) -> &Pool {
        &self.servers[number]
    }

    /// The control server, and then those that hold any shard now.
    pub fn servers(&self) -> Vec<&Pool> {
        let in_use = self.map().layout().servers().into_iter();
        in_use.map(|number| self.server(number)).collect()
    }

    /// The number of the server that holds it now.
    pub fn server_of(&self, shard: Shard) -> usize {
        self.map().layout().home(shard).server
    }

    /// These shards, by the number of the server that holds them now.
    pub fn holders(&self, shards: impl IntoIterator<Item = Shard>) -> BTreeMap<usize, Vec<Shard>> {
        let layout = self.map().layout();
        let shards = shards.into_iter();
        BTreeMap::from_iter(shards.into_group_map_by(|&shard| layout.home(shard).server))
    }

    /// Splits `items` into groups that can share a statement, keeping their order.
    ///
    /// Each server has one group, and a second for shards that are about to leave it.
    pub fn by_server<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        shard_of: impl Fn(&T) -> Shard,
    ) -> Vec<(Pool, Vec<T>)> {
        let layout = self.map().layout();
        let mut groups = BTreeMap::<_, Vec<T>>::new();
        for item in items {
            let home = layout.home(shard_of(&item));
            groups.entry(home).or_default().push(item);
        }
        let with_pool = |items: Vec<T>| {
            let shards = items.iter().map(&shard_of).sorted_unstable().dedup();
            let route = Route::Shards(shards.collect());
            (Pool::new(&self.lane, route, self.patience), items)
        };
        groups.into_values().map(with_pool).collect()
    }

    /// Runs a statement, with retries, on each server's share of `items`. Counts the changed rows.
    pub async fn execute_by_server<T>(
        &self,
        items: Vec<T>,
        shard_of: impl Fn(&T) -> Shard,
        statement: impl Fn(Vec<T>) -> Sql,
    ) -> Result<u64> {
        let mut changed = 0;
        for (pool, items) in self.by_server(items, shard_of) {
            let statement = statement(items);
            changed += retry(|| pool.execute(statement.clone())).await?;
        }
        Ok(changed)
    }

    /// For tasks that are set up for each server. Runs `work` until `stop`, and whenever the map
    /// changes, tells it to stop and runs it again.
    pub fn for_each_layout<'a, F: Future<Output = anyhow::Result<()>> + Send + 'a>(
        &'a self,
        stop: CancellationToken,
        mut work: impl FnMut(CancellationToken) -> F + Send + 'a,
    ) -> BoxFuture<'a, anyhow::Result<()>> {
        Box::pin(async move {
            while !stop.is_cancelled() {
                let (changed, term) = (self.map().next_change(), stop.child_token());
                let end_of_term = async {
                    term.run_until_cancelled(changed).await;
                    term.cancel();
                    Ok(())
                };
                tokio::try_join!(work(term.clone()), end_of_term)?;
            }
            Ok(())
        })
    }
}
