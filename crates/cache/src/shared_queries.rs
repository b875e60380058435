//! Reads that reach MySQL: they have a budget, and those that overlap share one query.

use std::collections::HashMap;
use std::hash::Hash;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use fanfare_db::{Error, Result};
use fanfare_model::engagement::ItemIds;
use futures::FutureExt;
use futures::future::Shared;
use governor::{DefaultDirectRateLimiter, Quota};
use metrics::{Counter, counter};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

/// Well below `--max-requests`, so that a slow MySQL leaves room for cached reads.
const MAX_QUERIES: usize = 1024;
/// How long an answer is kept for readers that missed the caches just before it was put there.
const LINGER: Duration = Duration::from_millis(250);

/// How many lookups a second one replica may ask of MySQL.
#[derive(Clone)]
pub struct Budget {
    rate: Arc<DefaultDirectRateLimiter>,
    /// No query counts for more, so that the largest can pass however low the rate.
    highest_cost: NonZeroU32,
    queries: Arc<Semaphore>,
    admitted: Counter,
    refused: Counter,
}

/// Hold it until the query has ended.
pub type Permit = OwnedSemaphorePermit;

impl Budget {
    pub fn new(per_second: NonZeroU32) -> Self {
        let page_or =
            |other: u32| NonZeroU32::new(other.max(ItemIds::MAX as u32)).unwrap_or(NonZeroU32::MIN);
        let burst = page_or(per_second.get());
        let quota = Quota::per_second(per_second).allow_burst(burst);
        Self {
            rate: Arc::new(DefaultDirectRateLimiter::direct(quota)),
            highest_cost: page_or(per_second.get() / 2),
            queries: Arc::new(Semaphore::new(MAX_QUERIES)),
            admitted: counter!("fanfare_read_budget_queries_total", "outcome" => "admitted"),
            refused: counter!("fanfare_read_budget_queries_total", "outcome" => "refused"),
        }
    }

    /// Admits one query that looks up this many things, or refuses it at once.
    pub fn admit(&self, lookups: usize) -> Result<Permit> {
        let lookups = u32::try_from(lookups).ok().and_then(NonZeroU32::new);
        let cost = lookups.map(|count| count.min(self.highest_cost));
        let affordable = |_: &Permit| cost.is_none_or(|n| self.rate.check_n(n) == Ok(Ok(())));
        let permit = self
            .queries
            .clone()
            .try_acquire_owned()
            .ok()
            .filter(affordable);
        if permit.is_some() {
            &self.admitted
        } else {
            &self.refused
        }
        .increment(1);
        permit.ok_or(Error::Busy)
    }
}

type Pending<V> = Shared<oneshot::Receiver<Result<Arc<[V]>>>>;
/// For each key, the query that answers it and its place in the answer.
type InProgress<K, V> = HashMap<K, (Pending<V>, usize)>;

/// The queries in progress. A key must change whenever an earlier answer would no longer do.
pub struct SharedQueries<K, V> {
    in_progress: Arc<Mutex<InProgress<K, V>>>,
    budget: Budget,
    shared: Counter,
}

impl<K, V> SharedQueries<K, V>
where
    K: Clone + Eq + Hash + Send + 'static,
    V: Clone + Send + Sync + 'static,
{
    pub fn new(cache: &'static str, budget: &Budget) -> Self {
        let shared = counter!("fanfare_cache_shared_misses_total", "cache" => cache);
        Self {
            in_progress: Arc::default(),
            budget: budget.clone(),
            shared,
        }
    }

    /// A value for each key. `query` is given the positions of the keys that nobody is loading yet,
    /// and runs to its end even if this call is dropped.
    pub async fn load<F>(&self, keys: &[K], query: impl FnOnce(&[usize]) -> F) -> Result<Vec<V>>
    where
        F: Future<Output = Result<Vec<V>>> + Send + 'static,
    {
        let (answer, pending) = oneshot::channel();
        let mut led = Vec::new();
        let mut awaited = Vec::new();
        let permit = {
            let mut in_progress = self.in_progress.lock();
            let pending = pending.shared();
            let new = keys
                .iter()
                .filter(|key| !in_progress.contains_key(key))
                .count();
            let permit = (new > 0).then(|| self.budget.admit(new)).transpose()?;
            for (position, key) in keys.iter().enumerate() {
                let query = in_progress.entry(key.clone()).or_insert_with(|| {
                    led.push(position);
                    (pending.clone(), led.len() - 1)
                });
                awaited.push(query.clone());
            }
            permit
        };
        self.shared.increment((keys.len() - led.len()) as u64);
        if let Some(permit) = permit {
            let query = tokio::spawn(query(&led));
            let in_progress = self.in_progress.clone();
            let led: Vec<_> = led
                .into_iter()
                .map(|position| keys[position].clone())
                .collect();
            tokio::spawn(async move {
                let values = query.await.unwrap_or(Err(Error::Busy)).map(Arc::from);
                let linger = if values.is_ok() {
                    LINGER
                } else {
                    Duration::ZERO
                };
                _ = answer.send(values);
                drop(permit);
                tokio::time::sleep(linger).await;
                let mut in_progress = in_progress.lock();
                led.iter().for_each(|key| drop(in_progress.remove(key)));
            });
        }
        let mut values = Vec::with_capacity(awaited.len());
        for (pending, place) in awaited {
            let answer = pending.await.unwrap_or(Err(Error::Busy))?;
            values.push(
                answer
                    .get(place)
                    .cloned()
                    .ok_or(Error::Corrupt("a row of a batch"))?,
            );
        }
        Ok(values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn overlapping_reads_share_a_query_and_only_new_keys_are_charged() {
        let shared_queries = SharedQueries::new("test", &Budget::new(NonZeroU32::MIN));
        let asked = Mutex::new(Vec::new());
        let load = async |keys: Vec<usize>| {
            let query = |led: &[usize]| {
                asked.lock().push(led.len());
                std::future::ready(Ok(led.iter().map(|&place| keys[place] * 2).collect()))
            };
            shared_queries.load(&keys, query).await.ok()
        };
        let (_, shared, refused) = tokio::join!(
            load((0..190).collect()),
            load(vec![7, 500, 500]),
            load((0..400).collect())
        );
        assert_eq!((shared, refused), (Some(vec![14, 1000, 1000]), None));
        assert_eq!(*asked.lock(), [190, 1]);
    }
}
