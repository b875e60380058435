//! A database and a topic prefix of one's own, and the settings that point binaries at them.

use std::collections::BTreeMap;
use std::process::{Command, Output, Stdio};

use fanfare_bus::{Bus, KafkaArgs, Outgoing, Record, Tail, Topic};
use fanfare_db::{Cluster, Executor, Pool, ShardMap, Sql};
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::sync::OnceCell;

use crate::shared_topics::SharedTopics;
use crate::{API_KEY, Build, PATIENCE, Process, Servers, dumps};

pub struct Deployment {
    /// The name of its database. Its prefix is this and a dot.
    pub name: String,
    /// Its database, for looking behind the API.
    pub db: Pool,
    /// The binaries that it starts from now on.
    pub build: Build,
    env: BTreeMap<String, String>,
    bus: OnceCell<Bus>,
    _topics: Option<SharedTopics>,
}

impl Deployment {
    /// On the shared servers, and not yet migrated.
    pub async fn new() -> Self {
        Self::on(Servers::shared(), Servers::shared()).await
    }

    /// With MySQL from one set of servers, and Kafka and Redis from another.
    pub async fn on(mysql: &Servers, others: &Servers) -> Self {
        let name = format!("t{:08x}", rand::random::<u32>());
        let db = Self::create_database(mysql, &name).await;
        let env = [
            ("FANFARE_MYSQL_URL", mysql.mysql_url(&name)),
            ("FANFARE_REDIS_URL", others.redis_url().to_owned()),
            ("FANFARE_KAFKA_BROKERS", others.kafka_brokers().to_owned()),
            ("FANFARE_PREFIX", format!("{name}.")),
            ("FANFARE_API_KEY", API_KEY.to_owned()),
            (
                "FANFARE_API_KEYS",
                format!("{API_KEY}:read,write,broadcast,moderate,admin"),
            ),
        ];
        let env = env
            .into_iter()
            .map(|(name, value)| (name.to_owned(), value))
            .collect();
        Self {
            _topics: others.is_shared.then(|| SharedTopics(name.clone())),
            name,
            db,
            build: Build::Today,
            env,
            bus: OnceCell::new(),
        }
    }

    pub async fn create_database(servers: &Servers, name: &str) -> Pool {
        let create = Self::raw(format!("CREATE DATABASE {name}"));
        servers.database("fanfare").execute(create).await.unwrap();
        servers.database(name)
    }

    /// A statement that a test wrote itself.
    #[expect(clippy::disallowed_methods, reason = "a test's own text")]
    pub fn raw(statement: impl std::fmt::Display) -> Sql {
        Sql::script(statement.to_string().leak())
    }

    /// Sets a variable for every binary started from now on.
    pub fn set(&mut self, name: &str, value: impl ToString) -> &mut Self {
        self.env.insert(name.to_owned(), value.to_string());
        self
    }

    pub fn setting(&self, name: &str) -> &str {
        &self.env[name]
    }

    /// All its MySQL servers.
    pub fn cluster(&self) -> Cluster {
        let [servers, shards] = ["FANFARE_MYSQL_SERVERS", "FANFARE_MYSQL_SHARDS"]
            .map(|name| self.env.get(name).map_or("", String::as_str));
        ShardMap::parse(self.setting("FANFARE_MYSQL_URL"), servers, shards)
            .unwrap()
            .pools("test", 2)
    }

    /// A binary with this deployment's settings, and none of the caller's own.
    pub fn command(&self, program: &str) -> Command {
        self.command_of(self.build, program)
    }

    pub fn command_of(&self, build: Build, program: &str) -> Command {
        let mut command = Command::new(build.binary(program));
        for (name, _) in std::env::vars().filter(|(name, _)| name.starts_with("FANFARE_")) {
            command.env_remove(name);
        }
        command.envs(&self.env);
        // The released binaries do not start with a scope that they do not know.
        if let (false, Some(keys)) = (
            matches!(build, Build::Today),
            self.env.get("FANFARE_API_KEYS"),
        ) {
            command.env("FANFARE_API_KEYS", keys.replace(",moderate", ""));
        }
        command
    }

    /// `mysql` or `mysqldump`, on its database.
    pub fn mysql_client(&self, program: &str) -> Command {
        dumps::client(program, self.setting("FANFARE_MYSQL_URL"))
    }

