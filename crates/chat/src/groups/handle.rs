//! What every call about a group works with.

use std::sync::Arc;
use std::time::Duration;

use fanfare_db::{Cluster, Pool, Result, ShardMap};
use fanfare_model::{Timestamp, UserId};
use fanfare_shard::Previews;

use super::posting::Post;
use crate::commits::SharedCommits;
use crate::fan_out::{Relay, ShardSet};
use crate::recipients::Recipients;
use crate::requests::Requests;

/// Events are dated by the process that accepts them, whose clock may be ahead of this one's.
const CLOCKS_DIFFER_BY: Duration = Duration::from_secs(2);

pub struct Groups {
    pub(super) cluster: Cluster,
    pub(super) posts: SharedCommits<Post>,
    pub(super) relay: Relay,
    pub(super) recipients: Arc<Recipients>,
    pub(super) requests: Requests,
    pub(super) previews: Previews,
}

impl Groups {
    pub(crate) fn new(
        map: &ShardMap,
        connections: u16,
        recipients: Arc<Recipients>,
        requests: Requests,
        previews: Previews,
    ) -> Self {
        let (cluster, hints) = (map.pools("groups", connections), &requests.hints);
        Self {
            posts: SharedCommits::new(&cluster, connections / 6, hints),
            relay: Relay::new(&cluster, connections / 3, hints),
            cluster,
            recipients,
            requests,
            previews,
        }
    }

    /// Whether the id is a group's, or once was.
    pub async fn exists(&self, id: UserId) -> Result<bool> {
        self.recipients.is_group(id).await
    }

    /// Passes on the events that a crash or a shard's trouble has left behind.
    pub async fn sweep(&self) -> Result<()> {
        self.relay.sweep().await
    }

    pub(crate) async fn pass_on_all(&self, source: UserId, needed: ShardSet) -> Result<()> {
        self.relay
            .pass_on((source, Timestamp::now() + CLOCKS_DIFFER_BY), needed)
            .await
    }

    pub(super) fn home(&self, id: UserId) -> &Pool {
        self.cluster.shard(id.shard())
    }
}
