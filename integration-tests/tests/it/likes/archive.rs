//! Packing, and packed edges.

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use fanfare_bus::topics::LIKE_EVENTS;
use fanfare_db::Executor;
use fanfare_model::scramble;
use fanfare_testkit::{Deployment, until};
use futures::{StreamExt, stream};
use itertools::Itertools;
use serde_json::json;

use super::{Graph, ids, like_all, liked, likers, set, status};

pub const ARCHIVING: &[&str] = &["--archive-after", "30d"];

impl Graph {
    /// The rows of a table over all shards, which must be on one server.
    pub async fn rows(&self, stem: &str) -> u64 {
        let counts = (0..4)
            .map(|shard| format!("(SELECT COUNT(*) FROM {stem}_0{shard})"))
            .join("+");
        self.setup
            .deployment
            .db
            .one(Deployment::raw(format!("SELECT {counts}")))
            .await
            .unwrap()
    }

    pub async fn live_rows(&self) -> [u64; 2] {
        [self.rows("user_likes").await, self.rows("item_likes").await]
    }

    /// As if every edge had been made 40 days earlier.
    async fn age(&self) {
        self.await_idle().await;
        let tables = ["user_likes", "item_likes"]
            .into_iter()
            .cartesian_product(0..4);
        let updates = tables.map(|(stem, shard)| {
            format!("UPDATE {stem}_0{shard} SET version = version - 40 * 86400000000")
        });
        self.setup
            .deployment
            .db
            .execute(Deployment::raw(updates.format(";")))
            .await
            .unwrap();
    }

    async fn pack(&self) {
        self.await_idle().await;
        let printed = self
            .setup
            .deployment
            .cli(&["likes", "pack", "--older-than", "0s"])
            .await;
        assert!(
            printed.starts_with("Packed ") && self.live_rows().await == [0, 0],
            "{printed}"
        );
    }
}

/// `make bench ONLY=packed-reads` does the same with a million.
#[tokio::test]
async fn a2_paging_through_likers_that_are_being_packed_gives_each_who_stays_once() {
    let graph = Graph::without_archive().await;
    let likes = (0..6000).map(|user| (user, 7, 1_400_000_000 + scramble(user) % 3000));
    graph.import_dated(likes).await;
    graph.age().await;
    let (all, leavers) = (
        likers(&graph.service, 7).await,
        RefCell::new(BTreeSet::new()),
    );
    set(&graph.service, 1, 8, true).await;

    let packer = graph
        .replica(&[ARCHIVING, &["--archive-pace", "50"]].concat())
        .await;
    let is_packed = async || packer.metric("fanfare_like_packing_passes_total").await == 8.0;
    let mut walks = 0;
    while walks == 0 || !is_packed().await {
        let mut seen = Vec::new();
        let mut cursor = Some(String::new());
        while let Some(after) = cursor {
            let page = graph
                .service
                .api
                .get(&format!("/v1/likes/post/7/users?limit=190&cursor={after}"))
                .await
                .expect(200);
            seen.extend(ids(page["items"].as_array().unwrap(), "user_id"));
            cursor = page["next_cursor"].as_str().map(str::to_owned);
            let leaver = scramble(seen.len() as u64 + walks) % 6000;
            leavers.borrow_mut().insert(leaver);
            set(&graph.service, leaver, 7, false).await;
        }
        let stays = |user: &&u64| !leavers.borrow().contains(user);
        assert!(seen.iter().filter(stays).eq(all.iter().filter(stays)) && seen.iter().all_unique());
        walks += 1;
    }
    graph.await_idle().await;
    let recent = leavers.borrow().len() as u64 + 1;
    assert_eq!(
        graph.live_rows().await,
        [recent; 2],
        "only what changed lately is left"
    );

    // This empties some blocks and thins the rest, which pages must then read past.
    let thinned = all
        .iter()
        .take(700)
        .enumerate()
        .filter(|(place, _)| place % 50 != 49 || *place > 400);
    leavers.borrow_mut().extend(thinned.map(|(_, &user)| user));
    let leavers = leavers.take();
    stream::iter(&leavers)
        .map(|&user| set(&graph.service, user, 7, false))
        .buffer_unordered(128)
        .count()
        .await;
    let stayers = all
        .into_iter()
        .filter(|user| !leavers.contains(user))
        .collect_vec();
    graph.await_likes(7, stayers.len()).await;
    assert_eq!(likers(&graph.service, 7).await, stayers);
    super::await_recent(
        &graph.service,
        7,
        &stayers[..3]
            .iter()
            .map(u64::to_string)
            .collect_vec()
            .iter()
            .map(String::as_str)
            .collect_vec(),
    )
    .await;
    graph.assert_no_drift().await;
}

