//! `fanfare shards`, on MySQL servers with real replication.

use std::cell::Cell;

use fanfare_db::Pool;
use fanfare_model::Shard;
use fanfare_testkit::{Servers, Spare};
use futures::future::join_all;

use super::doctor::{doctor, line};
use super::*;
use crate::accounts::tables_with;
use crate::counters::{INCREMENTS, views};
use crate::likes::creators::{
    Entry, await_activity, await_deleted, await_received, delete_item, set_owner,
};
use crate::messaging::{Device, delivered, texts, with};
use crate::whole::Whole;

/// Half of the inboxes, and half of the four shards of likes and counters.
const MOVE: [&str; 6] = ["shards", "move", "2-51", "--to", "b", "--yes"];

/// Everything is on `main`, and the services know of `b`.
struct Site {
    whole: Whole,
    main: Servers,
    b: Spare,
}

impl Site {
    async fn start() -> Self {
        let (main, b) = (Servers::start(&["mysql"]), Spare::start(2));
        let mut deployment = Deployment::on(&main, Servers::shared()).await;
        let servers = format!("b={}", b.url(&deployment.name));
        (deployment.set("FANFARE_MYSQL_SERVERS", servers)).set("FANFARE_ADMIN_URL", b.admin_url());
        let whole = Whole::of(deployment, "4").await;
        Self { whole, main, b }
    }

    fn deployment(&self) -> &Deployment {
        &self.whole.world.deployment
    }

    async fn replicate(&self) -> Pool {
        self.b.follow(&self.main, &self.deployment().name).await
    }

    /// Asserts that the move fails with these flags, and says why.
    async fn refuses(&self, flags: &[&str], cause: &str) {
        let output = self.deployment().try_cli(&[&MOVE, flags].concat()).await;
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && said.contains(cause), "{said}");
    }

    async fn die_at_the_fence(&self) {
        let args = [&MOVE[..], &["--promote-command", "kill -9 $PPID"]].concat();
        let output = self.deployment().try_cli(&args).await;
        assert_eq!(output.status.code(), None, "{output:?}");
    }

    async fn shards_of(&self, server: &str) -> String {
        let table = self.deployment().cli(&["shards"]).await;
        let mut lines = table.lines().map(|line| line.split_whitespace());
        let mut words = lines.find_map(|mut words| (words.next()? == server).then_some(words));
        words.as_mut().unwrap().next().unwrap().to_owned()
    }
}

async fn execute(server: &Pool, statements: &str) {
    server.execute(Deployment::raw(statements)).await.unwrap();
}

async fn inbox_tables(server: &Pool) -> Vec<u16> {
    let query = "SELECT SUBSTRING(table_name, 7) FROM information_schema.tables
        WHERE table_schema = DATABASE() AND table_name LIKE 'inbox\\___' ORDER BY 1";
    server.all(Deployment::raw(query)).await.unwrap()
}

