//! Increments over HTTP: straight to MySQL, many requests to a transaction.

use fanfare_counter_store::{Change, Claim, Outcome, Store, Write};
use fanfare_db::{PerGroup, Pool, Result, Shards, SharedWork};
use fanfare_model::Fingerprint;
use futures::future::join_all;

/// For each server, so that one that is away cannot take up all of `--max-requests`.
const MAX_WAITING: usize = 1024;
const MAX_REQUESTS: usize = 256;
const MAX_CHANGES: usize = 4096;

pub struct Requests {
    shards: Shards,
    servers: PerGroup<SharedWork<Write, Result<Outcome>>>,
}

impl Requests {
    pub fn new(store: Store) -> Self {
        let shards = store.shards.clone();
        let queue = move |server: Pool| {
            let (store, server) = (store.clone(), server.impatient());
            let shards = store.shards.clone();
            let needs = move |write: &Write, shard| {
                write
                    .changes
                    .iter()
                    .any(|change| shards.of(change.item.0) == shard)
            };
            let run = move |writes| commit(store.clone(), server.clone(), writes);
            SharedWork::new(MAX_WAITING, MAX_REQUESTS, needs, run)
        };
        Self {
            servers: PerGroup::new(shards.cluster(), shards.count(), queue),
            shards,
        }
    }

    /// Applies one request. `key` is the digest of its idempotency key, and that of its body.
    pub async fn apply(
        &self,
        changes: Vec<Change>,
        key: Option<(Fingerprint, Fingerprint)>,
    ) -> Result<Outcome> {
        // Another body may touch other servers, so the key has a home that decides between them.
        let home = key.map(|(digest, _)| self.shards.of(u128::from_le_bytes(digest.0) as u64));
        let parts = changes.into_iter();
        let parts = parts.map(|change| (self.shards.of(change.item.0), Some(change)));
        let parts = parts.chain(home.map(|home| (home, None)));

        let mut rest = Vec::new();
        for (server, parts) in self.servers.split(parts, |&(shard, _)| shard) {
            let (shards, changes): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
            let home = home.filter(|home| shards.contains(home));
            let write = Write {
                changes: changes.into_iter().flatten().collect(),
                claim: key.map(|(digest, fingerprint)| Claim {
                    digest,
                    fingerprint,
                    home,
                }),
                offset: None,
            };
            let submit = async move { server.submit(write).await };
            if home.is_none() {
                rest.push(submit);
            } else if submit.await?? == Outcome::Conflict {
                return Ok(Outcome::Conflict);
            }
        }
        for outcome in join_all(rest).await {
            if outcome?? == Outcome::Conflict {
                return Ok(Outcome::Conflict);
            }
        }
        Ok(Outcome::Applied)
    }
}

/// A failure after the first transaction is not the batch's, because that would be run again.
async fn commit(store: Store, server: Pool, writes: Vec<Write>) -> Result<Vec<Result<Outcome>>> {
    let mut outcomes = Vec::with_capacity(writes.len());
    while let rest @ [_, ..] = &writes[outcomes.len()..] {
        let mut changes = 0;
        let fitting = rest.iter().take_while(|write| {
            changes += write.changes.len();
            changes <= MAX_CHANGES
        });
        match store.write(&server, &rest[..fitting.count().max(1)]).await {
            Ok(applied) => outcomes.extend(applied.into_iter().map(Ok)),
            Err(error) if outcomes.is_empty() => return Err(error),
            Err(error) => outcomes.resize(writes.len(), Err(error)),
        }
    }
    Ok(outcomes)
}
