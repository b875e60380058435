//! `fanfare likes check`.

use std::cell::Cell;

use fanfare_bus::topics::{LIKE_COUNTS, LIKE_EVENTS};
use fanfare_db::{Executor, sql};
use fanfare_model::Shard;
use fanfare_testkit::{Deployment, until};
use futures::future::join_all;
use itertools::Itertools;

use super::{Graph, liked, likers, set, status};
use crate::counters::await_count;

impl Graph {
    /// An import's events come round through Kafka after its 200, and would mend what is corrupted.
    pub async fn await_idle(&self) {
        let cluster = self.setup.deployment.cluster();
        for server in cluster.servers() {
            let outbox = || server.one::<u64>(sql!("SELECT COUNT(*) FROM like_outbox"));
            until("the outbox", async || outbox().await.unwrap() == 0).await;
        }
        let bus = self.setup.deployment.bus().await;
        for topic in [LIKE_EVENTS, LIKE_COUNTS] {
            until(topic.name, async || {
                bus.lag(topic, topic.name).await.unwrap() == 0
            })
            .await;
        }
    }

    /// Runs a statement on the shard of `id`, whose number stands in for `NN`.
    pub async fn corrupt(&self, id: u64, statement: &str) {
        let shard = Shard::by_hash(id, 4);
        let statement = statement.replace("NN", &shard.to_string());
        let cluster = self.setup.deployment.cluster();
        let changed = cluster
            .shard(shard)
            .execute(Deployment::raw(&statement))
            .await;
        assert_eq!(changed.unwrap(), 1, "{statement}");
    }
}

#[tokio::test]
async fn finds_and_mends_drift_in_each_of_the_three() {
    let graph = Graph::new().await;
    graph.import((1..=5).cartesian_product(10..=17)).await;
    graph.await_idle().await;
    graph.assert_no_drift().await;
    for (id, statement) in [
        (
            1,
            "DELETE FROM user_likes_NN WHERE user_id = 1 AND item_id = 10",
        ),
        (
            2,
            "UPDATE user_likes_NN SET liked = 0 WHERE user_id = 2 AND item_id = 11",
        ),
        (
            12,
            "DELETE FROM item_likes_NN WHERE user_id = 3 AND item_id = 12",
        ),
        (
            13,
            "UPDATE item_likes_NN SET liked = 0 WHERE user_id = 3 AND item_id = 13",
        ),
        (14, "UPDATE like_totals_NN SET likes = 9 WHERE item_id = 14"),
        (15, "DELETE FROM like_totals_NN WHERE item_id = 15"),
        (
            16,
            "UPDATE counters_NN SET counts = x'54' WHERE item_id = 16",
        ),
        (17, "DELETE FROM counters_NN WHERE item_id = 17"),
        (18, "INSERT INTO counters_NN VALUES (1, 18, x'02', 1)"),
    ] {
        graph.corrupt(id, statement).await;
    }

    let check = graph.setup.deployment.try_cli(&["likes", "check"]).await;
    let report = String::from_utf8(check.stdout).unwrap();
    assert_eq!(check.status.code(), Some(1));
    for finding in [
        "edge: post:10 and user 1: the user side has nothing",
        "edge: post:11 and user 2: the user side has not liked",
        "edge: post:12 and user 3",
        "edge: post:13 and user 3",
        "total: post:14 has 5 likers, and a total of 9",
        "total: post:15 has likers, and no total",
        "counter: post:16 has a total of 5, and a counter of 42",
        "counter: post:17 has a total of 5, and a counter of 0",
        "counter: post:18 has a total of 0, and a counter of 1",
    ] {
        assert!(report.contains(finding), "{finding} is not in:\n{report}");
    }
    assert_eq!(
        liked(&graph.service, 1).await.len(),
        7,
        "a check alone changes nothing"
    );

    assert!(
        graph
            .setup
            .deployment
            .cli(&["likes", "check", "--repair"])
            .await
            .contains("mended")
    );
    graph.assert_no_drift().await;
    for (item, likes) in (10..).zip([5, 4, 5, 5, 5, 5, 5, 5, 0]) {
        graph.await_likes(item, likes).await;
    }
    assert_eq!(status(&graph.service, 1, [10]).await, [true]);
}

#[tokio::test]
async fn l11_import_check_and_repair_while_live_likes_arrive() {
    let graph = Graph::new().await;
    let done = Cell::new(false);
    // Each client has users of its own, so it knows what they should end up liking.
    let client = async |client: u64| {
        let mut last = std::collections::HashMap::new();
        for step in (0..).take_while(|_| !done.get()) {
            let (pair, liked) = ((client * 10 + step % 7, step % 5), step % 3 != 0);
            set(&graph.service, pair.0, pair.1, liked).await;
            last.insert(pair, liked);
        }
        last
    };
    let operator = async {
        graph.import((0..2000).cartesian_product(0..6)).await;
        graph.assert_no_drift().await;
        graph
            .corrupt(
                0,
                "DELETE FROM item_likes_NN WHERE user_id = 1999 AND item_id = 0",
            )
            .await;
        graph
            .corrupt(
                1,
                "UPDATE like_totals_NN SET likes = likes + 50 WHERE item_id = 1",
            )
            .await;
        graph
            .setup
            .deployment
            .cli(&["likes", "check", "--repair"])
            .await;
        done.set(true);
    };
    let (clients, ()) = tokio::join!(join_all((0..4).map(client)), operator);

    graph.assert_no_drift().await;
    let unliked = clients
        .into_iter()
        .flatten()
        .filter(|(_, liked)| !liked)
        .map(|it| it.0)
        .collect_vec();
    for item in 0..6 {
        let expected = (0..2000)
            .filter(|&user| !unliked.contains(&(user, item)))
            .collect_vec();
        assert_eq!(
            likers(&graph.service, item)
                .await
                .into_iter()
                .sorted()
                .collect_vec(),
            expected
        );
        await_count(&graph.counter, "like", item, expected.len() as i64).await;
    }
}
