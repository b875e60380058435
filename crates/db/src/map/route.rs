//! Finding the server for a statement, and the gates that it has to pass there.

use std::sync::Arc;

use fanfare_model::Shard;
use itertools::Itertools;

use super::following::ShardMap;
use super::gates::{self, Check, Gate};
use super::layout::Layout;
use super::settings::CONTROL;
use crate::sql::Table;
use crate::{Error, Result, Sql};

#[derive(Clone)]
pub enum Route {
    /// To this server, through no gate.
    Server(usize),
    /// To this server, through the gates of all its shards.
    WatchedServer(usize),
    /// To the server of these shards, which are sorted.
    Shards(Arc<[Shard]>),
}

pub struct Destination {
    pub server: usize,
    gates: Vec<Gate>,
    layout: Arc<Layout>,
}

impl Route {
    pub fn has(&self, shard: Shard) -> bool {
        matches!(self, Self::Shards(shards) if shards.binary_search(&shard).is_ok())
    }

    /// Refuses a statement that names another shard's table, whose gate it would not pass.
    pub fn admit(&self, sql: &Sql) -> Result<()> {
        let is_foreign = |table: &Table| !self.has(table.shard);
        if matches!(self, Self::Shards(_)) && sql.tables.iter().any(is_foreign) {
            return Err(Error::Corrupt("a statement strays to another shard"));
        }
        Ok(())
    }

    pub fn server(&self, layout: &Layout) -> usize {
        match self {
            Self::Server(server) | Self::WatchedServer(server) => *server,
            Self::Shards(shards) => {
                (shards.first()).map_or(CONTROL, |&shard| layout.home(shard).server)
            }
        }
    }

    /// Waits while a shard is fenced. Fails for shards that have been parted since they were grouped.
    pub async fn resolve(&self, map: &ShardMap) -> Result<Destination> {
        loop {
            let layout = map.layout();
            let server = self.server(&layout);
            let gates = match self {
                Self::Server(_) => Vec::new(),
                Self::WatchedServer(_) => layout.gates_of(server),
                Self::Shards(shards) => {
                    let homes = shards.iter().map(|&shard| layout.home(shard));
                    let homes = homes.dedup().sorted_unstable().dedup().collect_vec();
                    if homes.iter().any(|home| home.server != server) {
                        return Err(Error::Moving);
                    } else if homes.iter().any(|home| home.is_fenced) {
                        map.await_change(&layout, server).await?;
                        continue;
                    }
                    homes.into_iter().map(|home| home.gate).collect()
                }
            };
            return Ok(Destination {
                server,
                gates,
                layout,
            });
        }
    }
}

impl Destination {
    pub fn has_gates(&self) -> bool {
        !self.gates.is_empty()
    }

    pub(crate) fn check(&self, how: Check) -> Sql {
        gates::check(&self.gates, how)
    }

    /// For when one of its gates was closed. Returns once the map has changed.
    pub async fn await_news(&self, map: &ShardMap) -> Result<()> {
        map.await_change(&self.layout, self.server).await
    }
}
