//! Two replicas of every service on two MySQL servers, with a proxy on each link.

use std::cell::Cell;
use std::ops::RangeInclusive;
use std::time::Duration;

use fanfare_bus::{Topic, topics};
use fanfare_checker::{Kind, Violation};
use fanfare_db::{Executor, Pool};
use fanfare_model::Shard;
use fanfare_testkit::{
    API_KEY, Build, Client, Deployment, Process, Proxy, RedisServer, Replicated, SERVICES, Servers,
    Spare, TOKEN_SECRET,
};
use futures::future::join_all;
use tokio::sync::Mutex;

pub const RETENTION: Duration = Duration::from_hours(14 * 24);
/// How many shards likes and counters have.
pub const ITEM_SHARDS: u16 = 8;
/// All but one of the second server's, with three shards of likes and counters among them.
pub const MOVING_SHARDS: RangeInclusive<u64> = 5..=53;

/// Each consumer group, with its topic and its service.
const GROUPS: [(&str, Topic, &str); 7] = [
    (
        topics::TRIGGERS_GROUP,
        topics::BROADCAST_TRIGGERS,
        "broadcast-planner",
    ),
    ("shard-writer", topics::PACKETS, "shard-writer"),
    (
        "broadcast-planner",
        topics::BROADCAST_REQUESTS,
        "broadcast-planner",
    ),
    (
        "single-sends",
        topics::MESSAGE_REQUESTS,
        "broadcast-planner",
    ),
    (
        "counter-increments",
        topics::COUNTER_INCREMENTS,
        "counter-service",
    ),
    ("like-counts", topics::LIKE_COUNTS, "counter-service"),
    ("like-events", topics::LIKE_EVENTS, "like-graph-service"),
];

pub struct Stack {
    pub deployment: Deployment,
    /// Kafka, and the MySQL of the control tables.
    pub first: Servers,
    /// The MySQL of shards 4 to 53.
    pub second: Replicated,
    /// [`MOVING_SHARDS`] go to one, and then back and forth between them.
    pub spares: [Spare; 2],
    pub moves_made: Cell<usize>,
    /// Pods of the released commit take part.
    pub is_rolling: bool,
    pub redis: Mutex<RedisServer>,
    /// To the first MySQL server, and to Redis.
    links: [Proxy; 2],
    /// To the replicas of the first three [`SERVICES`].
    pub doors: Vec<Proxy>,
    /// The device ports of dm-api.
    pub device_ports: [Client; 2],
}

/// Two replicas of each of [`SERVICES`], in that order.
pub struct Services(pub Vec<Process>);

impl Stack {
    pub async fn start(build: Build) -> (Self, Services) {
        let (first, second) = (
            Servers::start(&["mysql", "kafka"]),
            Replicated::start().await,
        );
        let (mut deployment, redis) = (
            Deployment::on(&first, &first).await,
            RedisServer::start(&[]).await,
        );
        Deployment::create_database(second.primary(), &deployment.name).await;
        let links = [
            Proxy::to(&first.mysql_url(&deployment.name)).await,
            Proxy::to(&redis.url()).await,
        ];
        let shards = format!("4-53={}", second.url(&deployment.name));
        let spares = [3, 4].map(Spare::start);
        let [one, other] = spares.each_ref().map(|it| it.url(&deployment.name));
        (deployment.set("FANFARE_MYSQL_URL", &links[0].url))
            .set(
                "FANFARE_MYSQL_SERVERS",
                format!("spare0={one} spare1={other}"),
            )
            .set("FANFARE_MYSQL_SHARDS", shards)
            .set("FANFARE_REDIS_URL", &links[1].url)
            .set("FANFARE_COUNTER_KEY", API_KEY)
            .set("FANFARE_TOKEN_SECRETS", TOKEN_SECRET)
            .set("FANFARE_HOUSEKEEPING_INTERVAL", "1s")
            .set(
                "FANFARE_INBOX_RETENTION",
                format!("{}s", RETENTION.as_secs()),
            )
            .set("FANFARE_ARCHIVE_AFTER", "30d");
        deployment.build = build;
        let item_shards = ITEM_SHARDS.to_string();
        deployment
            .cli(&["migrate", "--item-shards", &item_shards])
            .await;

        let (mut services, mut doors) = (Vec::new(), Vec::new());
        for service in SERVICES {
            let replicas = join_all([service; 2].map(|it| deployment.start(it, &[]))).await;
            if SERVICES[..3].contains(&service) {
                doors.extend(join_all(replicas.iter().map(|it| Proxy::to(&it.api.url))).await);
            }
            if service == "counter-service" {
                deployment.set("FANFARE_COUNTER_URL", &doors.last().unwrap().url);
            }
            services.extend(replicas);
        }
        (
            Self {
                deployment,
                first,
                second,
                spares,
                moves_made: Cell::new(0),
                is_rolling: build == Build::Released,
                redis: redis.into(),
                links,
                doors,
                device_ports: [0, 1].map(|replica| services[replica].devices.clone()),
            },
            Services(services),
        )
    }