#[tokio::test]
async fn a3_a_packed_unlike_keeps_out_an_import_and_a_replay() {
    let graph = Graph::without_archive().await;
    like_all(&graph.service, (0..300).map(|item| (1, item))).await;
    let old = graph
        .setup
        .deployment
        .events_until(LIKE_EVENTS, |it| it["item_id"] == "7")
        .await;
    set(&graph.service, 1, 7, false).await;
    set(&graph.service, 2, 7, false).await;
    graph.pack().await;

    let loader = graph.replica(ARCHIVING).await;
    for service in [&graph.service, &loader] {
        let reply = service
            .api
            .post_csv(
                "/v1/likes/post/import",
                "user_id,item_id,liked_at\n1,7,60\n2,7,60",
            )
            .await;
        assert_eq!(reply.expect(200)["added"], 0);
    }
    graph.setup.deployment.produce(LIKE_EVENTS, old).await;
    graph.await_idle().await;
    assert_eq!(status(&graph.service, 1, [6, 7]).await, [true, false]);
    assert_eq!(
        graph.live_rows().await,
        [0, 0],
        "nothing changed, so nothing was unpacked"
    );
    graph.await_likes(7, 0).await;
    let counts = graph.service.api.get("/v1/users/1/likes").await.expect(200);
    assert_eq!(counts["items"], json!([{"type": "post", "count": 299}]));
    graph.assert_no_drift().await;
}

#[tokio::test]
async fn a4_a_killed_packer_resumes_and_erasures_reach_packed_edges() {
    let graph = Graph::without_archive().await;
    graph
        .import(
            (0..2500)
                .flat_map(|id| [(1, id), (id + 2, 7)])
                .chain([(2, 8)]),
        )
        .await;
    graph.age().await;
    let (mut packer, trap) = graph.trapped("INSERT INTO like_blocks", ARCHIVING).await;
    // Blocks are written, and their rows are not yet deleted.
    trap.around(async {}, async { packer.kill() }).await;
    assert_ne!(graph.live_rows().await, [0, 0]);
    let _packer = graph
        .replica(&[ARCHIVING, &["--archive-pace", "100"]].concat())
        .await;
    until("every edge to be packed", async || {
        graph.live_rows().await == [0, 0]
    })
    .await;
    graph.assert_no_drift().await;

    for erasure in [
        graph.erase("/v1/users/1/likes").await,
        graph.erase("/v1/likes/post/7").await,
    ] {
        graph.await_erasure(&erasure).await;
    }
    assert!(liked(&graph.service, 1).await.is_empty());
    assert_eq!(liked(&graph.service, 2).await, [8]);
    graph.await_likes(7, 0).await;
    graph.await_likes(8, 1).await;
    graph.assert_no_drift().await;
}

#[tokio::test]
async fn a_popular_item_with_likes_at_scattered_times_is_packed_whole_and_keeps_its_list() {
    let graph = Graph::without_archive().await;
    let liked_at = |user: u64| 1_400_000_000 + scramble(user) % 10_000_000;
    let mut expected = Vec::new();
    // Each half takes more than one step, and the second falls between the likes of the first.
    for half in 0..2 {
        let users = (half..4400).step_by(2);
        let likes = users.clone().map(|user| (user, 7, liked_at(user)));
        graph.import_dated(likes).await;
        assert_eq!(graph.live_rows().await, [2200, 2200]);
        graph.pack().await;

        expected.extend(users);
        expected.sort_by_key(|&user| Reverse((liked_at(user), user)));
        graph.await_likes(7, expected.len()).await;
        assert_eq!(likers(&graph.service, 7).await, expected);
    }
    graph.assert_no_drift().await;

    let too_soon = graph
        .setup
        .deployment
        .command("like-graph-service")
        .args(["--archive-after", "1h"])
        .output()
        .unwrap();
    let said = String::from_utf8([too_soon.stdout, too_soon.stderr].concat()).unwrap();
    assert!(
        !too_soon.status.success() && said.contains("at least twice --replay-horizon"),
        "{said}"
    );
}
