//! A migration can be killed anywhere, and keeps no table from being used for long.

use std::collections::HashMap;
use std::sync::Arc;

use fanfare_db::Executor;
use fanfare_releases::Recording;
use fanfare_testkit::{Deployment, until};
use futures::future::join_all;
use itertools::Itertools;
use tokio::io::{self, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, mpsc};

const MIGRATE: [&str; 3] = ["migrate", "--item-shards", "2"];
/// Every shard runs the same statements, so a few of each are enough.
const KILLS_OF_EACH: usize = 3;
const COM_QUERY: u8 = 3;

/// A proxy that lets MySQL run a request only up to the next statement to die at, and hangs up.
struct Killer {
    server: String,
    /// The text of each statement that has been died at, by that text without its numbers.
    died_at: Mutex<HashMap<String, usize>>,
    deaths: mpsc::UnboundedSender<()>,
}

impl Killer {
    /// The statements up to and with the first that changes something and is still to be died at.
    async fn fatal_part(&self, request: &str) -> Option<String> {
        let (statements, mut died_at) =
            (request.split(';').collect_vec(), self.died_at.lock().await);
        let last = statements.iter().position(|statement| {
            let changes = ["CREATE ", "ALTER ", "INSERT "]
                .iter()
                .any(|it| statement.contains(it));
            let deaths = died_at
                .entry(statement.replace(char::is_numeric, ""))
                .or_default();
            *deaths += 1;
            changes && *deaths <= KILLS_OF_EACH
        })?;
        Some(statements[..=last].join(";"))
    }

    async fn relay(self: Arc<Self>, mut client: TcpStream) -> io::Result<()> {
        let mut server = TcpStream::connect(&self.server).await?;
        client.set_nodelay(true).and(server.set_nodelay(true))?;
        let ((mut requests, mut to_client), (mut replies, mut to_server)) =
            (client.split(), server.split());
        let up = async {
            loop {
                let header = requests.read_u32_le().await?;
                let mut packet = vec![0; header as usize & 0xff_ffff];
                requests.read_exact(&mut packet).await?;
                if let [COM_QUERY, request @ ..] = &packet[..]
                    && let Some(part) = self.fatal_part(&String::from_utf8_lossy(request)).await
                {
                    return io::Result::Ok(part);
                }
                to_server
                    .write_all(&[&header.to_le_bytes()[..], &packet].concat())
                    .await?;
            }
        };
        let part = tokio::select! {
            part = up => part?,
            ended = io::copy(&mut replies, &mut to_client) => return ended.map(drop),
        };
        // The statement may still be running when the next migration starts, as after a real kill.
        let header = (1 + part.len() as u32).to_le_bytes();
        to_server
            .write_all(&[&header[..], &[COM_QUERY], part.as_bytes()].concat())
            .await?;
        _ = self.deaths.send(());
        to_server.shutdown().await?;
        io::copy(&mut replies, &mut io::sink()).await.map(drop)
    }
}

/// Runs the migration until a run is not killed, and returns how many were.
async fn migrate_through_kills(deployment: &Deployment) -> usize {
    let url = deployment.setting("FANFARE_MYSQL_URL");
    let server = url
        .split(['@', '/'])
        .find(|it| it.starts_with("127.0.0.1:"))
        .unwrap()
        .to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url =
        url.replace(&server, &listener.local_addr().unwrap().to_string()) + "?ssl-mode=disabled";
    let (deaths, mut died) = mpsc::unbounded_channel();
    let killer = Arc::new(Killer {
        server,
        died_at: Mutex::default(),
        deaths,
    });
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(killer.clone().relay(client));
        }
    });
    let mut kills = 0;
    loop {
        let mut command = tokio::process::Command::from(deployment.command("fanfare"));
        let run = command
            .args(MIGRATE)
            .env("FANFARE_MYSQL_URL", &url)
            .kill_on_drop(true)
            .output();
        tokio::select! {
            _ = died.recv() => kills += 1,
            output = run => {
                assert!(output.as_ref().unwrap().status.success(), "{output:?}");
                return kills;
            }
        }
    }
}

