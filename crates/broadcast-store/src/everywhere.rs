//! Reading rows that are kept for each shard from all the servers at once.

use std::time::Duration;

use fanfare_db::{Cluster, Executor, FromRow, Pool, Result, Sql};
use fanfare_model::Shard;
use futures::future::{join_all, try_join_all};
use tokio::time::timeout;

const SERVER_PATIENCE: Duration = Duration::from_secs(2);

pub async fn all<T: FromRow>(
    cluster: &Cluster,
    query: Sql,
    shard_of: fn(&T) -> Shard,
) -> Result<Vec<T>> {
    Ok(try_join_all(per_server(cluster, query, shard_of))
        .await?
        .into_iter()
        .flatten()
        .collect())
}

/// The rows of the servers that answered promptly.
pub struct Reachable<T> {
    pub rows: Vec<T>,
    /// A server is left out.
    pub is_partial: bool,
}

pub async fn reachable<T: FromRow>(
    cluster: &Cluster,
    query: Sql,
    shard_of: fn(&T) -> Shard,
) -> Reachable<T> {
    let reads = per_server(cluster, query, shard_of)
        .into_iter()
        .map(|read| timeout(SERVER_PATIENCE, read));
    let mut reachable = Reachable {
        rows: Vec::new(),
        is_partial: false,
    };
    for answer in join_all(reads).await {
        match answer {
            Ok(Ok(rows)) => reachable.rows.extend(rows),
            _ => reachable.is_partial = true,
        }
    }
    reachable
}

fn per_server<T: FromRow>(
    cluster: &Cluster,
    query: Sql,
    shard_of: fn(&T) -> Shard,
) -> Vec<impl Future<Output = Result<Vec<T>>> + use<T>> {
    let read = |(pool, shards): (Pool, Vec<Shard>)| {
        let query = query.clone();
        async move {
            let mut rows = pool.all(query).await?;
            // A shard that has moved may have left rows behind.
            rows.retain(|row| shards.contains(&shard_of(row)));
            Ok(rows)
        }
    };
    cluster
        .by_server(Shard::inboxes(), |shard| *shard)
        .into_iter()
        .map(read)
        .collect()
}
