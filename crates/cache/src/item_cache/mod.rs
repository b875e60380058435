//! A small value per item, from process memory, then Redis, then MySQL, at most a second old.
//!
//! Each MySQL server has caches of its own, fed from its [`ChangeLog`]:
//!
//! - Every replica follows the log into its memory.
//! - One replica at a time copies the log into Redis, and records there how far it has got.
//! - A replica holds on to the changes beyond that point, and reads Redis only while it has them all.

mod copy_to_redis;
mod follow;
mod freshness;
mod reloads;
mod server;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

use fanfare_db::{Error, Pool, Result, Shards};
use fanfare_model::{ItemId, Shard};
use fanfare_runtime::{CancellationToken, Service, every, wait_for};
use futures::FutureExt;
use futures::future::try_join_all;
use itertools::Itertools;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

pub use self::server::Sizes;
use self::server::{Server, Settings};
use crate::{Budget, ChangeLog, Key, Redis, Scope};

const TRIM_PAUSE: Duration = Duration::from_secs(10);
const PAUSE_WHILE_BEHIND: Duration = Duration::from_millis(10);
const MAX_WAIT_FOR_REDIS: Duration = Duration::from_secs(2);
const MAX_WAIT_FOR_OPENING: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct ItemCache {
    shards: Shards,
    settings: Arc<Settings>,
    /// By the servers' numbers.
    servers: watch::Sender<BTreeMap<usize, Arc<Server>>>,
}

impl ItemCache {
    /// `shards` should have pools of its own, with a connection for each of three tasks.
    pub async fn open(
        log: ChangeLog,
        shards: Shards,
        redis: &Redis,
        sizes: Sizes,
        budget: &Budget,
    ) -> Result<Self> {
        let settings = Settings {
            log,
            redis: redis.clone(),
            sizes,
            shard_count: shards.count(),
            budget: budget.clone(),
        };
        let cache = Self {
            shards,
            settings: Arc::new(settings),
            servers: watch::Sender::default(),
        };
        for (number, held) in cache.holders() {
            cache.open_server(number, &held).await?;
        }
        Ok(cache)
    }

    /// Starts the tasks that keep the caches true, and gives Redis a moment to be of use.
    pub async fn start(&self, service: &mut Service) {
        let this = self.clone();
        service.spawn("caches", async move |stop| {
            let cluster = this.shards.cluster();
            cluster
                .for_each_layout(stop, |stop| this.keep_all_true(stop))
                .await
        });
        self.wait_while(|server| server.freshness.read().epoch(Instant::now()).is_none())
            .await;
    }

    /// Writers call this first, so that a long run of writes cannot leave Redis behind.
    pub async fn keep_pace(&self) {
        for server in self.servers.borrow().values() {
            server.polling.note_activity();
        }
        self.wait_while(|server| {
            server.buckets.redis.is_up() && server.freshness.read().is_crowded()
        })
        .await;
    }

    /// It changes when a dump is loaded, after which a version may stand for other rows than before.
    pub fn era(&self) -> u32 {
        let servers = self.servers.borrow();
        servers
            .values()
            .fold(0, |all, server| all ^ server.reloads.era())
    }

    /// The value of each id, which is empty if it has none.
    ///
    /// `load` reads from MySQL. It is given ids of one server, and may leave out those without a row.
    pub async fn read<F>(
        &self,
        scope: &Scope,
        ids: &[ItemId],
        load: impl Fn(Vec<ItemId>) -> F,
    ) -> Result<Vec<Vec<u8>>>
    where
        F: Future<Output = Result<HashMap<ItemId, Vec<u8>>>> + Send + 'static,
    {
        let id_at = |&place: &usize| ids[place].0;
        let load = &load;
        let read = |(pool, places): (Pool, Vec<usize>)| async move {
            let number = pool.settled_server().await?;
            let keys = places.iter().map(|&place| Key::new(ids[place].0, scope));
            let values = self.server(number).await?.read(keys.collect(), load).await;
            values.map(|values| places.into_iter().zip(values))
        };
        let reads = self
            .shards
            .by_server(0..ids.len(), id_at)
            .into_iter()
            .map(read);
        let mut values = vec![Vec::new(); ids.len()];
        for (place, value) in try_join_all(reads.collect_vec())
            .await?
            .into_iter()
            .flatten()
        {
            values[place] = value;
        }
        Ok(values)
    }

    /// Waits a moment for the caches of a server that shards have just moved to.
    async fn server(&self, number: usize) -> Result<Arc<Server>> {
        if let Some(server) = self.servers.borrow().get(&number) {
            return Ok(server.clone());
        }
        let mut servers = self.servers.subscribe();
        let opened = servers.wait_for(|servers| servers.contains_key(&number));
        match timeout(MAX_WAIT_FOR_OPENING, opened).await {
            Ok(Ok(servers)) => Ok(servers[&number].clone()),
            _ => Err(Error::Moving),
        }
    }

    fn holders(&self) -> BTreeMap<usize, Vec<Shard>> {
        self.shards.cluster().holders(self.shards.all())
    }

    async fn open_server(&self, number: usize, held: &[Shard]) -> Result<Arc<Server>> {
        let known = self.servers.borrow().get(&number).cloned();
        let server = match known {
            Some(known) if known.shards == held => return Ok(known),
            Some(known) => known.keeping_only(held, &self.settings).await,
            None => {
                let pool = self.shards.cluster().server(number).clone();
                Server::open(pool, held, &self.settings).await?
            }
        };
        let server = Arc::new(server);
        (self.servers).send_modify(|servers| drop(servers.insert(number, server.clone())));
        Ok(server)
    }

    async fn keep_all_true(&self, stop: CancellationToken) -> anyhow::Result<()> {
        let holders = self.holders();
        (self.servers).send_modify(|all| all.retain(|number, _| holders.contains_key(number)));
        let mut all = Vec::new();
        for (&number, held) in &holders {
            all.push(self.open_and_keep_true(number, held, stop.clone()));
        }
        try_join_all(all).await.map(drop)
    }

    async fn open_and_keep_true(
        &self,
        number: usize,
        held: &[Shard],
        stop: CancellationToken,
    ) -> anyhow::Result<()> {
        let open = wait_for("MySQL", || self.open_server(number, held)).boxed();
        match stop.run_until_cancelled(open).await {
            Some(server) => keep_true(server?, stop).await,
            None => Ok(()),
        }
    }

    async fn wait_while(&self, is_behind: impl Fn(&Server) -> bool) {
        let deadline = Instant::now() + MAX_WAIT_FOR_REDIS;
        let is_any_behind = || {
            self.servers
                .borrow()
                .values()
                .any(|server| is_behind(server))
        };
        while is_any_behind() && Instant::now() < deadline {
            sleep(PAUSE_WHILE_BEHIND).await;
        }
    }
}

async fn keep_true(server: Arc<Server>, stop: CancellationToken) -> anyhow::Result<()> {
    let [following, copying, trimming] = ["following", "copying", "trimming"]
        .map(|work| format!("{work} the changes on {}", server.pool.address()));
    // On its own thread: if a flood of reads could hold it up, they would stop
    // believing memory just when it is needed most.
    let follow = spawn_blocking({
        let (server, stop) = (server.clone(), stop.clone());
        move || {
            let follow = every(following, &server.polling, stop, || server.follow());
            Handle::current().block_on(follow)
        }
    });
    tokio::try_join!(
        async { follow.await? },
        every(copying, &server.polling, stop.clone(), || server
            .copy_to_redis()),
        every(trimming, TRIM_PAUSE, stop, || server.log.trim(&server.pool)),
    )?;
    Ok(())
}
