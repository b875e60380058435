//! Has-liked, and pages of likers.

use std::time::Instant;

use fanfare_db::{Executor, sql};
use fanfare_testkit::{Client, until};
use itertools::Itertools;

use super::{Bench, ROWS, SPAN, item, user};
use crate::load;
use crate::report::{Report, Target, medians};
use crate::zipf::Zipf;

const USERS: u64 = 10_000;
const LIKES_EACH: usize = 100;
const CLIENTS: usize = 64;

pub async fn has_liked(report: &mut Report) {
    // Small chunks let the buffer pool shrink to a few megabytes.
    let bench = Bench::start(
        "--innodb-buffer-pool-chunk-size=1M --loose-innodb-buffer-pool-instances=1",
        ROWS,
    )
    .await;
    let zipf = Zipf::new(20_000, 0.74);
    let items = || std::iter::repeat_with(|| item(zipf.sample()));
    let likes = (0..USERS)
        .map(|_| items().unique().take(LIKES_EACH).collect_vec())
        .collect_vec();
    let pairs = (0..)
        .zip(&likes)
        .flat_map(|(it, items)| items.iter().map(move |&item| (user(it), item)));
    let pairs = pairs.sorted().collect_vec();
    let started = Instant::now();
    bench.import(&pairs).await;
    report.note(
        "Has-liked: import",
        pairs.len() as f64 / started.elapsed().as_secs_f64(),
        "rows/s",
    );
    let ours = bench
        .plain
        .bytes("^(user_likes|item_likes|like_totals|like_users)")
        .await;
    report.note(
        "Has-liked: MySQL per edge, both sides",
        ours as f64 / pairs.len() as f64,
        "B",
    );
    let edges = bench.plain.load(&pairs).await;

    let pages = (0..10 * USERS).map(|number| {
        let (number, ids) = (number * 7919 % USERS, items().take(20).collect_vec());
        let path = format!(
            "/v1/users/{}/likes/post/status?ids={}",
            user(number),
            ids.iter().join(",")
        );
        (
            path,
            ids.iter()
                .filter(|id| likes[number as usize].contains(id))
                .count(),
        )
    });
    let pages = pages.collect_vec();
    let rate = async |api: &Client| {
        let ask = async |_| {
            let (path, liked) = &pages[rand::random_range(0..pages.len())];
            let reply = api.get(path).await;
            assert_eq!(
                (reply.status, reply.text.matches("true").count()),
                (200, *liked)
            );
        };
        load::closed(CLIENTS, SPAN, ask).await.per_second()
    };
    let compare = async |report: &mut Report, name: &str, least| {
        let [plain, ours] =
            medians(async || [rate(&bench.baseline).await, rate(&bench.service.api).await]).await;
        report.note(&format!("Has-liked: {name}, a query each"), plain, "/s");
        report.note(&format!("Has-liked: {name}"), ours, "/s");
        report.check(
            &format!("Has-liked: {name}, to baseline"),
            ours / plain,
            "×",
            Target::AtLeast(least),
        );
    };
    // Users are active: each has asked before.
    rate(&bench.service.api).await;
    compare(report, "edges fit the pool", 0.8).await;

    let (db, pool) = (&bench.deployment.db, (edges / 10) >> 20 << 20);
    db.execute(sql!("SET GLOBAL innodb_buffer_pool_size = {pool}", pool))
        .await
        .unwrap();
    until("the buffer pool to shrink", async || {
        let status = db.one::<(String, u64)>(sql!(
            "SHOW GLOBAL STATUS LIKE 'Innodb_buffer_pool_pages_total'"
        ));
        status.await.unwrap().1 << 14 <= pool
    })
    .await;
    report.note(
        "Has-liked: the baseline's edges to the pool",
        edges as f64 / pool as f64,
        "×",
    );
    compare(report, "edges ten times the pool", 2.0).await;
}

pub async fn likers(report: &mut Report) {
    const MANY: u64 = 1_000_000;
    let bench = Bench::start("", ROWS).await;
    let [small, large] = [(0, 100), (1, MANY)].map(|(rank, likes)| (item(rank), likes));
    let mut cursors = Vec::new();
    for (item, likes) in [small, large] {
        bench
            .import(&(0..likes).map(|number| (number, item)).collect_vec())
            .await;
        until("the exact count", async || bench.count(item).await == likes).await;
        cursors.push(bench.walk(item, likes).await);
    }
    let time = async |item: u64, cursors: &[String]| {
        let page = async |_| {
            let cursor = &cursors[rand::random_range(0..cursors.len())];
            let reply = bench
                .service
                .api
                .get(&format!("/v1/likes/post/{item}/users?cursor={cursor}"))
                .await;
            assert_eq!(reply.text.matches("user_id").count(), 50);
        };
        1000.0 / load::closed(1, SPAN / 4, page).await.per_second()
    };
    let first = [String::new()];
    let times = medians(async || {
        [
            time(small.0, &first).await,
            time(large.0, &first).await,
            time(small.0, &cursors[0]).await,
            time(large.0, &cursors[1][cursors[1].len() / 2..]).await,
        ]
    });
    for (name, [small, large]) in ["first", "deep"].iter().zip(times.await.as_chunks().0) {
        report.note(&format!("Likers: {name} page of 100"), *small, "ms");
        report.note(&format!("Likers: {name} page of 1,000,000"), *large, "ms");
        report.check(
            &format!("Likers: {name} page, large to small"),
            large / small,
            "×",
            Target::AtMost(2.0),
        );
    }
}

impl Bench {
    /// Reads the whole list, asserts its length, and returns the cursors on the way.
    pub(super) async fn walk(&self, item: u64, likes: u64) -> Vec<String> {
        let (mut cursors, mut listed) = (Vec::<String>::new(), 0);
        loop {
            let (limit, cursor) = (
                200.min(likes / 2),
                cursors.last().map_or("", String::as_str),
            );
            let path = format!("/v1/likes/post/{item}/users?limit={limit}&cursor={cursor}");
            let page = self.service.api.get(&path).await.expect(200);
            listed += page["items"].as_array().unwrap().len() as u64;
            let Some(next) = page["next_cursor"].as_str() else {
                break;
            };
            cursors.push(next.to_owned());
        }
        assert_eq!(listed, likes);
        cursors
    }
}
