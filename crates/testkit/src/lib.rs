//! Runs the real binaries on real servers, for the integration tests and the benchmarks.
//!
//! Everything here panics on failure, and cleans up when dropped or when the process ends.

#![expect(clippy::unwrap_used, reason = "a failure here is a failed test")]

mod binaries;
mod child;
mod client;
mod deployment;
mod devices;
mod dumps;
mod forwarder;
mod kafka;
mod process;
mod proxy;
mod redis;
mod replicated;
mod servers;
mod shared_topics;
mod socket;
mod spare;
mod trap;

use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

pub use binaries::{Build, SERVICES};
pub use child::{Child, signal};
pub use client::{Client, Reply};
pub use deployment::Deployment;
pub use devices::{Event, Events, TOKEN_SECRET, claims, sign, token};
pub use forwarder::Forwarder;
pub use process::Process;
pub use proxy::Proxy;
pub use redis::RedisServer;
pub use replicated::Replicated;
pub use servers::Servers;
pub use socket::Socket;
pub use spare::Spare;
pub use trap::Trap;

pub const API_KEY: &str = "a-key-with-every-scope";

/// Generous, because many tests share few cores.
const PATIENCE: Duration = Duration::from_secs(120);

/// Waits until `check` gives a value.
pub async fn eventually<T>(what: &str, mut check: impl AsyncFnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(value) = check().await {
            return value;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
}

/// Waits until `check` is true.
pub async fn until(what: &str, mut check: impl AsyncFnMut() -> bool) {
    eventually(what, async || check().await.then_some(())).await;
}

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "../..", path].iter().collect()
}

/// A program that `scripts/install` provides, such as `redis-server`.
pub fn tool(name: &str) -> PathBuf {
    let tools = std::env::var_os("FANFARE_TOOLS").map_or(repository(".local/tools"), PathBuf::from);
    Some(tools.join("bin").join(name))
        .filter(|path| path.exists())
        .unwrap_or(name.into())
}

/// A free port, above those of `scripts/stack` and below those of outgoing connections.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| rand::random_range(0..12_000).into());
    let candidates =
        std::iter::repeat_with(|| 20_000 + NEXT.fetch_add(1, Ordering::Relaxed) % 12_000);
    candidates
        .into_iter()
        .find(|&port| std::net::TcpListener::bind(("127.0.0.1", port)).is_ok())
        .unwrap()
}
