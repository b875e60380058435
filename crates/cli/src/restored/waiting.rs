//! Waiting for the services to do their part of a recovery.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::ensure;
use fanfare_accounts::erasure;
use fanfare_bus::{Bus, Topic};
use fanfare_db::Pool;
use fanfare_fleet::replays;
use fanfare_model::Shard;
use fanfare_moves::Installation;
use fanfare_recovery::Journal;
use tokio::time::sleep;

use crate::catalog::Part;
use crate::shards::say;

const POLL: Duration = Duration::from_millis(250);
const NEWS_PAUSE: Duration = Duration::from_secs(10);

pub struct Wait {
    /// How long a service may make no progress.
    pub patience: Duration,
}

impl Wait {
    pub async fn for_journal(
        &self,
        installation: &Installation,
        bus: &Bus,
        part: Part,
    ) -> anyhow::Result<()> {
        let cluster = installation.cluster.clone();
        let schema = part.schema().installed(&cluster).await?;
        let journal = Journal {
            part: part.schema().name,
            shards: schema.map_or(Shard::INBOXES, |schema| schema.shards),
            bus: bus.clone(),
            cluster,
        };
        let (end, started) = (journal.end().await?, Instant::now());
        while !journal.is_applied(end).await {
            ensure!(
                started.elapsed() < self.patience,
                "the journal has not been applied to {} yet: see that its API runs, and run this again",
                journal.part
            );
            sleep(POLL).await;
        }
        Ok(())
    }

    /// An account that was opened again would refuse its replayed messages until it has been erased anew.
    pub async fn for_erasures(&self, control: &Pool) -> anyhow::Result<()> {
        let awaited = HashSet::<_>::from_iter(erasure::unfinished(control).await?);
        self.count_down("erasures", async || {
            let unfinished = erasure::unfinished(control).await?;
            Ok(unfinished.iter().filter(|id| awaited.contains(id)).count() as i64)
        })
        .await
    }

    pub async fn for_replay(
        &self,
        control: &Pool,
        topic: Topic,
        group: &str,
    ) -> anyhow::Result<()> {
        self.count_down(&format!("records of {}", topic.name), async || {
            let waiting = replays::waiting(control, group).await?;
            Ok(waiting
                .iter()
                .map(|it| it.offsets.end - it.offsets.start)
                .sum())
        })
        .await?;
        say(&format!("Replayed {}.", topic.name));
        Ok(())
    }

    /// Waits for as long as the count keeps falling, until it is zero.
    async fn count_down(
        &self,
        things: &str,
        count: impl AsyncFn() -> anyhow::Result<i64>,
    ) -> anyhow::Result<()> {
        let mut fewest = i64::MAX;
        let mut moved_at = Instant::now();
        let mut told_at = Instant::now();
        loop {
            let left = count().await?;
            if left == 0 {
                return Ok(());
            } else if left < fewest {
                (fewest, moved_at) = (left, Instant::now());
            }
            ensure!(
                moved_at.elapsed() < self.patience,
                "{left} {things} still wait: see that the services run and the brake is off, \
                 and run this again"
            );
            if told_at.elapsed() > NEWS_PAUSE {
                say(&format!("{left} {things} are left."));
                told_at = Instant::now();
            }
            sleep(POLL).await;
        }
    }
}
