//! Larger values in Redis and perhaps in memory, each believed only by a reader who asks for its very version.
//!
//! The reader learns the version elsewhere, so no lost or late write to Redis can mislead it.

use std::sync::Arc;
use std::time::Instant;

use bytesize::ByteSize;
use fanfare_db::Result;
use itertools::{Itertools, izip};
use metrics::{Counter, counter};

use crate::buckets::{Bucket, Buckets, Class};
use crate::memory::Memory;
use crate::shared_queries::SharedQueries;
use crate::{Budget, ItemCache, Key, Redis};

/// Rises when a release changes the form of any value, so that releases ignore each other's.
const FORMAT: u64 = 2;

pub struct Snapshots {
    /// It tells when a dump has been loaded.
    versions: ItemCache,
    memory: Option<Memory>,
    buckets: Arc<Buckets>,
    shared_queries: SharedQueries<(Key, u64), Vec<u8>>,
    /// Values from memory, from Redis and from MySQL.
    answered: [Counter; 3],
}

impl Snapshots {
    /// Half of `size` is for values that have changed while cached, and half for those only read.
    ///
    /// `bucket_bytes` is a power of two, and a value must be well under half of it to be kept.
    pub fn new(
        versions: &ItemCache,
        redis: &Redis,
        name: &'static str,
        size: ByteSize,
        bucket_bytes: usize,
        budget: &Budget,
    ) -> Self {
        let sizes = [size.as_u64() / 2; 2];
        Self {
            versions: versions.clone(),
            memory: None,
            buckets: Arc::new(Buckets::new(
                redis,
                &format!("{name}:"),
                0,
                sizes,
                bucket_bytes,
            )),
            shared_queries: SharedQueries::new(name, budget),
            answered: ["memory", "redis", "mysql"]
                .map(|tier| counter!("fanfare_cache_reads_total", "cache" => name, "tier" => tier)),
        }
    }

    /// Also keeps the most read values in this much of the process's memory, unless they have more than
    /// `largest` bytes. The smaller that is, the fewer entries a lookup has to pass.
    pub fn with_memory(self, size: ByteSize, largest: usize) -> Self {
        Self {
            memory: (size.as_u64() > 0).then(|| Memory::new(size.as_u64(), largest)),
            ..self
        }
    }

    /// The value of each key as of its version, or later.
    ///
    /// `load` reads the given ids from MySQL, and returns a value for each, in order.
    pub async fn read<F>(
        &self,
        wanted: &[(Key, u64)],
        load: impl FnOnce(Vec<u64>) -> F,
    ) -> Result<Vec<Vec<u8>>>
    where
        F: Future<Output = Result<Vec<Vec<u8>>>> + Send + 'static,
    {
        let wanted = &*in_era(wanted, self.era());
        let Some(memory) = &self.memory else {
            return self.read_past_memory(wanted, load).await;
        };
        let mut values = Vec::with_capacity(wanted.len());
        let mut misses = Vec::new();
        let now = Instant::now();
        for (place, (key, version)) in wanted.iter().enumerate() {
            let mut value = memory.get(key, now).0.unwrap_or_default();
            if value
                .drain(..value.len().min(size_of_val(version)))
                .ne(stamp(*version))
            {
                misses.push(place);
            }
            values.push(value);
        }
        self.answered[0].increment((wanted.len() - misses.len()) as u64);
        if !misses.is_empty() {
            let missed = misses
                .iter()
                .map(|&place| wanted[place].clone())
                .collect_vec();
            for (place, (key, version), value) in
                izip!(misses, &missed, self.read_past_memory(&missed, load).await?)
            {
                memory.put(key, &[&stamp(*version), &value[..]].concat(), now);
                values[place] = value;
            }
        }
        Ok(values)
    }

