//! What goes wrong. One fault of a service and one of a server or a link may overlap.

use std::cell::RefCell;
use std::time::{Duration, Instant};

use fanfare_bus::Topic;
use fanfare_checker::{Violation, bystanders};
use fanfare_db::{Executor, Transaction};
use fanfare_model::Shard;
use fanfare_testkit::{Deployment, Proxy, SERVICES, signal};
use itertools::iproduct;
use tokio::sync::Mutex;
use tokio::time::sleep;

use crate::bystanders::Bystanders;
use crate::count_probes::CountProbes;
use crate::dice::Dice;
use crate::moves::move_shards;
use crate::stack::{Services, Stack};

/// The longest outlasts every lease, Kafka's session timeout and MySQL's `wait_timeout`.
const FREEZE_SECONDS: [u64; 5] = [1, 2, 4, 7, 12];
const CONFINED_TROUBLE: Duration = Duration::from_secs(6);

#[derive(Debug, Clone, Copy)]
enum Blow {
    Kill,
    Restart,
    Freeze,
}

const BLOWS: [Blow; 3] = [Blow::Kill, Blow::Restart, Blow::Freeze];

#[derive(Clone, Copy)]
enum ServiceFault {
    Hit(Blow, &'static str),
    Rewind((&'static str, Topic, &'static str)),
    MoveShards,
}

#[derive(Debug, Clone, Copy)]
enum ServerFault {
    FirstMysql(Blow),
    SecondMysql(Blow),
    Kafka(Blow),
    Redis(Blow),
    EmptyRedis,
    CutRepliesOfServer(usize),
    CutRepliesToClients,
    HangUpOnRequests,
    LockInbox(u64),
    /// One shard's table of likers, of their totals or of counters, by the stem of its name.
    LockItemTable(&'static str, u16),
    SecondMysqlReadOnly,
    SecondMysqlFailsOver,
}

struct Injector<'a> {
    stack: &'a Stack,
    started: Instant,
    /// Held by a fault of a server, and by a move, which needs them all.
    servers: Mutex<()>,
    /// Held by a fault that takes Kafka away, and by a rewind, which needs it.
    kafka: Mutex<()>,
    /// Held by a fault of a service, and while bystanders are watched, whom that would hurt.
    services: Mutex<()>,
    violations: RefCell<Vec<Violation>>,
}

/// Returns when all `count` have happened, and everything runs again, with what bystanders suffered.
pub async fn inject(
    stack: &Stack,
    services: &mut Services,
    mut dice: Dice,
    count: usize,
) -> Vec<Violation> {
    use ServerFault::*;
    let hits = iproduct!(BLOWS, SERVICES).map(|(blow, service)| ServiceFault::Hit(blow, service));
    // A move is refused while pods of the previous release run.
    let moves = (!stack.is_rolling).then_some(ServiceFault::MoveShards);
    let of_services = deal(
        hits.chain(stack.groups().map(ServiceFault::Rewind))
            .chain(moves),
        dice.fork(),
    );
    let hits = BLOWS
        .into_iter()
        .flat_map(|it| [FirstMysql(it), SecondMysql(it), Kafka(it), Redis(it)]);
    let others = [
        EmptyRedis,
        CutRepliesToClients,
        HangUpOnRequests,
        CutRepliesOfServer(0),
        CutRepliesOfServer(1),
        CutRepliesOfServer(2),
        LockInbox(3),
        LockInbox(53),
        LockItemTable("item_likes", 1),
        LockItemTable("like_totals", 4),
        LockItemTable("counters", 5),
        SecondMysqlReadOnly,
        SecondMysqlFailsOver,
    ];
    let of_servers = deal(hits.chain(others), dice.fork());

    let injector = Injector {
        stack,
        started: Instant::now(),
        servers: Mutex::new(()),
        kafka: Mutex::new(()),
        services: Mutex::new(()),
        violations: RefCell::default(),
    };
    let left = RefCell::new(0..count);
    let take = || left.borrow_mut().next().is_some();
    let mut other_dice = dice.fork();
    let services = async {
        for fault in of_services.take_while(|_| take()) {
            dice.rest(2000).await;
            injector.hurt_service(services, fault, &mut dice).await;
        }
    };
    let servers = async {
        for fault in of_servers.take_while(|_| take()) {
            other_dice.rest(5000).await;
            injector.hurt_server(fault, &mut other_dice).await;
        }
    };
    tokio::join!(services, servers);
    injector.violations.take()
}

/// Every kind once in a random order, and then again, so that none is left out by chance.
fn deal<T: Copy>(kinds: impl Iterator<Item = T>, mut dice: Dice) -> impl Iterator<Item = T> {
    let (kinds, mut deck) = (Vec::from_iter(kinds), Vec::new());
    std::iter::repeat_with(move || {
        if deck.is_empty() {
            deck.clone_from(&kinds);
        }
        deck.swap_remove(dice.below(deck.len() as u64) as usize)
    })
}

impl Injector<'_> {
    fn announce(&self, fault: std::fmt::Arguments) {
        println!("{:6.1} s  {fault}", self.started.elapsed().as_secs_f64());
    }

