use futures::future::join_all;

use super::*;
use crate::messaging::{rows, time};

impl World {
    async fn opt(&self, method: &str, user: u64, category: &str) {
        self.api
            .call(method, &format!("/v1/users/{user}/opt-outs/{category}"))
            .await
            .expect(204);
    }
}

#[tokio::test]
async fn c3_five_sends_at_once_give_everyone_two_though_a_writer_is_killed() {
    let mut world = World::start().await;
    let _other_writer = world.deployment.start("shard-writer", &[]).await;
    world
        .cap("offers", json!({"messages": 2, "per": "24h"}))
        .await;
    // Ten shards, so that their packets are large enough to be read as ranges.
    let everyone = (0..600).flat_map(|number| (0..10).map(move |shard| number * 100 + shard));
    let body = with(
        broadcast(world.list(everyone).await, "offer"),
        json!({"category": "offers", "rate": 2000}),
    );
    let ids = join_all((0..5).map(|_| world.post(&body))).await;
    // Any one of them may come third for everyone, and so deliver nothing.
    let has_begun = |it: &Value| {
        it["progress"]["pending"]
            .as_u64()
            .is_some_and(|it| it < 6000)
    };
    world.when(&ids[0], "the first turns", has_begun).await;
    world.writer.kill();

    let mut sums = [0, 0];
    for id in &ids {
        let report = world.reaches(id, "completed").await;
        sums = [
            sums[0] + delivered(&report),
            sums[1] + report["progress"]["skipped"]["capped"].as_u64().unwrap(),
        ];
        world.audit(id).await;
    }
    assert_eq!(sums, [2 * 6000, 3 * 6000]);
    assert_eq!(
        rows(&world.deployment.db, 0..10)
            .await
            .into_values()
            .counts(),
        [(2, 6000)].into()
    );

    // These few are spread among five times as many who have been counted.
    let spread = (0..120).map(|number| number * 500).chain([60_000]);
    let report = world
        .deliver(&in_category(broadcast(users(spread), "more"), "offers"))
        .await;
    assert_eq!(
        (delivered(&report), &report["progress"]["skipped"]["capped"]),
        (1, &json!(120))
    );
}

#[tokio::test]
async fn a_cap_spans_both_deliveries_slides_with_time_and_counts_only_what_it_saw() {
    let world = World::start().await;
    let offer = |text| in_category(broadcast(users([7]), text), "offers");
    world.deliver(&offer("before the cap")).await;
    let live = [
        world.offer(&offer("first")).await,
        world.offer(&offer("second")).await,
    ];
    world
        .cap("offers", json!({"messages": 2, "per": "1h"}))
        .await;
    world.deliver(&offer("immediate")).await;
    world
        .deliver(&in_category(broadcast(users([7]), "news"), "news"))
        .await;
    assert_eq!(
        world.inbox(7).await,
        ["before the cap", "immediate", "news", "first"]
    );
    assert_eq!(world.status(&live[1], 7).await, "capped");
    assert_eq!(delivered(&world.deliver(&offer("third")).await), 0);

    world
        .cap("offers", json!({"messages": 1, "per": "2s"}))
        .await;
    let mut times = Vec::new();
    while times.len() < 2 {
        let id = id(&world.deliver(&offer("again")).await);
        let reply = world.api.get(&format!("/v1/users/7/messages/{id}")).await;
        times.extend((reply.status == 200).then(|| time(&reply.expect(200)["sent_at"])));
    }
    assert!(times[1].since(times[0]).as_secs() >= 2, "{times:?}");

    world
        .cap("offers", json!({"messages": 4, "per": "90d"}))
        .await;
    assert_eq!(delivered(&world.deliver(&offer("a fifth")).await), 0);
    // The row grows, and keeps the newest hundred.
    world
        .cap("offers", json!({"messages": 100, "per": "90d"}))
        .await;
    let many = async |count| {
        let ids = join_all((0..count).map(|_| async { world.post(&offer("many")).await })).await;
        join_all(ids.iter().map(|id| world.reaches(id, "completed")))
            .await
            .iter()
            .map(delivered)
            .sum::<u64>()
    };
    assert_eq!(many(99).await, 96);
    world
        .cap("offers", json!({"messages": 100, "per": "1s"}))
        .await;
    until("room", async || many(1).await == 1).await;
    assert_eq!(
        world
            .query::<u64>("SELECT LENGTH(times) FROM capped_deliveries")
            .await,
        [800]
    );
    world.cap("offers", Value::Null).await;
    assert_eq!(delivered(&world.deliver(&offer("lifted")).await), 1);
    assert_eq!(
        world.deployment.cli(&["categories"]).await,
        "offers: no cap\n"
    );
    for (messages, per) in [(0, "1h"), (101, "1h"), (1, "91d"), (1, "24")] {
        let cap = json!({"cap": {"messages": messages, "per": per}});
        world
            .api
            .send("PUT", "/v1/categories/offers", &cap)
            .await
            .problem(422, "invalid");
    }
}

