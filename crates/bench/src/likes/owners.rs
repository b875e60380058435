//! Items with owners: what they cost a like, and reading an owner's activity.

use std::cell::Cell;
use std::time::Instant;

use fanfare_db::{Executor, sql};
use fanfare_testkit::{Build, eventually, until};
use futures::{StreamExt, stream};
use itertools::Itertools;
use tokio::time::sleep;

use super::archive::old_time;
use super::writes::{CLIENTS, ITEMS, STEADY_RATE, Traffic, path};
use super::{Bench, DEFAULTS, PROBE_PAUSE, SPAN, item, user};
use crate::load;
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Report, medians};

/// Each owns ten of the items that spread likes go to.
const OWNERS: usize = ITEMS / 10;
const PROBES_A_SECOND: u32 = 40;
/// More than are sent in the time that the delay is measured.
const PROBES: usize = 1000;

/// Owners are none of the users who like.
fn owner(number: usize) -> u64 {
    user((1 << 40) + number as u64)
}

#[derive(Clone, Copy)]
enum Work {
    Viral,
    Spread,
}

/// One build, and the likes that it has been sent.
struct Side<'a> {
    bench: &'a Bench,
    traffic: Traffic,
    viral_likes: Cell<u64>,
}

impl<'a> Side<'a> {
    fn of(bench: &'a Bench) -> Self {
        Self {
            bench,
            traffic: Traffic::new(0.74),
            viral_likes: Cell::new(0),
        }
    }

    fn likes(&self) -> i64 {
        self.viral_likes.get() as i64 + self.traffic.net_likes.get()
    }

    async fn call(&self, work: Work, number: u64) {
        let api = &self.bench.service.api;
        match work {
            Work::Spread => self.traffic.call(api, number).await,
            Work::Viral => {
                let fan = self.viral_likes.replace(self.viral_likes.get() + 1);
                let reply = api.call("PUT", &path(item(ITEMS), user(fan))).await;
                assert_eq!(reply.status, 200, "{}", reply.text);
            }
        }
    }

    /// Calls a second, up to when the last is in its count and in its owner's total.
    async fn rate(&self, work: Work) -> f64 {
        let started = Instant::now();
        let call = async |number| self.call(work, number).await;
        let calls = load::closed(CLIENTS, SPAN, call).await.count();
        self.bench.await_counts().await;
        let done = match self.bench.deployment.build {
            Build::Today => self.await_owners().await,
            Build::Released => Instant::now(),
        };
        calls as f64 / (done - started).as_secs_f64()
    }

    /// Returns when the owners' side was first seen to have every like. An owner's total moves in
    /// the same commit as these rows, and a query sees them as they were when it began.
    async fn await_owners(&self) -> Instant {
        eventually("the owners' totals", async || {
            let asked = Instant::now();
            let sum = sql!("SELECT CAST(COALESCE(SUM(likes), 0) AS SIGNED) FROM like_activity");
            let likes = self.bench.deployment.db.one::<i64>(sum).await.unwrap();
            (likes == self.likes()).then_some(asked)
        })
        .await
    }
}

pub async fn owned_likes(report: &mut Report) {
    let today = Bench::start("", DEFAULTS).await;
    let before = today.beside(Build::Released, DEFAULTS).await;
    let owned = (0..=ITEMS).map(|rank| (item(rank), owner(rank % OWNERS)));
    today.import_owners(&owned.collect_vec()).await;

    let sides = [Side::of(&today), Side::of(&before)];
    for (what, work) in [
        ("Likes of one viral item that has an owner", Work::Viral),
        ("Spread likes, with every item owned", Work::Spread),
    ] {
        // Kafka's JVM and the tables start cold.
        for side in &sides {
            side.rate(work).await;
        }
        let [ours, theirs] = medians(async || {
            let mut rates = [0.0; 2];
            for side in [0, 1, 1, 0] {
                rates[side] += sides[side].rate(work).await / 2.0;
            }
            rates
        })
        .await;
        report.note(what, ours, "/s");
        report.check(
            "  against before",
            100.0 * ours / theirs,
            "%",
            AtLeast(90.0),
        );
    }

    // The rates were timed by the tables, so this shows that the API says the same.
    let mut received = 0;
    for number in 0..OWNERS {
        received += today.received(owner(number)).await;
    }
    assert_eq!(received, sides[0].likes());

    delay_to_activity(report, &today, &sides[0].traffic).await;
}

