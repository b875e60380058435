//! The device port: its streams, its tokens, and unread counts in bulk.

use std::cell::RefCell;
use std::time::Instant;

use fanfare_testkit::{Events, TOKEN_SECRET, token, until};
use futures::StreamExt;
use futures::stream::{self, FuturesUnordered};
use tokio::time::sleep;

use super::chat::at_200_a_second;
use super::inbox::caught_up;
use super::*;
use crate::load;
use crate::report::Target::AtLeast;
use crate::report::medians;

const STREAMS: u64 = 10_000;
const WOKEN: u64 = 2500;
/// Above those who chat.
const FIRST: u64 = 2 * MILLION;

pub async fn run(report: &mut Report) {
    let servers = &servers();
    let mut deployment = migrated(servers).await;
    deployment.set("FANFARE_TOKEN_SECRETS", TOKEN_SECRET);
    let fanfare = Fanfare::on(deployment).await;
    many_streams(report, &fanfare).await;
    delays(report, &fanfare).await;
    empty_syncs(report, &fanfare).await;
    badges(report, &fanfare.api).await;
}

/// Tries until it has the first event, and gives its cursor too. After a refusal it waits as `Retry-After` says.
async fn connect(fanfare: &Fanfare, user: u64, cursor: &str) -> (Events, String) {
    let (device, path) = (
        fanfare.dm.devices.with_key(&token(user)),
        format!("/v1/users/{user}/stream?cursor={cursor}"),
    );
    loop {
        match Events::open(device.request("GET", &path)).await {
            Ok(mut events) => {
                let cursor = events.next().await.unwrap().id.unwrap();
                return (events, cursor);
            }
            Err(None | Some(503)) => {
                sleep(Duration::from_secs(1).mul_f64(1.0 + rand::random::<f64>())).await
            }
            Err(refusal) => panic!("a stream got {refusal:?}"),
        }
    }
}

async fn await_open(fanfare: &Fanfare, metric: &str, count: u64) {
    until(metric, async || {
        fanfare.dm.metric(metric).await == count as f64
    })
    .await;
}

async fn many_streams(report: &mut Report, fanfare: &Fanfare) {
    let before = fanfare.dm.resident_megabytes();
    let connecting = stream::iter(FIRST..FIRST + STREAMS).map(|user| connect(fanfare, user, ""));
    let (streams, cursors): (Vec<Events>, Vec<String>) = connecting.buffered(32).unzip().await;
    let each = 1000.0 * (fanfare.dm.resident_megabytes() - before) / STREAMS as f64;
    report.check(
        "dm-api's memory for each of 10,000 idle streams",
        each,
        "KB",
        AtMost(12.0),
    );

    drop(streams);
    await_open(fanfare, "fanfare_streams_open", 0).await;
    let come_back = async {
        let started = Instant::now();
        let all = (FIRST..)
            .zip(&cursors)
            .map(|(user, cursor)| connect(fanfare, user, cursor));
        let streams: Vec<_> = FuturesUnordered::from_iter(all).collect().await;
        (started.elapsed(), streams)
    };
    let (chat, (took, _)) = at_200_a_second(&fanfare.api, come_back).await;
    report.check(
        "  all reconnect at once, with no failed chat",
        took.as_secs_f64(),
        "s",
        AtMost(10.0),
    );
    report.note("  chat's p99 meanwhile", chat.percentile(99.0), "ms");
}

