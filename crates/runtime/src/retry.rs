//! Trying again: at start-up, after a failure, and on a schedule.

use std::fmt::Display;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use tracing::warn;

/// Pauses that double from 50 ms to 2 s.
#[derive(Debug, Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    pub async fn wait(&mut self) {
        let pause = Duration::from_millis(50 << self.failures).min(Duration::from_secs(2));
        self.failures = (self.failures + 1).min(6);
        tokio::time::sleep(pause).await;
    }
}

/// Why a dependency cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum NotReady {
    /// It may come up by itself.
    #[error("{0:#}")]
    Away(anyhow::Error),
    /// It answered, and an operator has to change something.
    #[error("{0:#}")]
    Refused(anyhow::Error),
}

/// Repeats `check` while a dependency is away, and logs what the service is waiting for.
pub async fn wait_for<T, E, F>(dependency: &str, mut check: impl FnMut() -> F) -> anyhow::Result<T>
where
    E: Into<NotReady>,
    F: Future<Output = Result<T, E>>,
{
    let mut backoff = Backoff::default();
    loop {
        match check().await.map_err(Into::into) {
            Ok(value) => return Ok(value),
            Err(NotReady::Refused(error)) => return Err(error),
            Err(error) => warn!(%error, "waiting for {dependency}"),
        }
        backoff.wait().await;
    }
}

/// Runs `step` until `stop`, with `pause` between runs. A failure is logged and backed off from.
///
/// `stop` also drops a step in progress, so each must be safe to interrupt.
pub async fn every<E: Display, F>(
    pause: Duration,
    stop: CancellationToken,
    mut step: impl FnMut() -> F,
) -> anyhow::Result<()>
where
    F: Future<Output = Result<(), E>>,
{
    let steps = async {
        let mut backoff = Backoff::default();
        loop {
            match step().await.map_err(|error| format!("{error:#}")) {
                Ok(()) => backoff = Backoff::default(),
                Err(error) => {
                    warn!(error, "a background step failed and will be tried again");
                    backoff.wait().await;
                }
            }
            tokio::time::sleep(pause).await;
        }
    };
    stop.run_until_cancelled(steps).await;
    Ok(())
}
