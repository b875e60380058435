//! Packed edges: loading them, and reading them.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::time::Instant;

use fanfare_db::Executor;
use fanfare_model::scramble;
use fanfare_testkit::{Build, Client, Deployment, until};
use itertools::Itertools;
use rand::seq::SliceRandom;

use super::writes::path;
use super::{Bench, DEFAULTS, Edge, ROWS, SPAN, file_of, item, user};
use crate::load;
use crate::report::Report;
use crate::report::Target::{AtLeast, AtMost};
use crate::zipf::Zipf;

const LIKES_EACH: usize = 100;
const MILLION: u64 = 1_000_000;

/// Each user's items, by their rank.
fn tastes(users: u64, items: usize) -> impl Iterator<Item = (u64, usize)> {
    let zipf = Zipf::new(items, 0.74);
    (0..users).flat_map(move |number| {
        let ranks = std::iter::repeat_with(|| zipf.sample())
            .unique()
            .take(LIKES_EACH);
        ranks.map(|rank| (user(number), rank)).collect_vec()
    })
}

/// A time in five years that ended long ago, in microseconds.
pub(super) fn old_time(number: u64) -> u64 {
    const FIVE_YEARS: u64 = 5 * 365 * 86_400 * MILLION;
    1_500_000_000 * MILLION + scramble(number) % FIVE_YEARS
}

/// The users' likes in no order, and how many each item has, by its rank.
pub(super) fn old_likes(users: u64, items: usize) -> (Vec<Edge>, Vec<u64>) {
    let mut counts = vec![0; items];
    let mut edges = Vec::new();
    for (number, (user, rank)) in (0..).zip(tastes(users, items)) {
        counts[rank] += 1;
        edges.push([user, item(rank), old_time(number)]);
    }
    edges.shuffle(&mut rand::rng());
    (edges, counts)
}

