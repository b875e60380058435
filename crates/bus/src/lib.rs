//! Kafka access: the topics, the producer, the consumer loop and dead letters.
//!
//! An offset moves only after its record has been handled or its dead letter acknowledged.

mod absence;
mod admin;
mod client;
mod complaints;
mod consumer;
pub mod dead_letter;
mod lag;
mod member;
mod producer;
mod progress;
mod record;
mod security;
mod settings;
mod stretch;
mod tail;
mod topic_settings;
pub mod topics;
mod waiting;
mod watch;

pub use client::Bus;
pub use consumer::{Failure, Handler};
pub use producer::{MAX_RECORD_BYTES, Outgoing, Producer, PublishError};
pub use progress::GroupStatus;
pub use record::{Record, Rejection};
pub use settings::KafkaArgs;
pub use stretch::Stretch;
pub use tail::{TAIL_GROUP, Tail};
pub use topic_settings::{Flaw, TopicSettings};
pub use topics::Topic;
