//! Every topic, without its prefix.

use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Topic {
    pub name: &'static str,
    /// What `fanfare migrate` creates. Services work with any number.
    pub partitions: u16,
    /// `None` for one that is compacted, and so keeps the last record of each key for good.
    pub retention: Option<Duration>,
    /// Whether losing its records loses work, and not just time.
    pub durable: bool,
}

impl Topic {
    pub const fn durable(name: &'static str, partitions: u16) -> Self {
        Self {
            name,
            partitions,
            retention: Some(Duration::from_hours(7 * 24)),
            durable: true,
        }
    }

    const fn transient(name: &'static str, partitions: u16) -> Self {
        Self {
            name,
            partitions,
            retention: Some(Duration::from_hours(1)),
            durable: false,
        }
    }
}

pub const BROADCAST_REQUESTS: Topic = Topic::durable("broadcast-requests", 4);
pub const MESSAGE_REQUESTS: Topic = Topic::durable("message-requests", 4);
pub const BROADCAST_TRIGGERS: Topic = Topic::durable("broadcast-triggers", 4);
/// The consumer group that delivers those.
pub const TRIGGERS_GROUP: &str = "triggers";
pub const BROADCAST_EVENTS: Topic = Topic::durable("broadcast-events", 4);
/// The consumer group that posts those to a webhook, if there is one.
pub const WEBHOOKS_GROUP: &str = "webhooks";
/// Twenty partitions share the 100 shards evenly, and allow twenty writers.
pub const PACKETS: Topic = Topic::transient("packets", 20);
pub const INBOX_NOTIFICATIONS: Topic = Topic::transient("inbox-notifications", 4);
/// Apart from the hints, so that push gateways never see it.
pub const TYPING: Topic = Topic::transient("typing", 1);
pub const COUNTER_INCREMENTS: Topic = Topic::durable("counter-increments", 8);
pub const LIKE_EVENTS: Topic = Topic::durable("like-events", 8);
/// The consumer group that applies those to the item side.
pub const ITEM_SIDE_GROUP: &str = "like-events";
pub const LIKE_COUNTS: Topic = Topic::durable("like-counts", 8);
pub const ACTIVITY_NOTIFICATIONS: Topic = Topic::transient("activity-notifications", 4);
pub const DEAD_LETTERS: Topic = Topic {
    retention: Some(Duration::from_hours(30 * 24)),
    ..Topic::durable("dead-letters", 1)
};
/// What a restore must never undo. Only its first partition is used.
pub const JOURNAL: Topic = Topic {
    retention: None,
    ..Topic::durable("journal", 1)
};
