//! `fanfare restored`: bringing back what can be had of the work that a restore has lost.

mod losses;
mod waiting;

use std::time::Duration;

use anyhow::{Context, ensure};
use fanfare_broadcast_store::broadcasts::restoring;
use fanfare_broadcast_store::numbers;
use fanfare_bus::{Bus, KafkaArgs};
use fanfare_db::map::CONTROL;
use fanfare_db::{MysqlArgs, Shards};
use fanfare_fleet::journal::ServerMark;
use fanfare_fleet::replays;
use fanfare_like_repair::CounterService;
use fanfare_like_store::Store;
use fanfare_model::Timestamp;
use fanfare_moves::Installation;
use fanfare_recovery::keep_refusals_out;
use fanfare_runtime::{Secret, parse_duration};
use itertools::Itertools;
use reqwest::Url;

use self::waiting::Wait;
use crate::catalog::Part;
use crate::likes;
use crate::shards::{self, say};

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
            server.is_none_or(|server| servers.contains(&server)),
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
        let wait = Wait {
            patience: self.patience,
        };

        // This comes first, so that no replay brings back what was erased or stopped.
        for &part in parts.iter().filter(|&&part| part != Part::Counters) {
            wait.for_journal(installation, &bus, part).await?;
        }
        if parts.contains(&Part::Messaging) {
            wait.for_erasures(cluster.control()).await?;
        }
        say("Erasures, account states, cancels and recalls hold again.");

        let since = at - self.margin;
        if parts.contains(&Part::Messaging) {
            let mut resumed = 0;
            for id in restoring::active_since(cluster.control(), since).await? {
                for &restored in servers
                    .iter()
                    .filter(|&&each| server.is_none_or(|one| one == each))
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
            wait.for_replay(cluster.control(), topic, group).await?;
        }

        if let Some(counter) = counter {
            let shards = Shards::open(Part::Likes.schema(), cluster).await?;
            likes::repair(Store { shards }, bus, counter, self.patience).await?;
        }
        let missed_horizon = (since < horizon).then_some(horizon);
        losses::list(self.server.as_deref(), &parts, at, missed_horizon);
        Ok(())
    }

    fn counter(&self) -> anyhow::Result<CounterService> {
        let given = self.counter_url.clone().zip(self.key.clone());
        let (url, key) = given.context("repairing likes needs --counter-url and --key")?;
        CounterService::new(url, key)
    }
}
