//! What packed likes take in MySQL when they came in several loads.

use std::collections::HashMap;

use fanfare_db::Executor;
use fanfare_model::scramble;
use fanfare_testkit::{Build, Deployment};

use super::archive::old_likes;
use super::{Bench, DEFAULTS, Edge, SHARDS};
use crate::report::Report;
use crate::report::Target::AtMost;

const LIKES_IN_A_LOAD: usize = 250_000;
const LIKES: f64 = 4.0 * LIKES_IN_A_LOAD as f64;
/// The released binaries pack only when told to.
const PACKING: &[&str] = &["--archive-after", "30d"];

pub async fn four_loads(report: &mut Report) {
    let (mut edges, _) = old_likes(10_000, 50_000);
    let mixed = Bench::start("", DEFAULTS).await;
    mixed.load_in_quarters(&edges).await;

    // These loads each have a quarter of the users, and so add only to the items' blocks.
    edges.sort_by_key(|[user, ..]| scramble(*user));
    let bench = mixed.beside(Build::Today, DEFAULTS).await;
    let what = "MySQL for each packed like, in all tables, after four loads of 250,000";
    let all = bench.load_in_quarters(&edges).await;
    report.check(what, all, "B", AtMost(80.0));
    bench.report_parts(report, all).await;
    bench.report_optimized(report).await;

    let before = mixed.beside(Build::Released, PACKING).await;
    report.note("  before", before.load_in_quarters(&edges).await, "B");

    let edges = with_serial_ids_and_seconds(&edges);
    for (what, build, args) in [
        (
            "  with serial ids and whole seconds",
            Build::Today,
            DEFAULTS,
        ),
        ("    before", Build::Released, PACKING),
    ] {
        let bench = mixed.beside(build, args).await;
        report.note(what, bench.load_in_quarters(&edges).await, "B");
    }

    let what = "  where each load has likes of every user";
    report.note(what, mixed.bytes_for_each(".").await, "B");
    mixed.report_optimized(report).await;
}

/// The same likes, as a product with auto-increment keys would export them.
fn with_serial_ids_and_seconds(edges: &[Edge]) -> Vec<Edge> {
    let mut ids = HashMap::new();
    let mut serial = |id| {
        let next = ids.len() as u64 + 1;
        *ids.entry(id).or_insert(next)
    };
    let convert = |&[user, item, at]: &Edge| [serial(user), serial(item), at - at % 1_000_000];
    edges.iter().map(convert).collect()
}

impl Bench {
    /// Returns the bytes for each like, in all tables.
    async fn load_in_quarters(&self, edges: &[Edge]) -> f64 {
        for quarter in edges.chunks(LIKES_IN_A_LOAD) {
            self.load(quarter).await;
        }
        self.bytes_for_each(".").await
    }

    async fn bytes_for_each(&self, tables: &str) -> f64 {
        self.plain.bytes(tables).await as f64 / LIKES
    }

    async fn report_optimized(&self, report: &mut Report) {
        for shard in 0..SHARDS {
            let optimize = Deployment::raw(format!("OPTIMIZE TABLE like_blocks_{shard:02}"));
            self.deployment.db.execute(optimize).await.unwrap();
        }
        let what = "  all tables, after OPTIMIZE TABLE on the blocks";
        report.note(what, self.bytes_for_each(".").await, "B");
    }

    async fn report_parts(&self, report: &mut Report, all: f64) {
        let mut rest = all;
        for (what, tables) in [
            ("items' totals", "^like_totals"),
            ("users", "^like_users"),
            ("counters", "^counters_"),
            ("the empty tables of rows", "^(user|item)_likes"),
            ("the change logs, which keep 15 minutes", "_log$"),
            ("blocks", "^like_blocks"),
        ] {
            let bytes = self.bytes_for_each(tables).await;
            rest -= bytes;
            report.note(&format!("  {what}"), bytes, "B");
        }
        let number = async |query: String| {
            let number = self.deployment.db.one::<u64>(Deployment::raw(query));
            number.await.unwrap() as f64 / LIKES
        };
        let pages = "SELECT CAST(SUM(stat_value) * @@innodb_page_size AS UNSIGNED)
            FROM mysql.innodb_index_stats WHERE database_name = DATABASE()
            AND table_name RLIKE '^like_blocks' AND stat_name = 'n_leaf_pages'";
        report.note("    their pages in use", number(pages.into()).await, "B");
        let mut own = 0.0;
        for shard in 0..SHARDS {
            let sum = "CAST(SUM(LENGTH(edges)) AS UNSIGNED)";
            own += number(format!("SELECT {sum} FROM like_blocks_{shard:02}")).await;
        }
        report.note("    their own bytes", own, "B");
        report.note("  all other tables", rest, "B");
    }
}
