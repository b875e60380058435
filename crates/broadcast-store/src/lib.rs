//! Broadcasts and what they are made from: lists, follows, frozen audiences and ledgers.
//!
//! Each function takes the pools to run on, and no transaction spans servers. Nothing here knows
//! of inboxes, HTTP or Kafka.

pub mod arrivals;
pub mod broadcasts;
mod error;
pub mod follower_pages;
pub mod follows;
pub mod health;
pub mod heartbeats;
pub mod housekeeping;
pub mod ledger;
pub mod lists;
pub mod live;
pub mod load;
pub mod passed;
pub mod sending;
pub mod sets;
pub mod skips;

pub use error::{Error, Result};
