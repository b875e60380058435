//! An erasure as a stored job, which goes from one stage to the next.

use fanfare_db::{Cluster, Pool, Sql};
use fanfare_fleet::jobs::{self, Held, Job, Progress, Worker};
use fanfare_fleet::pace::giving_way;
use fanfare_model::journal::ErasureEntry;
use fanfare_model::{BroadcastId, ErasureId, MessageId, Timestamp, UserId};
use fanfare_shard::log::Position;
use metrics::{counter, gauge};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::earlier;
use super::on_shard::ErasureRow;
use super::stages::Stages;
use super::tables::{self, Reach};
use crate::{Accounts, Result};

#[derive(Serialize, Deserialize)]
pub struct Erasure {
    user: UserId,
    /// What the user sent goes from its recipients' inboxes too.
    unsends: bool,
    stage: Stage,
    #[serde(default)]
    repeat: Option<Repeat>,
}

/// It was done before, and a restore has lost that.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Repeat {
    cut_off: Timestamp,
    /// Only the user's own server was restored.
    is_alone: bool,
}

impl Erasure {
    fn new(user: UserId, unsends: bool) -> Self {
        Self {
            user,
            unsends,
            stage: Stage::Close,
            repeat: None,
        }
    }

    pub(super) fn again(entry: ErasureEntry, is_alone: bool) -> Self {
        let cut_off = entry.cut_off;
        Self {
            repeat: Some(Repeat { cut_off, is_alone }),
            ..Self::new(entry.user_id, entry.unsends)
        }
    }
}

impl Job for Erasure {
    const KIND: &'static str = "account erasure";
}

/// In order. Those up to `LaterMessages` need no server but the user's own and the control tables'.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Stage {
    Close,
    Broadcasts { after: Option<BroadcastId> },
    Copies { after: Option<MessageId> },
    Log { after: u64 },
    OwnTables { done: Vec<String> },
    Conversations,
    LaterMessages,
    Groups { after: Option<UserId> },
    FormerGroups { after: Option<UserId> },
    OtherTables { done: Vec<String> },
    Reactions { after: Option<MessageId> },
    Peers { after: Option<MessageId> },
    Finish,
}

impl Accounts {
    /// Closes the account, and leaves the rest to a worker. If it fails, the erasure may still happen.
    pub async fn erase(&self, user: UserId, unsends: bool) -> Result<ErasureId> {
        let row = ErasureRow {
            user,
            id: ErasureId::generate(),
        };
        let job = Erasure::new(user, unsends);
        let held = Held::begin(self.quick.control(), row.id.0, &job).await?;
        earlier::record_for_previous_release(self.quick.control(), row.id, user, unsends).await?;
        held.during(self.stages(&self.quick, row, &job).close())
            .await?;
        held.release().await?;
        Ok(row.id)
    }

    /// `None` if there is no such erasure.
    pub async fn is_erasure_finished(&self, id: ErasureId) -> Result<Option<bool>> {
        let control = self.quick.control();
        match jobs::is_finished::<Erasure>(control, id.0).await? {
            None => Ok(earlier::is_finished(control, id).await?),
            known => Ok(known),
        }
    }

    /// Makes jobs of the erasures that an earlier release left unfinished, and counts those that run.
    pub async fn watch_erasures(&self) -> Result<()> {
        let control = self.quick.control();
        let submit =
            |id: ErasureId, user, unsends| jobs::submit(id.0, &Erasure::new(user, unsends));
        earlier::take_over(control, submit).await?;
        let unfinished = jobs::count_unfinished::<Erasure>(control).await?;
        gauge!("fanfare_user_erasures_unfinished").set(unfinished as f64);
        Ok(())
    }

    pub(super) fn stages<'a>(
        &'a self,
        cluster: &'a Cluster,
        row: ErasureRow,
        job: &Erasure,
    ) -> Stages<'a> {
        Stages {
            inbox: &self.inbox,
            cluster,
            row,
            unsends: job.unsends,
            earlier_cut_off: job.repeat.map(|repeat| repeat.cut_off),
        }
    }
}

#[derive(Clone)]
pub struct Eraser(pub Accounts);

impl Worker for Eraser {
    type Job = Erasure;
    const AT_ONCE: usize = 4;

