//! Accounts: their states, their imported history, their export and their erasure.

mod after_erasure;
mod catalogue;
mod erasure;
mod states;
mod telltale;

use fanfare_bus::topics;
use std::io::Write;
use std::time::Duration;

use fanfare_db::{Executor, Pool};
use fanfare_model::Timestamp;
use fanfare_testkit::{Deployment, Reply, until};
use flate2::write::GzEncoder;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::messaging::{Device, World, broadcast, id, message, texts, users, with};

/// Its key is its text.
pub fn line(sender: u64, recipient: u64, text: &str, minutes_ago: u64) -> Value {
    let sent_at = Timestamp::now() - Duration::from_mins(minutes_ago);
    with(
        message(sender, recipient, text),
        json!({"idempotency_key": text, "sent_at": sent_at}),
    )
}

impl World {
    pub async fn import(&self, query: &str, file: impl Into<Vec<u8>>) -> Reply {
        Reply::to(
            self.api
                .request("POST", &format!("/v1/messages/import?{query}"))
                .body(file.into()),
        )
        .await
    }

    pub async fn set_state(&self, user: u64, state: &str) -> Reply {
        self.api
            .send(
                "PUT",
                &format!("/v1/users/{user}/state"),
                &json!({"state": state}),
            )
            .await
    }

    pub async fn try_chat(&self, sender: u64, recipient: u64, text: &str) -> Reply {
        self.api
            .post_keyed("/v1/messages", text, &message(sender, recipient, text))
            .await
    }

    pub async fn enqueue(&self, key: &str, message: &Value) -> Reply {
        let request = self.api.request("POST", "/v1/messages").json(message);
        Reply::to(
            request
                .header("Prefer", "respond-async")
                .header("Idempotency-Key", key),
        )
        .await
    }

    /// Returns once queued messages have stopped moving.
    pub async fn hold_the_queue(&self) {
        self.brake(true).await;
        let is_holding = async || {
            self.planner
                .metric("fanfare_pace_limited{reason=\"brake\"}")
                .await
                == 1.0
        };
        until("the brake to hold", is_holding).await;
    }

    pub async fn export(&self, user: u64) -> Vec<Value> {
        let file = self.api.get(&format!("/v1/users/{user}/export")).await.text;
        file.lines().map(|line| line.parse().unwrap()).collect()
    }

    /// The `record` of each line of the export.
    async fn exported(&self, user: u64) -> String {
        self.export(user)
            .await
            .iter()
            .map(|line| line["record"].as_str().unwrap())
            .join(" ")
    }

    pub async fn erase(&self, user: u64, query: &str) {
        self.erased(
            &self
                .api
                .call("DELETE", &format!("/v1/users/{user}?{query}"))
                .await
                .expect(202),
        )
        .await;
    }

    /// Lets a planner with a very short replay horizon remove what erasures have left.
    pub async fn pass_the_horizon(&mut self) {
        self.planner.stop().await;
        let hurried = ["--replay-horizon", "1s", "--housekeeping-interval", "100ms"];
        let mut planner = self.deployment.start("broadcast-planner", &hurried).await;
        let cluster = self.deployment.cluster();
        for pool in cluster.servers() {
            let is_empty = Deployment::raw("SELECT COUNT(*) = 0 FROM erasure_leftovers");
            until("the leftovers to go", async || {
                pool.one(is_empty.clone()).await.unwrap()
            })
            .await;
        }
        planner.stop().await;
        self.planner.restart().await;
    }

    async fn erased(&self, erasure: &Value) {
        let path = format!("/v1/erasures/{}", id(erasure));
        until("the erasure", async || {
            self.api.get(&path).await.expect(200)["state"] == "completed"
        })
        .await;
    }
}

/// The tables in which any column has this text.
pub async fn tables_with(db: &Pool, text: &str) -> Vec<String> {
    let columns = "SELECT table_name, column_name FROM information_schema.columns
        WHERE table_schema = DATABASE() AND (data_type LIKE '%blob' OR data_type = 'varbinary')";
    let columns: Vec<(String, String)> = db.all(Deployment::raw(columns)).await.unwrap();
    let searches = columns.iter().map(|(table, column)| {
        format!("SELECT '{table}' FROM {table} WHERE LOCATE('{text}', `{column}`)")
    });
    db.all(Deployment::raw(searches.collect_vec().join(" UNION ")))
        .await
        .unwrap()
}