    async fn hurt_service(&self, services: &mut Services, fault: ServiceFault, dice: &mut Dice) {
        let _servers = match fault {
            ServiceFault::MoveShards => Some(self.servers.lock().await),
            _ => None,
        };
        let _services = self.services.lock().await;
        match fault {
            ServiceFault::MoveShards => {
                self.announce(format_args!("MoveShards"));
                move_shards(self.stack, services, dice).await;
            }
            ServiceFault::Hit(blow, service) => {
                let replica = dice.below(2) as usize;
                self.announce(format_args!("{blow:?} {service} {replica}"));
                let process = &mut services.replicas(service)[replica];
                assert!(process.is_running(), "it ended by itself");
                match blow {
                    Blow::Freeze => return freeze(process.pid(), dice).await,
                    Blow::Kill => process.kill(),
                    Blow::Restart => process.stop().await,
                }
                dice.rest(1000).await;
                process.restart().await;
            }
            ServiceFault::Rewind((group, topic, service)) => {
                let kafka = self.kafka.lock().await;
                self.announce(format_args!("Rewind {group}"));
                let replicas = services.replicas(service);
                futures::future::join_all(replicas.iter_mut().map(|it| it.stop())).await;
                self.stack.deployment.rewind(group, topic).await;
                drop(kafka);
                futures::future::join_all(replicas.iter_mut().map(|it| it.restart())).await;
            }
        }
    }

    async fn hurt_server(&self, fault: ServerFault, dice: &mut Dice) {
        let Stack {
            first,
            second,
            redis,
            doors,
            ..
        } = self.stack;
        let _servers = self.servers.lock().await;
        let _kafka = match fault {
            ServerFault::Kafka(_) => Some(self.kafka.lock().await),
            _ => None,
        };
        self.announce(format_args!("{fault:?}"));
        let (servers, member, blow) = match fault {
            ServerFault::FirstMysql(blow) => (first, "mysql", blow),
            ServerFault::SecondMysql(blow) => (second.primary(), "mysql", blow),
            ServerFault::Kafka(blow) => (first, "kafka", blow),
            ServerFault::Redis(blow) => {
                return hurt_redis(&mut *redis.lock().await, blow, dice).await;
            }
            ServerFault::EmptyRedis => {
                return assert_eq!(redis.lock().await.call(&["flushall"]).await, "OK");
            }
            ServerFault::CutRepliesOfServer(link) => {
                return upset(&[self.stack.links()[link]], Proxy::cut_some_replies).await;
            }
            ServerFault::CutRepliesToClients => {
                return upset(&Vec::from_iter(doors), Proxy::cut_some_replies).await;
            }
            ServerFault::HangUpOnRequests => {
                return upset(&Vec::from_iter(doors), Proxy::hang_up_on_some_requests).await;
            }
            ServerFault::LockInbox(shard) => {
                let lock = self.lock_table("inbox", shard);
                // On the same server, and one that is busy too.
                return drop(
                    self.confine(fault, [shard - 1, if shard == 3 { 54 } else { 4 }], lock)
                        .await,
                );
            }
            ServerFault::LockItemTable(stem, shard) => {
                return self.lock_item_table(fault, stem, shard).await;
            }
            ServerFault::SecondMysqlReadOnly => {
                self.confine(fault, [2, 54], second.set_read_only(true))
                    .await;
                return second.set_read_only(false).await;
            }
            ServerFault::SecondMysqlFailsOver => {
                second.set_read_only(true).await;
                second.stop_replica().await;
                return second.promote(true).await;
            }
        };
        match blow {
            Blow::Freeze => return freeze(servers.pid(member), dice).await,
            Blow::Kill => servers.control("kill", member).await,
            Blow::Restart => servers.control("stop", member).await,
        }
        servers.control("start", member).await;
    }

