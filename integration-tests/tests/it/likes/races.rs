//! V2: owners' totals and activity are exact after a race, and `fanfare likes check` mends them.

use std::collections::BTreeMap;

use fanfare_bus::topics::{ITEM_SIDE_GROUP, LIKE_EVENTS};
use fanfare_model::scramble;
use fanfare_testkit::{Process, until};
use futures::future::join_all;
use itertools::Itertools;

use super::creators::{
    activity, await_deleted, await_received, received, set_owner, try_like, try_set_owner,
    unread_total,
};
use super::packed::{pack_everything, store_of};
use super::{Graph, ids, like_all, likers, pages};

const CLIENTS: u64 = 4;
const STEPS: u64 = 60;
const USERS: u64 = 12;
/// The first users, who like things too.
const OWNERS: u64 = 4;
const ITEMS: u64 = 16;

async fn take_a_random_step(service: &Process, seed: u64) {
    let roll = |which: u64, sides: u64| scramble(seed * 3 + which) % sides;
    let (user, item) = (roll(0, USERS), roll(1, ITEMS));
    let reply = match roll(2, 10) {
        0..6 => try_like(service, user, item).await,
        6..8 => {
            let path = format!("/v1/likes/post/{item}/users/{user}");
            service.api.insist(|api| api.request("DELETE", &path)).await
        }
        _ => try_set_owner(service, item, user % OWNERS).await,
    };
    assert!(matches!(reply.status, 200 | 204 | 409), "{reply:?}");
}

/// Begins the erasures amid random steps and packing, and returns where to follow them.
async fn race(graph: &Graph, round: u64, erasures: [&str; 3]) -> Vec<String> {
    let store = store_of(&graph.setup.deployment).await;
    let client = async |client: u64| {
        let mut erasure = None;
        for step in 0..STEPS {
            take_a_random_step(&graph.service, (round * CLIENTS + client) * STEPS + step).await;
            match erasures.get(client as usize) {
                Some(path) if step == 20 + 10 * client => erasure = Some(graph.erase(path).await),
                None if step % 15 == 10 => _ = pack_everything(&store).await,
                _ => {}
            }
        }
        erasure
    };
    let begun = join_all((0..CLIENTS).map(client)).await;
    begun.into_iter().flatten().collect()
}

async fn owned_items(service: &Process, owner: u64) -> Vec<u64> {
    let items = pages(service, &format!("/v1/users/{owner}/items"), 200).await;
    ids(&items, "item_id")
}

/// Waits until the owner's total, activity and unread total are what their items' lists say.
async fn await_agreement(service: &Process, owner: u64) {
    until(&format!("{owner} to agree with the lists"), async || {
        let mut total = 0;
        let mut by_others = BTreeMap::new();
        for item in owned_items(service, owner).await {
            let users = likers(service, item).await;
            total += users.len() as u64;
            let others = users.iter().filter(|&&user| user != owner).count() as u64;
            if others > 0 {
                by_others.insert(item, others);
            }
        }
        let entries = activity(service, owner).await;
        let counts = entries.iter().map(|entry| (entry.item, entry.count));
        let unread = entries.iter().filter(|entry| entry.is_unread).count() as u64;
        counts.sorted().eq(by_others)
            && received(service, owner).await == total
            && unread_total(service, owner).await == unread
    })
    .await;
}

#[tokio::test]
async fn v2_totals_and_activity_follow_the_lists_through_a_race_and_a_repair() {
    let mut graph = Graph::split().await;
    let first = ["/v1/users/1/likes", "/v1/items/post/3", "/v1/users/6/likes"];
    let mut erasures = race(&graph, 0, first).await;
    graph.service.stop().await;
    graph
        .setup
        .deployment
        .rewind(ITEM_SIDE_GROUP, LIKE_EVENTS)
        .await;
    graph.service.restart().await;
    let second = ["/v1/likes/post/4", "/v1/users/2/likes", "/v1/items/post/9"];
    erasures.extend(race(&graph, 1, second).await);
    for erasure in &erasures {
        graph.await_erasure(erasure).await;
    }

    let service = &graph.service;
    for deleted in [3, 9] {
        await_deleted(service, deleted).await;
        graph.await_likes(deleted, 0).await;
    }
    graph.await_idle().await;
    let mut owned = Vec::new();
    for owner in 0..OWNERS {
        await_agreement(service, owner).await;
        owned.extend(owned_items(service, owner).await);
    }
    assert!(!owned.is_empty() && owned.iter().all_unique(), "{owned:?}");
    assert!(!owned.contains(&3) && !owned.contains(&9), "{owned:?}");
    graph.assert_no_drift().await;

    find_and_mend_drift(&graph).await;
}

/// Each of the owners 7100 to 7104 has one item, 8100 to 8104, and one kind of drift.
async fn find_and_mend_drift(graph: &Graph) {
    let (service, deployment) = (&graph.service, &graph.setup.deployment);
    let ownerships = || (7100..7105).zip(8100..);
    for (owner, item) in ownerships() {
        set_owner(service, item, owner).await;
        like_all(service, [(20, item), (21, item)]).await;
    }
    for (owner, _) in ownerships() {
        await_received(service, owner, 2).await;
    }
    graph.await_idle().await;
    for (id, statement) in [
        (
            7100,
            "UPDATE like_activity SET likes = 9 WHERE owner_id = 7100",
        ),
        (7101, "DELETE FROM like_activity WHERE owner_id = 7101"),
        (
            7102,
            r#"UPDATE like_owners SET received = '{"post":9}' WHERE owner_id = 7102"#,
        ),
        (
            7103,
            "UPDATE like_owners SET unread = 5 WHERE owner_id = 7103",
        ),
        (
            8104,
            "UPDATE like_totals_NN SET owner_id = NULL, ownership = NULL WHERE item_id = 8104",
        ),
    ] {
        graph.corrupt(id, statement).await;
    }

    let check = deployment.try_cli(&["likes", "check"]).await;
    let report = String::from_utf8(check.stdout).unwrap();
    assert_eq!(check.status.code(), Some(1));
    for (kind, id) in [
        ("activity: ", "8100"),
        ("activity: ", "8101"),
        ("owner: ", "7102"),
        ("owner: ", "7103"),
        ("activity: ", "8104"),
    ] {
        let is_found = report
            .lines()
            .any(|line| line.starts_with(kind) && line.contains(id));
        assert!(is_found, "{kind}{id} is not in:\n{report}");
    }
    assert_eq!(
        received(service, 7102).await,
        9,
        "a check alone changes nothing"
    );

    deployment.cli(&["likes", "check", "--repair"]).await;
    graph.assert_no_drift().await;
    for (owner, item) in ownerships() {
        // Only a mended ownership carries a new like to the owner.
        try_like(service, 22, item).await.expect(200);
        await_received(service, owner, 3).await;
        assert_eq!(owned_items(service, owner).await, [item]);
        await_agreement(service, owner).await;
    }
}
