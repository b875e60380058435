//! What a send has to know before it writes. Concurrent sends share a statement for it.

use fanfare_db::{Cluster, PerGroup, Pool, Result};
use fanfare_model::messaging::NewMessage;
use fanfare_model::{Fingerprint, Shard, UserId};
use fanfare_relations::Recipient;
use fanfare_runtime::Batcher;
use fanfare_shard::group_ids;
use moka::sync::Cache;

use crate::claims;
use crate::commits::SERVER_QUEUE;
use crate::copies::Key;

const LOOKUPS_AT_ONCE: usize = 256;
const REMEMBERED_GROUPS: u64 = 50_000;

pub struct Recipients {
    servers: PerGroup<Lookups>,
    /// An id that is a group's stays so.
    groups: Cache<UserId, ()>,
}

struct Lookups {
    recipients: Batcher<(UserId, UserId), Result<Recipient>>,
    groups: Batcher<UserId, Result<bool>>,
    claims: Batcher<Key, Result<Option<Fingerprint>>>,
}

impl Recipients {
    pub fn new(cluster: &Cluster) -> Self {
        let lookups = |pool: Pool| Lookups {
            recipients: Batcher::fallible(SERVER_QUEUE, LOOKUPS_AT_ONCE, {
                let pool = pool.clone();
                move |pairs| Recipient::read_each(pool.clone(), pairs)
            }),
            claims: Batcher::fallible(SERVER_QUEUE, LOOKUPS_AT_ONCE, {
                let pool = pool.clone();
                move |keys| claims::fingerprints(pool.clone(), keys)
            }),
            groups: Batcher::fallible(SERVER_QUEUE, LOOKUPS_AT_ONCE, move |ids| {
                are_groups(pool.clone(), ids)
            }),
        };
        Self {
            servers: PerGroup::new(cluster, Shard::INBOXES, lookups),
            groups: Cache::new(REMEMBERED_GROUPS),
        }
    }

    pub async fn read(&self, user: UserId, sender: UserId) -> Result<Recipient> {
        self.servers
            .of(user.shard())
            .recipients
            .submit((user, sender))
            .await?
    }

    /// Whether the message's key waits in the queue with another body.
    pub async fn is_key_taken(&self, message: &NewMessage) -> Result<bool> {
        if !message.id.is_from_key() {
            return Ok(false);
        }
        let sender = message.content.sender_id;
        let claims = &self.servers.of(sender.shard()).claims;
        let claimed = claims.submit((sender, message.id)).await??;
        Ok(claimed.is_some_and(|claimed| claimed != message.fingerprint))
    }

    pub async fn is_group(&self, id: UserId) -> Result<bool> {
        if !id.may_be_group() || self.groups.contains_key(&id) {
            return Ok(id.may_be_group());
        }
        let is_group = self.servers.of(id.shard()).groups.submit(id).await??;
        if is_group {
            self.groups.insert(id, ());
        }
        Ok(is_group)
    }
}

async fn are_groups(pool: Pool, ids: Vec<UserId>) -> Result<Vec<bool>> {
    let groups = group_ids::on_server(&pool, &ids).await?;
    Ok(ids.iter().map(|id| groups.contains(id)).collect())
}
