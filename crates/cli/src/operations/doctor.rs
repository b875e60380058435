//! `fanfare doctor`.

use std::time::Duration;

use anyhow::{Context, ensure};
use fanfare_bus::{Bus, KafkaArgs};
use fanfare_cache::{Redis, RedisArgs};
use fanfare_db::{Cluster, Executor, MysqlArgs, Pool, Shards, sql};
use itertools::Itertools;

use crate::catalog::{Part, Parts};
use crate::output::print;

/// Check the connections, the tables, the shard map, the topics and the consumers' lag
#[derive(clap::Args)]
#[command(mut_arg("redis_url", |it| it.required(false).default_value("")))]
pub struct Doctor {
    #[command(flatten)]
    parts: Parts,

    /// A consumer group that is more records behind than this fails the check
    #[arg(long, default_value_t = 100_000)]
    max_lag: i64,

    #[command(flatten)]
    mysql: MysqlArgs,
    #[command(flatten)]
    kafka: KafkaArgs,
    #[command(flatten)]
    redis: RedisArgs,
}

#[derive(Default)]
struct Findings {
    failures: usize,
}

impl Findings {
    /// Prints the outcome, and returns whether it is good.
    fn report(&mut self, what: &str, outcome: anyhow::Result<String>) -> anyhow::Result<bool> {
        self.failures += usize::from(outcome.is_err());
        print(&match &outcome {
            Ok(found) => format!("ok    {what}: {found}"),
            Err(error) => format!("FAIL  {what}: {error:#}"),
        })?;
        Ok(outcome.is_ok())
    }
}

impl Doctor {
    pub async fn run(self) -> anyhow::Result<()> {
        let (cluster, bus) = (self.mysql.shard_map()?.pools("cli", 1), Bus::new(&self.kafka)?);
        let (parts, mut findings) = (self.parts.chosen(), Findings::default());
        for pool in cluster.servers() {
            findings.report(&format!("MySQL {}", pool.address()), server(pool).await)?;
        }
        for &part in parts {
            findings
                .report(&format!("{} tables", part.schema().name), tables(part, &cluster).await)?;
        }
        if parts.iter().any(|&part| part != Part::Messaging) {
            findings.report("Redis", self.redis().await)?;
        }

        let consumers = parts.iter().flat_map(|part| part.consumers()).collect_vec();
        for topic in parts.iter().flat_map(|part| part.topics()).unique_by(|topic| topic.name) {
            let partitions =
                bus.partitions(topic).await.map(|count| format!("{count} partition(s)"));
            if findings
                .report(&format!("topic {}", bus.name(topic)), partitions.map_err(Into::into))?
            {
                for (_, group) in consumers.iter().filter(|(read, _)| *read == topic) {
                    let lag = bus.lag(topic, group).await.and_then(|lag| {
                        ensure!(
                            lag <= self.max_lag,
                            "{lag} records behind: are its consumers running?"
                        );
                        Ok(format!("{lag} record(s) behind"))
                    });
                    findings.report(&format!("group {}", bus.prefixed(group)), lag)?;
                }
            }
        }
        ensure!(findings.failures == 0, "{} check(s) failed", findings.failures);
        Ok(())
    }

    async fn redis(&self) -> anyhow::Result<String> {
        ensure!(
            !self.redis.redis_url.expose().is_empty(),
            "give --redis-url, or --parts messaging"
        );
        let is_up =
            Redis::connect(&self.redis, &self.kafka.prefix)?.comes_up(Duration::from_secs(3)).await;
        is_up
            .then(|| "answers".to_owned())
            .context("no answer: check the address, the password and the certificate")
    }
}

async fn server(pool: &Pool) -> anyhow::Result<String> {
    let settings =
        sql!("SELECT VERSION(), @@max_connections, @@read_only, @@innodb_flush_log_at_trx_commit");
    let (version, connections, read_only, flush): (String, u32, String, u8) =
        pool.one(settings).await?;
    ensure!(matches!(read_only.as_str(), "0" | "OFF"), "it is read-only: is this a replica?");
    ensure!(
        flush == 1,
        "innodb_flush_log_at_trx_commit is {flush}, so a crash can lose what was acknowledged"
    );
    Ok(format!("version {version}, up to {connections} connections"))
}

async fn tables(part: Part, cluster: &Cluster) -> anyhow::Result<String> {
    let schema = part.schema();
    match part {
        Part::Messaging => schema.verify(cluster).await?,
        _ => drop(Shards::open(schema, cluster).await?),
    }
    Ok(format!("version {}, and every shard is where the map says", schema.version()))
}
