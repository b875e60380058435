//! Likes and unlikes as users make them: many requests to a transaction.

use std::sync::Arc;

use fanfare_db::{PerGroup, Pool, Result, SharedWork};
use fanfare_http::Problem;
use fanfare_like_store::{Act, Item, ItemDeleted, Outcome, Pair, Store};
use fanfare_model::engagement::Reaction;

use crate::damage;
use crate::pipeline::Pipeline;
use crate::status::Status;

/// For each server, so that one that is away cannot take up all of `--max-requests`.
const MAX_WAITING: usize = 1024;

/// Only a like can be refused.
type Answer = Result<Outcome, ItemDeleted>;
type Queue = SharedWork<(Pair, Act), Result<Answer>>;

pub struct Writer {
    store: Store,
    /// For what is rare, and should not take a turn from a batch.
    bulk: Store,
    servers: PerGroup<Queue>,
}

impl Writer {
    pub fn new(store: Store, pipeline: &Pipeline, status: &Arc<Status>) -> Self {
        let (own_store, own_pipeline, status) = (store.clone(), pipeline.clone(), status.clone());
        let queue = move |server: Pool| {
            let shards = own_store.shards.clone();
            let needs = move |(pair, _): &(Pair, Act), shard| shards.of(pair.user.0) == shard;
            let committer = Committer {
                store: own_store.clone(),
                server: server.impatient(),
                pipeline: own_pipeline.clone(),
                status: status.clone(),
            };
            SharedWork::new(MAX_WAITING, MAX_WAITING, needs, move |acts| {
                committer.clone().run(acts)
            })
        };
        Self {
            servers: PerGroup::new(store.shards.cluster(), store.shards.count(), queue),
            bulk: pipeline.store.clone(),
            store,
        }
    }

    /// Returns the reaction that the like has and whether anything changed, once that is durable.
    pub async fn like(
        &self,
        pair: Pair,
        reaction: Option<Reaction>,
    ) -> fanfare_http::Result<(Reaction, bool)> {
        let mut outcome = self.act(pair.clone(), Act::Like(reaction)).await?;
        // The like that was already there may be one that its item's erasure has yet to reach.
        if let Outcome {
            kept: Some(kept),
            state: Some(edge),
            ..
        } = outcome
        {
            let total = self
                .bulk
                .totals([pair.item_key()].into())
                .await?
                .into_values()
                .next();
            if total.is_some_and(|total| kept.version <= total.erased_through) {
                self.act(
                    pair.clone(),
                    Act::Erase {
                        through: edge.version,
                    },
                )
                .await?;
                outcome = self.act(pair, Act::Like(reaction)).await?;
            }
        }
        Ok((
            outcome
                .state
                .map(|state| state.reaction)
                .unwrap_or_default(),
            outcome.cause.is_some(),
        ))
    }

    pub async fn unlike(&self, pair: Pair) -> fanfare_http::Result<bool> {
        Ok(self.act(pair, Act::Unlike).await?.cause.is_some())
    }

    async fn act(&self, pair: Pair, act: Act) -> fanfare_http::Result<Outcome> {
        let server = self.servers.of(self.store.shards.of(pair.user.0));
        let answer = server.submit((pair.clone(), act)).await??;
        answer.map_err(|ItemDeleted| item_deleted(&pair.item_key()))
    }
}

pub fn item_deleted((id, kind): &Item) -> Problem {
    Problem::conflict("item_deleted", format_args!("{kind}:{id} has been deleted"))
}

#[derive(Clone)]
struct Committer {
    store: Store,
    server: Pool,
    pipeline: Pipeline,
    status: Arc<Status>,
}

impl Committer {
    async fn run(self, acts: Vec<(Pair, Act)>) -> Result<Vec<Result<Answer>>> {
        let mut all = Vec::new();
        for (acts, outcomes) in damage::around(&acts, |acts| self.commit(acts)).await? {
            match outcomes {
                Ok(outcomes) => all.extend(outcomes.into_iter().map(Ok)),
                Err(error) => all.extend(acts.iter().map(|_| Err(error.clone()))),
            }
        }
        Ok(all)
    }

    async fn commit(&self, acts: &[(Pair, Act)]) -> Result<Vec<Answer>> {
        let written = self.store.act(&self.server, acts).await?;
        self.pipeline.wake();
        let outcomes = written.outcomes.clone();
        self.status.follow(written);
        Ok(outcomes)
    }
}
