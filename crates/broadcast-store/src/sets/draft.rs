//! Sets that nothing refers to yet.

use std::time::Duration;

use fanfare_db::{Executor, Pool};
use tokio::runtime::Handle;
use uuid::Uuid;

use super::IdSet;

/// Gives its set up when dropped, so that work that fails again and again piles nothing up.
///
/// If MySQL does not hear of that, the set goes when its day of grace is over.
pub struct Draft(Option<(Pool, Uuid)>);

impl Draft {
    pub fn of(pool: &Pool, set: Uuid) -> Self {
        Self(Some((pool.clone(), set)))
    }

    pub fn keep(&mut self) {
        self.0 = None;
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        if let Some(((pool, set), runtime)) = self.0.take().zip(Handle::try_current().ok()) {
            runtime.spawn(async move { pool.execute(IdSet::review(set, Duration::ZERO)).await });
        }
    }
}
