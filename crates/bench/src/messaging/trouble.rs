//! What one part's trouble costs the rest, and what being ready for it costs when there is none.

use std::cell::Cell;
use std::time::Instant;

use fanfare_testkit::{Socket, until};
use futures::future::join_all;
use futures::{StreamExt, stream};
use tokio::time::sleep;

use super::*;
use crate::load;
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Report, medians};

const MEGABYTES_IN_512_MIB: f64 = 536.9;

/// Chat and syncs away from shard 7, each at 200 a second. Gives their p99s and their errors.
async fn healthy_traffic(api: &Client, syncs: &[String], span: Duration) -> [f64; 3] {
    let errors = Cell::new(0);
    let count = |is_error: bool| errors.set(errors.get() + u32::from(is_error));
    let avoid_7 = |user: u64| user + u64::from(user % 100 == 7);
    let chat = async |number| {
        let [sender, recipient] = [37, 7919].map(|step| avoid_7(number * step % 100_000));
        let body = json!({"sender_id": sender, "recipient_id": recipient, "parts": parts()});
        count(api.post("/v1/messages", &body).await.status != 201);
    };
    let sync = async |number| {
        count(
            api.get(&syncs[avoid_7(number % 1000) as usize])
                .await
                .status
                != 200,
        )
    };
    let ((chats, ()), (syncs, ())) = tokio::join!(
        load::open(200, sleep(span), chat),
        load::open(200, sleep(span), sync)
    );
    [
        chats.percentile(99.0),
        syncs.percentile(99.0),
        errors.get().into(),
    ]
}

pub async fn locked_shard(report: &mut Report) {
    let servers = &servers();
    let fanfare = Fanfare::start(servers).await;
    let (api, span) = (&fanfare.api, Duration::from_secs(60));
    let syncs = inbox::caught_up(api, MILLION..MILLION + 1000).await;
    healthy_traffic(api, &syncs, span / 12).await;
    let [idle_chat, idle_sync, _] = healthy_traffic(api, &syncs, span / 2).await;

    let mut lock = fanfare.deployment.db.begin().await.unwrap();
    lock.execute(Deployment::raw(
        "SET SESSION wait_timeout = 600; LOCK TABLES inbox_07 WRITE",
    ))
    .await
    .unwrap();
    // Five syncs and one message a second.
    let stricken = async |number| {
        let body = json!({"sender_id": 7, "recipient_id": 107, "parts": parts()});
        let reply = if number % 6 == 0 {
            api.post("/v1/messages", &body).await
        } else {
            api.get(&syncs[7]).await
        };
        assert_eq!(reply.status, 503);
    };
    let (refusals, [chat, sync, errors]) =
        load::open(6, healthy_traffic(api, &syncs, span), stricken).await;
    report.check(
        "Errors on other shards, while one table is locked for 60 s",
        errors,
        "",
        AtMost(0.0),
    );
    report.check(
        "  p99 of their chat, against twice its idle value",
        chat,
        "ms",
        AtMost(2.0 * idle_chat),
    );
    report.check(
        "  p99 of their syncs, against twice its idle value",
        sync,
        "ms",
        AtMost(2.0 * idle_sync),
    );
    report.note(
        "  until the locked shard's 503: p50",
        refusals.percentile(50.0),
        "ms",
    );
    report.note("  at most", refusals.percentile(100.0), "ms");
}

pub async fn slow_clients(report: &mut Report) {
    let servers = &servers();
    let fanfare = Fanfare::start(servers).await;
    let api = &fanfare.api;
    let large = vec![json!({"type": "text", "text": "x".repeat(12_900)}); 5];
    for _ in 0..260 {
        api.post(
            "/v1/messages",
            &json!({"sender_id": MILLION, "recipient_id": MILLION, "parts": large}),
        )
        .await
        .expect(201);
    }
    let (body, path) = (
        vec![b' '; (4 << 20) - 1],
        format!("/v1/users/{MILLION}/sync"),
    );
    let bodies =
        || join_all((0..300).map(|_| Socket::post(api, "/v1/broadcasts", "", 4 << 20, &body)));
    let replies = || {
        join_all((0..70).map(async |_| {
            let mut socket = Socket::get(api, &path).await;
            assert!([200, 503].contains(&socket.status().await));
            socket
        }))
    };
    // Each alone, so that each gets the whole budget, and then together.
    let misbehave = async {
        let is_free = async || fanfare.dm.metric("fanfare_http_bytes_in_flight{").await < 1e6;
        drop((replies().await, sleep(Duration::from_secs(2)).await));
        until("the budget to be free", is_free).await;
        drop((bodies().await, sleep(Duration::from_secs(2)).await));
        until("the budget to be free", is_free).await;
        drop((
            tokio::join!(replies(), bodies()),
            sleep(Duration::from_secs(5)).await,
        ));
    };
    let (small, ()) = chat::at_200_a_second(api, misbehave).await;
    let title = "dm-api with 300 unfinished 4 MiB bodies and 70 unread 16 MB replies";
    report.check(
        title,
        fanfare.dm.peak_megabytes(),
        "MB",
        AtMost(MEGABYTES_IN_512_MIB),
    );
    report.note(
        "  chat at 200/s meanwhile, with no errors: p50",
        small.percentile(50.0),
        "ms",
    );
}

