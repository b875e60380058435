//! What a route costs MySQL follows its reply, and not how much the user has.

mod likes;
mod messaging;

use std::collections::BTreeSet;

use fanfare_db::Executor;
use fanfare_testkit::{Client, Deployment, Reply, eventually};
use itertools::Itertools;
use serde_json::Value;

/// The services' own polling can only add to a count, so the larger user is judged by their best try.
const TRIES: u64 = 9;
const SMALL: u64 = 100;
const LARGE: u64 = 10 * SMALL;

#[derive(Debug, Clone, Copy)]
struct Cost {
    statements: u64,
    rows_read: u64,
}

#[derive(Clone, Copy, PartialEq)]
enum Rows {
    Steady,
    /// The reply has all of them, or a limit bounds them: that on blocks, opt-outs or pins, or the
    /// broadcasts that a page of deliveries examines.
    InProportion,
}

impl Cost {
    async fn so_far(deployment: &Deployment) -> Self {
        let status = "SHOW GLOBAL STATUS WHERE variable_name = 'Questions' OR variable_name LIKE 'Handler_read%'";
        let counters: Vec<(String, u64)> =
            deployment.db.all(Deployment::raw(status)).await.unwrap();
        let sum = |prefix| {
            counters
                .iter()
                .filter(|(name, _)| name.starts_with(prefix))
                .map(|(_, count)| count)
                .sum()
        };
        Self {
            statements: sum("Questions"),
            rows_read: sum("Handler"),
        }
    }

    /// Asking for the counts is itself counted. The least of many askings has no polling in it.
    async fn of_asking(deployment: &Deployment) -> Self {
        let mut counts = Vec::new();
        for _ in 0..100 {
            counts.push(Self::so_far(deployment).await);
        }
        let steps = counts.iter().tuple_windows();
        let steps = steps.map(|(earlier, later)| later.since(*earlier));
        Self::ranked(&steps.collect_vec(), 0)
    }

    async fn of(deployment: &Deployment, asking: Self, api: &Client, request: &str) -> Self {
        let mut words = request.splitn(3, ' ');
        let request = api.request(words.next().unwrap(), words.next().unwrap());
        let request = words.fold(request, |request, body| {
            request.json(&body.parse::<Value>().unwrap())
        });
        // Background work comes in bursts, and one burst must not spoil every try.
        let before = eventually("a quiet moment", async || {
            let earlier = Self::so_far(deployment).await;
            let now = Self::so_far(deployment).await;
            (now.since(earlier).statements <= asking.statements).then_some(now)
        })
        .await;
        let reply = Reply::to(request).await;
        let after = Self::so_far(deployment).await;
        assert!(reply.status < 300, "{reply:?}");
        after.since(before).since(asking)
    }

    fn since(self, earlier: Self) -> Self {
        Self {
            statements: self.statements.saturating_sub(earlier.statements),
            rows_read: self.rows_read.saturating_sub(earlier.rows_read),
        }
    }

    /// The count of each kind that has this many below it.
    fn ranked(costs: &[Self], rank: usize) -> Self {
        let ranked = |count: fn(&Self) -> u64| costs.iter().map(count).sorted().nth(rank).unwrap();
        Self {
            statements: ranked(|cost| cost.statements),
            rows_read: ranked(|cost| cost.rows_read),
        }
    }

    fn is_in_line_with(self, small: Self, rows: Rows) -> bool {
        let (times, more_statements) = match rows {
            Rows::Steady => (1, 8),
            Rows::InProportion => (11, 8 + 4 * small.statements),
        };
        self.statements <= small.statements + more_statements
            && self.rows_read <= times * small.rows_read + 50
    }
}

/// Says which routes cost the larger user too much. `fill` makes a request of a template, for a size and a try.
async fn too_costly(
    deployment: &Deployment,
    api: &Client,
    routes: &[(&str, Rows)],
    fill: impl Fn(&str, u64, u64) -> String,
) -> Vec<String> {
    let asking = Cost::of_asking(deployment).await;
    let mut found = Vec::new();
    for &(template, rows) in routes {
        let cost = async |size, attempt| {
            Cost::of(deployment, asking, api, &fill(template, size, attempt)).await
        };
        let mut small = Vec::new();
        for attempt in 0..TRIES {
            small.push(cost(SMALL, attempt).await);
        }
        let small = Cost::ranked(&small, small.len() / 2);
        let mut large = Vec::new();
        for attempt in 0..TRIES {
            large.push(cost(LARGE, attempt).await);
        }
        let large = Cost::ranked(&large, 0);
        if !large.is_in_line_with(small, rows) {
            found.push(format!("{template}: {small:?} became {large:?}"));
        }
    }
    found
}

/// The routes of the service's document that have this text in their path, and that no template stands for.
async fn unmeasured(api: &Client, text: &str, routes: &[(&str, Rows)]) -> BTreeSet<String> {
    let document = api.get("/openapi.json").await.expect(200);
    let paths = document["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(path, _)| path.contains(text));
    let all = paths.flat_map(|(path, methods)| {
        methods
            .as_object()
            .unwrap()
            .keys()
            .map(move |method| format!("{} {path}", method.to_uppercase()))
    });
    let stands_for = |template: &str, route: &str| {
        let template = template.split([' ', '?']).take(2).join(" ");
        let segments = template.split('/').zip_longest(route.split('/'));
        segments.map(itertools::EitherOrBoth::both).all(|pair| {
            pair.is_some_and(|(ours, theirs)| ours == theirs || theirs.starts_with('{'))
        })
    };
    all.filter(|route| {
        !routes
            .iter()
            .any(|(template, _)| stands_for(template, route))
    })
    .collect()
}
