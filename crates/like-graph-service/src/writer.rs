//! Likes and unlikes as users make them: many requests to a transaction.

use std::collections::BTreeMap;
use std::sync::Arc;

use fanfare_db::{Pool, Result, SharedWork};
use fanfare_like_store::{Act, Outcome, Pair, Store};

use crate::pipeline::Pipeline;
use crate::status::Status;

/// For each server, so that one that is away cannot take up all of `--max-requests`.
const MAX_WAITING: usize = 1024;

type Queue = SharedWork<(Pair, Act), Outcome>;

pub struct Writer {
    store: Store,
    /// For what is rare, and should not take a turn from a batch.
    bulk: Store,
    servers: BTreeMap<usize, Queue>,
}

impl Writer {
    pub fn new(store: Store, pipeline: &Pipeline, status: &Arc<Status>) -> Self {
        let queue = |server: &Pool| {
            let shared = (store.clone(), server.impatient(), pipeline.clone(), status.clone());
            let shards = store.shards.clone();
            let needs = move |(pair, _): &(Pair, Act), shard| shards.of(pair.user.0) == shard;
            SharedWork::new(MAX_WAITING, MAX_WAITING, needs, move |acts: Vec<_>| {
                let (store, server, pipeline, status) = shared.clone();
                async move {
                    let written = store.act(&server, &acts).await?;
                    pipeline.wake();
                    let outcomes = written.outcomes.clone();
                    status.follow(written);
                    Ok(outcomes)
                }
            })
        };
        let servers = store.shards.servers().into_iter().map(|(index, it)| (index, queue(it)));
        Self { servers: servers.collect(), bulk: pipeline.store.clone(), store }
    }

    /// Returns whether anything changed, once that is durable.
    pub async fn like(&self, pair: Pair) -> Result<bool> {
        let Outcome { state: Some(edge), cause: None } = self.act(pair.clone(), Act::Like).await?
        else {
            return Ok(true);
        };
        // The like that is already there may be one that its item's erasure has yet to reach.
        let total = self.bulk.totals([pair.item_key()].into()).await?.into_values().next();
        let through = total.unwrap_or_default().erased_through;
        if edge.version > through {
            return Ok(false);
        }
        self.act(pair.clone(), Act::Erase { through }).await?;
        Ok(self.act(pair, Act::Like).await?.cause.is_some())
    }

    pub async fn unlike(&self, pair: Pair) -> Result<bool> {
        Ok(self.act(pair, Act::Unlike).await?.cause.is_some())
    }

    async fn act(&self, pair: Pair, act: Act) -> Result<Outcome> {
        self.servers[&self.store.shards.server_of(pair.user.0)].submit((pair, act)).await
    }
}
