//! Deleting an item.

use fanfare_bus::topics::{COUNTER_INCREMENTS, LIKE_EVENTS};
use itertools::Itertools;
use serde_json::json;

use super::creators::{
    Entry, await_activity, await_deleted, await_received, delete_item, set_owner,
};
use super::{Graph, ids, like_all, liked, likers, pages, set, status};
use crate::counters::{add, await_count, read};

const OWNER: u64 = 1000;
const DELETED: u64 = 7;
const KEPT: u64 = 8;

#[tokio::test]
async fn a_deleted_item_loses_everything_and_nothing_brings_it_back() {
    let mut graph = Graph::split().await;
    graph
        .setup
        .deployment
        .set("FANFARE_LIKES_URL", &graph.service.api.url);
    let (service, counter) = (&graph.service, &graph.counter);
    let deployment = &graph.setup.deployment;
    let import_old_likes = async |users: std::ops::Range<u64>| {
        let rows = users.map(|user| format!("{user},{DELETED},1400000000"));
        let file = format!("user_id,item_id,liked_at\n{}", rows.format("\n"));
        let reply = service.api.post_csv("/v1/likes/post/import", file).await;
        reply.expect(200)["added"].take()
    };
    for item in [DELETED, KEPT] {
        set_owner(service, item, OWNER).await;
    }
    like_all(service, [(1, DELETED), (2, DELETED), (1, KEPT)]).await;
    assert_eq!(import_old_likes(100..400).await, 300);
    add(counter, [(DELETED, 5), (KEPT, 5)]).await;
    await_received(service, OWNER, 303).await;
    graph.await_likes(DELETED, 302).await;
    await_count(counter, "view", DELETED, 5).await;
    let old_events = deployment
        .events_until(LIKE_EVENTS, |event| {
            event["item_id"] == "7" && event["user_id"] == "2"
        })
        .await;

    delete_item(service, DELETED).await;
    await_deleted(service, DELETED).await;
    assert!(
        !set(service, 1, DELETED, false).await,
        "there is nothing to unlike"
    );
    graph.await_likes(DELETED, 0).await;
    await_count(counter, "view", DELETED, 0).await;
    await_received(service, OWNER, 1).await;
    await_activity(service, OWNER, &[Entry::unread(KEPT, 1)]).await;
    let owned = pages(service, &format!("/v1/users/{OWNER}/items"), 10).await;
    assert_eq!(ids(&owned, "item_id"), [KEPT]);

    // The kept item's count shows when the increments have been handled.
    assert_eq!(import_old_likes(390..410).await, 0);
    let today = format!("user_id,item_id\n500,{DELETED}");
    let reply = service.api.post_csv("/v1/likes/post/import", today).await;
    assert_eq!(reply.expect(200)["added"], 0);
    deployment.produce(LIKE_EVENTS, old_events).await;
    add(counter, [(DELETED, 1), (KEPT, 1)]).await;
    let view = |item: u64| json!({"type": "post", "id": item, "field": "view", "delta": 1});
    deployment
        .produce(COUNTER_INCREMENTS, [DELETED, KEPT].map(view))
        .await;
    await_count(counter, "view", KEPT, 7).await;
    graph.await_idle().await;
    graph.assert_no_drift().await;

    assert_eq!(read(counter, "view", [DELETED]).await, [0]);
    assert_eq!(read(counter, "like", [DELETED, KEPT]).await, [0, 1]);
    assert!(likers(service, DELETED).await.is_empty());
    assert_eq!(status(service, 1, [DELETED, KEPT]).await, [false, true]);
    for user in [2, 100, 409, 500] {
        assert!(liked(service, user).await.is_empty(), "user {user}");
    }
    await_activity(service, OWNER, &[Entry::unread(KEPT, 1)]).await;

    // A repair clears counters that have lost the deletion.
    let forget = format!("DELETE FROM counters_NN WHERE item_id = {DELETED}");
    graph.corrupt(DELETED, &forget).await;
    add(counter, [(DELETED, 3)]).await;
    await_count(counter, "view", DELETED, 3).await;
    let report = deployment.cli(&["likes", "check", "--repair"]).await;
    assert!(
        report.contains("post:7 is deleted, and has counts"),
        "{report}"
    );
    await_count(counter, "view", DELETED, 0).await;

    deployment.cli(&["likes", "delete", "8", "--yes"]).await;
    await_deleted(service, KEPT).await;
    await_received(service, OWNER, 0).await;
    await_activity(service, OWNER, &[]).await;
    let song = service.api.call("PUT", "/v1/likes/song/8/users/1").await;
    assert_eq!(
        song.expect(200)["liked"],
        true,
        "another type is another item"
    );
}
