//! Moving rows into the archive: how long it takes, and what it costs live likes.

use std::time::Instant;

use fanfare_db::Executor;
use fanfare_model::Shard;
use fanfare_testkit::{Build, Deployment};
use futures::future::join_all;
use tokio::time::sleep;

use super::archive::{old_likes, old_time};
use super::writes::{ITEMS, STEADY_RATE, Traffic, path};
use super::{Bench, DEFAULTS, Edge, ROWS, SHARDS, SPAN, item, user};
use crate::load;
use crate::report::Target::AtMost;
use crate::report::{Report, medians};

const EDGES_PACKED: &str = "fanfare_like_edges_packed_total";

/// The order of their times has nothing to do with the order of their users.
fn likes_of(item: u64, likers: u64) -> Vec<Edge> {
    let like = |number| [user(number), item, old_time(number)];
    (0..likers).map(like).collect()
}

pub async fn popular_item(report: &mut Report) {
    const LIKERS: u64 = 200_000;
    let today = Bench::start("", ROWS).await;
    let before = today.beside(Build::Released, DEFAULTS).await;
    let [ours, theirs] = medians(async || {
        let edges = likes_of(today.fresh_item(), LIKERS);
        [
            today.seconds_to_pack(&edges).await,
            before.seconds_to_pack(&edges).await,
        ]
    })
    .await;
    report.note("Packing both sides of an item's 200,000 likes", ours, "s");
    report.note("  before", theirs, "s");
    report.note("  its speed against before", theirs / ours, "×");
}

pub async fn beside_live_likes(report: &mut Report) {
    let mut bench = Bench::start("", ROWS).await;
    // The packer begins with the first shard, so it is at this item during the first round.
    let popular = (ITEMS..2 * ITEMS)
        .map(item)
        .find(|&id| Shard::by_hash(id, SHARDS) == Shard(0))
        .unwrap();
    let (mut edges, _) = old_likes(4000, 20_000);
    edges.extend(likes_of(popular, 100_000));
    bench.load(&edges).await;
    bench.age_rows().await;

    let traffic = Traffic::new(0.74);
    // Kafka's JVM and the tables start cold.
    bench.measure_likes(&traffic, popular).await;
    let [idle_p99, idle_delay, p99, delay, packed] = medians(async || {
        bench.restart(ROWS).await;
        let idle = bench.measure_likes(&traffic, popular).await;
        bench.restart(DEFAULTS).await;
        let busy = bench.measure_likes(&traffic, popular).await;
        let has_rows_left = bench.has_old_rows().await;
        assert!(
            busy.packed_a_second > 0.0 && has_rows_left,
            "the packer was not at work throughout"
        );
        [
            idle.p99,
            idle.p99_to_count,
            busy.p99,
            busy.p99_to_count,
            busy.packed_a_second,
        ]
    })
    .await;
    report.note("Likes' p99 while packing runs with its defaults", p99, "ms");
    report.check("  against idle", p99 / idle_p99, "×", AtMost(2.0));
    report.note("  p99 of the delay to their count", delay, "ms");
    report.note("  that against idle", delay / idle_delay, "×");
    report.note("  rows packed meanwhile", packed, "/s");
}

/// The times are in milliseconds.
struct LiveLikes {
    p99: f64,
    p99_to_count: f64,
    packed_a_second: f64,
}

impl Bench {
    async fn seconds_to_pack(&self, edges: &[Edge]) -> f64 {
        self.load(edges).await;
        let started = Instant::now();
        let pack = ["likes", "pack", "--older-than", "0s"];
        let printed = self.deployment.cli(&pack).await;
        let seconds = started.elapsed().as_secs_f64();
        assert!(!self.has_old_rows().await, "{printed}");
        seconds
    }

    /// A row's age is that of its version, which an import sets to the present. This gives each
    /// the version that it would have if it had been made at its `liked_at`.
    async fn age_rows(&self) {
        let age = async |stem: &str| {
            for shard in 0..SHARDS {
                let update = format!("UPDATE {stem}_{shard:02} SET version = changed_at");
                let db = &self.deployment.db;
                db.execute(Deployment::raw(update)).await.unwrap();
            }
        };
        tokio::join!(age("user_likes"), age("item_likes"));
    }

    /// Whether the last shard, which a pass comes to last, still has rows of imported likes.
    async fn has_old_rows(&self) -> bool {
        // This is in 2023, after every `old_time` and before any live like.
        let query = format!(
            "SELECT COUNT(*) FROM user_likes_{:02} WHERE changed_at < 1700000000000000",
            SHARDS - 1
        );
        let rows = self.deployment.db.one::<u64>(Deployment::raw(query));
        rows.await.unwrap() > 0
    }

    /// Returns once the new process is consuming, whichever partition a like goes to.
    async fn restart(&mut self, args: &[&str]) {
        self.service.stop().await;
        self.service = self.deployment.start("like-graph-service", args).await;
        join_all((0..32).map(|_| self.like_until_counted(self.fresh_item()))).await;
    }

    /// Sends spread likes at a steady rate, with one in twenty for the popular item.
    async fn measure_likes(&self, traffic: &Traffic, popular: u64) -> LiveLikes {
        let api = &self.service.api;
        let steady = async |number: u64| {
            if number.is_multiple_of(20) {
                let like = path(popular, rand::random());
                assert_eq!(api.call("PUT", &like).await.status, 200);
            } else {
                traffic.call(api, number).await;
            }
        };
        // A new process has yet to open its connections.
        load::open(STEADY_RATE, sleep(SPAN / 2), &steady).await;

        let packed_before = self.service.metric(EDGES_PACKED).await;
        let started = Instant::now();
        let (likes, delays) = load::open(STEADY_RATE, self.delays(4 * SPAN), &steady).await;
        let packed = self.service.metric(EDGES_PACKED).await - packed_before;
        LiveLikes {
            p99: likes.percentile(99.0),
            p99_to_count: delays.percentile(99.0),
            packed_a_second: packed / started.elapsed().as_secs_f64(),
        }
    }
}
