//! `fanfare restored`: bringing back what can be had of the work that a restore has lost.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use fanfare_accounts::erasure;
use fanfare_broadcast_store::broadcasts::restoring;
use fanfare_broadcast_store::numbers;
use fanfare_bus::{Bus, KafkaArgs, Topic};
use fanfare_db::map::CONTROL;
use fanfare_db::{MysqlArgs, Pool, Shards};
use fanfare_fleet::journal::ServerMark;
use fanfare_fleet::replays;
use fanfare_like_repair::CounterService;
use fanfare_like_store::Store;
use fanfare_model::{Shard, Timestamp};
use fanfare_moves::Installation;
use fanfare_recovery::{Journal, keep_refusals_out};
use fanfare_runtime::{Secret, parse_duration};
use itertools::Itertools;
use reqwest::Url;
use tokio::time::sleep;

use crate::catalog::Part;
use crate::likes;
use crate::shards::{self, say};

const POLL: Duration = Duration::from_millis(250);
const NEWS_PAUSE: Duration = Duration::from_secs(10);

/// After a restore, bring back what Kafka and the other servers still have. Safe to repeat
///
/// Run it with the services running. Without `--at`, it only makes every device start its sync afresh.
#[derive(clap::Args)]
#[command(mut_arg("kafka_brokers", |flag| flag.required(false).default_value("")))]
pub struct Restored {
    /// The moment that was restored to, such as 2026-05-01T09:30:00Z
    #[arg(long)]
    at: Option<Timestamp>,

    /// The one server that was restored, by its name in `fanfare shards`; all by default
    #[arg(long, requires = "at")]
    server: Option<String>,

    /// How far the consumers may have been behind at that moment
    #[arg(long, default_value = "10m", value_parser = parse_duration)]
    margin: Duration,

    /// Give up on a service that makes no progress for this long
    #[arg(long, default_value = "2m", value_parser = parse_duration)]
    patience: Duration,

    /// Where counter-service is, if there are likes
    #[arg(long, env = "FANFARE_COUNTER_URL")]
    counter_url: Option<Url>,

    /// A key of counter-service's with the scopes `read` and `admin`, or `file:PATH`
    #[arg(long, env = "FANFARE_API_KEY", hide_env_values = true)]
    key: Option<Secret>,

    #[command(flatten)]
    mysql: MysqlArgs,
    #[command(flatten)]
    kafka: KafkaArgs,
}

impl Restored {
    pub async fn run(self) -> anyhow::Result<()> {
        let installation = shards::open(&self.mysql).await?;
        let server = self
            .server
            .as_deref()
            .map(|name| installation.find(name))
            .transpose()?;
        ensure!(
            server != Some(CONTROL),
            "main cannot be restored alone, since the other servers' rows point into it: \
             restore every server to the same moment, and leave out --server"
        );
        let has_leftovers = fanfare_moves::mend_map(&installation, &say).await?;
        let cluster = &installation.cluster;
        if installation.has(Part::Messaging.schema()) || installation.has(Part::Likes.schema()) {
            for server in cluster.servers() {
                match ServerMark::reconcile(server).await {
                    // It holds only counters.
                    Err(error) if error.is_missing_table() => {}
                    outcome => outcome?,
                }
            }
        }
        match self.at {
            Some(at) => self.bring_back(&installation, at, server).await?,
            None if installation.has(Part::Messaging.schema()) => {
                fanfare_shard::log::renew_epochs(cluster).await?;
                numbers::leap(cluster.control()).await?;
                say("Every earlier sync cursor now gets `cursor_invalid`.");
            }
            None => {}
        }
        if let Some(unfinished) = cluster.map().layout().unfinished_move() {
            say(&shards::describe(unfinished));
        } else if has_leftovers {
            say(
                "Run `fanfare shards tidy`, since the restore brought back rows of shards that have moved.",
            );
        }
        Ok(())
    }

