//! Likes among given users.

use fanfare_testkit::Process;
use itertools::Itertools;
use serde_json::json;

use super::packed::{pack_everything, store_of};
use super::{Graph, likers, set};

const AMONG: &str = "/v1/likes/post/among";

/// Each item with its number of likers: none, a few, one block's worth, and many blocks.
const SIZES: [(u64, u64); 4] = [(3, 1500), (4, 0), (1, 5), (2, 200)];

/// The model is each item's whole list, filtered.
async fn assert_agrees_with_the_lists(service: &Process) {
    let items = SIZES.map(|(item, _)| item);
    let mut lists = Vec::new();
    for item in items {
        lists.push(likers(service, item).await);
    }
    let crowds: [Vec<u64>; 4] = [
        Vec::new(),
        vec![4, 0, 4, 2, 199, 1499, 5000, u64::MAX],
        (0..100).map(|number| number * 7).collect(),
        (0..1000).map(|number| number * 2).collect(),
    ];
    for (users, names) in crowds.iter().cartesian_product([None, Some(0), Some(50)]) {
        let expected = items.iter().zip(&lists).map(|(item, list)| {
            let found = list.iter().filter(|user| users.contains(user)).collect_vec();
            let newest = found.iter().take(names.unwrap_or(3)).map(|user| user.to_string());
            json!({"id": item.to_string(), "count": found.len(), "recent_likers": newest.collect_vec()})
        });
        let mut request = json!({"ids": items, "user_ids": users});
        if let Some(names) = names {
            request["likers"] = json!(names);
        }
        assert_eq!(
            service.api.post(AMONG, &request).await.expect(200),
            json!({"items": expected.collect_vec()}),
            "{} users and {names:?} names",
            users.len()
        );
    }
}

#[tokio::test]
async fn likes_among_users_are_the_lists_filtered_as_rows_packed_and_mixed() {
    let graph = Graph::without_archive().await;
    let service = &graph.service;
    // No two likes of an item have one time, and the times are not in the order of the ids.
    let likes = SIZES.into_iter().flat_map(|(item, size)| {
        (0..size).map(move |user| (user, item, 1_400_000_000 + user * 7919 % 1511))
    });
    graph.import_dated(likes).await;
    for item in 1..=3 {
        set(service, 2, item, false).await;
    }
    graph.await_idle().await;
    for (item, size) in SIZES {
        graph
            .await_likes(item, size.saturating_sub(1) as usize)
            .await;
    }
    assert_agrees_with_the_lists(service).await;

    pack_everything(&store_of(&graph.setup.deployment).await).await;
    assert_eq!(graph.live_rows().await, [0, 0]);
    assert_agrees_with_the_lists(service).await;

    for item in 1..=3 {
        set(service, 4, item, false).await;
        set(service, 2, item, true).await;
        set(service, 5000, item, true).await;
    }
    graph.await_idle().await;
    for (item, size) in SIZES {
        graph.await_likes(item, size as usize).await;
    }
    assert_agrees_with_the_lists(service).await;

    // This reads more than a second's budget, which must not keep it out for good.
    let frugal = graph.replica(&["--read-budget", "50"]).await;
    graph.import((0..1500).map(|user| (user, 5))).await;
    graph.await_likes(5, 1500).await;
    let request = json!({"ids": [3, 5], "user_ids": (1000..1150).collect_vec()});
    let reply = frugal
        .api
        .insist(|api| api.request("POST", AMONG).json(&request));
    assert_eq!(reply.await.expect(200)["items"][1]["count"], 150);

    for request in [
        json!({"ids": [], "user_ids": [1]}),
        json!({"ids": (0..51).collect_vec(), "user_ids": [1]}),
        json!({"ids": [1], "user_ids": (0..1001).collect_vec()}),
        json!({"ids": [1], "user_ids": [1], "likers": 51}),
    ] {
        service
            .api
            .post(AMONG, &request)
            .await
            .problem(422, "invalid");
    }
}
