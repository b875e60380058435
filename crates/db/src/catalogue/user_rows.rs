//! One user's rows in a table: how they are found, what an export shows and what an erasure does.

use fanfare_model::{Shard, UserId};
use futures::stream::{self, BoxStream, StreamExt};

use super::export::Export;
use crate::sql::list;
use crate::{Cluster, Executor, Pool, Result, Sql, is_on_shards, sql};

const VALUES_AT_ONCE: usize = 1000;

#[derive(Clone, Copy)]
pub struct UserRows {
    /// The column that holds the user's id.
    pub column: &'static str,
    pub lookup: Lookup,
    pub export: &'static [Export],
    pub erasure: Erasure,
}

/// Where a user's rows are, and how to reach them without reading everyone's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Lookup {
    /// They are on the user's shard, and an index begins with the user.
    ByUser,
    /// They are on the user's shard, and the key is `shard` and then the user.
    ByKey,
    /// They are on the user's shard. The key is this column, which has few values, then `shard`
    /// and the user. Such a table spares a mass send the cost of an index by user.
    UnderEach(&'static str),
    /// They are on the shard of the user in this other column. An index begins with the user.
    OnShardOf(&'static str),
    /// They are on the control server, and an index begins with the user.
    InControl,
    /// Only the feature's own code can find them.
    ByFeature,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Erasure {
    Deletes,
    /// The erasure has a stage of its own for them. The sentence says what that does.
    OwnStage(&'static str),
    /// The sentence says why they stay.
    Keeps(&'static str),
}

/// Some of a user's rows on one server.
pub struct Found {
    pub pool: Pool,
    /// A table's name and a `WHERE` clause.
    pub rows: Sql,
}

impl UserRows {
    /// Together these cover all of an inbox user's rows in the table of that name.
    pub fn find(
        &self,
        table: Sql,
        cluster: &Cluster,
        user: UserId,
    ) -> BoxStream<'static, Result<Found>> {
        let (column, home) = (Sql::script(self.column), cluster.shard(user.shard()));
        let rows = sql!("{table} WHERE {column} = {user}", table, column, user);
        let on_shard = sql!("{rows} AND shard = {shard}", rows, shard = user.shard());
        let on = |pool: &Pool, rows| {
            Ok(Found {
                pool: pool.clone(),
                rows,
            })
        };
        match self.lookup {
            Lookup::ByFeature => stream::empty().boxed(),
            Lookup::ByUser => stream::iter([on(home, rows)]).boxed(),
            Lookup::ByKey => stream::iter([on(home, on_shard)]).boxed(),
            Lookup::InControl => stream::iter([on(cluster.control(), rows)]).boxed(),
            Lookup::OnShardOf(other) => {
                let servers = cluster.by_server(Shard::inboxes(), |shard| *shard);
                let found = servers.into_iter().map(|(pool, shards)| {
                    let rows = sql!(
                        "{rows} AND {is_here}",
                        rows,
                        is_here = is_on_shards(Sql::script(other), &shards),
                    );
                    on(&pool, rows)
                });
                stream::iter(Vec::from_iter(found)).boxed()
            }
            Lookup::UnderEach(first) => {
                under_each(home.clone(), table, Sql::script(first), on_shard)
            }
        }
    }
}

/// Narrows `rows` to one batch after another of the values that the column `first` has.
fn under_each(pool: Pool, table: Sql, first: Sql, rows: Sql) -> BoxStream<'static, Result<Found>> {
    let batches = stream::try_unfold(Vec::new(), move |after: Vec<u8>| {
        // MySQL answers this with one dive into the key for each value.
        let next = sql!(
            "SELECT {first} FROM {table} WHERE {first} > {after}
             GROUP BY {first} ORDER BY {first} LIMIT {VALUES_AT_ONCE}",
            first,
            table,
            after,
            VALUES_AT_ONCE,
        );
        let (pool, first, rows) = (pool.clone(), first.clone(), rows.clone());
        async move {
            let mut values: Vec<Vec<u8>> = pool.all(next).await?;
            let rows = sql!(
                "{rows} AND {first} IN ({values})",
                rows,
                first,
                values = list(&values)
            );
            Ok(values.pop().map(|last| (Found { pool, rows }, last)))
        }
    });
    batches.boxed()
}
