//! The product's backends and devices. They note what they are promised and what they see.

mod accounts;
mod ageing;
mod broadcasts;
mod campaigns;
mod chat;
mod couples;
mod creators;
mod devices;
mod engagement;
mod groups;
mod life;
mod lost_history;
mod triggers;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use fanfare_bus::{Outgoing, Topic};
use fanfare_checker::couples::Couple;
use fanfare_checker::creators::Creator;
use fanfare_checker::groups::Group;
use fanfare_checker::triggers::TriggeredSend;
use fanfare_checker::{Kind, Violation, engagement as likes, messages};
use fanfare_testkit::{API_KEY, Client, Reply};
use futures::FutureExt;
use futures::future::join_all;
use itertools::Itertools;
use reqwest::RequestBuilder;
use serde_json::Value;
use tokio::time::sleep;

use crate::dice::Dice;
use crate::stack::Stack;

/// Shorter than a freeze can be, so that a frozen replica wakes up to requests long given up.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
const RETRY_PAUSE: Duration = Duration::from_millis(150);

/// Of every broadcast.
const SENDER: u64 = 1;

/// Two inbox shards on each MySQL server. So few make writers and chat meet at their clocks.
const BUSY_SHARDS: [u64; 4] = [3, 4, 53, 54];

/// Those who chat, and whose devices follow their cursors throughout.
fn chatters() -> Vec<u64> {
    (1..=4)
        .flat_map(|number| BUSY_SHARDS.map(|shard| 100 * number + shard))
        .collect()
}

/// One on every shard, whose devices sync now and then.
const VISITORS: Range<u64> = 1000..1100;

/// Two shards have more than fit in a packet.
fn everyone() -> Vec<u64> {
    let crowd = (11..560).flat_map(|number| [100 * number + 3, 100 * number + 4]);
    chatters()
        .into_iter()
        .chain(VISITORS)
        .chain(crowd)
        .collect()
}

pub struct Clients<'a> {
    stack: &'a Stack,
    dm: [Client; 2],
    counters: [Client; 2],
    likes: [Client; 2],
    is_running: Cell<bool>,
    /// Makes texts and keys unique.
    serial: Cell<u64>,
    messages: RefCell<messages::History>,
    campaigns: RefCell<fanfare_checker::campaigns::History>,
    couples: RefCell<Vec<Couple>>,
    groups: RefCell<Vec<Group>>,
    /// Those whose lives have ended.
    creators: RefCell<Vec<Creator>>,
    creators_begun: Cell<u64>,
    triggered: RefCell<TriggeredSend>,
    engagement: RefCell<likes::History>,
    cursors: RefCell<BTreeMap<u64, String>>,
    /// The broadcasts that a pause with no answer may yet take hold of.
    doubtful_pauses: RefCell<Vec<String>>,
    surprises: RefCell<Vec<Violation>>,
    tally: RefCell<BTreeMap<&'static str, u64>>,
}

impl<'a> Clients<'a> {
    pub async fn prepare(stack: &'a Stack) -> Self {
        let replicas =
            |first: usize| [first, first + 1].map(|it| Client::new(&stack.doors[it].url, API_KEY));
        let clients = Self {
            stack,
            dm: replicas(0),
            counters: replicas(2),
            likes: replicas(4),
            is_running: true.into(),
            serial: Cell::default(),
            messages: RefCell::default(),
            campaigns: RefCell::default(),
            couples: RefCell::default(),
            groups: RefCell::default(),
            creators: RefCell::default(),
            creators_begun: Cell::default(),
            triggered: RefCell::default(),
            engagement: RefCell::default(),
            cursors: RefCell::default(),
            doubtful_pauses: RefCell::default(),
            surprises: RefCell::default(),
            tally: RefCell::default(),
        };
        clients.block_the_broadcaster().await;
        clients.send_old_messages().await;
        clients.declare_reactions().await;
        // Pods of the released commit know no triggered sends.
        if !stack.is_rolling {
            clients.start_a_triggered_send().await;
        }
        // The rest of the crowd will sync for the first time at the end.
        clients
            .catch_up(
                chatters()
                    .into_iter()
                    .chain(everyone().into_iter().step_by(3))
                    .unique()
                    .collect(),
            )
            .await;
        clients
    }

