//! like-graph-service, with counter-service behind it.

pub mod among;
pub mod archive;
pub mod before;
pub mod feed;
pub mod locked;
pub mod owners;
pub mod packing;
mod plain;
pub mod reads;
pub mod size;
pub mod writes;

use std::cell::Cell;
use std::fmt::Write;
use std::rc::Rc;
use std::time::Duration;

use fanfare_bus::topics::{LIKE_COUNTS, LIKE_EVENTS};
use fanfare_db::{Executor, sql};
use fanfare_model::scramble;
use fanfare_testkit::{API_KEY, Build, Client, Deployment, Process, Servers, until};
use itertools::Itertools;

use self::plain::Plain;
use crate::load;

const SPAN: Duration = Duration::from_secs(4);
/// How many shards likes and counters have by default.
const SHARDS: u16 = 100;
const DEFAULTS: &[&str] = &[];
/// Keeps imported likes as rows. The released binaries do so by default, and do not know `never`.
const ROWS: &[&str] = &["--archive-after", "never"];
/// How long a probe waits before it looks again for its change.
const PROBE_PAUSE: Duration = Duration::from_millis(10);

/// A user, an item, and the time of the like in microseconds.
type Edge = [u64; 3];

struct Bench {
    service: Process,
    counter: Process,
    plain: Plain,
    baseline: Client,
    fresh_items_taken: Cell<usize>,
    deployment: Deployment,
    servers: Rc<Servers>,
}

/// Sparse, like the users'.
fn item(rank: usize) -> u64 {
    scramble(rank as u64 + 1)
}

fn user(number: u64) -> u64 {
    scramble(!number)
}

fn file_of(edges: &[Edge]) -> String {
    let mut file = "user_id,item_id,liked_at\n".to_owned();
    for [user, item, at] in edges {
        writeln!(file, "{user},{item},{at}").unwrap();
    }
    file
}

impl Bench {
    async fn start(mysql_options: &str, args: &[&str]) -> Self {
        let options = [("FANFARE_STACK_MYSQL_OPTIONS", mysql_options)];
        let servers = Servers::start_with(&["mysql", "redis", "kafka"], &options);
        Self::on(Rc::new(servers), Build::Today, args).await
    }

    /// With tables and topics of its own. `args` are for like-graph-service.
    async fn on(servers: Rc<Servers>, build: Build, args: &[&str]) -> Self {
        let mut deployment = Deployment::on(&servers, &servers).await;
        deployment.build = build;
        deployment
            .cli(&["migrate", "--parts", "counters,likes"])
            .await;
        let counter = deployment.start("counter-service", &[]).await;
        deployment
            .set("FANFARE_COUNTER_URL", &counter.api.url)
            .set("FANFARE_COUNTER_KEY", API_KEY);
        let service = deployment.start("like-graph-service", args).await;
        let plain = Plain::new(deployment.setting("FANFARE_MYSQL_URL")).await;
        let baseline = load::serve(plain.router()).await;
        Self {
            service,
            counter,
            plain,
            baseline,
            fresh_items_taken: Cell::new(0),
            deployment,
            servers,
        }
    }

    async fn beside(&self, build: Build, args: &[&str]) -> Self {
        Self::on(self.servers.clone(), build, args).await
    }

    /// Imports pairs of a user and an item, a second apart.
    async fn import(&self, pairs: &[(u64, u64)]) {
        self.import_with("", pairs).await;
    }

    async fn import_with(&self, query: &str, pairs: &[(u64, u64)]) {
        let rows = (1_500_000_000..)
            .zip(pairs)
            .map(|(at, (user, item))| format!("{user},{item},{at}"));
        let file = format!("user_id,item_id,liked_at\n{}", rows.format("\n"));
        self.service
            .api
            .post_csv(&format!("/v1/likes/post/import{query}"), file)
            .await
            .expect(200);
        self.await_counts().await;
    }

    /// Imports new likes as a first load does, and returns once they are in their counts.
    async fn load(&self, edges: &[Edge]) {
        self.load_file(file_of(edges), edges.len()).await;
    }

    async fn load_file(&self, file: String, likes: usize) {
        let path = "/v1/likes/post/import?events=false&time_format=unix_us";
        let reply = self.service.api.post_csv(path, file).await;
        assert_eq!(reply.expect(200)["added"], likes);
        self.await_counts().await;
    }

    /// An item that nothing else in the run has touched.
    fn fresh_item(&self) -> u64 {
        let taken = self.fresh_items_taken.get();
        self.fresh_items_taken.set(taken + 1);
        item(2 * writes::ITEMS + taken)
    }

    /// Returns once every acknowledged change is in its count.
    async fn await_counts(&self) {
        let outbox = || {
            self.deployment
                .db
                .one::<u64>(sql!("SELECT COUNT(*) FROM like_outbox"))
        };
        until("the outbox", async || outbox().await.unwrap() == 0).await;
        for (process, topic) in [(&self.service, LIKE_EVENTS), (&self.counter, LIKE_COUNTS)] {
            let records = self.deployment.count(topic).await as f64;
            let handled = format!("fanfare_kafka_records_total{{topic=\"{}\"", topic.name);
            until(topic.name, async || {
                process.metric(&handled).await >= records
            })
            .await;
        }
    }

    async fn count(&self, item: u64) -> u64 {
        self.counter_value(item, "like").await
    }

    async fn counter_value(&self, item: u64, field: &str) -> u64 {
        let path = format!("/v1/counters/post/{item}");
        let counters = &self.counter.api;
        let reply = counters.insist(|api| api.request("GET", &path)).await;
        reply.expect(200)["counts"][field].as_u64().unwrap()
    }
}
