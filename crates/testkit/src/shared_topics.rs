//! Deleting a finished test's topics from the Kafka that tests share.
//!
//! Each deployment has dozens of partitions. Those of all tests together would be more than that
//! small broker can hold, and the last tests would time out.

use std::sync::LazyLock;

use rdkafka::ClientConfig;
use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::client::DefaultClientContext;

use crate::{PATIENCE, Servers};

static ADMIN: LazyLock<AdminClient<DefaultClientContext>> = LazyLock::new(|| {
    ClientConfig::new()
        .set("bootstrap.servers", Servers::shared().kafka_brokers())
        .create()
        .unwrap()
});

/// The topics whose names begin with this are deleted when it is dropped.
pub(crate) struct SharedTopics(pub String);

impl Drop for SharedTopics {
    fn drop(&mut self) {
        let Ok(metadata) = ADMIN.inner().fetch_metadata(None, PATIENCE) else {
            return;
        };
        let names = metadata.topics().iter().map(|topic| topic.name());
        let own = Vec::from_iter(names.filter(|name| name.starts_with(&self.0)));
        if !own.is_empty() {
            // The call sends the request, and nothing needs its answer.
            drop(ADMIN.delete_topics(&own, &AdminOptions::new()));
        }
    }
}
