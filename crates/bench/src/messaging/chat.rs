//! Chat: its throughput, and how it fares during a mass send.

use std::cell::Cell;
use std::collections::HashMap;
use std::time::Instant;

use tokio::time::sleep;

use super::*;
use crate::load::{self, Timings};
use crate::report::Target::{self, AtLeast, AtMost};
use crate::report::{Report, medians};

pub(super) async fn send(api: &Client, number: u64) {
    assert_eq!(
        api.post("/v1/messages", &chat_message(number)).await.status,
        201
    );
}

pub(super) async fn flat_out(api: &Client, deployment: &Deployment) -> [f64; 3] {
    let before = inbox_rows(deployment).await;
    let timings = load::closed(64, Duration::from_secs(5), async |number| {
        send(api, number).await
    })
    .await;
    assert_eq!(inbox_rows(deployment).await - before, 2 * timings.count());
    [
        timings.per_second(),
        timings.percentile(50.0),
        timings.percentile(99.0),
    ]
}

pub async fn throughput(report: &mut Report) {
    let servers = &servers();
    let (fanfare, tables) = (Fanfare::start(servers).await, migrated(servers).await);
    let plain = baselines::plain_chat(&tables).await;
    let [plain_rate, _, plain_p99, rate, p50, p99] = medians(async || {
        let ([a, b, c], [d, e, f]) = (
            flat_out(&plain, &tables).await,
            flat_out(&fanfare.api, &fanfare.deployment).await,
        );
        [a, b, c, d, e, f]
    })
    .await;
    report.note("Chat sends from 64 clients", rate, "/s");
    report.note("  p50", p50, "ms");
    report.note("  p99", p99, "ms");
    report.note("  plain handler", plain_rate, "/s");
    report.note("  plain handler's p99", plain_p99, "ms");
    report.check(
        "  against the plain handler",
        rate / plain_rate,
        "×",
        AtLeast(0.8),
    );
}

/// With a new idempotency key on each send, as real callers have.
pub async fn with_keys(report: &mut Report) {
    let servers = &servers();
    let fanfare = Fanfare::start(servers).await;
    let mut released = Process::spawn(fanfare.deployment.command_of(Build::Released, "dm-api"));
    released.ready().await;
    let (sent, rows) = (&Cell::new(0), inbox_rows(&fanfare.deployment).await);
    for (clients, target) in [(64, 1.4), (256, 1.8)] {
        let chat = async |api: &Client| flat_out_with_keys(api, clients, sent).await;
        let [today, before] = load::in_turns([&fanfare.api, &released.api], chat).await;
        report.note(
            &format!("Chat with keys, from {clients} clients"),
            today,
            "/s",
        );
        report.check("  against before", today / before, "×", AtLeast(target));
        let alone = mysql_alone(servers, &fanfare, chat(&fanfare.api)).await;
        report.note(
            "  as a share of MySQL's speed on its statements",
            100.0 * today / alone,
            "%",
        );
    }
    let [p99, before] = medians(async || {
        let mut p99s = [0.0; 2];
        for (p99, api) in p99s.iter_mut().zip([&fanfare.api, &released.api]) {
            let light = load::open(200, sleep(Duration::from_secs(5)), async |_| {
                send_with_key(api, sent).await
            });
            *p99 = light.await.0.percentile(99.0);
        }
        p99s
    })
    .await;
    report.check(
        "  p99 at 200/s, against before's",
        p99,
        "ms",
        AtMost(before),
    );
    assert_eq!(inbox_rows(&fanfare.deployment).await - rows, 2 * sent.get());
}

async fn send_with_key(api: &Client, sent: &Cell<u64>) {
    let number = sent.replace(sent.get() + 1);
    let reply = api
        .post_keyed("/v1/messages", &number.to_string(), &chat_message(number))
        .await;
    assert_eq!(reply.status, 201);
}

/// `sent` counts the messages so far, and so gives each its key.
pub(super) async fn flat_out_with_keys(api: &Client, clients: usize, sent: &Cell<u64>) -> Timings {
    load::closed(clients, Duration::from_secs(2), async |_| {
        send_with_key(api, sent).await
    })
    .await
}

/// Records the commits of `chat`, and gives the messages a second when MySQL gets just those, one after another.
async fn mysql_alone(
    servers: &Servers,
    fanfare: &Fanfare,
    chat: impl Future<Output = Timings>,
) -> f64 {
    fanfare
        .execute(
            "TRUNCATE mysql.general_log; SET GLOBAL log_output = 'TABLE', GLOBAL general_log = 1",
        )
        .await;
    let messages = chat.await.count();
    fanfare.execute("SET GLOBAL general_log = 0").await;
    let log = Deployment::raw(
        "SELECT thread_id, argument FROM mysql.general_log WHERE command_type = 'Query'",
    );
    let mut open = HashMap::<u64, String>::new();
    let mut commits = Vec::new();
    for (thread, statement) in fanfare
        .deployment
        .db
        .all::<(u64, String)>(log)
        .await
        .unwrap()
    {
        let (text, statement) = (
            open.entry(thread).or_default(),
            statement.trim_end_matches(';'),
        );
        if statement == "BEGIN" {
            text.clear();
        }
        write!(text, "{statement};").unwrap();
        if statement == "COMMIT" && text.contains("INSERT INTO chat_messages") {
            commits.push(Deployment::raw(std::mem::take(text)));
        }
    }
    assert!(!commits.is_empty());
    let tables = migrated(servers).await;
    let started = Instant::now();
    for commit in commits {
        tables.db.execute(commit).await.unwrap();
    }
    let rate = messages as f64 / started.elapsed().as_secs_f64();
    remove(tables).await;
    rate
}

/// Any reply but 201 fails the benchmark.
pub(super) async fn at_200_a_second<T>(api: &Client, end: impl Future<Output = T>) -> (Timings, T) {
    load::open(200, end, async |number| send(api, number).await).await
}

/// The target for chat's p99 beside other work.
pub(super) fn bearable(idle_p99: f64) -> Target {
    AtMost((3.0 * idle_p99).max(idle_p99 + 50.0))
}

pub async fn during_a_send(report: &mut Report) {
    let servers = &servers();
    let [alone, idle_p99, beside, p99] = medians(async || {
        let quiet = Fanfare::start(servers).await;
        let alone = quiet
            .verify(&quiet.send(&quiet.upload(0..MILLION).await).await, MILLION)
            .await;
        quiet.remove().await;

        let fanfare = Fanfare::start(servers).await;
        let everyone = fanfare.upload(0..MILLION).await;
        at_200_a_second(&fanfare.api, sleep(Duration::from_secs(2))).await;
        let (idle, ()) = at_200_a_second(&fanfare.api, sleep(Duration::from_secs(4))).await;
        let (busy, sent) = at_200_a_second(&fanfare.api, fanfare.send(&everyone)).await;
        let beside = fanfare.verify(&sent, MILLION).await;
        fanfare.remove().await;
        [alone, idle.percentile(99.0), beside, busy.percentile(99.0)]
    })
    .await;
    report.note("Chat at 200/s, idle p99", idle_p99, "ms");
    report.check(
        "  p99 during a 1-million send, no errors",
        p99,
        "ms",
        bearable(idle_p99),
    );
    report.check(
        "  the send's speed against alone",
        100.0 * beside / alone,
        "%",
        AtLeast(40.0),
    );
}
