//! What the routes and the background tasks share.

use std::sync::Arc;
use std::time::Duration;

use fanfare_accounts::Accounts;
use fanfare_audience::FollowersArgs;
use fanfare_broadcast_store::Resolver;
use fanfare_bus::{Bus, KafkaArgs, Outgoing, Producer, topics};
use fanfare_chat::{Chat, RequestLimit};
use fanfare_db::{Cluster, MysqlArgs};
use fanfare_fleet::load;
use fanfare_inbox::{Inbox, Pools, Waiters};
use fanfare_messaging_schema::SCHEMA;
use fanfare_recovery::Journal;
use fanfare_runtime::{Service, wait_for};
use fanfare_shard::{Hints, Previews};
use utoipa_axum::router::OpenApiRouter;

use crate::signals::Signals;

/// A request to Kafka for each hint would cost nearly as much as storing its message.
const HINT_LINGER: Duration = Duration::from_millis(20);

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct Capacity {
    /// Connections to each MySQL server for sending chat, which nothing else uses. Groups get half as many more
    #[arg(long, env = "FANFARE_CHAT_CONNECTIONS", default_value_t = 12, value_parser = clap::value_parser!(u16).range(4..))]
    chat_connections: u16,

    /// Connections to each MySQL server for reading inboxes
    #[arg(long, env = "FANFARE_READ_CONNECTIONS", default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    read_connections: u16,

    /// Backends' syncs and streams that may wait at once; more get 503
    #[arg(long, env = "FANFARE_MAX_WAITING", default_value_t = 15_000)]
    max_waiting: u32,
}

impl Capacity {
    /// Waiting syncs leave a quarter of the open files to other requests.
    pub fn within(self, files: u32) -> Self {
        Self {
            max_waiting: self.max_waiting.min(files / 4 * 3),
            ..self
        }
    }
}

pub type Routes = OpenApiRouter<Arc<App>>;
pub type Shared = axum::extract::State<Arc<App>>;

pub struct App {
    /// For broadcasts, blocks and other small requests.
    pub db: Cluster,
    /// For uploads, imports, exports and erasures.
    pub bulk: Cluster,
    pub background: Cluster,
    pub accounts: Accounts,
    pub chat: Chat,
    pub chat_load: load::Reporter,
    pub inbox: Arc<Inbox>,
    pub journal: Journal,
    pub resolver: Resolver,
    pub producer: Producer,
    pub signals: Arc<Signals>,
}

impl App {
    pub async fn open(
        service: &mut Service,
        capacity: Capacity,
        previews: Previews,
        request_limit: RequestLimit,
        followers: FollowersArgs,
        mysql: &MysqlArgs,
        kafka: &KafkaArgs,
    ) -> anyhow::Result<Arc<Self>> {
        let (map, bus) = (mysql.shard_map()?, Bus::with_linger(kafka, HINT_LINGER)?);
        let (db, bulk) = (map.pools("control", 6), map.pools("bulk", 4));
        let resolver = Resolver::new(bulk.clone(), followers)?;
        wait_for("MySQL", || SCHEMA.verify(&db)).await?;
        map.follow(service);
        bus.watch(
            service,
            &[
                topics::MESSAGE_REQUESTS,
                topics::BROADCAST_TRIGGERS,
                topics::INBOX_NOTIFICATIONS,
                topics::TYPING,
                topics::JOURNAL,
            ],
        )
        .await?;

        let background = map.pools("background", 3);
        let pools = Pools {
            reads: map.pools("reads", capacity.read_connections),
            first_reads: map.pools("first-reads", 2),
            background: background.clone(),
        };
        let waiters = Arc::new(Waiters::new(capacity.max_waiting, service.stopping()));
        let hints = Hints::new({
            let (waiters, producer) = (waiters.clone(), bus.producer().clone());
            move |hint| {
                waiters.wake(&hint.user_ids);
                producer.offer(&Outgoing::json(topics::INBOX_NOTIFICATIONS, hint));
            }
        });
        let chat = Chat::new(
            &map,
            capacity.chat_connections,
            previews,
            request_limit,
            &hints,
        );
        let open = || {
            Inbox::open(
                pools.clone(),
                waiters.clone(),
                hints.clone(),
                chat.groups.clone(),
            )
        };
        let inbox = Arc::new(wait_for("MySQL", open).await?);
        Ok(Arc::new(Self {
            accounts: Accounts {
                inbox: inbox.clone(),
                quick: db.clone(),
                bulk: bulk.clone(),
            },
            db,
            bulk,
            background,
            signals: Arc::default(),
            chat,
            chat_load: load::Reporter::new(load::Workload::Chat),
            inbox,
            journal: Journal {
                cluster: map.pools("journal", 2),
                bus: bus.clone(),
                part: SCHEMA.name,
                shards: SCHEMA.shards,
            },
            resolver,
            producer: bus.producer().clone(),
        }))
    }
}
