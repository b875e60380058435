//! The handle that the other files give their methods to.

use fanfare_cache::Scope;
use fanfare_model::Shard;
use fanfare_model::engagement::Name;

/// The like tables, with the pools to reach them by.
#[derive(Clone)]
pub struct Store {
    pub shards: fanfare_db::Shards,
}

impl Store {
    pub fn control(&self) -> &fanfare_db::Pool {
        self.shards.cluster().control()
    }

    /// Each server, with the shards that it holds now.
    pub fn shards_by_server(&self) -> Vec<(fanfare_db::Pool, Vec<Shard>)> {
        self.shards
            .cluster()
            .by_server(self.shards.all(), |shard| *shard)
    }
}

/// What tells a type's ids from another's in the caches.
pub fn scope(kind: &Name) -> Scope {
    kind.as_str().bytes().chain([0]).collect()
}