    /// Runs `fanfare` until it prints a line with this text, and kills it there.
    pub async fn kill_cli_at(&self, args: &[&str], text: &str) {
        let mut command = tokio::process::Command::from(self.command("fanfare"));
        let mut child = command.args(args).stdout(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        while let Some(line) = lines.next_line().await.unwrap() {
            if line.contains(text) {
                return child.kill().await.unwrap();
            }
        }
        panic!("fanfare {args:?} never said: {text}");
    }

    /// Starts a service, and waits until it is ready.
    pub async fn start(&self, service: &str, args: &[&str]) -> Process {
        let mut command = self.command(service);
        command.args(args);
        let mut process = Process::spawn(command);
        process.ready().await;
        process
    }

    /// Runs `fanfare`.
    pub async fn try_cli(&self, args: &[&str]) -> Output {
        tokio::process::Command::from(self.command("fanfare"))
            .args(args)
            .output()
            .await
            .unwrap()
    }

    /// Runs `fanfare`, asserts that it succeeds, and returns what it printed.
    pub async fn cli(&self, args: &[&str]) -> String {
        let Output {
            status,
            stdout,
            stderr,
        } = self.try_cli(args).await;
        let [stdout, stderr] = [stdout, stderr].map(|it| String::from_utf8(it).unwrap());
        assert!(status.success(), "fanfare {args:?}: {stdout}{stderr}");
        stdout
    }

    pub async fn bus(&self) -> &Bus {
        let args = KafkaArgs {
            kafka_brokers: self.setting("FANFARE_KAFKA_BROKERS").to_owned(),
            kafka_options: None,
            prefix: self.setting("FANFARE_PREFIX").to_owned(),
            replay_horizon: PATIENCE,
        };
        self.bus
            .get_or_init(async || Bus::new(&args).unwrap())
            .await
    }

    /// Produces the values to the topic's first partition, in order.
    pub async fn produce(&self, topic: Topic, values: impl IntoIterator<Item: ToString>) {
        let records = values
            .into_iter()
            .map(|it| Outgoing::new(topic, it.to_string().into()));
        self.bus()
            .await
            .producer()
            .publish(records.map(|it| it.on_partition(0)))
            .await
            .unwrap();
    }

    /// Reads the topic from its start, up to and with the first record that is `last`.
    pub async fn records_until(
        &self,
        topic: Topic,
        mut last: impl FnMut(&Record) -> bool,
    ) -> Vec<Record> {
        let tail = Tail::from_start(self.bus().await, topic).await.unwrap();
        let mut records = Vec::new();
        while !records.last().is_some_and(&mut last) {
            let next = tokio::time::timeout(PATIENCE, tail.next()).await;
            records.push(next.unwrap_or_else(|_| panic!("gave up waiting on {}", topic.name)));
        }
        tail.close();
        records
    }

    /// The same, for a topic of JSON.
    pub async fn events_until(
        &self,
        topic: Topic,
        mut last: impl FnMut(&Value) -> bool,
    ) -> Vec<Value> {
        let records = self
            .records_until(topic, |record| last(&record.parse().unwrap()))
            .await;
        records
            .iter()
            .map(|record| record.parse().unwrap())
            .collect()
    }

    /// How many records the topic has ever been given.
    pub async fn count(&self, topic: Topic) -> i64 {
        self.bus()
            .await
            .offsets(topic)
            .await
            .unwrap()
            .iter()
            .map(|it| it.end)
            .sum()
    }

    /// Moves a group whose members have all gone back to the start of a topic.
    pub async fn rewind(&self, group: &str, topic: Topic) {
        use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
        let bus = self.bus().await;
        let consumer: BaseConsumer = bus
            .config(&[("group.id", &bus.prefixed(group))])
            .create()
            .unwrap();
        let mut start = rdkafka::TopicPartitionList::new();
        // Kafka may only just have come back.
        let partitions =
            crate::eventually("the topic", async || bus.partitions(topic).await.ok()).await;
        for partition in 0..partitions {
            let first = rdkafka::Offset::Offset(0);
            start
                .add_partition_offset(&bus.name(topic), partition.into(), first)
                .unwrap();
        }
        crate::until("the group to empty", async || {
            consumer.commit(&start, CommitMode::Sync).is_ok()
        })
        .await;
    }
}
