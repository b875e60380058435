//! Passing events on from outboxes, in rounds that many sources share.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fanfare_db::{Cluster, Error, Executor, PerGroup, Pool, Result, retry};
use fanfare_model::{Shard, Timestamp, UserId};
use fanfare_runtime::Batcher;
use fanfare_shard::Hints;
use futures::future::join_all;
use futures::stream::FuturesUnordered;
use futures::{Stream, StreamExt};
use itertools::Itertools;
use metrics::gauge;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::outbox::{self, Place, Waiting};
use super::parcel::Parcel;
use super::shard_set::ShardSet;
use crate::commits::{SERVER_QUEUE, SharedCommits};

/// About this many small copies make a round. It bounds the memory, and how long other sources wait.
const ROUND: u64 = 4096;
const SOURCES_AT_ONCE: usize = 500;
/// A round goes on without the shards that have not answered, once none has for this long.
const PATIENCE: Duration = Duration::from_millis(400);
/// Shared rounds then leave such a shard to the sweep for this long, or until it answers.
const SET_ASIDE_FOR: Duration = Duration::from_secs(5);
/// An event that has waited this long has lost the request that made it, or its shard is in trouble.
const ABANDONED_AFTER: Duration = Duration::from_secs(1);

pub struct Relay {
    rounds: Arc<Rounds>,
    shared: PerGroup<Batcher<UserId, Result<Arc<Progress>>>>,
    /// How many requests wait for shared rounds to pass each source's events on.
    awaited: Mutex<HashMap<UserId, usize>>,
}

struct Rounds {
    cluster: Cluster,
    parcels: SharedCommits<Parcel>,
    set_aside_at: Mutex<HashMap<Shard, Instant>>,
}

/// How far a round has come.
#[derive(Default)]
struct Progress {
    /// The oldest event of each source for which it had no room.
    first_left: HashMap<UserId, Timestamp>,
    /// The shards that it left out, or could not reach.
    missed: ShardSet,
    failure: Option<Error>,
}

impl Relay {
    pub fn new(cluster: &Cluster, waiting: u16, hints: &Hints) -> Self {
        let rounds = Arc::new(Rounds {
            cluster: cluster.clone(),
            parcels: SharedCommits::new(cluster, waiting, hints),
            set_aside_at: Mutex::default(),
        });
        let shared = PerGroup::new(cluster, Shard::INBOXES, {
            let rounds = rounds.clone();
            move |pool| {
                let rounds = rounds.clone();
                Batcher::fallible(SERVER_QUEUE, SOURCES_AT_ONCE, move |sources| {
                    rounds.clone().run_shared(pool.clone(), sources)
                })
            }
        });
        Self {
            rounds,
            shared,
            awaited: Mutex::default(),
        }
    }

    /// Passes on a source's events up to a time. It fails only if that cannot be done for one of `needed`.
    pub async fn pass_on(&self, (source, through): Place, needed: ShardSet) -> Result<()> {
        let mut missed = ShardSet::default();
        let awaiting = self.note_awaited(source);
        loop {
            let progress = match self.shared.of(source.shard()).submit(source).await {
                Ok(Ok(progress)) => progress,
                _ if needed.is_empty() => return Ok(()),
                failure => failure??,
            };
            missed = missed.with(progress.missed);
            if progress.has_passed((source, through)) {
                break;
            }
        }
        drop(awaiting);
        let (pool, wanted) = (
            self.rounds.cluster.shard(source.shard()),
            needed.only(missed),
        );
        while !wanted.is_empty() {
            let mut progress = self.rounds.run(pool, &[source], wanted, None).await?;
            progress.failure.take().map_or(Ok(()), Err)?;
            if progress.has_passed((source, through)) {
                break;
            }
        }
        Ok(())
    }

    /// The note lasts until the result is dropped.
    fn note_awaited(&self, source: UserId) -> impl Sized {
        *self.awaited.lock().entry(source).or_default() += 1;
        scopeguard::guard((), move |()| {
            if let Entry::Occupied(mut requests) = self.awaited.lock().entry(source) {
                *requests.get_mut() -= 1;
                if *requests.get() == 0 {
                    requests.remove();
                }
            }
        })
    }

    /// Whether shared rounds are at work on the source's oldest events, which a sweep would then only repeat.
    fn is_left_to_shared_rounds(&self, source: UserId) -> bool {
        self.rounds.set_aside_at.lock().is_empty() && self.awaited.lock().contains_key(&source)
    }

    /// Passes on what a crash or a shard's trouble has left behind.
    pub async fn sweep(&self) -> Result<()> {
        let servers = self
            .rounds
            .cluster
            .by_server(Shard::inboxes(), |shard| *shard);
        let sweeps = servers
            .iter()
            .map(|(pool, shards)| self.sweep_server(pool, shards));
        let oldest: Vec<Result<Option<Timestamp>>> = join_all(sweeps).await;
        let lag = oldest
            .iter()
            .flatten()
            .flatten()
            .min()
            .map(|&at| Timestamp::now().since(at));
        gauge!("fanfare_event_outbox_lag_seconds").set(lag.unwrap_or_default());
        oldest.into_iter().try_for_each(|outcome| outcome.map(drop))
    }