#[tokio::test]
async fn m5_history_comes_in_newest_first_and_twice_while_the_two_chat() {
    let mut deployment = Deployment::new().await;
    deployment
        .set("FANFARE_INBOX_RETENTION", "14d")
        .set("FANFARE_HOUSEKEEPING_INTERVAL", "200ms");
    let (world, _far) = World::in_two_databases(deployment).await;
    let mut device = Device::synced(57, &world.api).await;
    let old = |age: u64| {
        if age.is_multiple_of(2) {
            line(7, 57, &age.to_string(), age)
        } else {
            line(57, 7, &age.to_string(), age)
        }
    };
    let file = (1..=1200).map(old).join("\n");
    let chat = async {
        for number in 0..20 {
            world.chat(7, 57, &format!("live {number}")).await;
            world.unread(57).await;
        }
    };
    let (first, second, ()) = tokio::join!(
        world.import("", file.clone()),
        world.import("", file.clone()),
        chat
    );
    assert_eq!(
        [first, second].map(|it| it.expect(200)["imported"].take()),
        [1200, 1200]
    );
    assert_eq!(world.import("", file.clone()).await.expect(200)["added"], 0);

    let live = (0..20).map(|number| format!("live {number}")).collect_vec();
    let all = live
        .iter()
        .rev()
        .cloned()
        .chain((1..=1200).map(|age| age.to_string()))
        .collect_vec();
    assert_eq!(
        [world.history(7, 57).await, world.history(57, 7).await],
        [all.clone(), all]
    );
    assert_eq!([world.unread(57).await, world.unread(7).await], [20, 0]);
    assert_eq!(
        [texts(&device.sync(&world.api).await), world.inbox(57).await],
        [live.clone(), live]
    );
    until("the hints", async || {
        world.deployment.count(topics::INBOX_NOTIFICATIONS).await >= 40
    })
    .await;
    assert_eq!(
        world.deployment.count(topics::INBOX_NOTIFICATIONS).await,
        40
    );

    // More than one step of a clearing takes, and none comes back.
    world
        .api
        .call("DELETE", "/v1/users/57/conversations/7")
        .await
        .expect(204);
    world
        .import("", format!("{file}\n{}", line(7, 57, "found later", 5000)))
        .await
        .expect(200);
    assert_eq!(
        (
            world.history(57, 7).await.len(),
            world.unread(57).await,
            world.history(7, 57).await.len()
        ),
        (0, json!(0), 1221)
    );

    // What they sent before clearing is theirs to unsend all the same.
    world
        .import("", line(57, 7, "regretted", 6000).to_string())
        .await
        .expect(200);
    let regretted = id(world
        .all_of("/v1/users/7/conversations/57/messages?limit=200")
        .await
        .last()
        .unwrap());
    world
        .api
        .call("POST", &format!("/v1/users/57/messages/{regretted}/recall"))
        .await
        .expect(204);
    assert_eq!(world.history(7, 57).await.last().unwrap(), "found later");

    let unread = |text, age| with(line(8, 9, text, age), json!({"unread": true}));
    world
        .import(
            "",
            [
                unread("newer", 1),
                unread("older", 3),
                unread("expired", 15 * 24 * 60),
            ]
            .iter()
            .join("\n"),
        )
        .await
        .expect(200);
    until("retention", async || {
        world.history(9, 8).await == ["newer", "older"]
    })
    .await;
    assert_eq!(world.unread(9).await, 2);
    let messy = format!(
        "\u{feff}{}\r\n\r\n{{\"sender_id\":\r\n{}\r\n{}",
        line(8, 9, "read", 2),
        message(8, 9, "no key"),
        "x".repeat(2 << 20)
    );
    let problem = world
        .import("", messy.clone())
        .await
        .problem(422, "invalid");
    assert!(
        problem["detail"]
            .as_str()
            .unwrap()
            .starts_with("line 3: this is not JSON"),
        "{problem}"
    );
    let mut packed = GzEncoder::new(tempfile::NamedTempFile::new().unwrap(), Default::default());
    packed.write_all(messy.as_bytes()).unwrap();
    let packed = packed.finish().unwrap();
    let reply = world
        .deployment
        .cli(&[
            "import",
            "messages",
            "--skip-invalid",
            "--json",
            packed.path().to_str().unwrap(),
        ])
        .await;
    let reply: Value = reply.parse().unwrap();
    assert_eq!(
        reply["errors"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| &it["line"])
            .collect_vec(),
        [3, 4, 5]
    );
    assert_eq!(
        (&reply["added"], world.unread(9).await),
        (&json!(1), json!(1))
    );
}