async fn delays(report: &mut Report, fanfare: &Fanfare) {
    // Sends go through another replica, so every wake-up crosses Kafka.
    let other = fanfare.deployment.start("dm-api", &[]).await;
    let measure = async |is_stream: bool| {
        await_open(fanfare, "fanfare_syncs_waiting", 0).await;
        let paths = caught_up(&fanfare.api, 0..WOKEN).await;
        let sent_at = RefCell::new(vec![Instant::now(); WOKEN as usize]);
        let wait = async |(user, path): (u64, String)| {
            sleep(Duration::from_micros(500 * user)).await;
            let (page, open) = if is_stream {
                let (mut events, _) =
                    connect(fanfare, user, path.rsplit('=').next().unwrap()).await;
                (events.next().await.unwrap().data, Some(events))
            } else {
                (
                    fanfare
                        .api
                        .get(&format!("{path}&wait=30"))
                        .await
                        .expect(200),
                    None,
                )
            };
            assert_eq!(page["items"].as_array().unwrap().len(), 1);
            (
                1000.0 * sent_at.borrow()[user as usize].elapsed().as_secs_f64(),
                open,
            )
        };
        let send = async |user: u64| {
            if user < WOKEN {
                sent_at.borrow_mut()[user as usize] = Instant::now();
                let message = json!({"sender_id": MILLION + user * 7, "recipient_id": user, "parts": parts()});
                other.api.post("/v1/messages", &message).await.expect(201);
            }
        };
        let senders = async {
            await_open(fanfare, "fanfare_syncs_waiting", WOKEN).await;
            load::open(500, sleep(Duration::from_millis(WOKEN * 2 + 500)), send).await
        };
        let waiters = FuturesUnordered::from_iter((0..).zip(paths).map(wait));
        let (mut woken, _) = tokio::join!(waiters.collect::<Vec<_>>(), senders);
        woken.sort_by(|(one, _), (other, _)| one.total_cmp(other));
        [50, 99].map(|percent| woken[woken.len() * percent / 100].0)
    };
    let [p50, p99, sync_p50, sync_p99] = medians(async || {
        let ([p50, p99], [sync_p50, sync_p99]) = (measure(true).await, measure(false).await);
        [p50, p99, sync_p50, sync_p99]
    })
    .await;
    report.check(
        "From a send on another replica to the event, against a waiting sync: p50",
        p50,
        "ms",
        AtMost(sync_p50),
    );
    report.check("  p99", p99, "ms", AtMost(sync_p99));
}

async fn empty_syncs(report: &mut Report, fanfare: &Fanfare) {
    const USERS: u64 = 2000;
    let paths = caught_up(&fanfare.api, 0..USERS).await;
    let devices = Vec::from_iter((0..USERS).map(|user| fanfare.dm.devices.with_key(&token(user))));
    let [with_token, with_key] = load::in_turns([true, false], async |has_token| {
        let sync = async |call: u64| {
            let user = (call % USERS) as usize;
            let client = if has_token {
                &devices[user]
            } else {
                &fanfare.api
            };
            assert_eq!(client.get(&paths[user]).await.status, 200);
        };
        load::closed(32, Duration::from_secs(1), sync).await
    })
    .await;
    report.note("Empty syncs with a token", with_token, "/s");
    report.check(
        "  against those with a key",
        100.0 * with_token / with_key,
        "%",
        AtLeast(90.0),
    );
}

/// Every user has messages. The single calls come from 32 clients, and those for 500 from two.
async fn badges(report: &mut Report, api: &Client) {
    let [calls, singly] = load::in_turns([true, false], async |is_bulk| {
        let count = async |call: u64| {
            if is_bulk {
                let users = Vec::from_iter((0..500).map(|place| (500 * call + place) % WOKEN));
                let reply = api.post("/v1/unread", &json!({"user_ids": users})).await;
                assert!(reply.status == 200 && !reply.text.contains("null"));
            } else {
                assert_eq!(
                    api.get(&format!("/v1/users/{}/unread", call % WOKEN))
                        .await
                        .status,
                    200
                );
            }
        };
        load::closed(if is_bulk { 2 } else { 32 }, Duration::from_secs(1), count).await
    })
    .await;
    report.note("Unread counts, 500 users a call", 500.0 * calls, "/s");
    report.check(
        "  against single calls",
        500.0 * calls / singly,
        "×",
        AtLeast(5.0),
    );
}
