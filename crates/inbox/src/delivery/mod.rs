//! Giving a broadcast's members their turn, exactly once: from packets, or as they come to read.
//!
//! Either way one transaction holds the ledger and the clock, decides who is skipped, and writes
//! the same rows.

pub(crate) mod arrivals;
mod caps;
mod lookup;
mod packets;
mod skipping;

pub use packets::{Reached, Work, apply, reached_before};
