//! How much each user may do on this replica.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use fanfare_http::{Pass, Problem, Result};
use fanfare_model::messaging::MAX_MEMBERS;
use fanfare_model::{Timestamp, UserId};
use governor::{DefaultDirectRateLimiter, Quota};
use metrics::counter;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::routes::Cost;

/// A screen that opens makes several calls at once, so a user may spend this many seconds' worth together.
const BURST_SECONDS: NonZeroU32 = NonZeroU32::new(4).unwrap();
const REQUESTS_IN_PROGRESS: usize = 32;
/// The largest page fits in this.
const UNREAD_BYTES: usize = 16 << 20;
/// A user can fill one group at once, and then add one more person a second.
const INVITATIONS: Quota =
    Quota::per_second(NonZeroU32::MIN).allow_burst(NonZeroU32::new(MAX_MEMBERS as u32).unwrap());
/// By then they have all their invitations back.
const FORGOTTEN_AFTER: Duration = Duration::from_mins(5);

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct UserLimits {
    /// Requests a second from one user's devices, on each replica
    #[arg(long, env = "FANFARE_DEVICE_REQUESTS_PER_SECOND", default_value = "50")]
    device_requests_per_second: NonZeroU32,

    /// How many of those may be sends or other writes. Read marks and clicks do not count
    #[arg(long, env = "FANFARE_DEVICE_SENDS_PER_SECOND", default_value = "5")]
    device_sends_per_second: NonZeroU32,

    /// Streams and waiting syncs that one user may have open on each replica
    #[arg(long, env = "FANFARE_DEVICE_STREAMS", default_value_t = 10)]
    device_streams: u16,
}

pub struct Allowances {
    limits: UserLimits,
    /// Each with when it was last used.
    users: Mutex<HashMap<UserId, (Arc<Allowance>, Instant)>>,
}

pub struct Allowance {
    requests: DefaultDirectRateLimiter,
    writes: DefaultDirectRateLimiter,
    invitations: DefaultDirectRateLimiter,
    unread_bytes: Arc<Semaphore>,
    in_progress: Arc<Semaphore>,
    streams: Arc<Semaphore>,
    /// When their account was last found not to be closed.
    pub found_open_at: Mutex<Option<Timestamp>>,
}

impl Allowances {
    pub fn new(limits: UserLimits) -> Self {
        Self {
            limits,
            users: Mutex::default(),
        }
    }

    pub fn of(&self, user: UserId) -> Arc<Allowance> {
        let (mut users, now) = (self.users.lock(), Instant::now());
        let (allowance, used_at) = users
            .entry(user)
            .or_insert_with(|| (Arc::new(Allowance::new(self.limits)), now));
        *used_at = now;
        allowance.clone()
    }

    /// A stream holds its user's allowance, which keeps it here.
    pub fn forget_the_idle(&self) {
        let mut users = self.users.lock();
        users.retain(|_, (allowance, used_at)| {
            Arc::strong_count(allowance) > 1 || used_at.elapsed() < FORGOTTEN_AFTER
        });
    }
}

impl Allowance {
    fn new(limits: UserLimits) -> Self {
        let limiter = |rate: NonZeroU32| {
            DefaultDirectRateLimiter::direct(
                Quota::per_second(rate).allow_burst(rate.saturating_mul(BURST_SECONDS)),
            )
        };
        Self {
            requests: limiter(limits.device_requests_per_second),
            writes: limiter(limits.device_sends_per_second),
            invitations: DefaultDirectRateLimiter::direct(INVITATIONS),
            unread_bytes: Arc::new(Semaphore::new(UNREAD_BYTES)),
            in_progress: Arc::new(Semaphore::new(REQUESTS_IN_PROGRESS)),
            streams: Arc::new(Semaphore::new(limits.device_streams.into())),
            found_open_at: Mutex::default(),
        }
    }

    pub fn begin_request(&self, cost: Cost) -> Result<Pass> {
        let is_within_rates =
            self.requests.check().is_ok() && (cost == Cost::Light || self.writes.check().is_ok());
        let place = self
            .in_progress
            .clone()
            .try_acquire_owned()
            .ok()
            .filter(|_| is_within_rates);
        let place = place.ok_or_else(|| {
            too_many(
                "rate_limited",
                "this user is over their limit on requests: slow down",
            )
        })?;
        Ok(Pass {
            place,
            room: self.unread_bytes.clone(),
        })
    }

    pub fn invite(&self, users: usize) -> Result<()> {
        match NonZeroU32::new(users as u32).map(|users| self.invitations.check_n(users)) {
            None | Some(Ok(Ok(()))) => Ok(()),
            _ => Err(too_many(
                "rate_limited",
                "this user has put too many people into new groups: wait a few minutes",
            )),
        }
    }

    pub fn begin_stream(&self) -> Result<OwnedSemaphorePermit> {
        let place = self.streams.clone().try_acquire_owned();
        place.map_err(|_| {
            too_many(
                "too_many_streams",
                "this user has too many streams open: close one",
            )
        })
    }
}

fn too_many(reason: &'static str, detail: &str) -> Problem {
    counter!("fanfare_device_refusals_total", "reason" => reason).increment(1);
    Problem::new(StatusCode::TOO_MANY_REQUESTS, "rate_limited", detail)
}
