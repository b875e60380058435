//! The routes.

use fanfare_bus::topics::LIKE_EVENTS;
use fanfare_model::engagement::LikeEvent;
use futures::future::join_all;
use itertools::Itertools;
use serde_json::{Value, json};

use super::{Graph, await_recent, ids, liked, likers, pages, set, status};
use crate::counters::{add, answered, await_count};
use crate::schemas::{conforms, schema_of};

#[tokio::test]
pub async fn l1_l2_parallel_repeats_change_a_like_once() {
    let graph = Graph::split().await;
    let other = graph.replica(&[]).await;
    let replicas = [&graph.service, &other];
    let changes = async |times: usize, liked| {
        let calls = (0..times).map(|number| set(replicas[number % 2], 1, 7, liked));
        join_all(calls)
            .await
            .into_iter()
            .filter(|&changed| changed)
            .count()
    };
    assert_eq!(changes(50, true).await, 1);
    graph.await_likes(7, 1).await;
    assert!(set(&other, 2, 7, true).await);
    graph.await_likes(7, 2).await;
    assert_eq!(changes(20, false).await, 1);
    graph.await_likes(7, 1).await;
    assert_eq!(likers(&other, 7).await, [2]);

    let records = graph.setup.deployment.records_until(LIKE_EVENTS, |it| {
        it.value.windows(5).any(|bytes| bytes == b"false")
    });
    let records = records.await;
    assert!(
        records
            .iter()
            .all(|record| record.key.as_deref() == Some(b"post:7"))
    );
    let events = records
        .iter()
        .map(|record| record.parse::<Value>().unwrap())
        .collect_vec();
    events
        .iter()
        .for_each(|event| conforms(&schema_of::<LikeEvent>(true), event).unwrap());
    let summary = events
        .iter()
        .map(|it| json!([it["user_id"], it["liked"], it["cause"]]));
    let expected = json!([
        ["1", true, "user"],
        ["2", true, "user"],
        ["1", false, "user"]
    ]);
    assert_eq!(summary.collect::<Value>(), expected);
    assert!(events[2]["version"].as_u64() > events[0]["version"].as_u64());
}

#[tokio::test]
pub async fn users_see_their_own_changes_at_once_on_any_replica() {
    let graph = Graph::new().await;
    let other = graph.replica(&["--feed-memory-size", "0"]).await;
    let replicas = [&graph.service, &other];
    let mut expected = [false; 5];
    for step in 0..60 {
        let item = step * step % 5;
        expected[item] ^= true;
        assert!(set(replicas[step % 2], u64::MAX, item as u64, expected[item]).await);
        assert_eq!(
            status(replicas[step / 2 % 2], u64::MAX, 0..5).await,
            expected
        );
    }
    let from_redis = answered(&other, "liked", "redis");
    let before = from_redis.await;
    fanfare_testkit::until("Redis to answer", async || {
        assert_eq!(status(&other, u64::MAX, 0..5).await, expected);
        answered(&other, "liked", "redis").await > before
    })
    .await;

    // More likes than a cached set holds.
    graph.import((0..1500).map(|item| (9, 2 * item))).await;
    for _ in 0..2 {
        assert_eq!(
            status(&other, 9, [0, 1, 2998, 2999]).await,
            [true, false, true, false]
        );
    }
}

#[tokio::test]
pub async fn l4_likes_with_one_timestamp_page_once_each_in_both_lists() {
    let graph = Graph::without_archive().await;
    let liked_at = 1_365_029_107;
    let likes = (0..100).flat_map(|id| [(id, 500, liked_at), (500, id, liked_at)]);
    graph.import_dated(likes).await;
    graph.await_likes(500, 100).await;
    for (path, field) in [
        ("/v1/likes/post/500/users", "user_id"),
        ("/v1/users/500/likes/post", "item_id"),
    ] {
        for limit in [7, 50, 100] {
            let entries = pages(&graph.service, path, limit).await;
            assert_eq!(ids(&entries, field), (0..100).rev().collect_vec());
            assert!(
                entries
                    .iter()
                    .all(|entry| entry["liked_at"] == "2013-04-03T22:45:07Z")
            );
        }
    }
}