pub async fn first_load(report: &mut Report) {
    const ITEMS: usize = 500_000;
    let bench = Bench::start("", DEFAULTS).await;
    let (edges, counts) = old_likes(100_000, ITEMS);
    let file = file_of(&edges);

    let started = Instant::now();
    bench.load_file(file, edges.len()).await;
    let rate = edges.len() as f64 / started.elapsed().as_secs_f64();
    for ranks in (0..ITEMS).collect_vec().chunks(200) {
        let path = format!(
            "/v1/counters/post?ids={}",
            ranks.iter().map(|&it| item(it)).join(",")
        );
        let page = bench
            .counter
            .api
            .insist(|api| api.request("GET", &path))
            .await
            .expect(200);
        let likes = page["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["counts"]["like"].as_u64().unwrap());
        assert!(likes.eq(ranks.iter().map(|&rank| counts[rank])));
    }
    report.note(
        "Loading 10 million old likes, until their counts are right",
        rate,
        "/s",
    );
    for (name, process) in [
        ("like-graph-service", &bench.service),
        ("counter-service", &bench.counter),
    ] {
        report.check(
            &format!("  peak memory of {name}"),
            process.peak_megabytes(),
            "MB",
            AtMost(300.0),
        );
    }
    let each = |bytes: u64| bytes as f64 / edges.len() as f64;
    report.check(
        "  MySQL for each edge, in all tables",
        each(bench.plain.bytes(".").await),
        "B",
        AtMost(64.0),
    );
    report.note(
        "    of which blocks",
        each(bench.plain.bytes("^like_blocks").await),
        "B",
    );

    let spare = "SELECT CAST(SUM(data_free) AS UNSIGNED) FROM information_schema.tables WHERE table_schema = DATABASE()";
    let spare = bench
        .deployment
        .db
        .one(Deployment::raw(spare))
        .await
        .unwrap();
    report.note(
        "    and free space in their files, such as the emptied spool's",
        each(spare),
        "B",
    );

    let started = Instant::now();
    bench.plain.insert_both_sides(&edges).await;
    let plain = edges.len() as f64 / started.elapsed().as_secs_f64();
    report.note("  plain batched inserts of both sides", plain, "/s");
    report.check("  the load against those", rate / plain, "×", AtLeast(1.0));
}

pub async fn packed_reads(report: &mut Report) {
    const USERS: u64 = 5000;
    const ITEMS: usize = 20_000;
    let live = Bench::start("", ROWS).await;
    let (sides, large) = ([&live, &live.beside(Build::Today, ROWS).await], item(ITEMS));
    let mut pairs = tastes(USERS, ITEMS)
        .map(|(user, rank)| (user, item(rank)))
        .collect_vec();
    pairs.extend((0..MILLION).map(|number| (user(USERS + number), large)));
    for bench in sides {
        bench.import_with("?events=false", &pairs).await;
        until("the exact count", async || {
            bench.count(large).await == MILLION
        })
        .await;
    }
    let (cursors, packed) = (live.walk(large, MILLION).await, sides[1]);
    let seconds = packed
        .pack_while_paging(large, &pairs[pairs.len() - MILLION as usize..])
        .await;
    report.note(
        "Packing 1.5 million edges, beside paging through 1 million of them",
        pairs.len() as f64 / seconds,
        "/s",
    );
    let tables = ["user_likes", "item_likes"]
        .iter()
        .cartesian_product(0..100)
        .map(|(stem, shard)| format!("{stem}_{shard:02}"));
    let rows = async || packed.plain.bytes("^(user|item)_likes").await as f64 / 1e6;
    report.note(
        "  their tables of rows",
        live.plain.bytes("^(user|item)_likes").await as f64 / 1e6,
        "MB",
    );
    for table in tables {
        packed
            .deployment
            .db
            .execute(Deployment::raw(format!("OPTIMIZE TABLE {table}")))
            .await
            .unwrap();
    }
    report.note("  after packing and OPTIMIZE TABLE", rows().await, "MB");

    let zipf = Zipf::new(ITEMS, 0.74);
    let status = || {
        let ids = (0..20).map(|_| item(zipf.sample())).join(",");
        format!(
            "/v1/users/{}/likes/post/status?ids={ids}",
            user(rand::random_range(0..USERS))
        )
    };
    let first = || format!("/v1/likes/post/{large}/users");
    let long_first = || format!("{}?limit=200", first());
    let deep = || {
        format!(
            "{}?cursor={}",
            first(),
            cursors[rand::random_range(cursors.len() / 2..cursors.len())]
        )
    };
    let mut compare = async |what: &str, apis: [&Client; 2], path: &dyn Fn() -> String| {
        let rate = async |api: &Client| {
            load::closed(16, SPAN / 4, async |_| {
                assert_eq!(api.get(&path()).await.status, 200)
            })
            .await
        };
        let [live, packed] = load::in_turns(apis, rate).await;
        report.note(&format!("{what}, packed"), packed, "/s");
        report.check("  against live rows", packed / live, "×", AtLeast(0.5));
    };
    let start = async |bench: &Bench| {
        bench
            .deployment
            .start(
                "like-graph-service",
                &[ROWS, &["--read-budget", "1000000"]].concat(),
            )
            .await
    };
    let unlimited = [start(sides[0]).await, start(sides[1]).await];
    let apis = unlimited.each_ref().map(|it| &it.api);
    compare("Has-liked pages", apis, &status).await;
    compare("First pages of 1 million likers", apis, &first).await;
    compare(
        "First pages of 200, which no cache holds",
        apis,
        &long_first,
    )
    .await;
    compare("Deep pages", apis, &deep).await;
    live.servers.control("stop", "redis").await;
    compare("Has-liked pages without Redis", apis, &status).await;
}

impl Bench {
    /// Asserts that every walk through the likers has each who stayed once. Returns the seconds of packing.
    async fn pack_while_paging(&self, item: u64, pairs: &[(u64, u64)]) -> f64 {
        let (api, leavers, seconds) = (
            &self.service.api,
            RefCell::new(HashSet::new()),
            Cell::new(None),
        );
        let pack = async {
            let started = Instant::now();
            self.deployment
                .cli(&["likes", "pack", "--older-than", "0s"])
                .await;
            seconds.set(Some(started.elapsed().as_secs_f64()));
        };
        let page = async {
            while seconds.get().is_none() {
                let (mut seen, mut cursor) = (Vec::<u64>::new(), Some(String::new()));
                while let Some(after) = cursor {
                    let page = api
                        .get(&format!(
                            "/v1/likes/post/{item}/users?limit=200&cursor={after}"
                        ))
                        .await
                        .expect(200);
                    let likers = page["items"].as_array().unwrap().iter();
                    seen.extend(
                        likers.map(|it| it["user_id"].as_str().unwrap().parse::<u64>().unwrap()),
                    );
                    cursor = page["next_cursor"].as_str().map(str::to_owned);
                    if rand::random_ratio(1, 100) {
                        let (leaver, _) = pairs[rand::random_range(0..pairs.len())];
                        leavers.borrow_mut().insert(leaver);
                        api.call("DELETE", &path(item, leaver)).await.expect(200);
                    }
                }
                let stays = |user: &u64| !leavers.borrow().contains(user);
                assert!(
                    seen.into_iter().filter(stays).eq(pairs
                        .iter()
                        .rev()
                        .map(|it| it.0)
                        .filter(stays))
                );
            }
        };
        tokio::join!(pack, page);
        seconds.get().unwrap()
    }
}