    /// Returns after [`Self::stop`], once every request has had its answer.
    pub async fn run(&self, mut dice: Dice) {
        let mut tasks = Vec::new();
        for number in 0..3 {
            tasks.push(
                self.repeat(dice.fork(), 100, async |dice| self.chat(dice).await)
                    .boxed_local(),
            );
            tasks.push(
                self.repeat(dice.fork(), 3000, async |dice| self.broadcast(dice).await)
                    .boxed_local(),
            );
            tasks.push(
                self.repeat(dice.fork(), 150, async move |dice| {
                    self.like(number, dice).await
                })
                .boxed_local(),
            );
            tasks.push(
                self.repeat(dice.fork(), 200, async |dice| self.increment(dice).await)
                    .boxed_local(),
            );
        }
        for _ in 0..3 {
            tasks.push(
                self.repeat(dice.fork(), 1000, async |dice| {
                    self.live_as_a_couple(dice).await
                })
                .boxed_local(),
            );
        }
        tasks.push(
            self.repeat(dice.fork(), 3000, async |_| self.pack().await)
                .boxed_local(),
        );
        tasks.push(
            self.repeat(dice.fork(), 15_000, async |dice| {
                self.load_likes(dice).await
            })
            .boxed_local(),
        );
        for user in chatters() {
            tasks.push(
                self.repeat(dice.fork(), 400, async move |dice| {
                    self.follow(user, dice).await
                })
                .boxed_local(),
            );
        }
        let visit = async |dice: &mut Dice| {
            let user = dice.pick(&Vec::from_iter(VISITORS));
            self.catch_up(vec![user]).await;
            self.react(user, dice).await;
        };
        tasks.push(self.repeat(dice.fork(), 100, visit).boxed_local());
        tasks.push(
            self.repeat(dice.fork(), 200, async |dice| self.pass_periods(dice).await)
                .boxed_local(),
        );
        tasks.push(
            self.repeat(dice.fork(), 1000, async |dice| self.glance(dice).await)
                .boxed_local(),
        );
        // Pods of the released commit know no triggers, groups or owners of items.
        if !self.stack.is_rolling {
            tasks.push(
                self.repeat(dice.fork(), 300, async |dice| self.trigger(dice).await)
                    .boxed_local(),
            );
            for _ in 0..2 {
                tasks.push(
                    self.repeat(dice.fork(), 1000, async |dice| {
                        self.live_as_a_group(dice).await
                    })
                    .boxed_local(),
                );
                tasks.push(
                    self.repeat(dice.fork(), 1000, async |dice| {
                        self.live_as_a_creator(dice).await
                    })
                    .boxed_local(),
                );
            }
        }
        join_all(tasks).await;
    }

    pub fn stop(&self) {
        self.is_running.set(false);
    }

    /// Reads everything, and has the checker compare it with all that was asked.
    pub async fn observe(&self) -> Vec<Violation> {
        let lags = self.check_directory().await;
        self.read_reports().await;
        self.catch_up(everyone()).await;
        // A doubled row can break the reads below, which would then hide the cause.
        let mut doubled = self.messages.borrow().check();
        doubled.retain(|it| it.kind == Kind::Doubled);
        if !doubled.is_empty() {
            return doubled;
        }
        self.fold_the_visitors().await;
        // Those syncs have delivered what was still live on read.
        self.read_reports().await;
        self.read_unread().await;
        self.read_new_devices().await;
        self.read_events().await;
        self.read_couples().await;
        self.read_groups().await;
        let mut violations = self.messages.borrow().check();
        violations.extend(self.campaigns.borrow().check(&self.messages.borrow()));
        violations.extend(self.couples.borrow().iter().flat_map(Couple::check));
        violations.extend(self.groups.borrow().iter().flat_map(Group::check));
        violations.extend(lags);
        if !self.stack.is_rolling {
            violations.extend(self.check_the_triggered_send().await);
        }
        for replica in 0..2 {
            let view = self.read_engagement(replica).await;
            violations.extend(self.engagement.borrow().check(&view));
            violations.extend(self.check_creators(replica).await);
        }
        violations
    }

