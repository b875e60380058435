//! Background work that takes only a share of the time.

use tokio::time::{Instant, sleep};

/// The percentage of the time that it works, from 1 to 100.
#[derive(Clone, Copy)]
pub struct TimeShare(pub u32);

impl TimeShare {
    /// Does the work, and then rests for its share.
    pub async fn run<T>(self, work: impl Future<Output = T>) -> T {
        let started = Instant::now();
        let outcome = work.await;
        sleep(started.elapsed() * (100 - self.0) / self.0).await;
        outcome
    }
}