pub async fn priorities(report: &mut Report) {
    let servers = &servers();
    let [urgent, standstill, crowd] = medians(async || {
        let fanfare = Fanfare::start(servers).await;
        let (everyone, due) = (
            fanfare.upload(0..3 * MILLION).await,
            Timestamp::now() + Duration::from_secs(20),
        );
        let users = |first: u64, count| json!({"users": (first..first + count).collect::<Value>()});
        let low = async |number: u64| {
            fanfare
                .post(
                    &users(number * 10, 10),
                    json!({"priority": "low", "send_at": due}),
                )
                .await
        };
        stream::iter(0..2000).map(low).buffered(16).count().await;
        assert!(Timestamp::now() < due, "the sends were posted too slowly");
        sleep(due.since(Timestamp::now() + Duration::from_secs(2))).await;
        let large = fanfare.post(&everyone, json!({"priority": "high"})).await;
        sleep(due.since(Timestamp::now())).await;

        let urgent = async {
            let mut slowest = Duration::ZERO;
            for _ in 0..4 {
                sleep(Duration::from_millis(500)).await;
                let id = fanfare
                    .post(&users(0, 100), json!({"priority": "high"}))
                    .await;
                slowest = slowest.max(fanfare.finish(&id).await.took);
            }
            slowest
        };
        let (urgent, standstill) =
            tokio::join!(urgent, longest_standstill(&fanfare, &large, 3 * MILLION));
        let unfinished = "SELECT COUNT(*) FROM broadcasts WHERE state <> 'completed'";
        until("the crowd", async || {
            fanfare.query::<u64>(unfinished).await == 0
        })
        .await;
        let last = fanfare
            .query::<Timestamp>("SELECT MAX(finished_at) FROM broadcasts WHERE priority = 'low'")
            .await;
        fanfare.remove().await;
        [urgent, standstill, last.since(due)].map(|it| it.as_secs_f64())
    })
    .await;
    report.check(
        "The slowest of four high sends to 100, beside 2,000 low and a large one",
        urgent,
        "s",
        AtMost(2.0),
    );
    report.check(
        "  the large one's longest standstill",
        standstill,
        "s",
        AtMost(2.0),
    );
    report.note("  until the last low one is done", crowd, "s");
}

async fn longest_standstill(fanfare: &Fanfare, id: &str, size: u64) -> Duration {
    let (mut reached, mut moved_at, mut longest) = (0, Instant::now(), Duration::ZERO);
    while reached < size {
        sleep(Duration::from_millis(100)).await;
        longest = longest.max(moved_at.elapsed());
        let now = fanfare.delivered(id).await;
        if std::mem::replace(&mut reached, now) < now {
            moved_at = Instant::now();
        }
    }
    longest
}

pub async fn no_fault(report: &mut Report) {
    let servers = &servers();
    let fanfare = Fanfare::start(servers).await;
    let mut released = Process::spawn(fanfare.deployment.command_of(Build::Released, "dm-api"));
    released.ready().await;
    let (apis, span) = ([&fanfare.api, &released.api], Duration::from_secs(2));

    let chat =
        async |api| load::closed(64, span, async |number| chat::send(api, number).await).await;
    compare(
        report,
        "Chat from 64 clients",
        load::in_turns(apis, chat).await,
    );
    let paths = inbox::caught_up(&fanfare.api, MILLION..MILLION + 1000).await;
    let syncs = async |api: &Client| {
        let sync = async |number| api.get(&paths[number as usize % 1000]).await.expect(200);
        load::closed(64, span, async |number| drop(sync(number).await)).await
    };
    compare(
        report,
        "Empty syncs from 64 clients",
        load::in_turns(apis, syncs).await,
    );
    released.stop().await;

    // Some sends wait for InnoDB to extend its files, so each build has new tables.
    fanfare.remove().await;
    let sends = medians(async || {
        let mut rates = [0.0; 2];
        for build in [Build::Today, Build::Released, Build::Released, Build::Today] {
            let fanfare = Fanfare::start(servers).await.restart_as(build).await;
            let sent = fanfare.send(&fanfare.upload(0..MILLION).await).await;
            rates[usize::from(build == Build::Released)] +=
                fanfare.verify(&sent, MILLION).await / 2.0;
            fanfare.remove().await;
        }
        rates
    });
    compare(report, "1 million recipients", sends.await);
}

fn compare(report: &mut Report, what: &str, [today, before]: [f64; 2]) {
    report.note(&format!("{what}, with no fault"), today, "/s");
    report.check(
        "  against before",
        100.0 * today / before,
        "%",
        AtLeast(95.0),
    );
}
