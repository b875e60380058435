//! The pace that MySQL can bear: cut when chat or commits slow down, raised while they do not.

use std::time::{Duration, Instant};

use fanfare_message_store::load::{self, Load};
use fanfare_runtime::parse_duration;

use super::Limit;

/// Sending never stalls, whatever else is slowing MySQL down.
pub const MIN_PACE: f64 = 1000.0;
const MAX_PACE: f64 = 10_000_000.0;
/// Where a send starts while people chat. Starting flat out would hurt them for the second it takes to notice.
const PACE_BESIDE_CHAT: f64 = 20_000.0;
const CUT: f64 = 0.75;
const RAISE: f64 = 1.1;
/// What is in flight, and the reports about it, must pass before a cut can show.
const TIME_TO_SHOW: Duration = Duration::from_secs(1);
/// Seconds of work in Kafka: enough to keep the writers busy, and little for a new send to wait behind.
const IN_FLIGHT: f64 = 0.8;
const WINDOW: std::ops::RangeInclusive<u64> = 32_000..=400_000;
pub const BURST: u64 = 2000;
/// Chat waits for a transaction on its shard, and for the CPU that a rush of them takes.
const IN_FLIGHT_BESIDE_CHAT: f64 = 0.05;
const BURST_BESIDE_CHAT: u64 = 500;

#[derive(Debug, Clone, Copy, clap::Args)]
#[command(next_help_heading = "Pace")]
pub struct Tolerance {
    /// Back off when the 95th percentile of chat sends is this far above its idle value, and over twice it
    #[arg(long, env = "FANFARE_CHAT_TOLERANCE", default_value = "30ms", value_parser = parse_duration)]
    pub chat_tolerance: Duration,

    /// Back off when the 95th percentile of the writers' transactions is above this
    #[arg(long, env = "FANFARE_COMMIT_TOLERANCE", default_value = "250ms", value_parser = parse_duration)]
    pub commit_tolerance: Duration,
}

#[derive(Debug, Clone, Copy)]
pub struct Allowance {
    /// Recipients per second.
    pub pace: f64,
    /// What last cut the pace.
    pub cause: Limit,
    /// Recipients in flight.
    pub window: u64,
    /// What one shard is granted at a time: its packets arrive together and share a transaction.
    pub burst: u64,
}

pub struct Governor {
    tolerance: Tolerance,
    pace: f64,
    cause: Limit,
    throughput: f64,
    idle_chat: Duration,
    is_chatting: bool,
    observed_at: Instant,
    steady_until: Instant,
}

impl Governor {
    pub fn new(tolerance: Tolerance, now: Instant) -> Self {
        Self {
            tolerance,
            pace: MAX_PACE,
            cause: Limit::Writers,
            throughput: 0.0,
            idle_chat: Duration::ZERO,
            is_chatting: false,
            observed_at: now,
            steady_until: now,
        }
    }

    pub fn is_due(&self, now: Instant) -> bool {
        now >= self.observed_at + load::INTERVAL
    }

    /// `advanced` is how many recipients the ledgers have gained since the last call.
    pub fn observe(&mut self, load: Load, advanced: u64, is_sending: bool, now: Instant) {
        let elapsed = (now - std::mem::replace(&mut self.observed_at, now)).as_secs_f64();
        let rate = advanced as f64 / elapsed.max(0.001);
        self.throughput = if is_sending { self.throughput.midpoint(rate) } else { 0.0 };
        self.is_chatting = load.chat.is_some();
        // A trickle is not what slows chat down, so chat's time then is its own.
        if let Some(chat) = load.chat.filter(|_| !is_sending || self.pace <= MIN_PACE) {
            self.idle_chat = (self.idle_chat * 7 + chat) / 8;
        }
        if !is_sending && load.chat.is_some() {
            (self.pace, self.cause) = (self.pace.min(PACE_BESIDE_CHAT), Limit::Chat);
        }
        if now < self.steady_until {
            return;
        }
        match self.strain(load).filter(|_| is_sending) {
            Some(cause) => {
                self.pace = (self.pace.min(self.throughput.max(rate)) * CUT).max(MIN_PACE);
                (self.cause, self.steady_until) = (cause, now + TIME_TO_SHOW);
            }
            None => self.pace = (self.pace * RAISE + MIN_PACE).min(MAX_PACE),
        }
    }

    fn strain(&self, Load { chat, commits }: Load) -> Option<Limit> {
        if chat > Some(self.idle_chat + self.idle_chat.max(self.tolerance.chat_tolerance)) {
            Some(Limit::Chat)
        } else {
            (commits > Some(self.tolerance.commit_tolerance)).then_some(Limit::Commits)
        }
    }

    pub fn throughput(&self) -> f64 {
        self.throughput
    }

    pub fn allowance(&self) -> Allowance {
        let window = ((self.throughput * IN_FLIGHT) as u64).clamp(*WINDOW.start(), *WINDOW.end());
        let (window, burst) = if self.is_chatting {
            let window = window.min((self.pace * IN_FLIGHT_BESIDE_CHAT) as u64);
            (window.max(2 * BURST_BESIDE_CHAT), BURST_BESIDE_CHAT)
        } else {
            (window, BURST)
        };
        Allowance { pace: self.pace, cause: self.cause, window, burst }
    }
}
