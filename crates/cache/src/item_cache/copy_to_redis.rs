//! Copying the log into Redis.
//!
//! The lease to do so is held in Redis itself, so it passes to a replica that can reach it.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::bail;
use bytes::Bytes;
use fanfare_db::Column;
use itertools::Itertools;
use tracing::info;

use super::freshness::CopiedUpTo;
use super::server::Server;
use crate::buckets::Class;
use crate::redis::Script;
use crate::{Key, RedisError};

const TERM: Duration = Duration::from_secs(1);
const BUCKETS_AT_ONCE: usize = 1024;
const ATTEMPTS: usize = 16;

/// Takes or renews the lease if given a term, lets its owner record how far it has copied, and
/// returns both, with the era.
static RENEW_LEASE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local key, caller, term, moved = KEYS[1], ARGV[1], tonumber(ARGV[2]), ARGV[3]
        local time = redis.call('TIME')
        local now = time[1] * 1000 + math.floor(time[2] / 1000)
        local owner, ends, copied, era = unpack(redis.call('HMGET', key, 'owner', 'ends', 'mark', 'era'))
        if owner == caller and moved ~= '' then copied = moved end
        if term > 0 and (owner == caller or (tonumber(ends) or 0) < now) then
            owner = caller
            redis.call('HSET', key, 'owner', owner, 'ends', now + term, 'mark', copied or '')
            redis.call('EXPIRE', key, 86400)
        end
        return {owner or '', copied or '', era or ''}",
    )
});

#[derive(PartialEq, Eq)]
struct CopyLease {
    is_ours: bool,
    copied: Option<CopiedUpTo>,
}

type ByBucket = HashMap<usize, Vec<(Key, Vec<u8>)>>;

impl Server {
    /// Looks at how far Redis has come, and brings it up to date if this replica has the lease.
    pub async fn copy_to_redis(&self) -> anyhow::Result<()> {
        let outcome = self.copy_while_ours().await;
        let freshness = self.freshness.read();
        self.backlog.set(freshness.backlog() as f64);
        self.redis_used
            .set(u8::from(freshness.epoch(Instant::now()).is_some()));
        // The client reports an outage once, which is enough.
        outcome.or_else(|error| error.downcast::<RedisError>().map(drop))
    }

    async fn copy_while_ours(&self) -> anyhow::Result<()> {
        let mut lease = self.renew_lease(None).await?;
        while lease.is_ours {
            let Some(copied) = lease.copied else {
                return self.begin_epoch().await;
            };
            if copied.position == self.freshness.read().position() {
                break;
            }
            let Some(news) = self.log.after(&self.pool, copied.position).await? else {
                return self.begin_epoch().await;
            };
            let changes = news.changes.into_iter();
            self.store(
                copied,
                changes.into_group_map_by(|(key, _)| self.buckets.index(key)),
            )
            .await?;
            lease = self
                .renew_lease(Some(CopiedUpTo {
                    position: news.end,
                    ..copied
                }))
                .await?;
            if !news.more {
                break;
            }
        }
        Ok(())
    }

    async fn begin_epoch(&self) -> anyhow::Result<()> {
        info!(
            server = self.pool.address(),
            "Redis has no place in the change log: starting empty"
        );
        let (_, position) = self.log.head(&self.pool).await?;
        self.renew_lease(Some(CopiedUpTo {
            epoch: rand::random(),
            position,
        }))
        .await?;
        Ok(())
    }

    async fn store(&self, copied: CopiedUpTo, changes: ByBucket) -> anyhow::Result<()> {
        'chunks: for chunk in changes
            .keys()
            .copied()
            .collect_vec()
            .chunks(BUCKETS_AT_ONCE)
        {
            let mut pending = chunk.to_vec();
            for _ in 0..ATTEMPTS {
                let buckets = self.buckets.read(copied.epoch, &pending).await?;
                // Checked between the read and the swap: whatever a successor writes comes after
                // the read, and so makes the swap fail.
                if self.renew_lease(None).await?
                    != (CopyLease {
                        is_ours: true,
                        copied: Some(copied),
                    })
                {
                    bail!("another replica has taken over writing to Redis");
                }
                let drafts = buckets.into_iter().map(|bucket| {
                    let changes = &changes[&bucket.index()];
                    let mut draft = self.buckets.draft(bucket);
                    changes
                        .iter()
                        .for_each(|(key, value)| draft.put(Class::Written, key, value));
                    draft
                });
                pending = self.buckets.swap(&drafts.collect_vec()).await?;
                if pending.is_empty() {
                    continue 'chunks;
                }
            }
            bail!("refills keep getting to a bucket first");
        }
        Ok(())
    }

    async fn renew_lease(&self, moved: Option<CopiedUpTo>) -> Result<CopyLease, RedisError> {
        let asked = Instant::now();
        // A replica that cannot read the log leaves the lease to one that can.
        let term = if self.freshness.read().is_current(asked) {
            TERM.as_millis()
        } else {
            0
        };
        let caller = self.owner.to_string();
        let moved = moved
            .map(|cursor| format!("{} {}", cursor.epoch, cursor.position))
            .unwrap_or_default();
        let args = [caller.clone(), term.to_string(), moved].map(Bytes::from);
        let key = self.mark_key();
        let reply = self
            .buckets
            .redis
            .run(&RENEW_LEASE, vec![key], args.into())
            .await?;
        let [owner, copied, era] = reply.try_into().map_err(|_| RedisError)?;

        let copied = parse_copied(&copied);
        self.reloads.set_era(u32::parse(&era).unwrap_or(0));
        let history = self.buckets.redis.history();
        let has_failed_over = self.redis_history.swap(history, Relaxed) != history;
        if self.freshness.write().observe(copied, asked) || has_failed_over {
            // Memory may have been filled from the older values.
            self.memory.clear();
        }
        Ok(CopyLease {
            is_ours: term > 0 && owner == caller,
            copied,
        })
    }
}

fn parse_copied(text: &[u8]) -> Option<CopiedUpTo> {
    let (epoch, position) = str::from_utf8(text).ok()?.split_once(' ')?;
    Some(CopiedUpTo {
        epoch: epoch.parse().ok()?,
        position: position.parse().ok()?,
    })
}
