//! Viral likes and counter pages, against the released binaries.

use std::cell::Cell;

use fanfare_testkit::Build;
use itertools::Itertools;

use super::writes::{ITEMS, path};
use super::{Bench, DEFAULTS, SPAN, item, user};
use crate::load;
use crate::report::Target::AtLeast;
use crate::report::{Report, medians};
use crate::zipf::Zipf;

pub async fn run(report: &mut Report) {
    let today = Bench::start("", DEFAULTS).await;
    let (sides, fans) = (
        [&today, &today.beside(Build::Released, DEFAULTS).await],
        Cell::new(0),
    );
    let go_viral = async |bench: &Bench| {
        let like = async |_| {
            let like = path(item(ITEMS), user(fans.replace(fans.get() + 1)));
            assert_eq!(bench.service.api.call("PUT", &like).await.status, 200);
        };
        bench.rate(like).await.1
    };
    let round = async || {
        let mut rates = [0.0; 2];
        for side in [0, 1, 1, 0] {
            rates[side] += go_viral(sides[side]).await / 2.0;
        }
        rates
    };
    // Kafka's JVM and the tables start cold.
    round().await;
    let viral = medians(round).await;

    for bench in sides {
        bench.import_counts().await;
    }
    let zipf = Zipf::new(ITEMS, 0.8);
    let pages = load::in_turns(sides, async |bench| {
        let page = async |_| {
            let ids = (0..20).map(|_| item(zipf.sample())).join(",");
            assert_eq!(
                bench
                    .counter
                    .api
                    .get(&format!("/v1/counters/post?ids={ids}"))
                    .await
                    .status,
                200
            );
        };
        load::closed(64, SPAN / 2, page).await
    });
    for (what, [today, before]) in [
        ("Likes of one viral item", viral),
        ("Counter pages", pages.await),
    ] {
        report.note(what, today, "/s");
        report.check(
            "  against before",
            100.0 * today / before,
            "%",
            AtLeast(95.0),
        );
    }
}