    /// What was wrong as soon as it was seen.
    pub fn take_surprises(&self) -> Vec<Violation> {
        self.surprises.take()
    }

    pub fn summary(&self) -> String {
        Vec::from_iter(
            self.tally
                .borrow()
                .iter()
                .map(|(what, count)| format!("{count} {what}")),
        )
        .join(", ")
    }

    async fn repeat(&self, mut dice: Dice, most_rest_millis: u64, step: impl AsyncFn(&mut Dice)) {
        while self.is_running.get() {
            step(&mut dice).await;
            dice.rest(most_rest_millis).await;
        }
    }

    fn count(&self, what: &'static str, more: usize) {
        *self.tally.borrow_mut().entry(what).or_default() += more as u64;
    }

    fn unique(&self, stem: &str) -> String {
        format!("{stem}-{}", self.serial.replace(self.serial.get() + 1))
    }

    /// One try on any of the replicas. Gives the body if the status is among `expected`.
    async fn attempt(
        &self,
        replicas: &[Client],
        expected: &[u16],
        request: impl Fn(&Client) -> RequestBuilder,
    ) -> Option<Value> {
        let request = request(&replicas[rand::random_range(0..replicas.len())]);
        match Reply::try_to(request.timeout(REQUEST_TIMEOUT)).await {
            Ok(reply) if expected.contains(&reply.status) => {
                return Some(reply.expect(reply.status));
            }
            Ok(Reply { status: 503, .. }) | Err(_) => self.count("requests without an answer", 1),
            Ok(reply) => self
                .surprises
                .borrow_mut()
                .push(Kind::Wrong.because(reply.text)),
        }
        sleep(RETRY_PAUSE).await;
        None
    }

    async fn insist(
        &self,
        replicas: &[Client],
        expected: &[u16],
        request: impl Fn(&Client) -> RequestBuilder,
    ) -> Value {
        loop {
            if let Some(body) = self.attempt(replicas, expected, &request).await {
                return body;
            }
        }
    }

    /// Insists, and says whether the first try was answered.
    async fn ask_of(
        &self,
        replicas: &[Client],
        expected: &[u16],
        request: impl Fn(&Client) -> RequestBuilder,
    ) -> (Value, bool) {
        match self.attempt(replicas, expected, &request).await {
            Some(reply) => (reply, true),
            None => (self.insist(replicas, expected, request).await, false),
        }
    }

    async fn get(&self, replicas: &[Client], path: &str) -> Value {
        self.insist(replicas, &[200], |api| api.request("GET", path))
            .await
    }

    /// Says whether Kafka acknowledged it.
    async fn produce(&self, topic: Topic, value: &Value) -> bool {
        let producer = self.stack.deployment.bus().await.producer();
        producer
            .publish([Outgoing::json(topic, value)])
            .await
            .is_ok()
    }

    async fn produce_keyed(&self, topic: Topic, key: &str, mut value: Value) {
        value["idempotency_key"] = key.into();
        while !self.produce(topic, &value).await {
            sleep(RETRY_PAUSE).await;
        }
    }
}

fn post(api: &Client, path: &str, key: &str, body: &Value) -> RequestBuilder {
    api.request("POST", path)
        .header("Idempotency-Key", key)
        .json(body)
}

fn string(value: &Value) -> String {
    value.as_str().unwrap().to_owned()
}
