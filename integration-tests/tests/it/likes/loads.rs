//! Imports that sort their rows, and write old ones packed.

use fanfare_bus::topics::LIKE_EVENTS;
use fanfare_db::{Executor, sql};
use fanfare_model::scramble;
use fanfare_testkit::{Reply, until};
use itertools::Itertools;
use serde_json::json;

use super::archive::ARCHIVING;
use super::{Graph, PARTS, liked, likers, pages, set};
use crate::counters::{Setup, read};
use crate::files::assert_refused;

const QUIETLY: &str = "/v1/likes/post/import?events=false";

/// Users 0 to 599 like items 0 to 14, long ago and in no order.
fn old_likes() -> String {
    let pairs = (0..600)
        .cartesian_product(0..15)
        .sorted_by_key(|(user, item)| scramble(user * 15 + item));
    let rows = pairs.map(|(user, item)| format!("{user},{item},{}\n", 1_400_000_000 + user + item));
    format!("user_id,item_id,liked_at\n{}", rows.format(""))
}

#[tokio::test]
async fn a_first_load_writes_blocks_and_no_events_and_yields_to_what_came_before() {
    // With the defaults, which have the archive on.
    let graph = Graph::new().await;
    set(&graph.service, 1, 0, false).await;
    for path in ["/v1/users/2/likes", "/v1/likes/post/14"] {
        graph.await_erasure(&graph.erase(path).await).await;
    }
    // Of two rows for a pair the first holds, and a like of today stays a row.
    let file = format!("{}3,0,60\n600,0,\n", old_likes());
    for added in [599 * 14, 0] {
        let reply = graph
            .service
            .api
            .post_csv(QUIETLY, file.clone())
            .await
            .expect(200);
        assert_eq!(
            reply,
            json!({"imported": 9002, "added": added, "ignored_columns": []})
        );
    }
    assert_eq!(graph.live_rows().await, [2, 1]);
    assert_eq!(graph.setup.deployment.count(LIKE_EVENTS).await, 0);
    let expected = [[599; 14].as_slice(), &[0]].concat();
    until("the counts", async || {
        read(&graph.counter, "like", 0..15).await == expected
    })
    .await;
    assert_eq!(
        likers(&graph.service, 0).await,
        (3..=600).rev().chain([0]).collect_vec()
    );
    assert_eq!(liked(&graph.service, 1).await, (1..14).rev().collect_vec());

    graph
        .service
        .api
        .post_csv(
            "/v1/likes/post/import",
            "user_id,item_id,liked_at\n700,0,60",
        )
        .await
        .expect(200);
    let events = graph
        .setup
        .deployment
        .events_until(LIKE_EVENTS, |it| it["user_id"] == "700")
        .await;
    assert_eq!((events.len(), &events[0]["cause"]), (1, &json!("import")));
    graph.await_idle().await;
    assert_eq!(graph.live_rows().await, [2, 1], "its event finds it packed");
    graph.assert_no_drift().await;

    assert_refused(
        &graph
            .service
            .api
            .post_csv(QUIETLY, "user_id,item_id\n1,x")
            .await,
        &["line 2"],
    );
    let counts = graph
        .counter
        .api
        .post_csv("/v1/counters/post/import?events=false", "item_id,view\n1,1")
        .await;
    assert_refused(&counts, &["only an import of likes"]);
}

#[tokio::test]
async fn a_load_that_is_killed_between_the_sides_is_finished_beside_live_likes() {
    let mut setup = Setup::split(PARTS).await;
    setup.deployment.set("FANFARE_ARCHIVE_AFTER", "never");
    let graph = Graph::on(setup).await;
    let (mut doomed, trap) = graph.trapped("INSERT INTO like_totals", ARCHIVING).await;
    let load = Reply::try_to(doomed.api.request("POST", QUIETLY).body(old_likes()));
    assert!(trap.around(load, async { doomed.kill() }).await.is_err());
    assert!(
        set(&graph.service, 5, 3, false).await,
        "the user side has it"
    );
    assert!(set(&graph.service, 900, 3, true).await);
    let erasure = graph.erase("/v1/likes/post/4").await;

    graph.await_erasure(&erasure).await;
    assert_eq!(
        liked(&graph.service, 5).await,
        (0..15)
            .rev()
            .filter(|it| ![3, 4].contains(it))
            .collect_vec()
    );
    let expected = (0..15)
        .map(|item| if item == 4 { 0 } else { 600 })
        .collect_vec();
    until("the counts", async || {
        read(&graph.counter, "like", 0..15).await == expected
    })
    .await;
    assert_eq!(
        graph
            .setup
            .deployment
            .db
            .one::<u64>(sql!("SELECT COUNT(*) FROM like_spool"))
            .await
            .unwrap(),
        0
    );
    graph.assert_no_drift().await;

    // Without the archive, such an import makes rows.
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("likes.csv");
    std::fs::write(&file, "user_id,item_id,liked_at\n901,99,60").unwrap();
    let events = graph.setup.deployment.count(LIKE_EVENTS).await;
    let import = [
        "import",
        "likes",
        file.to_str().unwrap(),
        "--no-events",
        "--url",
        &graph.service.api.url,
    ];
    assert!(
        graph
            .setup
            .deployment
            .cli(&import)
            .await
            .contains("1 changed something")
    );
    graph.await_likes(99, 1).await;
    assert_eq!(
        pages(&graph.service, "/v1/likes/post/99/users", 9).await[0]["liked_at"],
        "1970-01-01T00:01:00Z"
    );
    assert_eq!(graph.setup.deployment.count(LIKE_EVENTS).await, events);
}
