//! Tables that are sharded by a hash of an id, in a number that is fixed at install.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{anyhow, ensure};
use fanfare_model::Shard;
use fanfare_runtime::NotReady;
use futures::future::try_join_all;

use crate::migrate::Schema;
use crate::{Cluster, Executor, FromRow, Pool, Result, Sql, hold_tables, sql};

impl Schema {
    /// Settles the number of shards before the first migration: `wanted`, or else the default.
    pub async fn fix_shards(self, cluster: &Cluster, wanted: Option<u16>) -> anyhow::Result<Self> {
        let fix = sql!(
            "CREATE TABLE IF NOT EXISTS shard_counts (
                name VARBINARY(32) NOT NULL PRIMARY KEY,
                shards SMALLINT UNSIGNED NOT NULL
            ) ENGINE = InnoDB CHARSET = utf8mb4;
            INSERT INTO shard_counts (name, shards) VALUES ({name}, {shards})
            ON DUPLICATE KEY UPDATE name = name;
            SELECT shards FROM shard_counts WHERE name = {name}",
            name = self.name,
            shards = wanted.unwrap_or(self.shards),
        );
        let shards = cluster.control().one(fix).await?;
        ensure!(
            wanted.is_none_or(|wanted| wanted == shards),
            "they were installed with {shards} shards, and that number cannot change"
        );
        Ok(Self { shards, ..self })
    }

    /// With the number of shards that it has in this database, or `None` if it is not there.
    pub async fn installed(self, cluster: &Cluster) -> anyhow::Result<Option<Self>> {
        let (name, known) = (self.name, self.version());
        let version = self.installed_version(cluster).await?;
        if version == 0 {
            return Ok(None);
        }
        ensure!(
            version <= known,
            "the {name} tables are at version {version}, which is too new for this command"
        );
        let shards = self.fixed_shards(cluster).await?.unwrap_or(self.shards);
        Ok(Some(Self { shards, ..self }))
    }

    async fn fixed_shards(self, cluster: &Cluster) -> Result<Option<u16>> {
        let name = self.name;
        let query = sql!("SELECT shards FROM shard_counts WHERE name = {name}", name);
        match cluster.control().optional(query).await {
            Err(error) if error.is_missing_table() => Ok(None),
            count => count,
        }
    }
}

/// One part's shards, with the pools to reach them by.
#[derive(Clone)]
pub struct Shards {
    cluster: Cluster,
    count: u16,
}

impl Shards {
    /// Reads how many shards were installed, and verifies their tables.
    pub async fn open(schema: Schema, cluster: &Cluster) -> Result<Self, NotReady> {
        let name = schema.name;
        let count = schema.fixed_shards(cluster).await?;
        let missing = || anyhow!("the {name} tables do not exist: run `fanfare migrate`");
        let count = count
            .filter(|&count| count > 0)
            .ok_or_else(missing)
            .map_err(NotReady::Refused)?;
        Schema {
            shards: count,
            ..schema
        }
        .verify(cluster)
        .await?;
        Ok(Self {
            cluster: cluster.clone(),
            count,
        })
    }

    /// The same shards through other pools.
    pub fn on(&self, cluster: Cluster) -> Self {
        Self {
            cluster,
            count: self.count,
        }
    }

    /// The same shards through [impatient](Pool::impatient) pools.
    pub fn impatient(&self) -> Self {
        self.on(self.cluster.impatient())
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = Shard> + use<> {
        (0..self.count).map(Shard)
    }

    pub fn count(&self) -> u16 {
        self.count
    }

    pub fn of(&self, id: u64) -> Shard {
        Shard::by_hash(id, self.count)
    }

    /// The number of the server that holds it now.
    pub fn server_of(&self, id: u64) -> usize {
        self.cluster.server_of(self.of(id))
    }

    pub fn pool_of(&self, id: u64) -> &Pool {
        self.cluster.shard(self.of(id))
    }

    /// The servers that hold any shard now, each by its number. These pools are for a server's own tables.
    pub fn servers(&self) -> BTreeMap<usize, &Pool> {
        let holders = self.cluster.holders(self.all()).into_keys();
        holders
            .map(|server| (server, self.cluster.server(server)))
            .collect()
    }

    /// Splits `items` by the server of their id, keeping their order.
    pub fn by_server<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        id: impl Fn(&T) -> u64,
    ) -> Vec<(Pool, Vec<T>)> {
        self.cluster.by_server(items, |item| self.of(id(item)))
    }

    /// Runs a query on each server's share of `items`, on all at once, and gives the rows of them all.
    pub async fn read_by_server<T, Row: FromRow>(
        &self,
        items: impl IntoIterator<Item = T>,
        id: impl Fn(&T) -> u64,
        query: impl Fn(Vec<T>) -> Sql,
    ) -> Result<Vec<Row>> {
        let mut reads = Vec::new();
        for (server, items) in self.by_server(items, id) {
            let query = query(items);
            reads.push(async move { server.all(query).await });
        }
        Ok(try_join_all(reads).await?.into_iter().flatten().collect())
    }

    /// [Holds](crate::hold_tables) the table that each of these ids has on its shard.
    pub fn hold_tables(
        &self,
        ids: impl IntoIterator<Item = u64>,
        table: impl Fn(Shard) -> Sql,
    ) -> Sql {
        let shards = BTreeSet::from_iter(ids.into_iter().map(|id| self.of(id)));
        hold_tables(shards.into_iter().map(table))
    }

    /// A statement for each shard that has any of `rows`, in the order of the shards.
    pub fn each<T>(
        &self,
        rows: impl IntoIterator<Item = (u64, T)>,
        statement: impl Fn(Shard, Vec<T>) -> Sql,
    ) -> impl Iterator<Item = Sql> {
        let mut groups = BTreeMap::<Shard, Vec<T>>::new();
        for (id, row) in rows {
            groups.entry(self.of(id)).or_default().push(row);
        }
        groups
            .into_iter()
            .map(move |(shard, rows)| statement(shard, rows))
    }
}
