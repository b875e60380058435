//! Damaged blocks: those that heal by themselves, and those that only a check finds.

use std::collections::BTreeMap;

use fanfare_bus::topics::DEAD_LETTERS;
use fanfare_like_store::{Pair, Side, State, Store};
use fanfare_model::UserId;
use fanfare_testkit::until;
use itertools::Itertools;
use serde_json::{Value, json};

use super::creators::{Entry, await_activity, set_owner};
use super::packed::{pack_everything, store_of};
use super::{Graph, liked, likers, set};

impl Graph {
    /// Users 0 to 399 like posts 7 and 8, and users 0 to 4 post 9. A higher id liked later.
    async fn with_packed_likes() -> Self {
        let graph = Self::new().await;
        let pairs = (0..400)
            .cartesian_product([7, 8])
            .chain((0..5).map(|user| (user, 9)));
        let likes = pairs.map(|(user, item)| (user, item, 1_400_000_000 + user));
        graph.import_dated(likes).await;
        // A tombstone, in the user's block and in the item's.
        set(&graph.service, 399, 9, true).await;
        set(&graph.service, 399, 9, false).await;
        graph.await_idle().await;
        pack_everything(&store_of(&graph.setup.deployment).await).await;
        graph
    }

    /// What a feed page says of one post, but for the counts, which are in no block.
    async fn feed_item(&self, query: &str) -> Value {
        let reply = self
            .service
            .api
            .get(&format!("/v1/engagement/post?{query}"))
            .await;
        let mut item = reply.expect(200)["items"][0].take();
        item.as_object_mut().unwrap().remove("counts");
        item
    }

    /// The item must be unknown with these fields blank, and nothing else, until it is `sound`.
    async fn await_healing(&self, query: &str, sound: Value, blanks: Value) {
        let mut unknown = sound.clone();
        unknown["unknown"] = json!(true);
        for (field, blank) in blanks.as_object().unwrap() {
            unknown[field] = blank.clone();
        }
        assert_eq!(self.feed_item(query).await, unknown);
        until(&format!("{query} to heal"), async || {
            let item = self.feed_item(query).await;
            assert!(item == sound || item == unknown, "{item}");
            item == sound
        })
        .await;
    }
}

/// Every like and tombstone of both sides, with its version. `None` while a block is damaged.
async fn stored_edges(store: &Store) -> Option<BTreeMap<(Side, Pair), State>> {
    let mut edges = BTreeMap::new();
    for (shard, side) in store.shards.all().cartesian_product(Side::BOTH) {
        let found = store.scan(side, shard, None, 100_000).await.ok()?;
        edges.extend(found.into_iter().map(|(pair, state)| ((side, pair), state)));
    }
    Some(edges)
}

#[tokio::test]
async fn l2_a_damaged_block_heals_by_itself_and_the_feed_says_unknown_meanwhile() {
    let graph = Graph::with_packed_likes().await;
    let (service, deployment) = (&graph.service, &graph.setup.deployment);
    let store = store_of(deployment).await;
    let before = stored_edges(&store).await.unwrap();
    // Each read below is the first of its list, and must not be answered by a cache.
    graph.setup.redis.call(&["flushall"]).await;
    let sound = |item: &str, likes: u64| {
        let newest = (0..likes).rev().take(3).map(|user| user.to_string());
        json!({"id": item, "reactions": {"like": likes}, "liked": null, "reaction": null,
               "recent_likers": newest.collect_vec()})
    };
    let no_likers = json!({"recent_likers": []});

    let whole_item = "UPDATE like_blocks_NN SET edges = '' WHERE side = 1 AND owner_id = 9";
    graph.corrupt(9, whole_item).await;
    graph
        .await_healing("ids=9", sound("9", 5), no_likers.clone())
        .await;

    let by_time = "UPDATE like_blocks_NN SET edges = ''
        WHERE side = 1 AND owner_id = 8 AND series = 2 ORDER BY lowest DESC LIMIT 1";
    graph.corrupt(8, by_time).await;
    graph
        .await_healing("ids=8", sound("8", 400), no_likers)
        .await;

    let whole_user = |user: u64| {
        format!(
            "UPDATE like_blocks_NN SET edges = INSERT(edges, 9, 1, '!') WHERE side = 0 AND owner_id = {user}"
        )
    };
    graph.corrupt(399, &whole_user(399)).await;
    let mut theirs = sound("8", 400);
    theirs["liked"] = json!(true);
    theirs["reaction"] = json!("like");
    let no_answer = json!({"liked": null, "reaction": null});
    graph
        .await_healing("ids=8&viewer=399", theirs, no_answer)
        .await;

    // A route that cannot do without the block asks for patience, and other users go on.
    graph.corrupt(398, &whole_user(398)).await;
    let list = "/v1/users/398/likes/post";
    service.api.get(list).await.problem(503, "unavailable");
    assert_eq!(liked(service, 397).await, [8, 7]);
    service
        .api
        .insist(|api| api.request("GET", list))
        .await
        .expect(200);
    assert_eq!(liked(service, 398).await, [8, 7]);

    // An event meets this one. It is set aside, and the healing makes up for it.
    let by_id = "UPDATE like_blocks_NN SET edges = ''
        WHERE side = 1 AND owner_id = 7 AND series = 0 ORDER BY lowest LIMIT 1";
    set_owner(service, 7, 1000).await;
    await_activity(service, 1000, &[Entry::read(7, 400)]).await;
    graph.corrupt(7, by_id).await;
    set(service, 500, 7, true).await;
    let letters = deployment.records_until(DEAD_LETTERS, |_| true).await;
    assert!(String::from_utf8_lossy(&letters[0].value).contains("500"));
    graph.await_likes(7, 401).await;
    await_activity(service, 1000, &[Entry::unread(7, 401)]).await;

    until("every edge to be as it was", async || {
        stored_edges(&store).await.is_some_and(|mut edges| {
            edges.retain(|(_, pair), _| pair.user != UserId(500));
            edges == before
        })
    })
    .await;
    until("the healing to be counted", async || {
        service.metric("fanfare_like_blocks_healed_total").await >= 5.0
    })
    .await;
    graph.await_likes(9, 5).await;
    graph.await_likes(8, 400).await;
    assert_eq!(likers(service, 8).await, (0..400).rev().collect_vec());
    graph.assert_no_drift().await;
}

