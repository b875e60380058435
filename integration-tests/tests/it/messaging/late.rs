//! Messages that are repeated, held up or queued, and what happens to them meanwhile.

use fanfare_bus::{dead_letter, topics};
use fanfare_testkit::{Proxy, Trap, until};

use super::*;
use crate::accounts::line;

impl World {
    /// Makes a database refuse the user's copies of messages that begin with "late", until it is told otherwise.
    pub async fn refuse_late_copies(database: &Pool, user: u64) {
        let trigger = format!(
            "CREATE TRIGGER refuse_late BEFORE INSERT ON chat_messages FOR EACH ROW
             IF NEW.user_id = {user} AND LOCATE('\"late', NEW.content) THEN SIGNAL SQLSTATE '45000'; END IF"
        );
        database.execute(Deployment::raw(trigger)).await.unwrap();
    }

    pub async fn take_late_copies(database: &Pool) {
        database
            .execute(Deployment::raw("DROP TRIGGER refuse_late"))
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn m2_a_key_stays_used_after_its_message_is_deleted_or_unsent() {
    let world = World::start().await;
    let send = async |key, text| {
        world
            .api
            .post_keyed("/v1/messages", key, &message(7, 8, text))
            .await
    };
    let deleted = id(&send("deleted", "first").await.expect(201));
    let unsent = id(&send("unsent", "first").await.expect(201));
    let cleared = id(&send("cleared", "first").await.expect(201));
    world.delete(7, &deleted).await.expect(204);
    world.unsend(7, &unsent).await.expect(204);
    world
        .api
        .call("DELETE", "/v1/users/7/conversations/8")
        .await
        .expect(204);
    assert_eq!(world.history(7, 8).await, [""; 0]);
    for (key, first) in [
        ("deleted", deleted),
        ("unsent", unsent),
        ("cleared", cleared),
    ] {
        send(key, "second")
            .await
            .problem(409, "idempotency_conflict");
        assert_eq!(id(&send(key, "first").await.expect(201)), first);
    }
    assert_eq!(world.history(8, 7).await, ["first", "first"]);
}

#[tokio::test]
async fn m3_a_message_that_the_sweep_delivers_behind_a_read_mark_is_unread() {
    let (world, far) = World::in_two_databases(Deployment::new().await).await;
    World::refuse_late_copies(&far, 57).await;
    assert!(world.try_chat(7, 57, "late").await.status >= 500);
    world.chat(7, 57, "prompt").await;
    world
        .api
        .post("/v1/users/57/conversations/7/read", &json!({}))
        .await
        .expect(204);
    World::take_late_copies(&far).await;
    until("the sweep", async || world.history(57, 7).await.len() == 2).await;
    assert_eq!(world.unread(57).await, 1);
    assert_eq!(world.history(57, 7).await, ["late", "prompt"]);
}

#[tokio::test]
async fn m5_a_blocked_sender_who_repeats_a_key_rings_no_phone() {
    let world = World::start().await;
    // Hints are spread over partitions, so each is waited for by its id.
    let hints_for_7 = async |mut awaited: Vec<&str>| {
        let is_for_7 = |hint: &Value| hint["user_ids"] == json!(["7"]);
        let is_last = |hint: &Value| {
            awaited.retain(|id| !is_for_7(hint) || hint["message_id"] != *id);
            awaited.is_empty()
        };
        let hints = world
            .deployment
            .events_until(topics::INBOX_NOTIFICATIONS, is_last)
            .await;
        hints.into_iter().filter(is_for_7).count()
    };
    let first = id(&world.try_chat(8, 7, "hello").await.expect(201));
    assert_eq!(hints_for_7(vec![&first]).await, 1);
    world.block(7, 8).await;
    for _ in 0..5 {
        assert_eq!(id(&world.try_chat(8, 7, "hello").await.expect(201)), first);
    }
    let last = world.chat(9, 7, "last").await;
    assert_eq!(hints_for_7(vec![&first, &last]).await, 2);
}

#[tokio::test]
async fn m6_a_queued_message_that_is_unsent_never_arrives() {
    let world = World::start().await;
    world.hold_the_queue().await;
    let keyless = world
        .api
        .request("POST", "/v1/messages")
        .header("Prefer", "respond-async")
        .json(&message(8, 7, "keyless"));
    for queued in [
        world.enqueue("key", &message(8, 7, "keyed")).await,
        fanfare_testkit::Reply::to(keyless).await,
    ] {
        let queued = id(&queued.expect(202));
        world.unsend(9, &queued).await.problem(404, "not_found");
        for _ in 0..2 {
            world.unsend(8, &queued).await.expect(204);
        }
    }
    world
        .enqueue("last", &message(8, 7, "last"))
        .await
        .expect(202);
    world.brake(false).await;
    until("the queue", async || !world.history(7, 8).await.is_empty()).await;
    assert_eq!(world.inbox(7).await, ["last"]);
    assert_eq!(world.history(8, 7).await, ["last"]);
}

#[tokio::test]
async fn m7_a_device_is_told_to_go_on_while_its_sends_on_read_are_being_delivered() {
    let world = World::start().await;
    let trap = Trap::set(
        world.deployment.setting("FANFARE_MYSQL_URL"),
        "FROM reader_marks",
    )
    .await;
    let slow = world
        .deployment
        .start("dm-api", &["--mysql-url", &trap.url])
        .await;
    let mut device = Device::synced(7, &slow.api).await;
    world.offer(&broadcast(users([7]), "offer")).await;
    until("the replica to hear", async || {
        slow.metric("fanfare_live_sends_on_read").await == 1.0
    })
    .await;

    let given_up = until("the read to give up", async || {
        slow.metric("fanfare_on_read_deferred_total").await >= 1.0
    });
    let (items, has_more) = trap.around(device.page(&slow.api, ""), given_up).await;
    assert_eq!((items.len(), has_more), (0, true));
    assert_eq!(texts(&device.next(&slow.api).await), ["offer"]);
    assert_eq!(device.page(&slow.api, "").await, (vec![], false));
}

#[tokio::test]
async fn m8_figures_that_lack_a_server_say_so() {
    let mut deployment = Deployment::new().await;
    let name = format!("{}_far", deployment.name);
    Deployment::create_database(Servers::shared(), &name).await;
    let far = Proxy::to(&Servers::shared().mysql_url(&name)).await;
    deployment.set("FANFARE_MYSQL_SHARDS", format!("50-99={}", far.url));
    let world = World::of(deployment).await;
    let sent = world.offer(&broadcast(users([7, 57]), "offer")).await;
    for user in [7, 57] {
        until("their turn", async || world.unread(user).await == 1).await;
        world
            .api
            .post(
                &format!("/v1/users/{user}/conversations/1/read"),
                &json!({}),
            )
            .await
            .expect(204);
    }
    let is_whole = |it: &Value| {
        it["stats"] == json!({"read": 2, "clicked": 0})
            && delivered(it) == 2
            && it["progress"]["partial"].is_null()
    };
    world.when(&sent, "whole figures", is_whole).await;

    far.cut();
    let without = world.get(&sent).await;
    assert_eq!(
        [
            &without["stats"]["partial"],
            &without["progress"]["partial"]
        ],
        [true, true]
    );
    let shards = world
        .api
        .get(&format!("/v1/broadcasts/{sent}/shards"))
        .await
        .expect(200);
    let partial = shards["items"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|shard| shard["partial"] == true);
    assert_eq!(Vec::from_iter(partial.map(|shard| &shard["shard"])), [57]);
    far.mend();
    world.when(&sent, "whole figures again", is_whole).await;
}

#[tokio::test]
async fn m9_an_import_that_is_killed_half_way_reaches_both_inboxes_by_itself() {
    let (mut world, far) = World::in_two_databases(Deployment::new().await).await;
    let mut holder = far.begin().await.unwrap();
    holder
        .execute(Deployment::raw(
            "SET SESSION wait_timeout = 600; LOCK TABLES chat_messages WRITE",
        ))
        .await
        .unwrap();
    let file = format!(
        "{}\n{}",
        line(7, 57, "read", 2),
        with(line(7, 57, "unread", 1), json!({"unread": true}))
    );
    let import = tokio::spawn(
        world
            .api
            .request("POST", "/v1/messages/import")
            .body(file)
            .send(),
    );
    until("the sender's copies", async || {
        world.history(7, 57).await.len() == 2
    })
    .await;
    world.dm.kill();
    assert!(
        !import
            .await
            .unwrap()
            .is_ok_and(|reply| reply.status().is_success())
    );
    drop(holder);
    world.execute("UPDATE import_outbox SET at = 0").await;

    world.dm.restart().await;
    until("the sweep", async || {
        world.history(57, 7).await == ["unread", "read"]
    })
    .await;
    assert_eq!(world.unread(57).await, 1);
    until("the outbox to empty", async || {
        world
            .query::<u64>("SELECT COUNT(*) FROM import_outbox")
            .await
            == [0]
    })
    .await;
}

#[tokio::test]
async fn m10_importing_a_live_message_as_read_moves_the_read_mark() {
    let world = World::start().await;
    for text in ["first", "second"] {
        world.try_chat(8, 7, text).await.expect(201);
    }
    let mut device = Device::synced(7, &world.api).await;
    let file = format!(
        "{}\n{}",
        line(8, 7, "first", 1),
        with(line(8, 7, "second", 0), json!({"unread": true}))
    );
    for _ in 0..2 {
        world.import("", file.clone()).await.expect(200);
        assert_eq!(world.unread(7).await, 1);
    }
    assert_eq!(texts(&device.sync(&world.api).await), ["read"]);
    assert_eq!(world.history(7, 8).await, ["second", "first"]);
}

#[tokio::test]
async fn m11_a_refusal_is_a_dead_letter_that_is_counted_apart_from_faults() {
    let world = World::start().await;
    world.block(7, 8).await;
    let letters = async |cause: &str| {
        let page = world.planner.admin.get("/metrics").await.text;
        let label = format!("cause=\"{cause}\"");
        let series = page
            .lines()
            .filter(|line| line.starts_with("fanfare_dead_letters_total") && line.contains(&label));
        series
            .map(|line| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap())
            .sum::<u64>()
    };
    world
        .enqueue("key", &message(8, 7, "blocked"))
        .await
        .expect(202);
    let letter = world
        .deployment
        .records_until(topics::DEAD_LETTERS, |_| true)
        .await
        .remove(0);
    assert_eq!(letter.header(dead_letter::REASON), Some("blocked"));
    until("its count", async || letters("refusal").await == 1).await;
    assert_eq!(letters("fault").await, 0);
    world
        .deployment
        .produce(topics::MESSAGE_REQUESTS, ["not JSON"])
        .await;
    until("the fault", async || letters("fault").await == 1).await;
}

#[tokio::test]
async fn m12_an_audit_names_each_reason_for_a_skip() {
    let world = World::start().await;
    let offer = |audience| with(broadcast(audience, "offer"), json!({"category": "offers"}));
    world
        .cap("offers", json!({"messages": 1, "per": "1d"}))
        .await;
    world.deliver(&offer(users(10..14))).await;
    world.block(20, 1).await;
    for user in 30..32 {
        world
            .api
            .call("PUT", &format!("/v1/users/{user}/opt-outs/offers"))
            .await
            .expect(204);
    }
    for user in 40..43 {
        world.set_state(user, "closed").await.expect(200);
    }
    let sent = world
        .deliver(&offer(users([10, 11, 12, 13, 20, 30, 31, 40, 41, 42, 50])))
        .await;
    let audit = world.audit(&id(&sent)).await;
    assert_eq!(
        ["blocked", "opted_out", "closed", "capped", "exactly_once"].map(|name| &audit[name]),
        [1, 2, 3, 4, 1]
    );
}