    async fn bring_back(
        &self,
        installation: &Installation,
        at: Timestamp,
        server: Option<usize>,
    ) -> anyhow::Result<()> {
        let cluster = &installation.cluster;
        ensure!(at <= Timestamp::now(), "--at is in the future");
        ensure!(
            !self.kafka.kafka_brokers.is_empty(),
            "--at needs --kafka-brokers"
        );
        let servers = cluster.map().layout().servers();
        ensure!(
            server.is_none_or(|it| servers.contains(&it)),
            "that server holds no shard"
        );
        let bus = Bus::new(&self.kafka)?;
        let parts = Part::all()
            .filter(|part| installation.has(part.schema()))
            .collect_vec();
        let counter = parts
            .contains(&Part::Likes)
            .then(|| self.counter())
            .transpose()?;

        // This comes first, so that no replay brings back what was erased or stopped.
        for &part in parts.iter().filter(|&&part| part != Part::Counters) {
            self.await_journal(installation, &bus, part).await?;
        }
        if parts.contains(&Part::Messaging) {
            self.await_erasures(cluster.control()).await?;
        }
        say("Erasures, account states, cancels and recalls hold again.");

        let since = at - self.margin;
        if parts.contains(&Part::Messaging) {
            let mut resumed = 0;
            for id in restoring::active_since(cluster.control(), since).await? {
                for &restored in servers
                    .iter()
                    .filter(|&&it| server.is_none_or(|one| one == it))
                {
                    resumed += u64::from(restoring::resume(cluster, id, restored).await?);
                }
            }
            say(&format!(
                "{resumed} broadcast(s) go again to the shards that lost them."
            ));
        }

        let horizon = Timestamp::now() - self.kafka.replay_horizon;
        let replays = parts
            .iter()
            .flat_map(|part| part.replayed(server.is_some()))
            .collect_vec();
        keep_refusals_out(&bus, cluster.control(), &replays, since.max(horizon)).await?;
        // These groups handle records beyond their commits while a table is locked, and a replay ends at the commits.
        let engagement = parts.iter().filter(|&&part| part != Part::Messaging);
        for (topic, group) in engagement.flat_map(|part| part.consumers()) {
            bus.await_group(group, topic, self.patience).await?;
        }
        for &(topic, group) in &replays {
            let handled = bus.handled_since(topic, group, since.max(horizon)).await?;
            replays::request(cluster.control(), group, &handled).await?;
        }
        for &(topic, group) in &replays {
            self.await_replay(cluster.control(), topic, group).await?;
        }

        if let Some(counter) = counter {
            let shards = Shards::open(Part::Likes.schema(), cluster).await?;
            likes::repair(Store { shards }, bus, counter, self.patience).await?;
        }
        self.say_what_is_lost(&parts, at, (since < horizon).then_some(horizon));
        Ok(())
    }

    fn counter(&self) -> anyhow::Result<CounterService> {
        let given = self.counter_url.clone().zip(self.key.clone());
        let (url, key) = given.context("repairing likes needs --counter-url and --key")?;
        CounterService::new(url, key)
    }

    async fn await_journal(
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
    async fn await_erasures(&self, control: &Pool) -> anyhow::Result<()> {
        let awaited = HashSet::<_>::from_iter(erasure::unfinished(control).await?);
        self.count_down("erasures", async || {
            let unfinished = erasure::unfinished(control).await?;
            Ok(unfinished.iter().filter(|id| awaited.contains(id)).count() as i64)
        })
        .await
    }

    async fn await_replay(&self, control: &Pool, topic: Topic, group: &str) -> anyhow::Result<()> {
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

    fn say_what_is_lost(&self, parts: &[Part], at: Timestamp, horizon: Option<Timestamp>) {
        let place = self.server.as_deref().unwrap_or("every server");
        say(&format!(
            "\nLost on {place}, from {at} until it was restored:"
        ));
        for part in parts {
            say(match part {
                Part::Messaging => {
                    "- Chat that was sent over HTTP, with edits, unsends, deletions and read marks.\n\
                     - Blocks, opt-outs, follows, settings, clicks and imports. Set them again from your own records."
                }
                Part::Counters => "- Increments and imports of counters that came over HTTP.",
                Part::Likes => {
                    "- Imports of likes that published no events.\n\
                     - Read marks of activity, and items' owners. Set those again from your own records."
                }
            });
        }
        if parts.contains(&Part::Messaging) {
            say(match self.server {
                Some(_) => "- Lists' personal values for its users, who are shown the defaults.",
                None => {
                    "- Broadcasts, lists and caps that came over HTTP, and pauses and edits of broadcasts.\n\
                     - Changes to the brake and the ceiling."
                }
            });
        }
        if let Some(horizon) = horizon {
            say(&format!(
                "- All that came through Kafka before {horizon}, which is past the replay horizon."
            ));
        }
    }
}
