//! Counts on other shards, while one shard's table of likers or of counters is locked.

use std::time::{Duration, Instant};

use fanfare_bus::Outgoing;
use fanfare_bus::topics::COUNTER_INCREMENTS;
use fanfare_db::Executor;
use fanfare_model::Shard;
use fanfare_testkit::Deployment;
use serde_json::json;
use tokio::time::sleep;

use super::writes::{ITEMS, STEADY_RATE, Traffic, path};
use super::{Bench, DEFAULTS, PROBE_PAUSE, SHARDS, SPAN, item};
use crate::load::{self, Timings};
use crate::report::Report;
use crate::report::Target::AtMost;
use crate::zipf::Zipf;

const LOCKED_FOR: Duration = Duration::from_secs(60);
const INCREMENTS_A_SECOND: u32 = 200;
const PROBES_A_SECOND: u32 = 10;

/// That of the most liked item, which has the most records to set aside.
fn locked_shard() -> Shard {
    Shard::by_hash(item(0), SHARDS)
}

pub async fn run(report: &mut Report) {
    let bench = Bench::start("", DEFAULTS).await;
    // Kafka's JVM and the tables start cold.
    bench.delays_on_other_shards(SPAN).await;
    let [likes, increments] = bench.delays_on_other_shards(2 * SPAN).await;
    let what = "From a like to its count, with no table locked: p99";
    report.note(what, likes.percentile(99.0), "ms");
    let what = "  from an increment in Kafka";
    report.note(what, increments.percentile(99.0), "ms");

    for stem in ["item_likes", "counters"] {
        let table = format!("{stem}_{:02}", locked_shard().0);
        let mut session = bench.deployment.db.begin().await.unwrap();
        let lock = format!("SET SESSION wait_timeout = 600; LOCK TABLES {table} WRITE");
        session.execute(Deployment::raw(lock)).await.unwrap();

        // The lock ends by the clock, so that probes which it holds up are late and not stuck.
        let hold = async {
            let waiting = bench.fresh_item_where(|shard| shard == locked_shard());
            let like = path(waiting, 1);
            bench.service.api.call("PUT", &like).await.expect(200);
            sleep(LOCKED_FOR).await;
            let unlock = Deployment::raw("UNLOCK TABLES");
            session.execute(unlock).await.unwrap();
            let unlocked = Instant::now();
            while bench.count(waiting).await == 0 {
                sleep(PROBE_PAUSE).await;
            }
            unlocked.elapsed()
        };
        let (caught_up, [likes, increments]) =
            tokio::join!(hold, bench.delays_on_other_shards(LOCKED_FOR));

        let of_likes = format!("From a like to its count, while {table} is locked for 60 s: p99");
        let of_increments = "  from an increment in Kafka".to_owned();
        for (what, delays) in [(of_likes, likes), (of_increments, increments)] {
            report.check(&what, delays.percentile(99.0), "ms", AtMost(1000.0));
            report.note("    at most", delays.percentile(100.0), "ms");
        }
        report.note(
            "  from the end of the lock to the count of a like that had waited",
            caught_up.as_secs_f64() * 1000.0,
            "ms",
        );
        // What was set aside must not be held against the next lock.
        sleep(SPAN).await;
    }
}

impl Bench {
    fn fresh_item_where(&self, is_wanted: impl Fn(Shard) -> bool) -> u64 {
        std::iter::repeat_with(|| self.fresh_item())
            .find(|&id| is_wanted(Shard::by_hash(id, SHARDS)))
            .unwrap()
    }

    async fn produce_view(&self, item: u64) {
        let record = json!({"type": "post", "id": item, "field": "view", "delta": 1});
        let producer = self.deployment.bus().await.producer();
        let records = [Outgoing::json(COUNTER_INCREMENTS, &record)];
        producer.publish(records).await.unwrap();
    }

    /// The delays of likes and of increments, while steady traffic of both goes to every shard.
    async fn delays_on_other_shards(&self, span: Duration) -> [Timings; 2] {
        let traffic = Traffic::new(0.74);
        let zipf = Zipf::new(ITEMS, 0.74);
        let like = async |number| traffic.call(&self.service.api, number).await;
        let view = async |_| self.produce_view(item(zipf.sample())).await;

        let elsewhere = || self.fresh_item_where(|shard| shard != locked_shard());
        let probe_like = async |_| self.like_until_counted(elsewhere()).await;
        let probe_view = async |_| {
            let item = elsewhere();
            self.produce_view(item).await;
            while self.counter_value(item, "view").await == 0 {
                sleep(PROBE_PAUSE).await;
            }
        };
        let (_, _, (likes, ()), (increments, ())) = tokio::join!(
            load::open(STEADY_RATE, sleep(span), like),
            load::open(INCREMENTS_A_SECOND, sleep(span), view),
            load::open(PROBES_A_SECOND, sleep(span), probe_like),
            load::open(PROBES_A_SECOND, sleep(span), probe_view),
        );
        [likes, increments]
    }
}
