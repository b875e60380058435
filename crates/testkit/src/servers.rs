//! MySQL, Redis and Kafka, run by `scripts/stack` in a temporary folder.

use std::collections::HashMap;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use fanfare_db::{Pool, ShardMap};

use crate::{PATIENCE, repository};

/// It is as durable as any, so it may be killed. The log's own threads would spin on cores that tests need.
pub(crate) const SMALL_MYSQL: &str = "--innodb-buffer-pool-size=256M \
    --loose-innodb-redo-log-capacity=128M --loose-innodb-log-writer-threads=0";

pub struct Servers {
    folder: PathBuf,
    env: Vec<(String, String)>,
    addresses: HashMap<String, String>,
    /// Removes the servers when its standard input closes.
    holder: Child,
    pub(crate) is_shared: bool,
}

impl Servers {
    /// The servers that tests share. A test that stops or reconfigures one starts its own.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Servers> = LazyLock::new(|| {
            let mut servers = Servers::start_with(
                &["mysql", "redis", "kafka"],
                &[("FANFARE_STACK_THROWAWAY", "1")],
            );
            servers.is_shared = true;
            servers
        });
        &SHARED
    }

    pub fn start(members: &[&str]) -> Self {
        Self::start_with(members, &[("FANFARE_STACK_MYSQL_OPTIONS", SMALL_MYSQL)])
    }

    /// With variables for `scripts/stack`, and otherwise as `make up` runs them.
    pub fn start_with(members: &[&str], env: &[(&str, &str)]) -> Self {
        let folder = tempfile::Builder::new()
            .prefix("fanfare-")
            .tempdir()
            .unwrap()
            .keep();
        let mut env: Vec<_> = env
            .iter()
            .map(|&(name, it)| (name.to_owned(), it.to_owned()))
            .collect();
        env.push(("FANFARE_LOCAL".to_owned(), folder.display().to_string()));
        let mut command = stack(&env);
        command
            .arg("hold")
            .args(members)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut holder = command.process_group(0).spawn().unwrap();

        let mut line = String::new();
        BufReader::new(holder.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        assert_eq!(
            line.trim(),
            "ready",
            "the servers did not start; has scripts/install run?"
        );
        let addresses = std::fs::read_to_string(folder.join("env")).unwrap();
        let addresses = addresses.lines().filter_map(|line| line.split_once('='));
        let addresses = addresses
            .map(|(name, it)| (name.to_owned(), it.to_owned()))
            .collect();
        Self {
            folder,
            env,
            addresses,
            holder,
            is_shared: false,
        }
    }

    /// `start`, `stop` or `kill` one of the servers.
    pub async fn control(&self, verb: &str, member: &str) {
        let mut command = tokio::process::Command::from(stack(&self.env));
        assert!(
            command
                .args([verb, member])
                .status()
                .await
                .unwrap()
                .success(),
            "{verb} {member}"
        );
    }

    pub fn mysql_url(&self, database: &str) -> String {
        let (server, _) = self.addresses["FANFARE_MYSQL_URL"]
            .rsplit_once('/')
            .unwrap();
        format!("{server}/{database}")
    }

    /// Connections with every right, for looking behind the API.
    pub fn database(&self, name: &str) -> Pool {
        let cluster = ShardMap::parse(&self.mysql_url(name), "", "")
            .unwrap()
            .pools("test", 8);
        cluster.control().with_timeout(10 * PATIENCE)
    }

    pub fn redis_url(&self) -> &str {
        &self.addresses["FANFARE_REDIS_URL"]
    }

    pub fn kafka_brokers(&self) -> &str {
        &self.addresses["FANFARE_KAFKA_BROKERS"]
    }

    /// A file of the stack's, such as `mysql.port` or `mysql/ca.pem`.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.join("stack").join(name)
    }

    pub fn pid(&self, member: &str) -> u32 {
        let line = std::fs::read_to_string(self.file(&format!("{member}.pid"))).unwrap();
        line.split(' ').next().unwrap().parse().unwrap()
    }
}

impl Drop for Servers {
    fn drop(&mut self) {
        drop(self.holder.stdin.take());
        _ = self.holder.wait();
    }
}

fn stack(env: &[(String, String)]) -> Command {
    let mut command = Command::new(repository("scripts/stack"));
    command.envs(env.iter().cloned());
    command
}