    async fn step(&self, id: Uuid, job: &mut Erasure) -> anyhow::Result<Progress> {
        let Self(accounts) = self;
        let row = ErasureRow {
            user: job.user,
            id: ErasureId(id),
        };
        let stages = accounts.stages(&accounts.bulk, row, job);
        match row.is_finished(stages.home()).await? {
            Some(true) if matches!(job.stage, Stage::Finish) => {}
            Some(true) => accounts.erase_around(&stages).await?,
            has_begun => {
                // The shard may have been restored to a time before it began.
                job.stage = has_begun.map_or(Stage::Close, |_| job.stage.clone());
                let step = next_stage(&stages, job);
                if let Some(next) = giving_way(accounts.bulk.control(), step).await? {
                    job.stage = next;
                    return Ok(Progress::Advanced);
                }
                counter!("fanfare_user_erasures_total").increment(1);
            }
        }
        if stages.spared_after().await?.is_some() {
            accounts.take_last_state(job.user, Sql::default()).await?;
        }
        Ok(Progress::Finished)
    }
}

/// Takes one step, and returns what is to be done after it.
async fn next_stage(stages: &Stages<'_>, job: &Erasure) -> anyhow::Result<Option<Stage>> {
    let Stages {
        inbox,
        cluster,
        row,
        ..
    } = *stages;
    let groups = &inbox.groups;
    Ok(Some(match job.stage.clone() {
        Stage::Close => {
            stages.close().await?;
            Stage::Broadcasts { after: None }
        }
        Stage::Broadcasts { after } => match stages.stop_broadcasts(after).await? {
            None => Stage::Copies { after: None },
            after => Stage::Broadcasts { after },
        },
        Stage::Copies { after } => match stages.empty_copies(after).await? {
            None => Stage::Log { after: 0 },
            after => Stage::Copies { after },
        },
        Stage::Log { after } => match stages.trim_log(Position(after)).await? {
            None => Stage::OwnTables { done: Vec::new() },
            Some(Position(after)) => Stage::Log { after },
        },
        Stage::OwnTables { done } => {
            match tables::delete_some(cluster, row, Reach::OwnShard, done).await? {
                None => Stage::Conversations,
                Some(done) => Stage::OwnTables { done },
            }
        }
        Stage::Conversations if stages.clear_conversations().await? => Stage::Conversations,
        Stage::Conversations => Stage::LaterMessages,
        Stage::LaterMessages if stages.revive_later_messages().await? => Stage::LaterMessages,
        Stage::LaterMessages => Stage::Groups { after: None },
        Stage::Groups { after } => match groups
            .take_out_of_all(row.user, stages.spared_after().await?, after)
            .await?
        {
            None => Stage::FormerGroups { after: None },
            after => Stage::Groups { after },
        },
        Stage::FormerGroups { after } => match groups.settle_former(row.user, after).await? {
            None => Stage::OtherTables { done: Vec::new() },
            after => Stage::FormerGroups { after },
        },
        Stage::OtherTables { done } => {
            // What a server that was not restored has of the user, it has got since the erasure.
            let is_alone = job.repeat.is_some_and(|repeat| repeat.is_alone);
            let only = is_alone.then(|| cluster.server_of(row.user.shard()));
            match tables::delete_some(cluster, row, Reach::Elsewhere(only), done).await? {
                None if job.unsends => Stage::Reactions { after: None },
                None => Stage::Peers { after: None },
                Some(done) => Stage::OtherTables { done },
            }
        }
        Stage::Reactions { after } => {
            match inbox.reacting(cluster).take_back(row.user, after).await? {
                None => Stage::Peers { after: None },
                after => Stage::Reactions { after },
            }
        }
        Stage::Peers { after } => match stages.settle_with_peers(after).await? {
            None => Stage::Finish,
            after => Stage::Peers { after },
        },
        Stage::Finish => {
            earlier::finish(cluster.control(), row.id).await?;
            stages.finish().await?;
            return Ok(None);
        }
    }))
}

/// The erasures that have yet to finish. Their accounts are closed meanwhile.
pub async fn unfinished(control: &Pool) -> fanfare_db::Result<Vec<Uuid>> {
    jobs::unfinished::<Erasure>(control).await
}
