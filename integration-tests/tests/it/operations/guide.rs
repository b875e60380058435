//! docs/guides/adding-a-server.md and docs/guides/recovering.md, run as they are written.

use std::time::Duration;

use fanfare_db::{Executor, Pool, ShardMap};
use fanfare_testkit::{Deployment, Process, Servers, Spare, until};
use tempfile::TempDir;

use super::doctor::doctor;
use crate::accounts::tables_with;
use crate::guides::{page, run, section};
use crate::messaging::rows;
use crate::whole::Whole;

/// Of every MySQL user here.
const PASSWORD: &str = "a-password-for-tests";

/// For a machine on which MariaDB stands in for MySQL.
const MARIADB_WORDS: [(&str, &str); 5] = [
    ("REPLICATION SOURCE TO", "MASTER TO"),
    (", SOURCE_SSL = 1", ""),
    ("SOURCE_", "MASTER_"),
    ("--source-data", "--master-data"),
    ("REPLICATION CLIENT", "REPLICATION CLIENT, SLAVE MONITOR"),
];

/// A MySQL server with an administrator, `admin`.
struct Server {
    port: String,
    _servers: Servers,
}

impl Server {
    async fn of(servers: Servers) -> Self {
        let create = Deployment::raw(format!(
            "CREATE USER admin IDENTIFIED BY '{PASSWORD}';
             GRANT ALL ON *.* TO admin WITH GRANT OPTION"
        ));
        servers.database("fanfare").execute(create).await.unwrap();
        let port = std::fs::read_to_string(servers.file("mysql.port")).unwrap();
        Self {
            port: port.trim().to_owned(),
            _servers: servers,
        }
    }

    fn url(&self, user: &str) -> String {
        format!("mysql://{user}:{PASSWORD}@127.0.0.1:{}/fanfare", self.port)
    }

    fn client_options(&self) -> String {
        format!("--no-defaults -h127.0.0.1 -P{} -uadmin", self.port)
    }

    fn as_admin(&self) -> Pool {
        let map = ShardMap::parse(&self.url("admin"), "", "").unwrap();
        let cluster = map.pools("test", 2);
        cluster.control().with_timeout(Duration::from_secs(120))
    }
}

/// What the guides take for granted: a database and a user that are both called `fanfare`.
///
/// Everything is on `main`, and the services know of `b`, which is empty.
struct Site {
    whole: Whole,
    main: Server,
    b: Server,
    folder: TempDir,
}

impl Site {
    async fn start() -> Self {
        let main = Servers::start(&["mysql"]);
        let mut deployment = Deployment::on(&main, Servers::shared()).await;
        let main = Server::of(main).await;
        let b = Server::of(Spare::start(2).0).await;
        deployment.db = main.as_admin();
        // These are the rights that docs/operations/servers.md asks for.
        let limit_rights = Deployment::raw(format!(
            "ALTER USER fanfare IDENTIFIED BY '{PASSWORD}';
             REVOKE ALL PRIVILEGES, GRANT OPTION FROM fanfare;
             GRANT SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER, INDEX ON fanfare.* TO fanfare"
        ));
        deployment.db.execute(limit_rights).await.unwrap();
        deployment
            .set("FANFARE_MYSQL_URL", main.url("fanfare"))
            .set("FANFARE_MYSQL_SERVERS", format!("b={}", b.url("fanfare")));
        Self {
            whole: Whole::of(deployment, "4").await,
            main,
            b,
            folder: tempfile::tempdir().unwrap(),
        }
    }

    fn deployment(&self) -> &Deployment {
        &self.whole.world.deployment
    }

    /// Runs a text's commands with the services' settings, and with these variables over them.
    async fn follow(&self, text: &str, variables: &[(&str, &str)]) -> String {
        let fanfare = self.deployment().command("fanfare");
        let mut settings: Vec<(&str, &str)> = fanfare
            .get_envs()
            .filter_map(|(name, value)| Some((name.to_str()?, value?.to_str()?)))
            .collect();
        settings.push(("MYSQL_PWD", PASSWORD));
        settings.extend_from_slice(variables);
        run(text, self.folder.path(), &settings).await
    }

    async fn add_a_server(&self) -> String {
        let mut guide = page("adding-a-server");
        let is_mariadb = Deployment::raw("SELECT VERSION() LIKE '%MariaDB%'");
        if self.deployment().db.one::<bool>(is_mariadb).await.unwrap() {
            for (mysql, mariadb) in MARIADB_WORDS {
                guide = guide.replace(mysql, mariadb);
            }
        }
        let old = self.main.client_options();
        let new = self.b.client_options();
        let variables = [
            ("old", old.as_str()),
            ("new", new.as_str()),
            ("OLD_HOST", "127.0.0.1"),
            ("OLD_PORT", self.main.port.as_str()),
            ("NEW_HOST", "127.0.0.1"),
            ("NEW_PORT", self.b.port.as_str()),
            ("COPIER_PASSWORD", PASSWORD),
            ("PASSWORD", PASSWORD),
            ("ADMIN", "admin"),
            ("ADMIN_PASSWORD", PASSWORD),
            // The guide must set this itself.
            ("FANFARE_MYSQL_SERVERS", ""),
        ];
        self.follow(&guide, &variables).await
    }

    /// Returns the time that the guide keeps in `at`.
    async fn back_up(&self) -> String {
        let guide = page("recovering");
        let backup = section(&guide, "Beforehand");
        let text = format!("{backup}\n```sh\necho \"$at\"\n```");
        let server = self.main.client_options();
        let printed = self.follow(&text, &[("server", server.as_str())]).await;
        printed.lines().next_back().unwrap().to_owned()
    }

    /// Takes one step of the guide to recovering, on `main`.
    async fn recover(&self, step: &str, at: &str) -> String {
        let guide = page("recovering");
        let server = self.main.client_options();
        let variables = [("server", server.as_str()), ("at", at)];
        self.follow(section(&guide, step), &variables).await
    }
}

#[tokio::test]
async fn control_tables_from_before_a_move_never_lead_back_to_the_old_copies() {
    let mut site = Site::start().await;
    site.whole.world.chat(58, 57, "before the move").await;
    let at = site.back_up().await;
    let said = site.add_a_server().await;
    assert!(said.contains("Shards 50-99 are on b."), "{said}");
    site.whole.world.chat(58, 57, "after the move").await;

    site.whole.world.dm.stop().await;
    site.recover("2. Restore", &at).await;
    let mut misled = Process::spawn(site.deployment().command("dm-api"));
    assert!(!misled.exited().await.success());
    assert!(misled.log().contains("run `fanfare restored`"));
    let said = site.deployment().cli(&["restored"]).await;
    assert!(said.contains("fanfare shards tidy"), "{said}");
    site.whole.world.dm.restart().await;
    let said = site.recover("3. Bring back", &at).await;
    assert!(said.contains("Lost on every server"), "{said}");
    let (world, deployment) = (&site.whole.world, site.deployment());
    let both = ["after the move", "before the move"];
    assert_eq!(world.history(57, 58).await, both);

    deployment.cli(&["shards", "tidy", "--pace", "100"]).await;
    assert_eq!(tables_with(&deployment.db, "the move").await, [""; 0]);
    assert_eq!(rows(&site.b.as_admin(), 57..58).await[&57], 2);
    until("the services to get over the restore", async || {
        doctor(deployment, "").await.0
    })
    .await;
    site.recover("4. Check", &at).await;
}
