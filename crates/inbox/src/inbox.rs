//! What every read of an inbox works with.

use fanfare_db::Cluster;
use fanfare_model::UserId;
use fanfare_model::messaging::Notification;

use crate::announcements::Announcements;
use crate::bodies::Bodies;
use crate::log::Reader;
use crate::merged::Merged;
use crate::view::Turns;
use crate::waiters::Waiters;

/// Every user's inbox, as one replica reads it.
pub struct Inbox {
    pub announcements: Announcements,
    pub(crate) bodies: Bodies,
    pub(crate) waiters: Waiters,
    log: Reader,
    folds: Turns,
    publish: Box<dyn Fn(&Notification) + Send + Sync>,
}

impl Inbox {
    /// `publish` passes a hint on to the other replicas, and to push gateways.
    pub async fn open(
        reads: Cluster,
        background: Cluster,
        waiters: Waiters,
        publish: impl Fn(&Notification) + Send + Sync + 'static,
    ) -> fanfare_db::Result<Self> {
        Ok(Self {
            announcements: Announcements::open(background).await?,
            bodies: Bodies::new(reads.clone()),
            waiters,
            log: Reader::open(reads).await?,
            folds: Turns::default(),
            publish: Box::new(publish),
        })
    }

    /// Tells of a change that this replica has made.
    pub fn notify(&self, hint: &Notification) {
        self.wake(&hint.user_ids);
        (self.publish)(hint);
    }

    /// Makes these users' waiting syncs look again.
    pub fn wake(&self, users: &[UserId]) {
        self.waiters.wake(users);
    }

    pub(crate) fn of(&self, user: UserId) -> Merged<'_> {
        Merged::new(user, &self.log, &self.folds, &self.announcements)
    }
}
