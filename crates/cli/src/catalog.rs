//! The parts of Fanfare that can be installed apart, and what each needs.

use fanfare_bus::{Topic, topics};
use fanfare_db::migrate::Schema;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Part {
    Messaging,
    Counters,
    Likes,
}

impl Part {
    pub fn schema(self) -> Schema {
        match self {
            Self::Messaging => fanfare_message_store::SCHEMA,
            Self::Counters => fanfare_counter_store::SCHEMA,
            Self::Likes => fanfare_like_store::SCHEMA,
        }
    }

    pub fn topics(self) -> &'static [Topic] {
        match self {
            Self::Messaging => &[
                topics::BROADCAST_REQUESTS,
                topics::MESSAGE_REQUESTS,
                topics::PACKETS,
                topics::BROADCAST_EVENTS,
                topics::INBOX_NOTIFICATIONS,
                topics::DEAD_LETTERS,
            ],
            Self::Counters => {
                &[topics::COUNTER_INCREMENTS, topics::LIKE_COUNTS, topics::DEAD_LETTERS]
            }
            Self::Likes => &[topics::LIKE_EVENTS, topics::LIKE_COUNTS, topics::DEAD_LETTERS],
        }
    }
}
