//! Schema versions, for the control tables and for each shard.
//!
//! DDL commits at once, so every [`Step`] of a migration must be safe to run twice. A shard's
//! version is recorded on its own server, and the control version last of all. A shard without
//! a record after that has been mapped to the wrong server, and is refused rather than made anew.

mod step;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{anyhow, bail, ensure};
use fanfare_model::Shard;
use fanfare_runtime::NotReady;
use futures::{StreamExt, TryStreamExt, stream};

use crate::catalogue::Table;
use crate::map::{gates, moves};
use crate::{Cluster, Executor, Pool, Result, Sql, sql};

pub use self::step::Step;

const DDL_TIMEOUT: Duration = Duration::from_hours(24);
const SHARDS_AT_ONCE: usize = 4;
/// Stands for the control tables in `schema_versions.shard`.
const CONTROL: i32 = -1;

/// The tables of one part of Fanfare. Its version is the number of its migrations.
#[derive(Clone, Copy)]
pub struct Schema {
    pub name: &'static str,
    pub shards: u16,
    pub migrations: &'static [Migration],
    /// Every table that the migrations leave.
    pub tables: &'static [Table],
}

/// One version. A released one never changes, and a new one leaves the previous release working.
pub struct Migration {
    /// Runs on the control server.
    pub control: fn() -> Vec<Step>,
    /// Runs on each server that holds a shard.
    pub server: fn() -> Vec<Step>,
    /// Runs for each shard, on its server.
    pub shard: fn(Shard) -> Vec<Step>,
}

impl Schema {
    pub fn version(&self) -> u32 {
        self.migrations.len() as u32
    }

    /// Brings the tables up to date, and returns the version that they had.
    pub async fn migrate(&self, cluster: &Cluster) -> anyhow::Result<u32> {
        ensure!(
            cluster.map().load().await?.unfinished_move().is_none(),
            "a move of shards is unfinished: see `fanfare shards`"
        );
        let control = cluster.control().with_timeout(DDL_TIMEOUT);
        let installed = self.installed_version(cluster).await?;
        let mut servers = Vec::new();
        for (pool, shards) in self.layout(cluster) {
            let versions = self.versions(pool).await?;
            if let Some(lost) = lowest_behind(&shards, &versions, installed) {
                bail!(self.misplaced(lost, pool));
            }
            servers.push((pool.with_timeout(DDL_TIMEOUT), shards, versions));
        }

        for (version, migration) in (1..).zip(self.migrations).skip(installed as usize) {
            control.execute(bookkeeping()).await?;
            Step::run_all((migration.control)(), &control).await?;
            for (pool, shards, versions) in &servers {
                pool.execute(bookkeeping()).await?;
                Step::run_all((migration.server)(), pool).await?;
                let behind = shards
                    .iter()
                    .filter(|shard| version_of(**shard, versions) < version);
                let steps = behind.map(|&shard| {
                    let mut steps = (migration.shard)(shard);
                    steps.push(Step::Repeatable(self.record(shard.0.into(), version)));
                    Step::run_all(steps, pool)
                });
                let steps: Vec<_> = steps.collect();
                stream::iter(steps)
                    .buffer_unordered(SHARDS_AT_ONCE)
                    .try_collect::<Vec<_>>()
                    .await?;
            }
            control.execute(self.record(CONTROL, version)).await?;
        }
        Ok(installed)
    }

    /// Checks that the tables are new enough, and that each shard is where the map says.
    pub async fn verify(&self, cluster: &Cluster) -> Result<(), NotReady> {
        let (name, needed) = (self.name, self.version());
        cluster.map().load().await?;
        let installed = self.installed_version(cluster).await?;
        if installed < needed {
            return Err(NotReady::Refused(anyhow!(
                "the {name} schema is at version {installed} and this release needs {needed}: \
                 run `fanfare migrate`"
            )));
        }
        for (pool, shards) in self.layout(cluster) {
            if let Some(lost) = lowest_behind(&shards, &self.versions(pool).await?, needed) {
                return Err(NotReady::Refused(anyhow!(self.misplaced(lost, pool))));
            }
        }
        Ok(())
    }

    /// Zero before the first migration.
    pub(crate) async fn installed_version(&self, cluster: &Cluster) -> Result<u32> {
        let versions = self.versions(cluster.control()).await?;
        Ok(versions.get(&CONTROL).copied().unwrap_or(0))
    }

    fn layout<'a>(&self, cluster: &'a Cluster) -> Vec<(&'a Pool, Vec<Shard>)> {
        let holders = cluster.holders((0..self.shards).map(Shard)).into_iter();
        holders
            .map(|(server, shards)| (cluster.server(server), shards))
            .collect()
    }

    async fn versions(&self, pool: &Pool) -> Result<HashMap<i32, u32>> {
        let query = sql!(
            "SELECT shard, version FROM schema_versions WHERE name = {name}",
            name = self.name
        );
        match pool.all(query).await {
            Err(error) if error.is_missing_table() => Ok(HashMap::new()),
            rows => Ok(rows?.into_iter().collect()),
        }
    }

    fn record(&self, shard: i32, version: u32) -> Sql {
        sql!(
            "INSERT INTO schema_versions (name, shard, version) VALUES ({name}, {shard}, {version})
             ON DUPLICATE KEY UPDATE version = GREATEST(version, {version})",
            name = self.name,
            shard,
            version,
        )
    }

    fn misplaced(&self, shard: Shard, pool: &Pool) -> String {
        format!(
            "the shard map puts {} shard {shard} on {}, which does not hold its current data: \
             correct --mysql-shards or --mysql-servers",
            self.name,
            pool.address()
        )
    }
}

const BOOKKEEPING: &str = "
    CREATE TABLE IF NOT EXISTS schema_versions (
        name VARBINARY(32) NOT NULL,
        shard SMALLINT NOT NULL,
        version INT UNSIGNED NOT NULL,
        PRIMARY KEY (name, shard)
    ) ENGINE = InnoDB CHARSET = utf8mb4;
    CREATE TABLE IF NOT EXISTS leases (
        name VARBINARY(32) NOT NULL PRIMARY KEY,
        token BIGINT UNSIGNED NOT NULL,
        expires_at DATETIME(3) NOT NULL
    ) ENGINE = InnoDB CHARSET = utf8mb4";

fn bookkeeping() -> Sql {
    Sql::from_iter([
        Sql::script(BOOKKEEPING),
        gates::create_table(),
        moves::create_table(),
    ])
}

fn version_of(shard: Shard, versions: &HashMap<i32, u32>) -> u32 {
    versions.get(&shard.0.into()).copied().unwrap_or(0)
}

fn lowest_behind(shards: &[Shard], versions: &HashMap<i32, u32>, needed: u32) -> Option<Shard> {
    shards
        .iter()
        .copied()
        .find(|&shard| version_of(shard, versions) < needed)
}
