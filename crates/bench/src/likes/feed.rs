//! The engagement call, against a page of counters.

use std::cell::Cell;

use fanfare_testkit::Client;
use futures::{StreamExt, stream};
use itertools::Itertools;

use super::writes::{ITEMS, Traffic};
use super::{Bench, ROWS, SPAN, item, user};
use crate::load;
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Report, medians};
use crate::zipf::Zipf;

const VIEWERS: u64 = 20_000;
const LIKES_EACH: usize = 25;
const LIKES_A_SECOND: u32 = 100;
const CLIENTS: usize = 64;

pub async fn run(report: &mut Report) {
    let (bench, zipf, traffic) = (
        Bench::start("", ROWS).await,
        Zipf::new(ITEMS, 0.8),
        Traffic::new(0.8),
    );
    let items = || std::iter::repeat_with(|| item(zipf.sample()));
    let likes = (0..VIEWERS).flat_map(|it| {
        items()
            .unique()
            .take(LIKES_EACH)
            .map(move |item| (user(it), item))
    });
    bench
        .import_with("?events=false", &likes.collect_vec())
        .await;
    bench.import_counts().await;

    let (pages, next) = (
        (0..200_000)
            .map(|_| items().take(20).join(","))
            .collect_vec(),
        Cell::new(0),
    );
    let ids = || &pages[next.replace(next.get() + 1) % pages.len()];
    let ask = async |api: &Client, path: String| {
        let reply = api.insist(|api| api.request("GET", &path)).await;
        assert!(
            reply.status == 200 && !reply.text.contains(r#""counts":null"#),
            "{}",
            reply.text
        );
    };
    let feed_for = async |viewer: u64, ids: &str| {
        let viewer = user(viewer);
        ask(
            &bench.service.api,
            format!("/v1/engagement/post?ids={ids}&viewer={viewer}"),
        )
        .await;
    };
    let feed = async |ids: &str| feed_for(rand::random_range(0..VIEWERS), ids).await;
    let counters =
        async |ids: &str| ask(&bench.counter.api, format!("/v1/counters/post?ids={ids}")).await;
    // A steady state: every viewer has asked before, and every item has been read, on both sides.
    stream::iter(0..VIEWERS)
        .for_each_concurrent(CLIENTS, |viewer| feed_for(viewer, ids()))
        .await;
    for _ in 0..3 {
        for ranks in &(0..ITEMS).rev().chunks(200) {
            feed(&ranks.map(item).join(",")).await;
        }
    }
    load::closed(CLIENTS, 2 * SPAN, async |_| feed(ids()).await).await;

    let measure = async |is_feed: bool| {
        let pages = load::closed(CLIENTS, SPAN, async |_| {
            if is_feed {
                feed(ids()).await
            } else {
                counters(ids()).await
            }
        });
        let (before, likes) = (busy_micros(), async |number| {
            traffic.call(&bench.service.api, number).await
        });
        let (_, pages) = load::open(LIKES_A_SECOND, pages, likes).await;
        [
            pages.per_second(),
            (busy_micros() - before) / pages.count() as f64,
            pages.percentile(99.0),
        ]
    };
    let [rate, cpu, p99, their_rate, their_cpu] = medians(async || {
        let ([rate, cpu, p99], [their_rate, their_cpu, _]) =
            (measure(true).await, measure(false).await);
        [rate, cpu, p99, their_rate, their_cpu]
    })
    .await;
    report.note("Engagement calls for 20 items, with a viewer", rate, "/s");
    report.note("  p99", p99, "ms");
    report.note("  counter pages", their_rate, "/s");
    report.check(
        "  rate against counter pages",
        rate / their_rate,
        "×",
        AtLeast(0.5),
    );
    report.note("  CPU of the whole machine for each", cpu, "µs");
    report.check(
        "  against a counter page's",
        cpu / their_cpu,
        "×",
        AtMost(2.0),
    );
    report.note(
        "  peak memory of like-graph-service",
        bench.service.peak_megabytes(),
        "MB",
    );
}

impl Bench {
    pub(super) async fn import_counts(&self) {
        let rows = (0..ITEMS)
            .map(|rank| format!("{},{},{}", item(rank), 10_000_000 / (rank + 1), rank % 100));
        let file = format!("item_id,view,comment\n{}", rows.format("\n"));
        self.counter
            .api
            .post_csv("/v1/counters/post/import", file)
            .await
            .expect(200);
    }
}

/// The CPU time of all processes and the kernel so far. Linux counts it in hundredths of a second.
fn busy_micros() -> f64 {
    let all = std::fs::read_to_string("/proc/stat").unwrap();
    let ticks = all
        .split_whitespace()
        .skip(1)
        .map(|it| it.parse::<f64>().unwrap());
    let [
        user,
        nice,
        system,
        _idle,
        _waiting,
        interrupts,
        soft_interrupts,
    ] = ticks.take(7).collect_array().unwrap();
    (user + nice + system + interrupts + soft_interrupts) * 1e4
}