    async fn read_past_memory<F>(
        &self,
        wanted: &[(Key, u64)],
        load: impl FnOnce(Vec<u64>) -> F,
    ) -> Result<Vec<Vec<u8>>>
    where
        F: Future<Output = Result<Vec<Vec<u8>>>> + Send + 'static,
    {
        let buckets = self.buckets_of(wanted).await;
        let mut values = vec![Vec::new(); wanted.len()];
        let mut misses = Vec::new();
        for (place, (key, version)) in wanted.iter().enumerate() {
            match buckets
                .get(place)
                .and_then(|bucket| held(bucket, key, *version))
            {
                Some(value) => values[place] = value.to_vec(),
                None => misses.push(place),
            }
        }
        if !misses.is_empty() {
            let refill = |led: &[usize]| {
                let places = led.iter().map(|&position| misses[position]);
                let (keys, buckets): (Vec<_>, Vec<_>) = places
                    .map(|place| (wanted[place].clone(), buckets.get(place).cloned()))
                    .unzip();
                let rows = load(keys.iter().map(|(key, _)| key.id).collect());
                let redis = self.buckets.clone();
                async move {
                    let values = rows.await?;
                    let entries =
                        izip!(&buckets, &keys, &values).filter_map(|(bucket, key, value)| {
                            Some((bucket.as_ref()?, &key.0, key.1, value.as_slice()))
                        });
                    offer(&redis, entries);
                    Ok(values)
                }
            };
            let keys = misses
                .iter()
                .map(|&place| wanted[place].clone())
                .collect_vec();
            for (&place, value) in misses
                .iter()
                .zip(self.shared_queries.load(&keys, refill).await?)
            {
                values[place] = value;
            }
        }
        self.answered[1].increment((wanted.len() - misses.len()) as u64);
        self.answered[2].increment(misses.len() as u64);
        Ok(values)
    }

    /// Saves readers a refill. For each key that is held at the given version, `next` is given its
    /// position and value, and returns the following version and value.
    pub async fn advance(
        &self,
        keys: &[(Key, u64)],
        next: impl Fn(usize, &[u8]) -> (u64, Vec<u8>),
    ) {
        let era = self.era();
        let keys = &*in_era(keys, era);
        let buckets = self.buckets_of(keys).await;
        let advanced =
            izip!(0.., &buckets, keys).filter_map(|(position, bucket, (key, version))| {
                Some((bucket, key, next(position, held(bucket, key, *version)?)))
            });
        let advanced = advanced.collect_vec();
        let entries = advanced.iter().map(|(bucket, key, snapshot)| {
            (*bucket, *key, snapshot.0 ^ era, snapshot.1.as_slice())
        });
        offer(&self.buckets, entries);
    }

    fn era(&self) -> u64 {
        self.versions.era().into()
    }

    /// None at all while Redis is away.
    async fn buckets_of(&self, keys: &[(Key, u64)]) -> Vec<Bucket> {
        let indexes = keys
            .iter()
            .map(|(key, _)| self.buckets.index(key))
            .collect_vec();
        self.buckets.read(0, &indexes).await.unwrap_or_default()
    }
}

/// Makes the versions differ from those of any other era.
fn in_era(keys: &[(Key, u64)], era: u64) -> Vec<(Key, u64)> {
    let keys = keys.iter().cloned();
    keys.map(|(key, version)| (key, version ^ era)).collect()
}

/// A version is a time in microseconds, which leaves its top byte free.
fn stamp(version: u64) -> [u8; 8] {
    (version ^ FORMAT << 56).to_le_bytes()
}

fn held<'a>(bucket: &'a Bucket, key: &Key, version: u64) -> Option<&'a [u8]> {
    bucket.get(key)?.strip_prefix(&stamp(version))
}

fn offer<'a>(
    buckets: &Arc<Buckets>,
    entries: impl Iterator<Item = (&'a Bucket, &'a Key, u64, &'a [u8])>,
) {
    let entries = entries.map(|(bucket, key, version, value)| {
        let class = if bucket.get(key).is_some() {
            Class::Written
        } else {
            Class::OnlyRead
        };
        (bucket, class, key, [&stamp(version), value].concat())
    });
    let entries = entries.collect_vec();
    buckets.offer(
        entries
            .iter()
            .map(|(bucket, class, key, value)| (*bucket, *class, *key, &value[..])),
    );
}