async fn delay_to_activity(report: &mut Report, bench: &Bench, traffic: &Traffic) {
    let api = &bench.service.api;
    let probes = (0..PROBES)
        .map(|number| (bench.fresh_item(), owner(OWNERS + number)))
        .collect_vec();
    bench.import_owners(&probes).await;
    let probe = async |number: u64| {
        let (item, owner) = probes[number as usize];
        api.call("PUT", &path(item, 1)).await.expect(200);
        let activity = format!("/v1/users/{owner}/activity");
        while api.get(&activity).await.expect(200)["items"][0]["unread"] != true {
            sleep(PROBE_PAUSE).await;
        }
    };
    let probing = load::open(PROBES_A_SECOND, sleep(3 * SPAN), probe);
    let steady = async |number| traffic.call(api, number).await;
    let (_, (delays, ())) = load::open(STEADY_RATE, probing, steady).await;
    report.check(
        "From a like to its activity, at 500 likes a second: p99",
        delays.percentile(99.0),
        "ms",
        AtMost(1000.0),
    );
    report.note("  median", delays.percentile(50.0), "ms");
}

pub async fn activity(report: &mut Report) {
    const PAGE: usize = 20;
    let bench = Bench::start("", DEFAULTS).await;
    let api = &bench.service.api;
    let [small, large] = [owner(0), owner(1)];
    let ranks = 0..PAGE + ITEMS;
    let owner_of = |rank: usize| if rank < PAGE { small } else { large };
    let owned = ranks.clone().map(|rank| (item(rank), owner_of(rank)));
    bench.import_owners(&owned.collect_vec()).await;

    // Every item has two old likes and a new one, so each entry has three names and is unread.
    let old_likes = (0..2 * ranks.end as u64).map(|number| {
        let rank = number as usize / 2;
        [user(number % 10_000), item(rank), old_time(number)]
    });
    bench.load(&old_likes.collect_vec()).await;
    stream::iter(ranks)
        .for_each_concurrent(CLIENTS, |rank| async move {
            let like = path(item(rank), user(10_000 + rank as u64));
            assert_eq!(api.call("PUT", &like).await.status, 200);
        })
        .await;
    bench.await_counts().await;
    for (owner, items) in [(small, PAGE), (large, ITEMS)] {
        let unread = format!("/v1/users/{owner}/activity/unread");
        until("every item to be unread", async || {
            api.get(&unread).await.expect(200)["total"] == items
        })
        .await;
        assert_eq!(bench.received(owner).await, 3 * items as i64);
    }

    for (what, route, entries) in [
        ("A page of activity", format!("activity?limit={PAGE}"), PAGE),
        ("The unread total", "activity/unread".to_owned(), 0),
    ] {
        let read = async |owner: u64| {
            let path = format!("/v1/users/{owner}/{route}");
            let call = async |_| {
                let reply = api.get(&path).await;
                let listed = reply.text.matches("item_id").count();
                assert_eq!((reply.status, listed), (200, entries));
            };
            load::closed(1, SPAN / 4, call).await
        };
        let rates = load::in_turns([small, large], read).await;
        let [of_small, of_large] = rates.map(|rate| 1000.0 / rate);
        let what = format!("{what}, for an owner of 100,000 items");
        report.note(&what, of_large, "ms");
        report.check(
            "  against an owner of 20",
            of_large / of_small,
            "×",
            AtMost(2.0),
        );
    }
}

impl Bench {
    /// Takes pairs of an item and its owner.
    async fn import_owners(&self, owned: &[(u64, u64)]) {
        let rows = owned.iter().map(|(item, owner)| format!("{item},{owner}"));
        let file = format!("item_id,owner_id\n{}", rows.format("\n"));
        let api = &self.service.api;
        let reply = api.post_csv("/v1/items/post/import", file).await;
        assert_eq!(reply.expect(200)["added"], owned.len());
        self.await_counts().await;
    }

    async fn received(&self, owner: u64) -> i64 {
        let path = format!("/v1/users/{owner}/received");
        let reply = self.service.api.get(&path).await;
        reply.expect(200)["counts"]["post"].as_i64().unwrap_or(0)
    }
}
