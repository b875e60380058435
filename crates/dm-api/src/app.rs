//! What the routes share, and the background tasks that keep it current.

use std::sync::Arc;
use std::time::Duration;

use fanfare_audience::{FollowersArgs, Resolver};
use fanfare_bus::{Bus, KafkaArgs, Outgoing, Producer, Tail, topics};
use fanfare_db::{Cluster, MysqlArgs};
use fanfare_message_store::chat::Chat;
use fanfare_message_store::{SCHEMA, load};
use fanfare_model::messaging::Notification;
use fanfare_runtime::{NotReady, Service, every, wait_for};

use crate::inbox::{Feed, Inbox, Waiters};

const SWEEP_PAUSE: Duration = Duration::from_millis(500);
/// A request to Kafka for each hint would cost nearly as much as storing its message.
const HINT_LINGER: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Capacity {
    /// Connections to each MySQL server for sending chat, which nothing else uses
    #[arg(long, env = "FANFARE_CHAT_CONNECTIONS", default_value_t = 12, value_parser = clap::value_parser!(u16).range(4..))]
    chat_connections: u16,

    /// Connections to each MySQL server for reading inboxes
    #[arg(long, env = "FANFARE_READ_CONNECTIONS", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    read_connections: u16,

    /// Syncs that may wait at once; more get 503
    #[arg(long, env = "FANFARE_MAX_WAITING", default_value_t = 15_000)]
    max_waiting: u32,
}

pub struct App {
    /// For broadcasts, blocks and other small requests.
    pub db: Cluster,
    /// For uploads and imports.
    pub bulk: Cluster,
    pub chat: Chat,
    pub chat_load: load::Reporter,
    pub inbox: Inbox,
    pub resolver: Resolver,
    pub producer: Producer,
}

impl App {
    pub async fn start(
        service: &mut Service,
        capacity: Capacity,
        followers: FollowersArgs,
        mysql: &MysqlArgs,
        kafka: &KafkaArgs,
    ) -> anyhow::Result<Arc<Self>> {
        let (map, bus) = (mysql.shard_map()?, Bus::with_linger(kafka, HINT_LINGER)?);
        let (db, bulk) = (map.lane("control", 6), map.lane("bulk", 4));
        let resolver = Resolver::new(bulk.clone(), followers)?;
        wait_for("MySQL", || SCHEMA.verify(&db)).await?;
        wait_for("Kafka", || bus.verify(&[topics::MESSAGE_REQUESTS, topics::INBOX_NOTIFICATIONS]))
            .await?;
        let open_tail = || async {
            Tail::from_now(&bus, topics::INBOX_NOTIFICATIONS).await.map_err(NotReady::Away)
        };
        let hints = wait_for("Kafka", open_tail).await?;

        let waiters = Arc::new(Waiters::new(capacity.max_waiting, service.stopping()));
        let notifier = Notifier { waiters: waiters.clone(), producer: bus.producer().clone() };
        let background = map.lane("background", 3);
        let reads = map.lane("reads", capacity.read_connections);
        let open =
            || Inbox::open(reads.clone(), background.clone(), waiters.clone(), notifier.clone());
        let inbox = wait_for("MySQL", open).await?;
        let chat_lane = map.lane("chat", capacity.chat_connections);
        let chat =
            Chat::new(chat_lane, capacity.chat_connections, move |hint| notifier.send(&hint));
        let (chat_load, producer) = (load::Reporter::new(load::Lane::Chat), bus.producer().clone());
        let app = Arc::new(Self { db, bulk, chat, chat_load, inbox, resolver, producer });

        service.spawn("hints", |stop| async move {
            while let Some(record) = stop.run_until_cancelled(hints.next()).await {
                if let Ok(Notification { user_ids, .. }) = record.parse() {
                    waiters.wake(&user_ids);
                }
            }
            hints.close();
            Ok(())
        });
        let it = app.clone();
        service.spawn("announcements", |stop| async move {
            every(Feed::POLL, stop, || it.inbox.feed.poll()).await
        });
        let it = app.clone();
        service.spawn("schedule", |stop| async move {
            every(Feed::POLL, stop, || it.inbox.feed.start_due()).await
        });
        let it = app.clone();
        service.spawn("chat sweep", |stop| async move {
            every(SWEEP_PAUSE, stop, || it.chat.sweep()).await
        });
        let it = app.clone();
        service.spawn("load reports", |stop| async move {
            every(load::INTERVAL, stop, || it.chat_load.report(background.control())).await
        });
        Ok(app)
    }
}

/// Wakes this replica's waiters at once, and the others' through Kafka.
#[derive(Clone)]
pub struct Notifier {
    waiters: Arc<Waiters>,
    producer: Producer,
}

impl Notifier {
    pub fn send(&self, hint: &Notification) {
        self.waiters.wake(&hint.user_ids);
        self.producer.offer(&Outgoing::json(topics::INBOX_NOTIFICATIONS, hint));
    }
}
