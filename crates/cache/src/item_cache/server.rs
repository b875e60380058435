//! The caches of one MySQL server, and the way of a read through them.

use std::collections::HashMap;
use std::sync::atomic::AtomicU32;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use fanfare_db::{Pool, Result};
use fanfare_model::{ItemId, Shard, scramble};
use fanfare_runtime::Polling;
use itertools::Itertools;
use metrics::{Counter, Gauge, counter, gauge};
use parking_lot::RwLock;

use super::freshness::Freshness;
use super::reloads::Reloads;
use crate::buckets::{Bucket, Buckets, Class, Epoch};
use crate::memory::{FillTicket, Memory};
use crate::redis::Script;
use crate::shared_queries::SharedQueries;
use crate::{Budget, ChangeLog, Key, Redis, RedisError};

/// Large enough to share a key's cost between dozens of items, and small enough to fetch for one.
const BUCKET_BYTES: usize = 2048;
const LARGEST_IN_MEMORY: usize = 128;
const MAX_BACKLOG: f64 = 200_000.0;
const MIN_BACKLOG: usize = 20_000;
const TICK: Duration = Duration::from_millis(50);
/// While nothing is read or written. Two of these fit into the time for which a look is good.
const TICK_WHILE_IDLE: Duration = Duration::from_millis(300);

static ABANDON: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "redis.call('DEL', KEYS[1])
        redis.call('HSET', KEYS[1], 'era', ARGV[1])
        redis.call('EXPIRE', KEYS[1], 86400)
        return {}",
    )
});

#[derive(Debug, Clone, Copy)]
pub struct Sizes {
    pub memory: ByteSize,
    pub redis_written: ByteSize,
    pub redis_only_read: ByteSize,
}

/// What the caches of all servers are made from.
pub struct Settings {
    pub log: ChangeLog,
    pub redis: Redis,
    /// Each server gets a share of these, by how many shards it holds.
    pub sizes: Sizes,
    pub shard_count: u16,
    pub budget: Budget,
}

pub struct Server {
    pub log: ChangeLog,
    pub pool: Pool,
    pub shards: Vec<Shard>,
    /// Of its log.
    origin: u64,
    pub reloads: Reloads,
    /// As it was at the last look at Redis.
    pub redis_history: AtomicU32,
    pub freshness: RwLock<Freshness>,
    pub polling: Polling,
    pub memory: Arc<Memory>,
    pub buckets: Arc<Buckets>,
    /// Names this replica when it is the one that writes to Redis.
    pub owner: u64,
    pub backlog: Gauge,
    pub redis_used: Gauge,
    shared_queries: SharedQueries<(Key, FillTicket), Vec<u8>>,
    /// Items answered by memory, by Redis and by MySQL.
    answered: [Counter; 3],
}

/// An item that is still to be found.
#[derive(Clone)]
struct Miss {
    place: usize,
    key: Key,
    ticket: FillTicket,
    /// Its bucket in Redis, as it was before MySQL was asked.
    bucket: Option<Bucket>,
}

impl Settings {
    fn share_of(&self, shards: &[Shard]) -> f64 {
        shards.len() as f64 / f64::from(self.shard_count)
    }
}

fn part(size: ByteSize, share: f64) -> u64 {
    (size.as_u64() as f64 * share) as u64
}

impl Server {
    pub async fn open(pool: Pool, shards: &[Shard], settings: &Settings) -> Result<Self> {
        let asked = Instant::now();
        let (origin, position) = settings.log.head(&pool).await?;
        let share = settings.share_of(shards);
        let backlog = MIN_BACKLOG.max((MAX_BACKLOG * share) as usize);
        let memory = Memory::new(part(settings.sizes.memory, share), LARGEST_IN_MEMORY);
        let freshness = Freshness::new(position, asked, backlog);
        Ok(Self::new(
            pool,
            shards,
            origin,
            freshness,
            memory.into(),
            settings,
        ))
    }

    /// For when other shards have left. Memory goes on, and Redis starts empty under other keys.
    pub async fn keeping_only(&self, shards: &[Shard], settings: &Settings) -> Self {
        // No one will keep the old keys true, and a replica that is cut off must not go on reading them.
        _ = self.abandon_redis(self.reloads.era()).await;
        let (pool, memory) = (self.pool.clone(), self.memory.clone());
        let freshness = self.freshness.read().without_redis();
        Self::new(pool, shards, self.origin, freshness, memory, settings)
    }

    fn new(
        pool: Pool,
        shards: &[Shard],
        origin: u64,
        freshness: Freshness,
        memory: Arc<Memory>,
        settings: &Settings,
    ) -> Self {
        let Settings {
            log,
            redis,
            sizes,
            budget,
            ..
        } = settings;
        let cache = log.name();
        // A clone of a server has its origin, but never its shards.
        let identity = shards
            .iter()
            .fold(origin, |hash, shard| scramble(hash ^ u64::from(shard.0)));
        let in_redis = [sizes.redis_written, sizes.redis_only_read]
            .map(|size| part(size, settings.share_of(shards)));
        // Every byte of a key's name is paid for by its items.
        let initial = cache.get(..1).unwrap_or_default();
        Self {
            log: *log,
            shards: shards.to_vec(),
            origin,
            reloads: Reloads::default(),
            redis_history: redis.history().into(),
            freshness: freshness.into(),
            memory,
            buckets: Arc::new(Buckets::new(
                redis,
                initial,
                identity,
                in_redis,
                BUCKET_BYTES,
            )),
            owner: rand::random(),
            polling: Polling::new(TICK, TICK_WHILE_IDLE),
            backlog: gauge!("fanfare_cache_backlog_items", "cache" => cache, "server" => pool.address()),
            redis_used: gauge!("fanfare_cache_uses_redis", "cache" => cache, "server" => pool.address()),
            shared_queries: SharedQueries::new(cache, budget),
            answered: ["memory", "redis", "mysql"].map(
                |tier| counter!("fanfare_cache_reads_total", "cache" => cache, "tier" => tier),
            ),
            pool,
        }
    }

