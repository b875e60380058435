//! Likes among the users whom a viewer follows, against a query for each item.

use std::ops::Range;
use std::time::{SystemTime, UNIX_EPOCH};

use fanfare_testkit::{Client, Reply};
use itertools::Itertools;
use serde_json::json;

use super::archive::{old_likes, old_time};
use super::writes::ITEMS;
use super::{Bench, Edge, SPAN, item, user};
use crate::load;
use crate::report::Report;
use crate::report::Target::AtLeast;

/// The users whom the viewers follow. Each has 100 old likes of items that are not on the page.
const COMMUNITY: u64 = 5000;
const FOLLOWED: usize = 500;
const VIEWERS: usize = 200;
const CLIENTS: usize = 16;
/// The ranks of a page's items, but for the one that has a million likes.
const SMALL: Range<usize> = ITEMS..ITEMS + 19;
/// That one's likes are from yesterday, and so rows.
const VIRAL: usize = SMALL.end;
/// Or they are old, and so loaded packed.
const ARCHIVED: usize = SMALL.end + 1;

pub async fn run(report: &mut Report) {
    // The baseline has no guard against too many reads, so Fanfare's is lifted.
    let bench = Bench::start("", &["--read-budget", "10000000"]).await;
    let mut edges = likes_of_the_page();
    edges.extend(old_likes(COMMUNITY, 25_000).0);
    bench.load(&edges).await;
    edges.sort_unstable();
    bench.plain.load_edges(&edges).await;

    let viral = compare(&bench, report, VIRAL, "a million likes").await;
    report.check("  against that", viral, "×", AtLeast(5.0));
    let archived = compare(&bench, report, ARCHIVED, "a million packed likes").await;
    report.check("  against that", archived, "×", AtLeast(5.0));
}

/// Returns Fanfare's rate as a multiple of the baseline's.
async fn compare(bench: &Bench, report: &mut Report, large: usize, what: &str) -> f64 {
    let ids = SMALL.chain([large]).map(item).collect_vec();
    let body = |_| json!({"ids": ids, "user_ids": members(FOLLOWED)}).to_string();
    let bodies = (0..VIEWERS).map(body).collect_vec();
    let sides = [&bench.service.api, &bench.baseline];
    for body in &bodies[..10] {
        let ours = ask(sides[0], body).await.expect(200);
        assert_eq!(ours, ask(sides[1], body).await.expect(200));
    }

    let rate = async |api: &Client| {
        let call = async |_| {
            let reply = ask(api, &bodies[rand::random_range(0..VIEWERS)]).await;
            assert_eq!(reply.status, 200, "{}", reply.text);
        };
        load::closed(CLIENTS, SPAN / 2, call).await
    };
    let [ours, plain] = load::in_turns(sides, rate).await;
    report.note(
        &format!("Among 500 users, for 20 items, one with {what}"),
        ours,
        "/s",
    );
    report.note("  a query for each item", plain, "/s");
    ours / plain
}

async fn ask(api: &Client, body: &str) -> Reply {
    let request = api
        .request("POST", "/v1/likes/post/among")
        .header("Content-Type", "application/json");
    Reply::to(request.body(body.to_owned())).await
}

/// Random members of the community, each once.
fn members(count: usize) -> Vec<u64> {
    let members = std::iter::repeat_with(|| user(rand::random_range(0..COMMUNITY)));
    members.unique().take(count).collect()
}

/// Some likers from the community, and strangers for the rest.
fn likers(all: usize, from_the_community: usize) -> impl Iterator<Item = u64> {
    let strangers = (COMMUNITY..).map(user);
    let likers = members(from_the_community).into_iter().chain(strangers);
    likers.take(all)
}

/// A tenth of the community likes each large item. The others have from 10 to 3,000 likes from
/// yesterday, a tenth of them from the community.
fn likes_of_the_page() -> Vec<Edge> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
    let yesterday = (now.as_secs() - 86_400) * 1_000_000;
    let a_million = || likers(1_000_000, COMMUNITY as usize / 10).zip(0..);
    let archived = a_million().map(|(liker, number)| [liker, item(ARCHIVED), old_time(number)]);
    let viral = a_million().map(|(liker, number)| [liker, item(VIRAL), yesterday + number * 1000]);
    let mut edges = archived.chain(viral).collect_vec();
    for (step, rank) in SMALL.enumerate() {
        let likes = (10.0 * 300_f64.powf(step as f64 / 18.0)).round() as usize;
        for liker in likers(likes, likes / 10) {
            let at = yesterday + rand::random_range(0..80_000_000_000_u64);
            edges.push([liker, item(rank), at]);
        }
    }
    edges
}
