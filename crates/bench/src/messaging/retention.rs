//! How fast retention removes rows, alone and beside chat.

use std::time::Instant;

use fanfare_testkit::until;
use tokio::time::sleep;

use super::*;
use crate::load;
use crate::report::Target::AtLeast;
use crate::report::{Report, medians};

/// What the capacity plan writes, and so has to remove, on all of its servers together.
const PLANNED_ROWS_A_SECOND: f64 = 5200.0;
const EXPIRED: &str = "fanfare_inbox_rows_expired_total";

/// Writes the views that a fold would for one user in so many, none of whom has read anything.
async fn fold(fanfare: &Fanfare, one_in: u64) {
    for shard in Shard::inboxes() {
        let viewers = format!("FROM inbox_{shard} WHERE user_id DIV 100 % {one_in} = 0");
        fanfare
            .execute(format!(
                "INSERT INTO history SELECT user_id, peer_id, at, message_id, kind {viewers};
                 INSERT INTO inbox_views (user_id, position, unread)
                 SELECT user_id, MAX(period << 32 | seq), SUM(kind <> 2 AND peer_id <> user_id) {viewers} GROUP BY user_id"
            ))
            .await;
    }
    fanfare
        .execute(
            "INSERT INTO conversations (user_id, peer_id, unread, last_at, last_id, last_kind)
             SELECT user_id, peer_id, unread, sent_at, id, kind FROM history JOIN (
                SELECT user_id, peer_id, SUM(kind <> 2 AND peer_id <> user_id) unread, MAX(sent_at) sent_at FROM history GROUP BY 1, 2
             ) last USING (user_id, peer_id, sent_at) ON DUPLICATE KEY UPDATE last_id = id",
        )
        .await;
}

/// Replaces the planner with one that finds everything so far too old. Returns when it has begun.
async fn begin_retention(fanfare: &mut Fanfare) {
    fanfare.planner.stop().await;
    fanfare.close_periods().await;
    sleep(Duration::from_secs(2)).await;
    let flags = ["--inbox-retention", "2s", "--replay-horizon", "1s"];
    fanfare.planner = fanfare.deployment.start("broadcast-planner", &flags).await;
}

/// Rows a second, up to when the last has gone.
async fn remove_all(fanfare: &mut Fanfare) -> f64 {
    let rows = inbox_rows(&fanfare.deployment).await as f64;
    begin_retention(fanfare).await;
    let started = Instant::now();
    while fanfare.planner.metric(EXPIRED).await < rows {
        sleep(Duration::from_millis(200)).await;
    }
    let rate = rows / started.elapsed().as_secs_f64();
    let left = "SELECT (SELECT COUNT(*) FROM history) + (SELECT COUNT(*) FROM chat_messages)
        + (SELECT COUNT(*) FROM inbox_views WHERE unread <> 0)";
    assert_eq!(
        [
            inbox_rows(&fanfare.deployment).await,
            fanfare.query(left).await
        ],
        [0, 0]
    );
    rate
}

/// A million recipients, a fifth of whom have it in their view. Also gives the send's rate.
async fn after_a_send(servers: &Servers) -> (Fanfare, f64) {
    let fanfare = Fanfare::start(servers).await;
    let rate = fanfare
        .verify(
            &fanfare.send(&fanfare.upload(0..MILLION).await).await,
            MILLION,
        )
        .await;
    fold(&fanfare, 5).await;
    (fanfare, rate)
}

pub async fn run(report: &mut Report) {
    let servers = &servers();
    let [send, alone] = medians(async || {
        let (mut fanfare, send) = after_a_send(servers).await;
        let alone = remove_all(&mut fanfare).await;
        fanfare.remove().await;
        [send, alone]
    })
    .await;
    report.note(
        "Retention of a mass send, with a fifth of its rows in views",
        alone,
        "/s",
    );
    report.check(
        "  against the send",
        100.0 * alone / send,
        "%",
        AtLeast(25.0),
    );

    let (mut fanfare, _) = after_a_send(servers).await;
    let api = fanfare.api.clone();
    chat::at_200_a_second(&api, sleep(Duration::from_secs(2))).await;
    let idle = chat::at_200_a_second(&api, sleep(Duration::from_secs(4)))
        .await
        .0
        .percentile(99.0);
    chat::at_200_a_second(&api, begin_retention(&mut fanfare)).await;
    until("retention to begin", async || {
        fanfare.planner.metric(EXPIRED).await > 0.0
    })
    .await;
    let [p99, beside] = medians(async || {
        let (started, before) = (Instant::now(), fanfare.planner.metric(EXPIRED).await);
        let (chats, ()) = chat::at_200_a_second(&api, sleep(Duration::from_secs(8))).await;
        let after = fanfare.planner.metric(EXPIRED).await;
        assert!(after < MILLION as f64, "retention had ended");
        [
            chats.percentile(99.0),
            (after - before) / started.elapsed().as_secs_f64(),
        ]
    })
    .await;
    report.check(
        "  beside chat at 200/s",
        beside,
        "/s",
        AtLeast(PLANNED_ROWS_A_SECOND),
    );
    report.check("  chat's p99 meanwhile", p99, "ms", chat::bearable(idle));
    report.note("  chat's idle p99", idle, "ms");
    fanfare.remove().await;

    let mut fanfare = Fanfare::start(servers).await;
    load::closed(64, Duration::from_secs(20), async |number| {
        chat::send(&fanfare.api, number).await
    })
    .await;
    fold(&fanfare, 1).await;
    report.note(
        "Retention of chat, with every row in a view",
        remove_all(&mut fanfare).await,
        "/s",
    );
}
