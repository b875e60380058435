//! What a restore must not undo, and what `fanfare restored` brings back.

use fanfare_db::Executor;
use fanfare_model::Timestamp;

use super::*;
use crate::accounts::tables_with;
use crate::counters::{add, await_redis};
use crate::likes::creators::{
    Entry, await_activity, await_deleted, await_received, delete_item, set_owner,
};
use crate::likes::liked;
use crate::messaging::delivered;
use crate::whole::Whole;

impl World {
    async fn await_inbox(&self, user: u64, expected: &[&str]) {
        until(&format!("{user} to have {expected:?}"), async || {
            let reply = self.api.get(&Device::new(user).path("")).await;
            let items = |page: Value| texts(page["items"].as_array().unwrap());
            reply.status == 200 && items(reply.expect(200)) == expected
        })
        .await;
    }

    async fn await_state(&self, user: u64, state: &str) {
        let path = format!("/v1/users/{user}/state");
        until(&format!("{user} to be {state}"), async || {
            let reply = self.api.insist(|api| api.request("GET", &path)).await;
            reply.expect(200)["state"] == state
        })
        .await;
    }

    async fn await_no_trace_of(&self, text: &str) {
        until("the erasure to be repeated", async || {
            for server in self.deployment.cluster().servers() {
                if !tables_with(server, text).await.is_empty() {
                    return false;
                }
            }
            true
        })
        .await;
    }

    /// Through Kafka, which keeps it for a replay.
    async fn queue(&self, sender: u64, recipient: u64, text: &str) {
        self.enqueue(text, &message(sender, recipient, text))
            .await
            .expect(202);
        until("the queued message", async || {
            self.inbox(recipient).await.contains(&text.to_owned())
        })
        .await;
    }

    async fn request(&self, audience: Value, text: &str) -> String {
        let request = with(broadcast(audience, text), json!({"idempotency_key": text}));
        self.deployment
            .produce(topics::BROADCAST_REQUESTS, [request])
            .await;
        let sent = eventually("the broadcast", async || {
            let all = self.all_of("/v1/broadcasts").await;
            all.into_iter().find(|it| it["parts"][0]["text"] == text)
        });
        id(&self.reaches(&id(&sent.await), "completed").await)
    }

    async fn restored(&self, at: Timestamp, more: &[&str]) -> String {
        let at = at.to_string();
        let args = [&["restored", "--at", &at], more].concat();
        self.deployment.cli(&args).await
    }
}

/// It has shards 2 to 51. Also gives the name of its database.
async fn with_server_b() -> (Deployment, String) {
    let (mut deployment, mysql) = (Deployment::new().await, Servers::shared());
    let name = format!("{}_b", deployment.name);
    Deployment::create_database(mysql, &name).await;
    let url = mysql.mysql_url(&name);
    (deployment.set("FANFARE_MYSQL_SERVERS", format!("b={url}")))
        .set("FANFARE_MYSQL_SHARDS", format!("2-51={url}"));
    (deployment, name)
}

#[tokio::test]
async fn t3_erasures_states_recalls_and_cancels_hold_again_before_any_send_goes_on() {
    let mut world = World::start().await;
    world.chat(7, 8, "to be erased").await;
    let recalled = id(&world.deliver(&broadcast(users([9]), "regretted")).await);
    world.planner.stop().await;
    let cancelled = world.post(&broadcast(users([10]), "never sent")).await;
    let waiting = world.post(&broadcast(users([7, 11, 12]), "sent")).await;
    let dump = world.dump().await;

    world.act(&cancelled, "cancel").await;
    world.act(&recalled, "recall").await;
    world.erase(7, "sent=true").await;
    world.set_state(11, "closed").await.expect(200);
    tokio::join!(world.dm.stop(), world.writer.stop());
    world.load(dump).await;

    tokio::join!(world.planner.restart(), world.writer.restart());
    until("the planner to wait", async || {
        world.planner.log().contains("applied the journal")
    })
    .await;
    world.assert_one_each([7, 8, 9]).await;
    world.dm.restart().await;
    let report = world.reaches(&waiting, "completed").await;
    assert_eq!(report["progress"]["skipped"]["closed"], 2);
    assert_eq!(delivered(&world.reaches(&cancelled, "cancelled").await), 0);
    assert_eq!(world.get(&recalled).await["state"], "recalled");
    assert_eq!(world.history(9, 1).await, [""; 0]);
    world.await_state(11, "closed").await;
    world.await_no_trace_of("to be erased").await;
}

