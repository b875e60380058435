//! One running service.

use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use tempfile::NamedTempFile;

use crate::child::Child;
use crate::{API_KEY, Client, eventually, free_port, until};

/// Killed when dropped. If the test is failing, the end of its log is printed.
pub struct Process {
    child: Child,
    log: NamedTempFile,
    /// Its API, with a key that has every scope.
    pub api: Client,
    pub admin: Client,
    /// It listens only if the process was given `FANFARE_TOKEN_SECRETS`.
    pub devices: Client,
}

impl Process {
    /// Starts it without waiting for it to be ready.
    pub fn spawn(mut command: Command) -> Self {
        let [listen, admin, devices] = [(); 3].map(|()| format!("127.0.0.1:{}", free_port()));
        let log = NamedTempFile::new().unwrap();
        command
            .env("FANFARE_LISTEN", &listen)
            .env("FANFARE_ADMIN_LISTEN", &admin);
        if command
            .get_envs()
            .any(|(name, _)| name == "FANFARE_TOKEN_SECRETS")
        {
            command.env("FANFARE_DEVICE_LISTEN", &devices);
        }
        log_to(&mut command, &log);

        let [api, admin, devices] =
            [listen, admin, devices].map(|it| Client::new(&format!("http://{it}"), API_KEY));
        Self {
            child: Child::spawn(command),
            log,
            api,
            admin,
            devices,
        }
    }

    pub async fn ready(&mut self) {
        until("a service to be ready", async || {
            assert!(self.is_running(), "it exited");
            self.is_ready().await
        })
        .await;
    }

    pub fn is_running(&mut self) -> bool {
        self.child.status().is_none()
    }

    pub async fn is_ready(&self) -> bool {
        let reply = self.admin.request("GET", "/readyz").send().await;
        reply.is_ok_and(|reply| reply.status().is_success())
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        self.child.kill();
    }

    /// SIGTERM, after which it must exit cleanly.
    pub async fn stop(&mut self) {
        self.signal("TERM");
        let status = self.exited().await;
        assert!(status.success(), "{status}");
    }

    /// Kills it if it runs, and starts it again at the same addresses.
    pub async fn restart(&mut self) {
        self.child.respawn();
        self.ready().await;
    }

    /// Stops it, and starts `program` with the same settings and addresses, as a rollout would.
    pub async fn replace(&mut self, program: &Path) {
        self.stop().await;
        let mut command = self.child.command_with(program);
        log_to(&mut command, &self.log);
        self.child = Child::spawn(command);
        self.ready().await;
    }

    /// Sends `TERM`, `STOP`, `CONT` or the like.
    pub fn signal(&self, name: &str) {
        crate::signal(self.pid(), name);
    }

    pub async fn exited(&mut self) -> ExitStatus {
        eventually("a service to exit", async || self.child.status()).await
    }

    pub fn pid(&self) -> u32 {
        self.child.pid()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.log.path()).unwrap()).into_owned()
    }

    /// The sum of the series that begin with `prefix`.
    pub async fn metric(&self, prefix: &str) -> f64 {
        let page = self.admin.get("/metrics").await.text;
        let series = page.lines().filter(|line| line.starts_with(prefix));
        series
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }

    /// The most memory that it has ever held. Linux only.
    pub fn peak_megabytes(&self) -> f64 {
        self.megabytes("VmHWM:")
    }

    pub fn resident_megabytes(&self) -> f64 {
        self.megabytes("VmRSS:")
    }

    fn megabytes(&self, field: &str) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid())).unwrap();
        let line = status.lines().find(|line| line.starts_with(field)).unwrap();
        line.split_whitespace()
            .nth(1)
            .unwrap()
            .parse::<f64>()
            .unwrap()
            * 1024.0
            / 1e6
    }
}

fn log_to(command: &mut Command, log: &NamedTempFile) {
    let file = || log.as_file().try_clone().unwrap();
    command.stdin(Stdio::null()).stdout(file()).stderr(file());
}

impl Drop for Process {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let end = lines[lines.len().saturating_sub(12)..].join("\n");
            eprintln!("--- {}\n{end}", self.child.program());
        }
    }
}