    /// The released commit has no topic of triggers.
    pub fn groups(&self) -> impl Iterator<Item = (&'static str, Topic, &'static str)> {
        GROUPS
            .into_iter()
            .filter(|&(_, topic, _)| !self.is_rolling || topic != topics::BROADCAST_TRIGGERS)
    }

    /// To the two MySQL servers, and to Redis.
    pub fn links(&self) -> [&Proxy; 3] {
        [&self.links[0], &self.second.address, &self.links[1]]
    }

    /// As the services reach it, so that a write cannot get past `read_only` in a failover.
    pub fn services_database_of(&self, shard: u64) -> Pool {
        self.deployment.cluster().shard(Shard(shard as u16)).clone()
    }

    /// For looking behind the API.
    pub fn database_of(&self, shard: u64) -> Pool {
        self.server_of(shard).database(&self.deployment.name)
    }

    pub fn server_of(&self, shard: u64) -> &Servers {
        match self.moves_made.get().checked_sub(1) {
            Some(last) if MOVING_SHARDS.contains(&shard) => &self.spares[last % 2].0,
            _ if (4..=53).contains(&shard) => self.second.primary(),
            _ => &self.first,
        }
    }

    /// A broadcast that is twice in a log can fail that user's syncs, and then no device shows it.
    pub async fn doubled_rows(&self) -> Vec<Violation> {
        const BROADCAST: u8 = 3;
        let mut found = Vec::new();
        for shard in 0..Shard::INBOXES.into() {
            let query = format!(
                "SELECT user_id FROM inbox_{shard:02} WHERE kind = {BROADCAST}
                 GROUP BY user_id, message_id HAVING COUNT(*) > 1 LIMIT 1"
            );
            let user = self
                .database_of(shard)
                .optional::<u64>(Deployment::raw(query))
                .await;
            found.extend(user.ok().flatten().map(|user| {
                Kind::Doubled.because(format!("the log of {user} has a broadcast twice"))
            }));
        }
        found
    }

    /// What Kafka still holds for a service, or holds as a dead letter.
    pub async fn backlog(&self) -> Vec<Violation> {
        let mut found = Vec::new();
        for (group, topic, _) in self.groups() {
            match self.deployment.bus().await.lag(topic, group).await {
                Ok(0) => {}
                lag => found.push(Kind::Stuck.because(format!("{group} is behind: {lag:?}"))),
            }
        }
        let letters = self.deployment.count(topics::DEAD_LETTERS).await;
        found.extend((letters > 0).then(|| Kind::Lost.because(format!("{letters} dead letters"))));
        found
    }
}

impl Services {
    pub fn replicas(&mut self, service: &str) -> &mut [Process] {
        let index = SERVICES.iter().position(|it| *it == service).unwrap();
        &mut self.0[2 * index..][..2]
    }

    /// No fault is a reason for a service to panic, or to exit by itself.
    pub fn crashes(&mut self) -> Vec<Violation> {
        let all_run = self.0.iter_mut().all(Process::is_running);
        let logs: Vec<_> = self.0.iter().map(Process::log).collect();
        let lines = logs.iter().flat_map(|log| log.lines());
        let crashes =
            lines.filter(|it| it.contains("panicked") || it.contains(r#""message":"exiting""#));
        let silent = (!all_run).then_some("a service has ended");
        crashes
            .chain(silent)
            .map(|line| Kind::Wrong.because(line))
            .collect()
    }

    pub fn keep_logs(&self) {
        let folder = fanfare_testkit::repository(".local/soak");
        std::fs::create_dir_all(&folder).unwrap();
        for (index, process) in self.0.iter().enumerate() {
            let name = format!("{}-{}.log", SERVICES[index / 2], index % 2);
            std::fs::write(folder.join(name), process.log()).unwrap();
        }
        let folder = folder.canonicalize().unwrap();
        println!("The services' logs are in {}", folder.display());
    }
}

/// A run that gives up waiting for something panics, and then the logs are needed most.
impl Drop for Services {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.keep_logs();
        }
    }
}