#[tokio::test]
async fn c4_an_opt_out_holds_for_a_send_that_is_on_its_way_and_only_for_its_category() {
    let world = World::start().await;
    let late = 19_907;
    let slow = with(
        broadcast(users((7..=late).step_by(100)), "offer"),
        json!({"category": "offers", "rate": 2}),
    );
    let slow = world.post(&slow).await;
    world.delivers_at_least(&slow, 1).await;
    world.opt("PUT", late, "offers").await;
    world.patch(&slow, json!({"rate": null})).await;
    assert_eq!(
        world.reaches(&slow, "completed").await["progress"]["skipped"]["opted_out"],
        1
    );
    assert_eq!(world.status(&slow, late).await, "opted_out");
    world
        .deliver(&broadcast(users([late]), "no category"))
        .await;
    assert_eq!(world.inbox(late).await, ["no category"]);

    // 1 blocks and 2 has opted out, which both come before their cap. The import cannot undo 4's choice.
    world.cap("news", json!({"messages": 1, "per": "1d"})).await;
    world
        .deliver(&with(
            broadcast(users(1..=3), "earlier"),
            json!({"category": "news", "sender_id": 9}),
        ))
        .await;
    world.block(1, 1).await;
    world.opt("DELETE", 4, "news").await;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        "Unsubscribes\nCategory;User ID\nNews;1\n\nNEWS ;2\nnews;4\noffers;2\n",
    )
    .unwrap();
    let imported = world
        .deployment
        .cli(&["import", "opt-outs", file.path().to_str().unwrap()])
        .await;
    assert_eq!(imported, "Imported 4 rows, of which 3 changed something.\n");
    let news = in_category(broadcast(users(1..=4), "news"), "news");
    let live = world.offer(&news).await;
    join_all((1..=3).map(|user| world.inbox(user))).await;
    let immediate = id(&world.deliver(&news).await);
    for (id, last) in [(&live, "pending"), (&immediate, "delivered")] {
        let statuses = join_all((1..=4).map(|user| world.status(id, user))).await;
        assert_eq!(statuses, ["blocked", "opted_out", "capped", last]);
        let skipped = json!({"closed": 0, "blocked": 1, "opted_out": 1, "capped": 1, "stopped": 0});
        assert_eq!(world.get(id).await["progress"]["skipped"], skipped);
    }
    assert_eq!(world.count(&json!({"recipients_of": immediate})).await, 1);

    let page = world
        .api
        .get("/v1/users/2/opt-outs?limit=1")
        .await
        .expect(200);
    assert_eq!(page["items"], json!([{"category": "news"}]));
    let next = [
        "opt-outs",
        "2",
        "--cursor",
        page["next_cursor"].as_str().unwrap(),
    ];
    assert_eq!(world.deployment.cli(&next).await, "offers\n");
    assert_eq!(
        world
            .deployment
            .cli(&["opt-outs", "2", "--remove", "offers", "--add", "tips"])
            .await,
        "news\ntips\n"
    );
}