#[tokio::test]
async fn t5_e8_killed_at_each_step_with_frozen_replicas_it_loses_nothing_and_leaves_nothing() {
    let site = Site::start().await;
    let (Site { whole, .. }, deployment) = (&site, site.deployment());
    let world = &whole.world;
    world.chat(8, 108, "of those who leave").await;
    world.chat(78, 178, "of those who stay").await;
    let values = "user_id,name\n8,of those who leave\n78,of those who stay";
    let list = world.api.post_csv("/v1/lists?keep=name", values).await;
    list.expect(201);
    for item in 0..8 {
        set_owner(&whole.likes, item, 500 + item).await;
    }
    let deleted = 20..24;
    join_all(deleted.clone().map(|item| delete_item(&whole.likes, item))).await;
    let b = site.replicate().await;
    let outdated = deployment.cluster();
    let frozen = join_all(SERVICES.map(|service| deployment.start(service, &[]))).await;
    let mut devices = join_all([7, 77].map(|user| Device::synced(user, &world.api))).await;
    let send = with(
        broadcast(users(1000..3000), "to many"),
        json!({"rate": 100}),
    );
    let send = world.post(&send).await;

    let (is_over, rounds) = (Cell::new(false), Cell::new(0));
    let traffic = async {
        while !is_over.get() {
            let round = rounds.replace(rounds.get() + 1);
            let (key, increments) = (round.to_string(), views((0..8).map(|item| (item, 1))));
            let count = whole.counter.api.insist(|api| {
                let request = api.request("POST", INCREMENTS).json(&increments);
                request.header("Idempotency-Key", &key)
            });
            count.await.expect(202);
            whole.like(round, round % 8).await;
            world.chat_at_last(7, 77, &format!("out {round}")).await;
            world.chat_at_last(77, 7, &format!("back {round}")).await;
        }
    };
    let moving = async {
        frozen.iter().for_each(|service| service.signal("STOP"));
        deployment.kill_cli_at(&MOVE, "Told the services").await;
        site.die_at_the_fence().await;
        for step in ["Promoted", "removing what belongs"] {
            deployment.kill_cli_at(&MOVE, step).await;
        }
        deployment.cli(&MOVE).await;
        is_over.set(true);
    };
    tokio::join!(traffic, moving);

    // This request is the first thing that the replica sees, while it still has the old map.
    world.chat(9, 109, "after the move").await;
    let thaw = async { frozen.iter().for_each(|service| service.signal("CONT")) };
    let path = Device::new(109).path("");
    let (page, ()) = tokio::join!(frozen[0].api.insist(|api| api.request("GET", &path)), thaw);
    assert_eq!(page.expect(200)["items"].as_array().unwrap().len(), 1);
    let block = "INSERT INTO blocks (blocked_id, shard, user_id, active) VALUES (109, 9, 9, TRUE)";
    execute(outdated.shard(Shard(9)), block).await;
    let count = Deployment::raw("SELECT COUNT(*) FROM blocks");
    assert_eq!(b.one::<u64>(count).await.unwrap(), 1);

    let chat = (0..rounds.get()).flat_map(|it| [format!("out {it}"), format!("back {it}")]);
    for device in &mut devices {
        let mut seen = Vec::new();
        while let items @ [_, ..] = &device.sync(&world.api).await[..] {
            seen.extend(texts(items));
        }
        assert_eq!(seen, Vec::from_iter(chat.clone()));
    }
    for item in 0..8 {
        let likes = (0..rounds.get()).filter(|round| round % 8 == item);
        let likes = likes.count() as u64;
        whole.await_likes(item, likes as usize).await;
        await_received(&whole.likes, 500 + item, likes).await;
        let entry = (likes > 0).then(|| Entry::unread(item, likes));
        await_activity(&whole.likes, 500 + item, entry.as_slice()).await;
        whole.await_count("view", item, rounds.get() as usize).await;
    }
    for item in deleted {
        await_deleted(&whole.likes, item).await;
    }
    assert_eq!(delivered(&world.reaches(&send, "completed").await), 2000);
    assert_eq!(world.audit(&send).await["exactly_once"], 2000);

    assert_eq!(site.shards_of("b").await, "2-51");
    assert_eq!(inbox_tables(&b).await, Vec::from_iter(2..52));
    assert_eq!(inbox_tables(&deployment.db).await.len(), 50);
    for (server, own, others) in [(&b, "leave", "stay"), (&deployment.db, "stay", "leave")] {
        let holders = async |who| tables_with(server, &format!("of those who {who}")).await;
        assert!(holders(own).await.len() >= 2);
        assert_eq!(holders(others).await, [""; 0]);
    }
    assert!(deployment.cli(&MOVE).await.contains("already"));
    deployment.cli(&["migrate"]).await;
    let (is_healthy, report) = doctor(deployment, "").await;
    assert!(is_healthy, "{report}");
}

#[tokio::test]
async fn what_could_lose_data_is_refused_and_an_abort_lifts_the_fence() {
    let site = Site::start().await;
    let (world, deployment) = (&site.whole.world, site.deployment());
    let b = site.replicate().await;

    execute(&b, "STOP REPLICA").await;
    site.refuses(&["--patience", "1s"], "has not reached").await;
    execute(&b, "RESET REPLICA ALL").await;
    site.refuses(&[], "is not a replica").await;
    site.replicate().await;
    execute(&b, "RENAME TABLE mutes TO mislaid").await;
    site.refuses(&[], "lacks the table mutes").await;
    execute(&b, "RENAME TABLE mislaid TO mutes").await;
    execute(&b, "SET GLOBAL innodb_flush_log_at_trx_commit = 2").await;
    site.refuses(&[], "could lose what it acknowledged").await;
    execute(&b, "SET GLOBAL innodb_flush_log_at_trx_commit = 1").await;
    let wrong_server = ["--admin-url", deployment.setting("FANFARE_MYSQL_URL")];
    site.refuses(&wrong_server, "does not lead to").await;

    // A pod of the previous release looks the same.
    let mut client = tokio::process::Command::from(deployment.mysql_client("mysql"));
    let mut stranger = client.stdin(std::process::Stdio::piped()).spawn().unwrap();
    until("the client to be noticed", async || {
        let output = deployment
            .try_cli(&[&MOVE[..], &["--dry-run"]].concat())
            .await;
        String::from_utf8_lossy(&output.stderr).contains("would not notice the move")
    })
    .await;
    assert!(stranger.wait().await.unwrap().success());

    let unaware = deployment.start("dm-api", &["--mysql-servers", ""]).await;
    site.refuses(&[], "a service has no server b").await;
    drop(unaware);
    site.refuses(&["--promote-command", "false"], "was aborted")
        .await;
    world.chat(7, 77, "after a failed promotion").await;

    site.die_at_the_fence().await;
    let (is_healthy, report) = doctor(deployment, "").await;
    assert!(!is_healthy && line(&report, "at its fence").starts_with("FAIL"));
    world
        .try_chat(7, 8, "fenced")
        .await
        .problem(503, "unavailable");
    world.chat(77, 78, "never noticed").await;
    let aborted = deployment.cli(&["shards", "move", "--abort"]).await;
    assert_eq!(aborted, "Shards 2-51 stay on main.\n");
    world.chat_at_last(7, 8, "fenced").await;
    assert_eq!(world.history(8, 7).await, ["fenced"]);
    assert_eq!(site.shards_of("b").await, "none");
}