#[tokio::test]
async fn t3_what_came_after_an_account_was_opened_again_is_not_erased_and_refusals_hold() {
    let world = World::start().await;
    world.chat(7, 8, "to be erased").await;
    let (at, dump) = (Timestamp::now(), world.dump().await);
    world.queue(8, 7, "to be erased too").await;
    world.erase(7, "sent=true").await;
    world.set_state(7, "active").await.expect(200);
    world.queue(9, 7, "a new life").await;
    world.set_state(10, "suspended").await.expect(200);
    let refused = with(message(10, 7, "refused"), json!({"idempotency_key": "k"}));
    let fanfare = &world.deployment;
    fanfare.produce(topics::MESSAGE_REQUESTS, [refused]).await;
    fanfare.records_until(topics::DEAD_LETTERS, |_| true).await;
    world.set_state(10, "active").await.expect(200);

    world.load(dump).await;
    world.restored(at, &[]).await;
    world.await_state(7, "active").await;
    assert_eq!(world.history(7, 8).await, [""; 0]);
    assert_eq!(world.history(7, 10).await, [""; 0]);
    assert_eq!(world.history(7, 9).await, ["a new life"]);
    assert_eq!(world.history(8, 7).await, ["to be erased too"]);
}

#[tokio::test]
async fn a_plain_erasure_does_not_hide_an_earlier_one_that_unsent() {
    let world = World::start().await;
    world.chat(7, 8, "to be unsent").await;
    let dump = world.dump().await;
    world.erase(7, "sent=true").await;
    world.erase(7, "sent=false").await;
    world.load(dump).await;
    world.await_no_trace_of("to be unsent").await;
}

#[tokio::test]
async fn an_erasure_is_whole_when_the_servers_are_restored_apart() {
    let (deployment, name) = with_server_b().await;
    let (world, mysql) = (World::of(deployment).await, Servers::shared());
    for (user, is_b_from_before) in [(7, false), (8, true)] {
        let follows = format!("follower_id,followee_id\n{user},77");
        let import = world.api.post_csv("/v1/follows/import", follows).await;
        import.expect(200);
        world.chat(user, 77, "to be erased").await;
        let mut send = broadcast(users([78]), "to be erased");
        send["sender_id"] = json!(user);
        world.deliver(&send).await;
        let (at, dumps) = (
            Timestamp::now(),
            (world.dump().await, mysql.dump(&name).await),
        );
        world.erase(user, "sent=true").await;

        world.load(dumps.0).await;
        world.restored(at, &[]).await;
        if is_b_from_before {
            mysql.load(&name, dumps.1).await;
        }
        world.await_no_trace_of("to be erased").await;
        let count = Deployment::raw("SELECT COUNT(*) FROM follows");
        assert_eq!(world.deployment.db.one::<u64>(count).await.unwrap(), 0);
        let refused = world.api.post("/v1/broadcasts", &send).await;
        refused.problem(403, "account_closed");
    }
}

#[tokio::test]
async fn caches_notice_a_restore_and_the_command_brings_back_what_kafka_has() {
    let whole = Whole::of(Deployment::new().await, "4").await;
    let Whole { world, counter, .. } = &whole;
    add(counter, [(1, 1), (2, 1)]).await;
    for item in [1, 2] {
        set_owner(&whole.likes, item, 90).await;
    }
    whole.like(6, 2).await;
    for user in [5, 6] {
        whole.like(user, 1).await;
    }
    whole.await_likes(1, 2).await;
    await_received(&whole.likes, 90, 3).await;
    whole.await_count("view", 1, 1).await;
    let (at, dump) = (Timestamp::now(), world.dump().await);

    add(counter, [(1, 10)]).await;
    let increment = json!({"type": "post", "id": 1, "field": "view", "delta": 100});
    (world.deployment)
        .produce(topics::COUNTER_INCREMENTS, [increment])
        .await;
    world.deployment.cli(&["user", "erase", "5"]).await;
    delete_item(&whole.likes, 2).await;
    for user in [7, 8] {
        whole.like(user, 1).await;
    }
    world.chat(8, 7, "over HTTP").await;
    world.queue(8, 7, "queued").await;
    world.request(users([7]), "requested").await;
    let regretted = world.request(users([9]), "regretted").await;
    world.act(&regretted, "recall").await;
    whole.await_likes(1, 3).await;
    whole.await_count("view", 1, 111).await;
    await_redis(counter).await;

    world.load(dump).await;
    whole.await_count("view", 1, 1).await;
    until("the erasure to be repeated", async || {
        liked(&whole.likes, 5).await.is_empty()
    })
    .await;
    for _ in 0..2 {
        let said = world.restored(at, &[]).await;
        assert!(said.contains("Lost on every server") && said.contains("Chat that was sent"));
        whole.await_count("view", 1, 101).await;
        whole.await_likes(1, 3).await;
        await_deleted(&whole.likes, 2).await;
        whole.await_likes(2, 0).await;
        whole.await_count("view", 2, 0).await;
        await_received(&whole.likes, 90, 3).await;
        await_activity(&whole.likes, 90, &[Entry::unread(1, 3)]).await;
        until("both messages", async || world.unread(7).await == 2).await;
    }
    assert_eq!(world.history(7, 8).await, ["queued"]);
    assert_eq!(world.history(7, 1).await, ["requested"]);
    assert_eq!(liked(&whole.likes, 7).await, [1]);
    assert_eq!(world.all_of("/v1/broadcasts").await.len(), 1);
}