    /// Returns the time of the oldest event that it found.
    async fn sweep_server(&self, pool: &Pool, shards: &[Shard]) -> Result<Option<Timestamp>> {
        let before = Timestamp::now() - ABANDONED_AFTER;
        let mut wanted = ShardSet::ALL;
        let mut oldest = None;
        let mut after = None;
        loop {
            let page = outbox::sources_behind(pool, shards, after, before, SOURCES_AT_ONCE).await?;
            oldest = page.iter().map(|&(_, at)| at).chain(oldest).min();
            let mut sources = page.iter().map(|&(source, _)| source).collect_vec();
            after = sources.get(SOURCES_AT_ONCE - 1).copied();
            sources.retain(|&source| !self.is_left_to_shared_rounds(source));
            while !sources.is_empty() {
                let progress = self
                    .rounds
                    .run(pool, &sources, wanted, Some(PATIENCE))
                    .await?;
                wanted = wanted.without(progress.missed);
                sources.retain(|&source| !progress.has_passed((source, before)));
            }
            if after.is_none() {
                return Ok(oldest);
            }
        }
    }
}

impl Progress {
    fn has_passed(&self, (source, at): Place) -> bool {
        self.first_left.get(&source).is_none_or(|&next| next > at)
    }
}

impl Rounds {
    async fn run_shared(
        self: Arc<Self>,
        pool: Pool,
        sources: Vec<UserId>,
    ) -> Result<Vec<Arc<Progress>>> {
        let set_aside = {
            let mut set_aside_at = self.set_aside_at.lock();
            set_aside_at.retain(|_, at| at.elapsed() < SET_ASIDE_FOR);
            ShardSet::from_iter(set_aside_at.keys().copied())
        };
        let unique = sources.iter().copied().unique().collect_vec();
        let mut progress = self
            .run(
                &pool,
                &unique,
                ShardSet::ALL.without(set_aside),
                Some(PATIENCE),
            )
            .await?;
        progress.missed = progress.missed.with(set_aside);
        let shared = Arc::new(progress);
        Ok(vec![shared; sources.len()])
    }

    async fn run(
        self: &Arc<Self>,
        pool: &Pool,
        sources: &[UserId],
        wanted: ShardSet,
        patience: Option<Duration>,
    ) -> Result<Progress> {
        let (events, first_left) = outbox::oldest(pool, sources, wanted, ROUND).await?;
        let places = events
            .iter()
            .map(|waiting| (waiting.place, waiting.shards))
            .collect_vec();
        let parcels = pack(events, wanted);
        let mut progress = Progress {
            first_left,
            missed: parcels.iter().map(|parcel| parcel.shard).collect(),
            failure: None,
        };
        let mut deliveries = FuturesUnordered::from_iter(
            parcels
                .into_iter()
                .map(|parcel| Box::pin(self.clone().deliver(parcel))),
        );
        while let Ok(Some(outcome)) =
            timeout(patience.unwrap_or(Duration::MAX), deliveries.next()).await
        {
            match outcome {
                Ok(shard) => progress.missed = progress.missed.without(ShardSet::of(shard)),
                Err(error) => progress.failure = Some(error),
            }
        }
        let missed = Shard::inboxes().filter(|&shard| progress.missed.has(shard));
        self.set_aside_at
            .lock()
            .extend(missed.map(|shard| (shard, Instant::now())));
        if !deliveries.is_empty() {
            // A shard that was only slow is then taken back as soon as it answers.
            tokio::spawn(strike_off_late(pool.clone(), places.clone(), deliveries));
        }
        let strike_off = outbox::strike_off(&places, wanted.without(progress.missed));
        retry(|| pool.execute(strike_off.clone())).await?;
        Ok(progress)
    }

    async fn deliver(self: Arc<Self>, parcel: Parcel) -> Result<Shard> {
        let shard = parcel.shard;
        self.parcels.submit(parcel).await?;
        self.set_aside_at.lock().remove(&shard);
        Ok(shard)
    }
}

/// Without this, a server that is always slower than [`PATIENCE`] would be given the same events for ever.
async fn strike_off_late(
    pool: Pool,
    places: Vec<(Place, ShardSet)>,
    deliveries: impl Stream<Item = Result<Shard>>,
) {
    let answers: Vec<_> = deliveries.take_until(sleep(SET_ASIDE_FOR)).collect().await;
    let reached = answers.into_iter().flatten().collect();
    if let Err(error) = pool.execute(outbox::strike_off(&places, reached)).await {
        tracing::debug!(%error, "delivered events are left in the outbox for the sweep");
    }
}

/// One parcel for each shard, so that no event can be stored there without those before it.
fn pack(events: Vec<Waiting>, wanted: ShardSet) -> Vec<Parcel> {
    let mut by_shard = BTreeMap::<Shard, Vec<_>>::new();
    for Waiting { shards, event, .. } in events {
        let (event, due) = (Arc::new(event), shards.only(wanted));
        for &user in event.recipients.iter().filter(|user| due.has(user.shard())) {
            by_shard
                .entry(user.shard())
                .or_default()
                .push((event.clone(), user));
        }
    }
    let parcel = |(shard, items): (Shard, Vec<_>)| Parcel {
        shard,
        items: items.into(),
    };
    by_shard.into_iter().map(parcel).collect()
}
