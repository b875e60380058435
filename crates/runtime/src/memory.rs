//! A budget in bytes for what requests hold while they are in progress.
//!
//! A request's share goes with its task, so code at any depth can [`reserve`] what it is about to keep.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use metrics::{Gauge, gauge};

use crate::Overloaded;

/// Larger shares must leave a quarter of the budget free, so that these go on.
const SMALL: usize = 256 << 10;

tokio::task_local! {
    static SHARE: Arc<Share>;
}

pub struct Budget {
    limit: usize,
    used: AtomicUsize,
    gauge: Gauge,
}

/// What one request holds. It goes back to the budget when dropped.
pub struct Share {
    budget: Arc<Budget>,
    held: AtomicUsize,
    can_wait: bool,
}

impl Budget {
    pub fn new(port: &'static str, limit: usize) -> Arc<Self> {
        gauge!("fanfare_http_bytes_in_flight_limit", "port" => port).set(limit as f64);
        Arc::new(Self {
            limit,
            used: 0.into(),
            gauge: gauge!("fanfare_http_bytes_in_flight", "port" => port),
        })
    }

    pub fn share(self: &Arc<Self>) -> Arc<Share> {
        self.new_share(false)
    }

    /// For work that tries again by itself. However much of it comes at once, it leaves requests an eighth.
    pub fn share_that_can_wait(self: &Arc<Self>) -> Arc<Share> {
        self.new_share(true)
    }

    fn new_share(self: &Arc<Self>, can_wait: bool) -> Arc<Share> {
        Arc::new(Share {
            budget: self.clone(),
            held: 0.into(),
            can_wait,
        })
    }
}

impl Share {
    /// Makes this the share that `work` reserves from.
    pub fn pay_for<F: Future>(self: Arc<Self>, work: F) -> impl Future<Output = F::Output> {
        SHARE.scope(self, work)
    }

    /// Changes nothing if it fails, which shrinking never does.
    pub fn resize(&self, bytes: usize) -> Result<(), Overloaded> {
        let (Budget { limit, used, gauge }, held) = (&*self.budget, self.held.load(Relaxed));
        if bytes == held {
            return Ok(());
        }
        let limit = match bytes {
            ..=SMALL if self.can_wait => limit / 8 * 7,
            ..=SMALL => *limit,
            _ => limit / 4 * 3,
        };
        let resized = |used: usize| {
            Some(used - held + bytes).filter(|&wanted| wanted <= limit || wanted < used)
        };
        used.try_update(Relaxed, Relaxed, resized)
            .or(Err(Overloaded))?;
        self.held.store(bytes, Relaxed);
        gauge.increment(bytes as f64 - held as f64);
        Ok(())
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        _ = self.resize(0);
    }
}

/// Adds to the share of the request in progress. Work outside a request has bounds of its own.
pub fn reserve(bytes: usize) -> Result<(), Overloaded> {
    SHARE
        .try_with(|share| share.resize(share.held.load(Relaxed) + bytes))
        .unwrap_or(Ok(()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn large_shares_leave_room_for_small_ones() {
        let budget = Budget::new("test", 4 * SMALL);
        let large = budget.share();
        let small = budget.share();
        let grow_twice = async { [reserve(3 * SMALL), reserve(1)].map(|outcome| outcome.is_ok()) };
        assert_eq!(large.clone().pay_for(grow_twice).await, [true, false]);
        assert!(small.resize(SMALL).is_ok() && budget.share().resize(1).is_err());
        drop(large);
        assert!(budget.share().resize(2 * SMALL).is_ok());
    }
}
