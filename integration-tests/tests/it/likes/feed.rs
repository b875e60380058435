//! The engagement call: what memory answers, and what a page says of its viewer.

use fanfare_db::Executor;
use fanfare_model::Shard;
use fanfare_testkit::{Deployment, until};
use serde_json::json;

use super::reactions::{declare, engagement, react};
use super::{Graph, await_recent, set};
use crate::counters::{add, answered, await_count};

#[tokio::test]
async fn a_page_agrees_with_its_viewer_before_the_item_side_has_heard() {
    let graph = Graph::new().await;
    declare(&graph.service, "love").await;
    for (user, item) in [(1, 7), (2, 7), (3, 7), (4, 7), (1, 8)] {
        set(&graph.service, user, item, true).await;
    }
    set(&graph.service, 1, 8, false).await;
    graph.await_idle().await;
    await_recent(&graph.service, 7, &["4", "3", "2"]).await;

    let mut stall = graph.setup.deployment.db.begin().await.unwrap();
    for item in [7, 8] {
        let lock = format!(
            "SELECT likes FROM like_totals_{} WHERE item_id = {item} FOR UPDATE",
            Shard::by_hash(item, 4)
        );
        stall.execute(Deployment::raw(lock)).await.unwrap();
    }
    set(&graph.service, 4, 7, false).await;
    react(&graph.service, 3, 7, "love").await;
    react(&graph.service, 9, 8, "love").await;
    let seen = async |item, viewer| {
        let page = engagement(&graph.service, item, viewer).await;
        json!([
            page["reaction"],
            page["counts"]["like"],
            page["reactions"],
            page["recent_likers"]
        ])
    };
    assert_eq!(
        seen(7, "4").await,
        json!([null, 3, {"like": 3}, ["3", "2", "1"]])
    );
    assert_eq!(
        seen(7, "3").await,
        json!(["love", 4, {"like": 3, "love": 1}, ["4", "3", "2"]])
    );
    assert_eq!(seen(8, "9").await, json!(["love", 1, {"love": 1}, []]));
    assert_eq!(seen(8, "1").await, json!([null, 0, {}, []]));
    stall.rollback().await.unwrap();
    until("everyone to see it", async || {
        seen(7, "").await == json!([null, 3, {"like": 2, "love": 1}, ["3", "2", "1"]])
    })
    .await;
}

#[tokio::test]
async fn hot_items_come_from_memory_which_follows_every_change() {
    let mut graph = Graph::split().await;
    set(&graph.service, 1, 7, true).await;
    graph.await_likes(7, 1).await;
    let service = &graph.service;
    let from_memory = async |counts: serde_json::Value| {
        until("these counts from memory", async || {
            let hits = async || {
                [
                    answered(service, "feed_counts", "memory").await,
                    answered(service, "recent_likers", "memory").await,
                ]
            };
            let (before, page, after) = (
                hits().await,
                engagement(service, 7, "1").await,
                hits().await,
            );
            page["counts"] == counts && after == before.map(|it| it + 1.0)
        })
        .await;
    };
    from_memory(json!({"like": 1, "forward": 0, "comment": 0, "view": 0})).await;
    add(&graph.counter, [(7, 5), (8, 2)]).await;
    set(service, 2, 7, true).await;
    from_memory(json!({"like": 2, "forward": 0, "comment": 0, "view": 5})).await;

    graph.counter.restart().await;
    graph
        .counter
        .api
        .call("PUT", "/v1/counter-types/post/fields/share")
        .await
        .expect(204);
    from_memory(json!({"like": 2, "forward": 0, "comment": 0, "view": 5, "share": 0})).await;
    graph
        .setup
        .deployment
        .cli(&["counters", "zero", "7", "--url", &graph.counter.api.url])
        .await;
    from_memory(json!({"like": 2, "forward": 0, "comment": 0, "view": 0, "share": 0})).await;
    await_count(&graph.counter, "view", 7, 0).await;

    let api = &graph.counter.api;
    api.call("DELETE", "/v1/counters/unknown/7")
        .await
        .expect(204);
    assert_eq!(
        crate::counters::read(&graph.counter, "view", [7, 8]).await,
        [0, 2]
    );
    assert_eq!(
        crate::counters::read(&graph.counter, "like", [7]).await,
        [2]
    );
    api.get("/v1/counter-changes?cursor=abc")
        .await
        .problem(422, "invalid");
    let cursor = api.get("/v1/counter-changes").await.expect(200)["next_cursor"].take();
    let path = format!("/v1/counter-changes?cursor={}", cursor.as_str().unwrap());
    add(&graph.counter, [(8, 1)]).await;
    let counts = json!({"like": 0, "forward": 0, "comment": 0, "view": 3, "share": 0});
    assert_eq!(
        api.get(&path).await.expect(200)["items"],
        json!([{"type": "post", "id": "8", "counts": counts}])
    );
    api.call("PUT", "/v1/counter-types/post/fields/save")
        .await
        .expect(204);
    api.get(&path).await.problem(409, "cursor_expired");
}
