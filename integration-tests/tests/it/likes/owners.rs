//! Giving items owners, exporting what they own, and erasing an owner.

use itertools::Itertools;
use serde_json::{Value, json};

use super::creators::{
    Entry, activity, await_activity, await_received, delete_item, received, set_owner,
    try_set_owner, unread_total,
};
use super::{Graph, ids, like_all, pages, set};
use crate::files::assert_refused;

const IMPORT: &str = "/v1/items/post/import";

#[tokio::test]
async fn an_item_keeps_its_one_owner_until_that_owner_is_erased() {
    let mut graph = Graph::new().await;
    graph
        .setup
        .deployment
        .set("FANFARE_LIKES_URL", &graph.service.api.url);
    let (service, api) = (&graph.service, &graph.service.api);
    let deployment = &graph.setup.deployment;
    like_all(service, [(7, 1), (8, 1), (7, 2)]).await;
    graph.await_likes(1, 2).await;
    graph.await_likes(2, 1).await;

    for _ in 0..2 {
        set_owner(service, 1, 100).await;
    }
    try_set_owner(service, 1, 101)
        .await
        .problem(409, "wrong_state");
    delete_item(service, 9).await;
    try_set_owner(service, 9, 100)
        .await
        .problem(409, "item_deleted");
    for body in [json!({}), json!({"owner_id": "ann"})] {
        api.send("PUT", "/v1/items/post/2", &body)
            .await
            .problem(422, "invalid");
    }
    for (query, field) in [
        ("likers=51", "likers"),
        ("limit=201", "limit"),
        ("cursor=abc", "cursor"),
    ] {
        let reply = api.get(&format!("/v1/users/100/activity?{query}")).await;
        assert_eq!(reply.problem(422, "invalid")["field"], field);
    }
    api.post("/v1/users/100/activity/read", &json!({"at": "yesterday"}))
        .await
        .problem(422, "invalid");

    assert_refused(
        &api.post_csv(IMPORT, "item_id,title\n50,hello").await,
        &["owner_id"],
    );
    assert_refused(
        &api.post_csv(IMPORT, "item_id,owner_id\n50,102\n51,x").await,
        &["line 3"],
    );
    set_owner(service, 4242, 102).await;
    let taken = api.post_csv(IMPORT, "item_id,owner_id\n4242,101").await;
    let problem = taken.problem(409, "wrong_state");
    assert!(
        problem["detail"].as_str().unwrap().contains("4242"),
        "{problem}"
    );

    // The second row is refused, and its user's like is not taken for the owner's own.
    set(service, 104, 60, true).await;
    graph.await_likes(60, 1).await;
    let twice = api.post_csv(IMPORT, "item_id,owner_id\n60,103\n60,104");
    twice.await.problem(409, "wrong_state");
    await_activity(service, 103, &[Entry::read(60, 1)]).await;

    // Post 1 has this owner already, and post 9 is deleted.
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("owners.csv");
    std::fs::write(&file, "item_id,owner_id\n3,100\n2,100\n1,100\n9,100").unwrap();
    let import = ["import", "owners", file.to_str().unwrap()];
    let printed = deployment.cli(&import).await;
    assert!(
        printed.contains("Imported 4 rows, of which 2 changed"),
        "{printed}"
    );
    let printed = deployment
        .cli(&[&import[..], &["--type", "song"]].concat())
        .await;
    assert!(printed.contains("of which 4 changed"), "{printed}");

    await_received(service, 100, 3).await;
    let counts = api.get("/v1/users/100/received").await.expect(200);
    assert_eq!(
        counts,
        json!({"counts": {"post": 3}}),
        "the songs have no likes"
    );
    let items = pages(service, "/v1/users/100/items", 2).await;
    let posts = items.iter().filter(|item| item["type"] == "post");
    assert_eq!(
        posts.cloned().collect_vec(),
        [("1", 2), ("2", 1), ("3", 0)]
            .map(|(id, likes)| json!({"type": "post", "item_id": id, "likes": likes}))
    );
    assert_eq!(items.len(), 7);

    let export = deployment
        .cli(&["user", "export", "100", "--parts", "likes"])
        .await;
    let records = export
        .lines()
        .map(|line| line.parse::<Value>().unwrap())
        .collect_vec();
    assert_eq!(records.len(), items.len(), "{export}");
    for (record, item) in records.iter().zip(&items) {
        assert_eq!(record["record"], "owned_item");
        assert_eq!(
            [&record["type"], &record["item_id"]],
            [&item["type"], &item["item_id"]]
        );
    }
    let shown = deployment
        .cli(&["user", "show", "100", "--parts", "likes"])
        .await;
    assert!(shown.contains("received"), "{shown}");

    set(service, 9, 3, true).await;
    await_received(service, 100, 4).await;
    assert_eq!(unread_total(service, 100).await, 1);
    graph
        .await_erasure(&graph.erase("/v1/users/100/likes").await)
        .await;
    assert_eq!(received(service, 100).await, 0);
    assert_eq!(unread_total(service, 100).await, 0);
    assert!(activity(service, 100).await.is_empty());
    assert!(pages(service, "/v1/users/100/items", 2).await.is_empty());

    // The items keep their likes, and can have an owner again, but no file brings back the erased one.
    let again = api.post_csv(IMPORT, "item_id,owner_id\n2,100").await;
    assert_eq!(again.expect(200)["added"], 0);
    set_owner(service, 1, 101).await;
    await_activity(service, 101, &[Entry::read(1, 2)]).await;
    graph.await_likes(2, 1).await;
    assert_eq!(received(service, 100).await, 0);
    graph.assert_no_drift().await;
}

#[tokio::test]
async fn an_erasure_ends_just_the_ownerships_from_before_it_whatever_the_clocks_say() {
    let graph = Graph::new().await;
    let service = &graph.service;
    like_all(service, [(7, 1), (7, 2), (7, 3)]).await;
    for item in 1..=3 {
        graph.await_likes(item, 1).await;
    }
    // As if a replica whose clock is an hour fast had written post 1.
    let an_hour_ahead =
        "UPDATE like_totals_NN SET version = version + 3600000000 WHERE item_id = 1";
    graph.corrupt(1, an_hour_ahead).await;
    set_owner(service, 1, 100).await;
    set_owner(service, 2, 100).await;
    set_owner(service, 4, 100).await;

    // Post 2 is given to them again, post 3 for the first time, and post 4 to another.
    let erasure = graph.erase("/v1/users/100/likes").await;
    let import = service.api.post_csv(IMPORT, "item_id,owner_id\n4,102");
    assert_eq!(import.await.expect(200)["added"], 1);
    set_owner(service, 2, 100).await;
    set_owner(service, 3, 100).await;
    graph.await_erasure(&erasure).await;
    let owned = pages(service, "/v1/users/100/items", 50).await;
    assert_eq!(ids(&owned, "item_id"), [2, 3]);
    assert_eq!(received(service, 100).await, 2);

    set_owner(service, 1, 101).await;
    like_all(service, [(8, 1), (8, 2), (8, 3)]).await;
    await_received(service, 100, 4).await;
    await_received(service, 101, 2).await;
}