#[tokio::test]
async fn a_healing_begins_again_when_another_block_is_damaged_meanwhile() {
    // A healing reads the users' side like this once it has mended the blocks that it found.
    const COMPARING: &str = "ORDER BY user_id, type, item_id LIMIT 5000";
    let mut graph = Graph::with_packed_likes().await;
    graph.service.stop().await;
    let (healer, trap) = graph
        .trapped(COMPARING, &["--archive-after", "never"])
        .await;
    graph.service = healer;
    graph.setup.redis.call(&["flushall"]).await;

    let newest = "UPDATE like_blocks_NN SET edges = ''
        WHERE side = 1 AND owner_id = 8 AND series = 2 ORDER BY lowest DESC LIMIT 1";
    let lowest_ids = "UPDATE like_blocks_NN SET edges = ''
        WHERE side = 1 AND owner_id = 8 AND series = 0 ORDER BY lowest LIMIT 1";
    graph.corrupt(8, newest).await;
    let meet_the_damage = async { assert_eq!(graph.feed_item("ids=8").await["unknown"], true) };
    trap.around(meet_the_damage, graph.corrupt(8, lowest_ids))
        .await;

    // This like was in the second block, so the unlike counts only once that has healed too.
    assert!(set(&graph.service, 0, 8, false).await);
    graph.await_likes(8, 399).await;
    assert_eq!(
        likers(&graph.service, 8).await,
        (1..400).rev().collect_vec()
    );
    graph.assert_no_drift().await;
}

#[tokio::test]
async fn damage_that_no_read_meets_is_named_by_the_check_and_restored_from_the_other_side() {
    let graph = Graph::with_packed_likes().await;
    let deployment = &graph.setup.deployment;
    for (id, statement) in [
        (
            399,
            "UPDATE like_blocks_NN SET edges = INSERT(edges, 9, 1, '!') WHERE side = 0 AND owner_id = 399",
        ),
        (
            7,
            "UPDATE like_blocks_NN SET edges = '' WHERE side = 1 AND owner_id = 7 AND series = 0 LIMIT 1",
        ),
        (
            8,
            "DELETE FROM like_blocks_NN WHERE side = 1 AND owner_id = 8 AND series = 2 ORDER BY lowest DESC LIMIT 1",
        ),
    ] {
        graph.corrupt(id, statement).await;
    }

    let check = deployment.try_cli(&["likes", "check"]).await;
    let report = String::from_utf8(check.stdout).unwrap();
    assert_eq!(check.status.code(), Some(1));
    for finding in [
        "user 399's likes of post: block 1/0",
        "post:7: block 0/0",
        "post:8: they disagree",
    ] {
        assert!(report.contains(finding), "{finding} is not in:\n{report}");
    }
    deployment.cli(&["likes", "check", "--repair"]).await;
    graph.assert_no_drift().await;
    assert_eq!(liked(&graph.service, 399).await, [8, 7]);
    for item in [7, 8] {
        graph.await_likes(item, 400).await;
        assert_eq!(
            likers(&graph.service, item).await,
            (0..400).rev().collect_vec()
        );
    }

    // An unlike in a row that lies over a packed edge, as a restore can leave one.
    let unlike = "INSERT INTO user_likes_NN VALUES (5, 'post', 8, 0, 9000000000000000, 1, '')";
    graph.corrupt(5, unlike).await;
    let report = deployment.cli(&["likes", "check", "--repair"]).await;
    assert!(
        report.contains("user 5's likes of post: an edge in them is also a row"),
        "{report}"
    );
    graph.await_likes(8, 399).await;
    graph.assert_no_drift().await;
}
