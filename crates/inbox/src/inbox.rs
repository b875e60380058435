//! What every read of an inbox works with.

use std::sync::Arc;

use fanfare_chat::groups::Groups;
use fanfare_chat::notes::Notes;
use fanfare_chat::{Edits, Reacting};
use fanfare_db::{Cluster, Pool};
use fanfare_model::UserId;
use fanfare_shard::Hints;
use fanfare_shard::log::{Entry, LogReader};

use crate::Result;
use crate::bodies::Bodies;
use crate::live::Live;
use crate::merged::{Merged, MergedView};
use crate::on_read::FirstReads;
use crate::view::Folds;
use crate::waiters::Waiters;

/// A look into one user's inbox.
#[derive(Debug, Clone, Copy)]
pub struct Visit {
    pub user: UserId,
    /// Whether it is the user's own, and so brings them the sends on read that are live.
    pub delivers: bool,
}

impl Visit {
    pub fn by_user(user: UserId) -> Self {
        Self {
            user,
            delivers: true,
        }
    }

    pub fn without_delivery(user: UserId) -> Self {
        Self {
            user,
            delivers: false,
        }
    }
}

/// Each kind of work has its own connections, so that none waits for another.
#[derive(Clone)]
pub struct Pools {
    pub reads: Cluster,
    pub first_reads: Cluster,
    pub background: Cluster,
}

/// Every user's inbox, as one replica reads it.
pub struct Inbox {
    pub live: Live,
    pub(crate) bodies: Bodies,
    pub waiters: Arc<Waiters>,
    pub(crate) first_reads: Arc<FirstReads>,
    pub log: LogReader,
    folds: Folds,
    pub hints: Hints,
    pub groups: Arc<Groups>,
}

impl Inbox {
    /// `hints` must wake these waiters, besides telling the other replicas and push gateways.
    pub async fn open(
        Pools {
            reads,
            first_reads,
            background,
        }: Pools,
        waiters: Arc<Waiters>,
        hints: Hints,
        groups: Arc<Groups>,
    ) -> fanfare_db::Result<Self> {
        Ok(Self {
            first_reads: FirstReads::new(&reads, first_reads, background.control()),
            live: Live::open(background).await?,
            bodies: Bodies::new(reads.clone()),
            folds: Folds::new(&reads),
            waiters,
            log: LogReader::open(reads).await?,
            hints,
            groups,
        })
    }

    /// Brings the user's view up to their log.
    pub async fn fold(&self, user: UserId) -> Result<()> {
        self.view(Visit::without_delivery(user)).await.map(drop)
    }

    /// The messages to all users that are live, as the control tables have them now.
    pub async fn announcements(&self) -> fanfare_db::Result<Vec<Entry>> {
        Ok(self.live.fresh_snapshot().await?.announced().collect())
    }

    /// Notes how chat is doing, for first reads to give way to it. Call this every `load::INTERVAL`.
    pub async fn watch_chat(&self) -> fanfare_db::Result<()> {
        if self.live.snapshot().on_read_after(0).is_empty() {
            return Ok(());
        }
        self.first_reads.pace.watch_chat().await
    }

    pub fn edits<'a>(&'a self, cluster: &'a Cluster) -> Edits<'a> {
        Edits {
            cluster,
            hints: &self.hints,
            groups: &self.groups,
        }
    }

    pub fn reacting<'a>(&'a self, cluster: &'a Cluster) -> Reacting<'a> {
        Reacting {
            cluster,
            hints: &self.hints,
            groups: &self.groups,
        }
    }

    pub(crate) fn home(&self, user: UserId) -> &Pool {
        self.log.cluster().shard(user.shard())
    }

    pub(crate) fn notes(&self, user: UserId, peer: UserId) -> Notes<'_> {
        Notes {
            pool: self.home(user),
            hints: &self.hints,
            user,
            peer,
        }
    }

    /// The inbox, with its conversations brought up to date.
    pub(crate) async fn view(&self, visit: Visit) -> Result<(Merged<'_>, MergedView<'_>)> {
        let mut state = self.folds.state(visit.user).await?;
        let inbox = self.enter(visit, &mut state.delivered_up_to).await;
        let view = inbox.view(state).await?;
        Ok((inbox, view))
    }

    /// Every read begins here. `delivered_up_to` is as far as the caller knows, and is brought forward.
    pub(crate) async fn enter(
        &self,
        Visit { user, delivers }: Visit,
        delivered_up_to: &mut u64,
    ) -> Merged<'_> {
        let snapshot = self.live.snapshot();
        let is_delivering = delivers
            && self
                .first_reads
                .deliver(user, &snapshot, delivered_up_to)
                .await;
        Merged::new(user, &self.log, &self.folds, snapshot, is_delivering)
    }
}
