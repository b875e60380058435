//! Likes per second, and the delay until they count.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::time::{Duration, Instant};

use fanfare_testkit::{Client, Reply, until};

use super::{Bench, DEFAULTS, PROBE_PAUSE, SPAN, item, user};
use crate::load;
use crate::report::{Report, Target, medians};
use crate::zipf::Zipf;

pub const CLIENTS: usize = 256;
pub const ITEMS: usize = 100_000;
const USERS: u64 = 1_000_000;
/// The likes a second that go on beside the measurement of delay.
pub const STEADY_RATE: u32 = 500;

/// Three likes to each unlike, which takes back an earlier like.
pub(super) struct Traffic {
    zipf: Zipf,
    liked: RefCell<VecDeque<String>>,
    /// How many likes its calls have added, less those that they have taken back.
    pub net_likes: Cell<i64>,
}

impl Traffic {
    pub fn new(exponent: f64) -> Self {
        Self {
            zipf: Zipf::new(ITEMS, exponent),
            liked: RefCell::default(),
            net_likes: Cell::new(0),
        }
    }

    pub async fn call(&self, api: &Client, number: u64) {
        let old = if number % 4 == 3 {
            self.liked.borrow_mut().pop_front()
        } else {
            None
        };
        if let Some(path) = old {
            return self.tally(&api.call("DELETE", &path).await, -1);
        }
        let path = path(item(self.zipf.sample()), user(rand::random_range(0..USERS)));
        self.tally(&api.call("PUT", &path).await, 1);
        self.liked.borrow_mut().push_back(path);
    }

    fn tally(&self, reply: &Reply, change: i64) {
        assert_eq!(reply.status, 200, "{}", reply.text);
        if reply.text.contains("\"changed\":true") {
            self.net_likes.set(self.net_likes.get() + change);
        }
    }
}

pub fn path(item: u64, user: u64) -> String {
    format!("/v1/likes/post/{item}/users/{user}")
}

pub async fn run(report: &mut Report) {
    let bench = Bench::start("", DEFAULTS).await;
    let (api, [ours, theirs]) = (&bench.service.api, [0.74; 2].map(Traffic::new));
    let (viral, fans) = (item(ITEMS), Cell::new(0));
    let go_viral = async |api: &Client| {
        let reply = api
            .call("PUT", &path(viral, user(fans.replace(fans.get() + 1))))
            .await;
        assert!(reply.text.contains("\"changed\":true"), "{}", reply.text);
    };
    let mut viral_likes = 0;
    let mut round = async || {
        let plain_viral =
            load::closed(CLIENTS, SPAN, async |_| go_viral(&bench.baseline).await).await;
        let (calls, our_viral) = bench.rate(async |_| go_viral(api).await).await;
        viral_likes += calls;
        until("the exact count", async || {
            bench.count(viral).await == viral_likes
        })
        .await;
        let plain = load::closed(CLIENTS, SPAN, async |it| {
            theirs.call(&bench.baseline, it).await
        })
        .await;
        let (_, spread) = bench.rate(async |it| ours.call(api, it).await).await;
        [
            plain_viral.per_second(),
            our_viral,
            plain.per_second(),
            spread,
        ]
    };
    // Kafka's JVM and the tables start cold.
    round().await;
    let [plain_viral, our_viral, plain, spread] = medians(round).await;
    for (name, plain, rate, least) in [
        ("one viral item", plain_viral, our_viral, 3.0),
        ("spread", plain, spread, 1.3),
    ] {
        report.note(&format!("Likes: {name}, a transaction each"), plain, "/s");
        report.note(&format!("Likes: {name}, until counted"), rate, "/s");
        report.check(
            &format!("Likes: {name} to baseline"),
            rate / plain,
            "×",
            Target::AtLeast(least),
        );
    }

    let steady = async |number| ours.call(api, number).await;
    let (_, delays) = load::open(STEADY_RATE, bench.delays(2 * SPAN), steady).await;
    report.note(
        "Likes: delay to the count, median",
        delays.percentile(50.0),
        "ms",
    );
    report.note(
        "Likes: delay to the count, p99",
        delays.percentile(99.0),
        "ms",
    );

    bench.plain.assert_counts_equal_lists().await;
    eprint!(
        "   {}",
        bench
            .deployment
            .cli(&["likes", "check", "--rate", "1000000"])
            .await
    );
}

impl Bench {
    /// How many calls were made, and how many a second, up to when the last was in its count.
    pub(super) async fn rate(&self, call: impl AsyncFn(u64)) -> (u64, f64) {
        let started = Instant::now();
        let calls = load::closed(CLIENTS, SPAN, call).await.count();
        self.await_counts().await;
        (calls, calls as f64 / started.elapsed().as_secs_f64())
    }

    /// From sending a like until a read of the count shows it.
    pub(super) async fn delays(&self, span: Duration) -> load::Timings {
        let probe = async |_| self.like_until_counted(self.fresh_item()).await;
        load::open(40, tokio::time::sleep(span), probe).await.0
    }

    /// The item must have no likes yet.
    pub(super) async fn like_until_counted(&self, item: u64) {
        let reply = self.service.api.call("PUT", &path(item, 1)).await;
        reply.expect(200);
        while self.count(item).await == 0 {
            tokio::time::sleep(PROBE_PAUSE).await;
        }
    }
}
