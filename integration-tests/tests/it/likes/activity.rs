//! What an owner sees of the likes of their items, and what alerts them.

use std::cell::Cell;
use std::time::Instant;

use fanfare_bus::topics::ACTIVITY_NOTIFICATIONS;
use fanfare_db::{Executor, sql};
use fanfare_testkit::until;
use serde_json::{Value, json};

use super::creators::{
    Entry, activity, activity_page, await_activity, await_received, received, set_owner,
};
use super::{Graph, ids, like_all, pages, set};

const OWNER: u64 = 100;
const ACTIVITY: &str = "/v1/users/100/activity";
const MARK_READ: &str = "/v1/users/100/activity/read";

impl Graph {
    /// One owner's alerts are in order, so these are all that came before the one for `last_item`.
    async fn alerts_until(&self, last_item: &str) -> Vec<Value> {
        let is_last = |alert: &Value| alert["item_id"] == last_item;
        self.setup
            .deployment
            .events_until(ACTIVITY_NOTIFICATIONS, is_last)
            .await
    }
}

#[tokio::test]
async fn v1_v3_only_a_first_like_is_news_and_an_item_leaves_with_its_last_liker() {
    let graph = Graph::new().await;
    let (service, api) = (&graph.service, &graph.service.api);
    for item in [1, 2, 3, 5, 6] {
        set_owner(service, item, OWNER).await;
    }
    set(service, 7, 1, true).await;
    await_activity(service, OWNER, &[Entry::unread(1, 1)]).await;
    let first_like_at = activity_page(service, OWNER).await[0]["at"].clone();
    api.call("POST", MARK_READ).await.expect(204);
    await_activity(service, OWNER, &[Entry::read(1, 1)]).await;

    // None of this is news: likes after unlikes, another reaction, own likes and an import.
    for _ in 0..50 {
        set(service, 7, 1, false).await;
        set(service, 7, 1, true).await;
    }
    let declared = api.call("PUT", "/v1/reactions/post/love").await;
    assert!(declared.status < 300, "{declared:?}");
    let love = json!({"reaction": "love"});
    api.send("PUT", "/v1/likes/post/1/users/7", &love)
        .await
        .expect(200);
    like_all(service, [(OWNER, 1), (OWNER, 2)]).await;
    // An import does not go through Kafka, and could otherwise arrive while user 7 has unliked.
    graph.await_idle().await;
    let old = "user_id,item_id,liked_at\n8,1,1400000000\n9,1,1400000001\n8,3,1400000000";
    api.post_csv("/v1/likes/post/import", old).await.expect(200);
    graph.await_idle().await;
    await_received(service, OWNER, 6).await;
    let expected = [
        json!({"type": "post", "item_id": "1", "count": 3, "recent_likers": ["7", "9", "8"],
               "at": first_like_at, "unread": false}),
        json!({"type": "post", "item_id": "3", "count": 1, "recent_likers": ["8"],
               "at": "2014-05-13T16:53:20Z", "unread": false}),
    ];
    until("the names", async || {
        activity_page(service, OWNER).await == expected
    })
    .await;
    let one_name = api.get(&format!("{ACTIVITY}?likers=1")).await.expect(200);
    assert_eq!(one_name["items"][0]["recent_likers"], json!(["7"]));

    // Nor are the likes that an item had before it had an owner, which show at once.
    like_all(service, [(7, 4), (8, 4)]).await;
    graph.await_likes(4, 2).await;
    set_owner(service, 4, OWNER).await;
    assert_eq!(received(service, OWNER).await, 8);
    assert_eq!(
        activity(service, OWNER).await,
        [Entry::read(4, 2), Entry::read(1, 3), Entry::read(3, 1)]
    );

    // First likes move their items up, and reading up to a time leaves the later one unread.
    set(service, 10, 2, true).await;
    await_received(service, OWNER, 9).await;
    set(service, 11, 3, true).await;
    let mut entries = vec![
        Entry::unread(3, 2),
        Entry::unread(2, 1),
        Entry::read(4, 2),
        Entry::read(1, 3),
    ];
    await_activity(service, OWNER, &entries).await;
    for limit in [1, 3] {
        let paged = pages(service, ACTIVITY, limit).await;
        assert_eq!(ids(&paged, "item_id"), [3, 2, 4, 1]);
    }
    let up_to = json!({"at": activity_page(service, OWNER).await[1]["at"]});
    api.post(MARK_READ, &up_to).await.expect(204);
    entries[1] = Entry::read(2, 1);
    await_activity(service, OWNER, &entries).await;

    let alert = |item: &str, count: u64, liker: &str| json!({"user_id": "100", "type": "post", "item_id": item, "count": count, "liker_id": liker});
    assert_eq!(
        graph.alerts_until("3").await,
        [alert("1", 1, "7"), alert("2", 1, "10"), alert("3", 2, "11")]
    );

    // One item's only liker unlikes it, and another's is erased.
    for (user, item, likes) in [(12, 5, 11), (13, 6, 12)] {
        set(service, user, item, true).await;
        await_received(service, OWNER, likes).await;
        entries.insert(0, Entry::unread(item, 1));
    }
    await_activity(service, OWNER, &entries).await;
    set(service, 12, 5, false).await;
    graph
        .await_erasure(&graph.erase("/v1/users/13/likes").await)
        .await;
    await_activity(service, OWNER, &entries[2..]).await;
    await_received(service, OWNER, 10).await;
    graph.assert_no_drift().await;
}

/// With a few thousand likes in place of 100,000, so that a debug build takes seconds.
#[tokio::test]
async fn v4_a_viral_item_is_one_row_and_few_alerts_and_holds_up_no_other() {
    const AT_LEAST: u64 = 2000;
    const WAVE: u64 = 250;
    let graph = Graph::new().await;
    let service = &graph.service;
    for item in 1..=3 {
        set_owner(service, item, OWNER).await;
    }
    let started = Instant::now();
    let has_other_shown = Cell::new(false);
    // It does not end before the other item shows, so that one cannot be waiting for its end.
    let storm = async {
        let mut likes = 0;
        while likes < AT_LEAST || !has_other_shown.get() {
            like_all(service, (likes..likes + WAVE).map(|user| (1000 + user, 1))).await;
            likes += WAVE;
        }
        likes
    };
    let other = async {
        until("the storm", async || received(service, OWNER).await > 0).await;
        set(service, 7, 2, true).await;
        until("the other item", async || {
            activity(service, OWNER)
                .await
                .contains(&Entry::unread(2, 1))
        })
        .await;
        has_other_shown.set(true);
    };
    let (likes, ()) = tokio::join!(storm, other);
    await_received(service, OWNER, likes + 1).await;

    let entries = activity(service, OWNER).await;
    assert!(
        entries.len() == 2 && entries.contains(&Entry::unread(1, likes)),
        "{entries:?}"
    );
    let rows = sql!("SELECT COUNT(*) FROM like_activity WHERE item_id = 1");
    assert_eq!(graph.setup.deployment.db.one::<u64>(rows).await.unwrap(), 1);
    set(service, 7, 3, true).await;
    let alerts = graph.alerts_until("3").await;
    let of_viral = alerts
        .iter()
        .filter(|alert| alert["item_id"] == "1")
        .count() as u64;
    let allowed = 1 + started.elapsed().as_secs() / 60;
    assert!((1..=allowed).contains(&of_viral), "{alerts:?}");
}