    /// Has the next copier begin an epoch, which empties these buckets.
    pub async fn abandon_redis(&self, era: u32) -> Result<(), RedisError> {
        let (keys, era) = (vec![self.mark_key()], vec![era.to_string().into()]);
        self.buckets.redis.run(&ABANDON, keys, era).await.map(drop)
    }

    /// Where Redis has the copier's lease, and how far it has copied.
    pub fn mark_key(&self) -> String {
        format!("{}mark", self.buckets.name)
    }

    pub async fn read<F>(
        &self,
        keys: Vec<Key>,
        load: impl Fn(Vec<ItemId>) -> F,
    ) -> Result<Vec<Vec<u8>>>
    where
        F: Future<Output = Result<HashMap<ItemId, Vec<u8>>>> + Send + 'static,
    {
        self.polling.note_activity();
        let asked = keys.len();
        let mut values = vec![Vec::new(); keys.len()];
        let (mut misses, epoch) = self.read_memory(keys, &mut values);
        let past_memory = misses.len();
        if let Some(epoch) = epoch.filter(|_| !misses.is_empty()) {
            self.read_redis(epoch, &mut misses, &mut values).await;
            self.read_memory_again(&mut misses, &mut values);
        }
        if !misses.is_empty() {
            self.read_mysql(&misses, &mut values, load).await?;
        }
        let counts = [
            asked - past_memory,
            past_memory - misses.len(),
            misses.len(),
        ];
        self.answered
            .iter()
            .zip(counts)
            .for_each(|(tier, count)| tier.increment(count as u64));
        Ok(values)
    }

    /// The freshness stays locked throughout, so the tickets, the backlog and the epoch agree.
    fn read_memory(&self, keys: Vec<Key>, values: &mut [Vec<u8>]) -> (Vec<Miss>, Option<Epoch>) {
        let freshness = self.freshness.read();
        let now = Instant::now();
        let current = freshness.is_current(now);
        let epoch = freshness.epoch(now);
        let mut misses = Vec::new();
        for (place, key) in keys.into_iter().enumerate() {
            let (held, ticket) = self.memory.get(&key, now);
            let unpushed = || {
                freshness
                    .unpushed(&key)
                    .filter(|_| current || epoch.is_some())
                    .cloned()
            };
            match held.filter(|_| current).or_else(unpushed) {
                Some(value) => values[place] = value,
                None => misses.push(Miss {
                    place,
                    key,
                    ticket,
                    bucket: None,
                }),
            }
        }
        (misses, epoch)
    }

    async fn read_redis(&self, epoch: Epoch, misses: &mut Vec<Miss>, values: &mut [Vec<u8>]) {
        let indexes = misses
            .iter()
            .map(|miss| self.buckets.index(&miss.key))
            .collect_vec();
        let Ok(buckets) = self.buckets.read(epoch, &indexes).await else {
            return;
        };
        let mut buckets = buckets.into_iter();
        let now = Instant::now();
        misses.retain_mut(|miss| {
            miss.bucket = buckets.next();
            let Some(value) = miss
                .bucket
                .as_ref()
                .and_then(|bucket| bucket.get(&miss.key))
            else {
                return true;
            };
            self.memory.fill(&miss.key, value, miss.ticket, now);
            values[miss.place] = value.to_vec();
            false
        });
    }

    /// Another reader may have loaded an item while this one waited for Redis.
    fn read_memory_again(&self, misses: &mut Vec<Miss>, values: &mut [Vec<u8>]) {
        let now = Instant::now();
        if self.freshness.read().is_current(now) {
            misses.retain(|miss| {
                self.memory
                    .get(&miss.key, now)
                    .0
                    .map(|value| values[miss.place] = value)
                    .is_none()
            });
        }
    }

    async fn read_mysql<F>(
        &self,
        misses: &[Miss],
        values: &mut [Vec<u8>],
        load: impl Fn(Vec<ItemId>) -> F,
    ) -> Result<()>
    where
        F: Future<Output = Result<HashMap<ItemId, Vec<u8>>>> + Send + 'static,
    {
        let refill = |led: &[usize]| {
            let led = led
                .iter()
                .map(|&position| misses[position].clone())
                .collect_vec();
            let rows = load(led.iter().map(|miss| ItemId(miss.key.id)).collect());
            let memory = self.memory.clone();
            let buckets = self.buckets.clone();
            async move {
                let rows = rows.await?;
                let now = Instant::now();
                let value =
                    |miss: &Miss| rows.get(&ItemId(miss.key.id)).cloned().unwrap_or_default();
                let values = led.iter().map(value).collect_vec();
                for (miss, value) in led.iter().zip(&values) {
                    memory.fill(&miss.key, value, miss.ticket, now);
                }
                buckets.offer(led.iter().zip(&values).filter_map(|(miss, value)| {
                    Some((
                        miss.bucket.as_ref()?,
                        Class::OnlyRead,
                        &miss.key,
                        value.as_slice(),
                    ))
                }));
                Ok(values)
            }
        };
        let keys = misses
            .iter()
            .map(|miss| (miss.key.clone(), miss.ticket))
            .collect_vec();
        for (miss, value) in misses
            .iter()
            .zip(self.shared_queries.load(&keys, refill).await?)
        {
            values[miss.place] = value;
        }
        Ok(())
    }
}