#[tokio::test]
async fn the_command_shows_exports_and_erases_messages_and_likes_together() {
    let mut deployment = Deployment::new().await;
    deployment.cli(&["migrate"]).await;
    let counters = deployment.start("counter-service", &[]).await;
    deployment
        .set("FANFARE_COUNTER_URL", &counters.api.url)
        .set("FANFARE_COUNTER_KEY", fanfare_testkit::API_KEY);
    let likes = deployment.start("like-graph-service", &[]).await;
    deployment.set("FANFARE_LIKES_URL", &likes.api.url);
    let world = World::of(deployment).await;
    world.chat(8, 7, "hello").await;
    likes
        .api
        .call("PUT", "/v1/likes/post/5/users/7")
        .await
        .expect(200);
    let live = world.offer(&broadcast(users([7]), "unseen")).await;

    let shown = format!(
        "state: active\nunread: 1\nconversations:\n  with 8, 1 unread\ngroups: none\ntakes messages from: everyone\ndeliveries:\n  {live}  pending\nblocks: none\nopt-outs: none\nlikes:\n  1 of post\nreceived: none\n"
    );
    assert_eq!(world.deployment.cli(&["user", "show", "7"]).await, shown);
    let export = world.deployment.cli(&["user", "export", "7"]).await;
    let records = export
        .lines()
        .map(|line| line.parse::<Value>().unwrap()["record"].take());
    assert_eq!(records.collect_vec(), ["settings", "message", "like"]);
    let (is_success, screen) =
        crate::files::command::run_on_terminal(&world.deployment, "user erase 7", "n\n");
    assert!(
        !is_success && screen.contains("for good") && screen.contains("Erase? [y/N]"),
        "{screen}"
    );
    assert_eq!(world.deployment.cli(&["user", "export", "7"]).await, export);
    let erased = world.deployment.try_cli(&["user", "erase", "7"]).await;
    assert!(
        erased.stdout == b"User 7 is erased.\n"
            && erased
                .stderr
                .starts_with(b"This erases user 7's likes, activity, messages")
    );
    assert_eq!(world.exported(7).await, "sign_out account");
    let state = async |words: &[&str]| {
        world
            .deployment
            .cli(&[&["user", "state", "7"], words].concat())
            .await
    };
    assert_eq!(
        [state(&[]).await, state(&["active"]).await, state(&[]).await],
        ["closed\n", "active\n", "active\n"]
    );
    let left = world.deployment.cli(&["user", "export", "7"]).await;
    assert_eq!(left.parse::<Value>().unwrap()["record"], "sign_out");
    assert_eq!(world.status(&live, 7).await, "pending");
}

#[tokio::test]
async fn a_clearing_that_was_cut_short_takes_no_later_message_that_is_imported() {
    let world = World::start().await;
    let run = async |text| {
        world
            .deployment
            .db
            .execute(Deployment::raw(text))
            .await
            .unwrap()
    };
    world.chat(7, 57, "before").await;
    run("CREATE TRIGGER cut_short BEFORE DELETE ON history FOR EACH ROW SIGNAL SQLSTATE '45000'")
        .await;
    world
        .api
        .call("DELETE", "/v1/users/57/conversations/7")
        .await
        .expect(204);
    run("DROP TRIGGER cut_short").await;

    let file = [line(7, 57, "after", 0), line(7, 57, "long before", 5)]
        .iter()
        .join("\n");
    world.import("", file).await.expect(200);
    assert_eq!(world.history(57, 7).await, ["after"]);
    assert_eq!(
        world.history(7, 57).await,
        ["after", "before", "long before"]
    );
}
