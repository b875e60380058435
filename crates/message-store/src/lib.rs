//! The SQL that dm-api, broadcast-planner and shard-writer share.
//!
//! Each function takes the lane to run on, and no transaction spans servers. Nothing here knows
//! of HTTP or Kafka.

pub mod announcements;
pub mod audit;
pub mod blocks;
pub mod broadcasts;
pub mod chat;
pub mod clock;
pub mod delivery;
mod error;
pub mod follower_pages;
pub mod follows;
pub mod housekeeping;
pub mod ledger;
pub mod lists;
pub mod load;
pub mod log;
mod schema;
pub mod sending;
pub mod sets;
pub mod view;

pub use error::{Error, Result};
pub use schema::SCHEMA;