#[tokio::test]
async fn t4_one_server_is_restored_while_the_other_goes_on() {
    let ((deployment, name), mysql) = (with_server_b().await, Servers::shared());
    let b = mysql.database(&name);
    let whole = Whole::of(deployment, "4").await;
    let world = &whole.world;
    let edit = async |message: &str, text: &str| {
        let path = format!("/v1/users/7/messages/{message}");
        let body = json!({"parts": [{"type": "text", "text": text}]});
        let reply = world.api.send("PATCH", &path, &body).await;
        assert!(reply.status < 300, "{reply:?}");
    };
    let edited = world.chat(7, 77, "first").await;
    world.chat(78, 8, "to be erased").await;
    let recalled = id(&world.deliver(&broadcast(users([9, 79]), "regretted")).await);
    // Each of ten owners has an item, and the first also has those that will be deleted.
    let deleted = 20..24;
    for item in 0..10 {
        set_owner(&whole.likes, item, 300 + item).await;
    }
    for item in deleted.clone() {
        set_owner(&whole.likes, item, 300).await;
        whole.like(0, item).await;
    }
    await_received(&whole.likes, 300, 4).await;
    let (at, dump) = (Timestamp::now(), mysql.dump(&name).await);

    join_all(deleted.clone().map(|item| delete_item(&whole.likes, item))).await;
    edit(&edited, "second").await;
    let sent = id(&world.deliver(&broadcast(users(100..200), "to all")).await);
    world.act(&recalled, "recall").await;
    world.erase(78, "sent=true").await;
    world.queue(80, 10, "queued").await;
    for (user, item) in itertools::iproduct!(0..10, 0..10) {
        whole.like(user, item).await;
    }
    for item in 0..10 {
        whole.await_likes(item, 10).await;
    }
    let mut bystander = Device::synced(177, &world.api).await;
    // The other server's lead in the journal is what shows that this one was restored alone.
    let passed = "SELECT next_offset FROM zz_journal_marks WHERE part = 'messaging'";
    until("the control server to pass the journal", async || {
        let waiting = Deployment::raw("SELECT COUNT(*) FROM journal_outbox");
        let (fanfare, db) = (&world.deployment, &world.deployment.db);
        db.one::<u64>(waiting).await.unwrap() == 0
            && db.one::<i64>(Deployment::raw(passed)).await.unwrap()
                == fanfare.count(topics::JOURNAL).await
    })
    .await;

    let refused = ["restored", "--at", &at.to_string(), "--server", "main"];
    assert!(!world.deployment.try_cli(&refused).await.status.success());
    let recover = async {
        mysql.load(&name, dump).await;
        world.restored(at, &["--server", "b"]).await
    };
    let go_on = async {
        for number in 0..40 {
            world.chat(176, 177, &number.to_string()).await;
            assert_eq!(
                texts(&bystander.sync(&world.api).await),
                [number.to_string()]
            );
        }
    };
    let (said, ()) = tokio::join!(recover, go_on);
    assert!(said.contains("Lost on b"), "{said}");

    world.await_inbox(107, &["to all"]).await;
    assert_eq!(delivered(&world.reaches(&sent, "completed").await), 100);
    assert_eq!(world.audit(&sent).await["exactly_once"], 100);
    world.await_inbox(10, &["queued"]).await;
    assert_eq!(world.history(80, 10).await, ["queued"]);
    world.await_no_trace_of("to be erased").await;
    let recalls = Deployment::raw("SELECT COUNT(*) = 2 FROM inbox_09 WHERE user_id = 9");
    until("the recall", async || b.one(recalls.clone()).await.unwrap()).await;
    for item in 0..10 {
        whole.await_likes(item, 10).await;
    }
    for item in deleted {
        await_deleted(&whole.likes, item).await;
        whole.await_likes(item, 0).await;
    }
    for item in 0..10 {
        await_received(&whole.likes, 300 + item, 10).await;
        await_activity(&whole.likes, 300 + item, &[Entry::unread(item, 10)]).await;
    }
    until("the deleted items to leave their liker", async || {
        liked(&whole.likes, 0).await.len() == 10
    })
    .await;
    for user in 0..10 {
        assert_eq!(liked(&whole.likes, user).await.len(), 10);
    }
    edit(&edited, "third").await;
    assert_eq!(world.history(77, 7).await, ["third"]);
}
