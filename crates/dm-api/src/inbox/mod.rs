//! A user's inbox: their log in MySQL, with the messages to all users laid over it.

mod conversations;
mod cursor;
mod feed;
mod items;
mod sync;
mod waiters;

use std::sync::Arc;
use std::time::Duration;

use fanfare_db::Cluster;
use fanfare_message_store::log::Reader;

pub use self::conversations::ConversationItem;
pub use self::feed::Feed;
use self::items::Contents;
pub use self::items::Item;
pub use self::sync::SyncPage;
pub use self::waiters::Waiters;
use crate::app::Notifier;

/// How long any replica may go on showing a broadcast that has been withdrawn.
pub const STALE_FOR: Duration = Duration::from_millis(500);

pub struct Inbox {
    pub feed: Feed,
    log: Reader,
    contents: Contents,
    waiters: Arc<Waiters>,
    notifier: Notifier,
}

impl Inbox {
    pub async fn open(
        reads: Cluster,
        background: Cluster,
        waiters: Arc<Waiters>,
        notifier: Notifier,
    ) -> fanfare_db::Result<Self> {
        let (feed, log) = (Feed::open(background).await?, Reader::open(reads).await?);
        Ok(Self { feed, log, contents: Contents::new(), waiters, notifier })
    }
}