    /// The lock lasts until the session is dropped.
    async fn lock_table(&self, stem: &str, shard: u64) -> Transaction {
        let mut session = self.stack.database_of(shard).begin().await.unwrap();
        let lock = format!(
            "SET SESSION wait_timeout = 600, lock_wait_timeout = 60; LOCK TABLES {stem}_{shard:02} WRITE"
        );
        session.execute(Deployment::raw(lock)).await.unwrap();
        session
    }

    /// Holds the lock for a while, and watches the counts of the other shards.
    async fn lock_item_table(&self, fault: ServerFault, stem: &str, shard: u16) {
        // Pods of the released commit make every shard wait, so only the final verdict applies.
        if self.stack.is_rolling {
            let _session = self.lock_table(stem, shard.into()).await;
            return sleep(CONFINED_TROUBLE).await;
        }
        let _services = self.services.lock().await;
        let probes = CountProbes::away_from(self.stack, Shard(shard)).await;
        let _session = self.lock_table(stem, shard.into()).await;
        let requests = probes.watch(CONFINED_TROUBLE).await;
        self.violations
            .borrow_mut()
            .extend(bystanders::check(&format!("{fault:?}"), &requests));
    }

    /// Begins trouble that must not reach two other shards, and watches those for a while.
    async fn confine<T>(
        &self,
        fault: ServerFault,
        healthy: [u64; 2],
        begin: impl Future<Output = T>,
    ) -> T {
        let _services = self.services.lock().await;
        let bystanders = Bystanders::on_shards(self.stack, healthy).await;
        let trouble = begin.await;
        let requests = bystanders.watch(CONFINED_TROUBLE).await;
        self.violations
            .borrow_mut()
            .extend(bystanders::check(&format!("{fault:?}"), &requests));
        trouble
    }
}

/// A restart leaves a snapshot, so every later one brings back values that are out of date.
async fn hurt_redis(redis: &mut fanfare_testkit::RedisServer, blow: Blow, dice: &mut Dice) {
    match blow {
        Blow::Freeze => return freeze(redis.pid(), dice).await,
        Blow::Kill => {}
        Blow::Restart => assert_eq!(redis.call(&["save"]).await, "OK"),
    }
    dice.rest(2000).await;
    redis.restart().await;
}

async fn freeze(pid: u32, dice: &mut Dice) {
    signal(pid, "STOP");
    sleep(Duration::from_secs(dice.pick(&FREEZE_SECONDS))).await;
    signal(pid, "CONT");
}

async fn upset(proxies: &[&Proxy], how: fn(&Proxy)) {
    proxies.iter().copied().for_each(how);
    sleep(Duration::from_secs(4)).await;
    proxies.iter().for_each(|proxy| proxy.mend());
}
