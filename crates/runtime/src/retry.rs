//! Trying again: at start-up, after a failure, and on a schedule.

use std::fmt::Display;
use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use tokio_util::sync::CancellationToken;
use tracing::warn;

/// Pauses that double from about 50 ms to about 2 s, for as long as it takes.
pub fn backoff() -> ExponentialBuilder {
    // Jitter adds up to as much again.
    let (least, most) = (Duration::from_millis(35), Duration::from_millis(1300));
    ExponentialBuilder::new()
        .with_min_delay(least)
        .with_max_delay(most)
        .with_jitter()
        .without_max_times()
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
    let attempt = || {
        let outcome = check();
        async { outcome.await.map_err(Into::into) }
    };
    let outcome = attempt
        .retry(backoff())
        .when(|error| matches!(error, NotReady::Away(_)))
        .notify(|error, _| warn!(%error, "waiting for {dependency}"));
    outcome.await.map_err(|(NotReady::Away(error) | NotReady::Refused(error))| error)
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
        let report = |error: &E, _| {
            warn!(error = format!("{error:#}"), "a background step failed and will be tried again");
        };
        loop {
            _ = (&mut step).retry(backoff()).notify(report).await;
            tokio::time::sleep(pause).await;
        }
    };
    stop.run_until_cancelled(steps).await;
    Ok(())
}
