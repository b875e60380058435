//! The parts of Fanfare that can be installed apart, and what each needs.

use clap::ValueEnum;
use fanfare_bus::Topic;
use fanfare_bus::topics::*;
use fanfare_db::migrate::Schema;
use itertools::Itertools;

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Part {
    Messaging,
    Counters,
    Likes,
}

#[derive(clap::Args)]
pub struct Parts {
    /// Only these parts; all by default
    #[arg(long, env = "FANFARE_PARTS", value_delimiter = ',')]
    parts: Vec<Part>,
}

impl Parts {
    pub fn chosen(&self) -> &[Part] {
        if self.parts.is_empty() {
            Part::value_variants()
        } else {
            &self.parts
        }
    }

    pub fn services(&self) -> impl Iterator<Item = &'static Service> {
        self.chosen().iter().flat_map(|part| part.services())
    }

    pub fn topics(&self) -> Vec<Topic> {
        self.chosen()
            .iter()
            .flat_map(|part| part.topics())
            .unique_by(|topic| topic.name)
            .collect()
    }
}

/// What a service does with Kafka.
pub struct Service {
    pub name: &'static str,
    /// With the consumer group of each.
    pub consumes: &'static [(Topic, &'static str)],
    /// The same, for those that it consumes only with some setting.
    pub may_consume: &'static [(Topic, &'static str)],
    /// What it reads outside any group. The right to do that also lets it replay what it consumes.
    pub tails: &'static [Topic],
    pub writes: &'static [Topic],
}

const MESSAGING: &[Service] = &[
    Service {
        name: "dm-api",
        consumes: &[],
        may_consume: &[],
        tails: &[INBOX_NOTIFICATIONS, TYPING, JOURNAL],
        writes: &[
            MESSAGE_REQUESTS,
            BROADCAST_TRIGGERS,
            INBOX_NOTIFICATIONS,
            TYPING,
            JOURNAL,
        ],
    },
    Service {
        name: "broadcast-planner",
        consumes: &[
            (BROADCAST_REQUESTS, "broadcast-planner"),
            (MESSAGE_REQUESTS, "single-sends"),
            (BROADCAST_TRIGGERS, TRIGGERS_GROUP),
        ],
        may_consume: &[(BROADCAST_EVENTS, WEBHOOKS_GROUP)],
        tails: &[JOURNAL],
        writes: &[PACKETS, BROADCAST_EVENTS, INBOX_NOTIFICATIONS, DEAD_LETTERS],
    },
    Service {
        name: "shard-writer",
        consumes: &[(PACKETS, "shard-writer")],
        may_consume: &[],
        tails: &[],
        writes: &[INBOX_NOTIFICATIONS, DEAD_LETTERS],
    },
];

const COUNTERS: &[Service] = &[Service {
    name: "counter-service",
    consumes: &[
        (COUNTER_INCREMENTS, "counter-increments"),
        (LIKE_COUNTS, "like-counts"),
    ],
    may_consume: &[],
    tails: &[COUNTER_INCREMENTS, LIKE_COUNTS],
    writes: &[DEAD_LETTERS],
}];

const LIKES: &[Service] = &[Service {
    name: "like-graph-service",
    consumes: &[(LIKE_EVENTS, ITEM_SIDE_GROUP)],
    may_consume: &[],
    tails: &[JOURNAL],
    writes: &[
        LIKE_EVENTS,
        LIKE_COUNTS,
        JOURNAL,
        ACTIVITY_NOTIFICATIONS,
        DEAD_LETTERS,
    ],
}];

impl Part {
    pub fn all() -> impl Iterator<Item = Self> {
        Self::value_variants().iter().copied()
    }

    /// The topics, each with its group, that hold what a restore has lost. Requests for broadcasts
    /// are stored in the control tables, so a restore of one other server loses none.
    pub fn replayed(self, is_one_server: bool) -> impl Iterator<Item = (Topic, &'static str)> {
        let is_lost =
            move |topic| topic != PACKETS && !(is_one_server && topic == BROADCAST_REQUESTS);
        self.consumers().filter(move |&(topic, _)| is_lost(topic))
    }

    pub fn schema(self) -> Schema {
        match self {
            Self::Messaging => fanfare_messaging_schema::SCHEMA,
            Self::Counters => fanfare_counter_store::SCHEMA,
            Self::Likes => fanfare_like_store::SCHEMA,
        }
    }

    pub fn services(self) -> &'static [Service] {
        match self {
            Self::Messaging => MESSAGING,
            Self::Counters => COUNTERS,
            Self::Likes => LIKES,
        }
    }

    pub fn consumers(self) -> impl Iterator<Item = (Topic, &'static str)> {
        self.services()
            .iter()
            .flat_map(|service| service.consumes)
            .copied()
    }

    pub fn topics(self) -> Vec<Topic> {
        let others = self
            .services()
            .iter()
            .flat_map(|service| service.tails.iter().chain(service.writes))
            .copied();
        self.consumers()
            .map(|(topic, _)| topic)
            .chain(others)
            .unique_by(|topic| topic.name)
            .collect()
    }
}
