//! What each term of leading starts from.

use std::num::NonZeroU32;
use std::sync::Arc;

use fanfare_broadcast_store::Resolver;
use fanfare_bus::Bus;
use fanfare_chat::RequestLimit;
use fanfare_db::{Pool, ShardMap};
use fanfare_model::messaging::Pace;
use fanfare_shard::Previews;
use tokio::sync::watch;

use crate::housekeeping::Retention;
use crate::pacing::Tolerance;

pub struct Settings {
    pub map: ShardMap,
    /// The control server, for finding out what is to be replayed.
    pub replays: Pool,
    pub bus: Bus,
    pub resolver: Arc<Resolver>,
    /// Of the topic of packets.
    pub partitions: u16,
    pub queued_send_rate: NonZeroU32,
    pub previews: Previews,
    pub request_limit: RequestLimit,
    pub tolerance: Tolerance,
    pub retention: Retention,
    /// For the heartbeat. Empty unless this planner leads.
    pub pace: watch::Sender<Option<Pace>>,
}
