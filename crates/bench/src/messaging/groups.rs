//! Groups: how many copies they write, how soon the last member has one, and chat beside a flood.

use std::cell::Cell;
use std::time::Instant;

use fanfare_testkit::until;
use futures::future::join_all;
use rand::seq::index::sample;
use tokio::time::sleep;

use super::chat::{at_200_a_second, bearable, flat_out_with_keys};
use super::*;
use crate::load::{self, Timings};
use crate::report::Target::AtLeast;
use crate::report::medians;

const CLIENTS: usize = 256;
const USERS: usize = 100_000;

struct Group {
    id: String,
    members: Vec<u64>,
}

pub async fn run(report: &mut Report) {
    let servers = &servers();
    let fanfare = Fanfare::start(servers).await;
    let (api, sent) = (&fanfare.api, &Cell::new(0));
    let large = make(api, 100, 256).await;
    to_the_last_member(report, api, &large[0], sent).await;
    for (groups, target) in [(&make(api, 2000, 10).await, 1.5), (&large, 2.0)] {
        let size = groups[0].members.len() as f64;
        let load = async |is_group| match is_group {
            true => flat_out(&fanfare, groups, Duration::from_secs(2), sent).await,
            false => flat_out_with_keys(api, CLIENTS, sent).await,
        };
        let [to_groups, chat] = load::in_turns([true, false], load).await;
        report.note(
            &format!("Copies for groups of {size}, from {CLIENTS} clients"),
            size * to_groups,
            "/s",
        );
        report.check(
            "  against chat's",
            size * to_groups / (2.0 * chat),
            "×",
            AtLeast(target),
        );
    }

    let [idle, flooded, copies] = medians(async || {
        let (idle, ()) = at_200_a_second(api, sleep(Duration::from_secs(4))).await;
        let flood = flat_out(&fanfare, &large[..1], Duration::from_secs(6), sent);
        let (flooded, flood) = at_200_a_second(api, flood).await;
        [
            idle.percentile(99.0),
            flooded.percentile(99.0),
            256.0 * flood.per_second(),
        ]
    })
    .await;
    report.note("Copies while one group of 256 is flooded", copies, "/s");
    report.note("  chat's p99 at 200/s before that", idle, "ms");
    report.check(
        "  chat's p99 meanwhile, no errors",
        flooded,
        "ms",
        bearable(idle),
    );
    fanfare.check_peak_memory(report);
}

/// With members from all over the users who chat.
async fn make(api: &Client, count: usize, size: usize) -> Vec<Group> {
    let mut random = SmallRng::seed_from_u64(size as u64);
    let mut groups = Vec::new();
    while groups.len() < count {
        let some = (0..20).map(|_| {
            let members = Vec::from_iter(
                sample(&mut random, USERS, size)
                    .into_iter()
                    .map(|user| user as u64),
            );
            async move {
                let body = json!({"owner_id": members[0], "member_ids": members});
                let made = api.post("/v1/groups", &body).await.expect(201);
                Group {
                    id: made["id"].as_str().unwrap().to_owned(),
                    members,
                }
            }
        });
        groups.extend(join_all(some).await);
    }
    groups
}

async fn send(api: &Client, groups: &[Group], sent: &Cell<u64>) {
    let number = sent.replace(sent.get() + 1);
    let mut random = SmallRng::seed_from_u64(number);
    let Group { id, members } = &groups[random.random_range(0..groups.len())];
    let sender = members[random.random_range(0..members.len())];
    let body = json!({"sender_id": sender, "recipient_id": id, "parts": parts()});
    api.post_keyed("/v1/messages", &number.to_string(), &body)
        .await
        .expect(201);
}

/// The time runs until every member has every copy.
async fn flat_out(
    fanfare: &Fanfare,
    groups: &[Group],
    span: Duration,
    sent: &Cell<u64>,
) -> Timings {
    let timings = load::closed(CLIENTS, span, async |_| {
        send(&fanfare.api, groups, sent).await
    })
    .await;
    let is_empty = async || {
        fanfare
            .query::<u64>("SELECT COUNT(*) FROM event_outbox")
            .await
            == 0
    };
    timings
        .including(until("the outbox to empty", is_empty))
        .await
}

/// Each member has a sync waiting.
async fn to_the_last_member(report: &mut Report, api: &Client, group: &Group, sent: &Cell<u64>) {
    let sync = async |user: u64, cursor: &str, wait: u8| {
        let path = format!("/v1/users/{user}/sync?cursor={cursor}&wait={wait}");
        let page = api.get(&path).await.expect(200);
        assert!(wait == 0 || page["items"].as_array().unwrap().len() == 1);
        (page["cursor"].as_str().unwrap().to_owned(), Instant::now())
    };
    let mut cursors = join_all(group.members.iter().map(|&user| sync(user, "", 0))).await;
    let mut delays = Vec::new();
    for _ in 0..100 {
        let waiting = group
            .members
            .iter()
            .zip(&cursors)
            .map(|(&user, (cursor, _))| sync(user, cursor, 30));
        let reply = async {
            sleep(Duration::from_millis(150)).await;
            send(api, std::slice::from_ref(group), sent).await;
            Instant::now()
        };
        let (woken, replied_at) = tokio::join!(join_all(waiting), reply);
        delays.extend(
            woken
                .iter()
                .map(|(_, at)| at.duration_since(replied_at))
                .max(),
        );
        cursors = woken;
    }
    delays.sort_unstable();
    let p99 = 1000.0 * delays[98].as_secs_f64();
    report.check(
        "From a send's reply until the last of 256 devices has it, p99",
        p99,
        "ms",
        AtMost(250.0),
    );
}