/// Every table's definition, and the rows that a migration writes.
async fn tables(deployment: &Deployment) -> Vec<String> {
    let query = async |text: &str| {
        deployment
            .db
            .all::<String>(Deployment::raw(text))
            .await
            .unwrap()
    };
    let mut all = query(
        "SELECT CONCAT_WS(' ', name, shard, version) FROM schema_versions ORDER BY name, shard;
         SELECT CONCAT_WS(' ', name, shards) FROM shard_counts ORDER BY name;
         SELECT shard FROM shard_clocks ORDER BY shard;
         SELECT COUNT(*) FROM messaging_state; SELECT COUNT(*) FROM like_clock",
    )
    .await;
    for table in query("SHOW TABLES").await {
        let show = Deployment::raw(format!("SHOW CREATE TABLE {table}"));
        let (_, definition): (String, String) = deployment.db.one(show).await.unwrap();
        all.push(definition.split(") ENGINE").next().unwrap().to_owned());
    }
    all
}

#[tokio::test]
async fn u2_killed_at_each_statement_it_ends_with_the_tables_of_one_run() {
    let (whole, fresh) = tokio::join!(Deployment::new(), Deployment::new());
    whole.cli(&MIGRATE).await;
    let expected = tables(&whole).await;
    let mut starts = vec![(fresh, 40)];
    for release in Recording::all() {
        let upgraded = Deployment::new().await;
        release.load_tables(&upgraded);
        starts.push((upgraded, 0));
    }
    join_all(starts.iter().map(async |(deployment, too_few_kills)| {
        assert!(migrate_through_kills(deployment).await > *too_few_kills);
        assert_eq!(tables(deployment).await, expected);
    }))
    .await;
}

#[tokio::test]
async fn an_alter_that_waits_for_a_transaction_lets_other_work_pass() {
    let deployment = Deployment::new().await;
    Recording::of("f91c808").load_tables(&deployment);
    let mut open = deployment.db.begin().await.unwrap();
    let hold = "SET SESSION wait_timeout = 600; SELECT COUNT(*) FROM ledgers";
    let ledgers: u64 = open.one(Deployment::raw(hold)).await.unwrap();
    let meanwhile = async {
        let waiting = "SELECT COUNT(*) FROM information_schema.processlist
            WHERE db = DATABASE() AND state LIKE '%metadata lock' AND info LIKE '%ALTER TABLE ledgers%'";
        until("the ALTER to wait", async || {
            deployment.db.one(Deployment::raw(waiting)).await.unwrap()
        })
        .await;
        let count = deployment
            .db
            .one::<u64>(Deployment::raw("SELECT COUNT(*) FROM ledgers"));
        assert_eq!(count.await.unwrap(), ledgers);
        drop(open);
    };
    let (printed, ()) = tokio::join!(deployment.cli(&["migrate"]), meanwhile);
    assert!(printed.contains("messaging: tables migrated"), "{printed}");
}

#[tokio::test]
async fn e3_an_index_that_has_been_built_waits_for_its_last_lock() {
    let deployment = Deployment::new().await;
    Recording::of("f91c808").load_tables(&deployment);
    let run = async |text: &str| deployment.db.execute(Deployment::raw(text)).await.unwrap();
    run("INSERT INTO blocks (user_id, blocked_id, shard, active)
         WITH RECURSIVE numbers (n) AS (SELECT 1000 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1500)
         SELECT one.n, other.n, one.n MOD 100, TRUE FROM numbers one, numbers other")
    .await;
    // The build is short, so the server itself watches for it, and then holds the table for three seconds.
    run("CREATE PROCEDURE get_in_the_way() BEGIN
            DECLARE builds INT DEFAULT 0;
            WHILE builds = 0 DO
                SELECT COUNT(*), SLEEP(0.002) INTO builds, @slept FROM information_schema.processlist
                WHERE db = DATABASE() AND state = 'altering table' AND info LIKE '%blocks ADD INDEX%';
            END WHILE;
            START TRANSACTION;
            SELECT user_id INTO @user FROM blocks LIMIT 1;
            SET builds = 0;
            WHILE builds = 0 DO
                SELECT COUNT(*), SLEEP(0.01) INTO builds, @slept FROM information_schema.processlist
                WHERE db = DATABASE() AND state LIKE '%metadata lock';
            END WHILE;
            DO SLEEP(3);
            COMMIT;
        END")
    .await;
    let migrate = deployment.try_cli(&["migrate", "--parts", "messaging"]);
    let (_, output) = tokio::join!(run("CALL get_in_the_way()"), migrate);
    let warnings = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.success() && !warnings.contains("holds the table"),
        "{warnings}"
    );
}