#[tokio::test]
pub async fn the_engagement_call_gives_a_feed_page_with_or_without_counts() {
    let mut graph = Graph::new().await;
    for user in [0, 9, 8, 7] {
        set(&graph.service, user, 1, true).await;
    }
    add(&graph.counter, [(2, 5)]).await;
    graph.await_likes(1, 4).await;
    await_count(&graph.counter, "view", 2, 5).await;
    assert_eq!(
        await_recent(&graph.service, 1, &["7", "8", "9"]).await["liked"],
        Value::Null
    );

    let counts = |like, view| json!({"like": like, "forward": 0, "comment": 0, "view": view});
    let page = |counts: [Value; 2]| {
        json!({"items": [
            {"id": "2", "counts": counts[0], "reactions": {}, "liked": false, "reaction": null, "recent_likers": []},
            {"id": "1", "counts": counts[1], "reactions": {"like": 4}, "liked": true, "reaction": "like", "recent_likers": ["7", "8", "9", "0"]},
        ]})
    };
    let path = "/v1/engagement/post?ids=2,1&viewer=0&likers=20";
    assert_eq!(
        graph.service.api.get(path).await.expect(200),
        page([counts(0, 5), counts(4, 0)])
    );

    graph
        .service
        .api
        .call("PUT", "/v1/likes/song/1/users/9")
        .await
        .expect(200);
    let song = async || {
        graph
            .service
            .api
            .get("/v1/engagement/song?ids=1")
            .await
            .expect(200)
    };
    let expected = json!({"id": "1", "counts": {"like": 1}, "reactions": {"like": 1}, "liked": null, "reaction": null, "recent_likers": ["9"]});
    fanfare_testkit::until("a new type's counter", async || {
        song().await["items"][0] == expected
    })
    .await;

    graph.counter.kill();
    let without_counts =
        async || graph.service.api.get(path).await.expect(200) == page([Value::Null, Value::Null]);
    fanfare_testkit::until("memory to be too old", without_counts).await;
}

#[tokio::test]
async fn bad_requests_are_refused_and_unknown_ids_have_empty_lists() {
    let graph = Graph::new().await;
    let keys = format!("--api-keys={}:read,write", fanfare_testkit::API_KEY);
    let (api, limited) = (&graph.service.api, graph.replica(&[&keys]).await);
    assert!(
        likers(&graph.service, 1).await.is_empty() && liked(&graph.service, 1).await.is_empty()
    );
    assert!(!set(&graph.service, 1, 1, false).await);

    for path in [
        "/v1/likes/Post/1/users/1",
        "/v1/likes/post/-1/users/1",
        "/v1/likes/post/1/users/x",
    ] {
        api.call("PUT", path).await.problem(422, "invalid");
    }
    for (path, field) in [
        ("/v1/likes/post/1/users?limit=201", "limit"),
        ("/v1/users/1/likes/post?cursor=abc", "cursor"),
        ("/v1/users/1/likes/post/status", "ids"),
        (
            &format!("/v1/engagement/post?ids={}", (0..201).join(",")),
            "ids",
        ),
        ("/v1/engagement/post?ids=1&likers=51", "likers"),
        ("/v1/engagement/post?ids=1&veiwer=1", "veiwer"),
    ] {
        assert_eq!(api.get(path).await.problem(422, "invalid")["field"], field);
    }
    for id in ["x", "01912345-6789-7abc-8def-0123456789ab"] {
        api.get(&format!("/v1/erasures/{id}"))
            .await
            .problem(404, "not_found");
    }
    for (method, path) in [
        ("DELETE", "/v1/users/1/likes"),
        ("DELETE", "/v1/likes/post/1"),
        ("DELETE", "/v1/items/post/1"),
        ("POST", "/v1/likes/post/import"),
        ("POST", "/v1/items/post/import"),
        ("PUT", "/v1/reactions/post/love"),
    ] {
        limited
            .api
            .call(method, path)
            .await
            .problem(403, "forbidden");
    }
}
