//! Concurrent first reads share commits, and leave room between them for chat.

use std::sync::Arc;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use fanfare_broadcast_store::load;
use fanfare_db::{Cluster, Error, Pool, Result, SharedWork};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use crate::delivery::arrivals::{self, Reader};

/// Reads that wait here must not use up `--max-requests`.
const MAX_WAITING: usize = 768;
/// Each may hold another shard's clock.
const READERS_IN_A_COMMIT: usize = 50;
const PAUSE_WHILE_HELD: Duration = Duration::from_millis(10);
const TRIES_WHILE_HELD: usize = 60;
/// Delivery never stalls, whatever else is slowing chat down.
const MAX_REST: Duration = Duration::from_millis(250);

pub struct SharedCommits {
    cluster: Cluster,
    servers: Vec<SharedWork<Reader, bool>>,
    reports: Pool,
    /// Chat's latest 95th percentile on any replica, while anyone chats.
    chat: Arc<Mutex<Option<Duration>>>,
}

struct Server {
    pool: Pool,
    chat: Arc<Mutex<Option<Duration>>>,
    rests_until: Mutex<Instant>,
}

impl SharedCommits {
    pub fn new(cluster: Cluster, reports: Pool) -> Self {
        let chat = Arc::<Mutex<_>>::default();
        let server = |pool: &Pool| {
            let rests_until = Instant::now().into();
            let server =
                Arc::new(Server { pool: pool.impatient(), chat: chat.clone(), rests_until });
            let needs = |reader: &Reader, shard| reader.user.shard() == shard;
            SharedWork::new(MAX_WAITING, READERS_IN_A_COMMIT, needs, move |it| {
                server.clone().commit(it)
            })
        };
        Self { servers: cluster.servers().iter().map(server).collect(), cluster, reports, chat }
    }

    /// Tries again for about a second if another transaction holds the shard's clock.
    pub async fn serve(&self, reader: Reader) -> Result<()> {
        let server = &self.servers[self.cluster.server_of(reader.user.shard())];
        let attempt = || async {
            match server.submit(reader.clone()).await {
                Ok(false) => Err(Error::Busy),
                outcome => Ok(outcome.map(drop)),
            }
        };
        let pauses = ConstantBuilder::new().with_delay(PAUSE_WHILE_HELD).with_jitter();
        attempt.retry(pauses.with_max_times(TRIES_WHILE_HELD)).await?
    }

    pub async fn watch_chat(&self) -> Result<()> {
        let load = load::current(&self.reports).await?;
        *self.chat.lock() = load.chat;
        Ok(())
    }
}

impl Server {
    async fn commit(self: Arc<Self>, readers: Vec<Reader>) -> Result<Vec<bool>> {
        let rests_until = *self.rests_until.lock();
        if rests_until > Instant::now() {
            sleep_until(rests_until).await;
        }
        let started = Instant::now();
        let outcome = arrivals::apply(&self.pool, &readers).await;
        let rest = rest_after(started.elapsed(), *self.chat.lock());
        *self.rests_until.lock() = Instant::now() + rest;
        outcome
    }
}

/// While people chat, a rest is as long as the commit, or as a slow chat send if that is longer.
fn rest_after(took: Duration, chat: Option<Duration>) -> Duration {
    chat.map_or(Duration::ZERO, |chat| chat.max(took).min(MAX_REST))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn first_reads_run_freely_when_alone_and_give_way_as_chat_slows() {
        let millis = Duration::from_millis;
        let rest = |chat: Option<u64>| rest_after(millis(20), chat.map(millis));
        assert_eq!([None, Some(5), Some(100), Some(9000)].map(rest), [0, 20, 100, 250].map(millis));
    }
}
