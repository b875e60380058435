//! How fast a mass send is: at a million, at ten million, and into an inbox far larger than memory.

use super::*;
use crate::report::Target::{AtLeast, AtMost};
use crate::report::{Report, medians};

/// Recipients per second for a million dense ids into empty tables.
async fn one_million(servers: &Servers) -> f64 {
    let fanfare = Fanfare::start(servers).await;
    let sent = fanfare.send(&fanfare.upload(0..MILLION).await).await;
    let rate = fanfare.verify(&sent, MILLION).await;
    fanfare.remove().await;
    rate
}

pub async fn million(report: &mut Report) {
    let servers = &servers();
    let [plain, ours, alone] = medians(async || {
        [
            baselines::plain_batching(servers).await,
            one_million(servers).await,
            baselines::statements_alone(servers).await,
        ]
    })
    .await;
    let bars = [
        ("Plain batching", plain),
        ("Fanfare, accepted to completed", ours),
        ("Fanfare's statements alone", alone),
    ];
    crate::chart::draw("docs/mass-send.svg", "Recipients a second, in a send to 1 million", &bars);
    report.note("1 million recipients", ours, "/s");
    report.note("  plain batching", plain, "/s");
    report.check("  against plain batching", ours / plain, "×", AtLeast(1.5));
    report.note("  share of MySQL's speed on the same statements", 100.0 * ours / alone, "%");
}

pub async fn ten_million(report: &mut Report) {
    let servers = &servers();
    let mut peaks = [0.0_f64; 3];
    let [one, ten, small] = medians(async || {
        let one = one_million(servers).await;
        let fanfare = Fanfare::start(servers).await;
        let large = fanfare.post(&fanfare.upload(sparse(10 * MILLION)).await, json!({})).await;
        while fanfare.delivered(&large).await < MILLION {
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        let small = fanfare.send(&json!({"users": (0..100).collect::<Value>()})).await;
        let ten = fanfare.verify(&fanfare.finish(&large).await, 10 * MILLION).await;
        assert_eq!(small.recipients, 100);
        for (peak, service) in
            peaks.iter_mut().zip([&fanfare.dm, &fanfare.planner, &fanfare.writer])
        {
            *peak = peak.max(service.peak_megabytes());
        }
        fanfare.remove().await;
        [one, ten, small.took.as_secs_f64()]
    })
    .await;
    report.note("10 million sparse recipients", ten, "/s");
    report.check("  against 1 million", 100.0 * ten / one, "%", AtLeast(70.0));
    for (peak, service) in peaks.into_iter().zip(["dm-api", "broadcast-planner", "shard-writer"]) {
        report.check(&format!("  peak memory of {service}"), peak, "MB", AtMost(300.0));
    }
    report.check("  a 100-user send posted meanwhile", small, "s", AtMost(3.0));
}

pub async fn large_inbox(report: &mut Report) {
    let small_pool = [("FANFARE_STACK_MYSQL_OPTIONS", "--innodb-buffer-pool-size=128M")];
    let servers = &Servers::start_with(&["mysql", "kafka"], &small_pool);
    let full = Fanfare::start(servers).await;
    let everyone = full.upload(0..MILLION).await;
    let size_in_pools = async || {
        let tables: Vec<_> = Shard::inboxes().map(|shard| format!("inbox_{shard}")).collect();
        full.deployment
            .db
            .execute(Deployment::raw(format!("ANALYZE TABLE {}", tables.join(","))))
            .await
            .unwrap();
        let pages = "SELECT SUM(clustered_index_size) FROM mysql.innodb_table_stats WHERE database_name = DATABASE() AND table_name LIKE 'inbox\\___'";
        full.query::<u64>(pages).await as f64
            / full.query::<u64>("SELECT @@innodb_buffer_pool_size DIV @@innodb_page_size").await
                as f64
    };
    let mut rows = 0;
    while size_in_pools().await < 10.0 {
        rows += full.send(&everyone).await.recipients;
    }
    let pools = size_in_pools().await;
    report.note("Inbox size, in buffer pools of 128 MiB", pools, "×");
    report.note("  for each row", pools * f64::from(128 << 20) / rows as f64, "B");

    // Sending gets slower as a period fills, so each round covers a whole one.
    let sends = u64::from(fanfare_inbox::log::PERIOD_ROWS).div_ceil(MILLION / 100);
    let [empty, large] = medians(async || {
        let (empty, mut seconds) = (one_million(servers).await, 0.0);
        for _ in 0..sends {
            seconds += MILLION as f64 / full.verify(&full.send(&everyone).await, MILLION).await;
        }
        [empty, (sends * MILLION) as f64 / seconds]
    })
    .await;
    report.note("  1 million recipients into it", large, "/s");
    report.check("  against empty tables", 100.0 * large / empty, "%", AtLeast(60.0));
}
