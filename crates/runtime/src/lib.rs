//! What every service needs to run: logs, metrics, health, supervised tasks and shutdown.
//!
//! This crate knows nothing of messages, likes or counters.

mod admin;
mod batcher;
pub mod memory;
mod monitor;
mod news;
mod open_files;
mod polling;
mod retry;
mod secret;
mod service;
mod telemetry;
mod time_share;

pub use batcher::{Batcher, Overloaded};
pub use humantime::parse_duration;
pub use monitor::Monitor;
pub use news::is_news;
pub use open_files::room_for_clients;
pub use polling::{Pause, Polling};
pub use retry::{NotReady, backoff, every, wait_for};
pub use secret::Secret;
pub use service::{RuntimeArgs, Service, run};
pub use telemetry::log_to_stderr;
pub use time_share::TimeShare;
pub use tokio_util::sync::CancellationToken;
