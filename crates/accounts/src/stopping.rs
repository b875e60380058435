//! The job that cancels the unfinished broadcasts of an account that may no longer send.

use fanfare_broadcast_store::broadcasts;
use fanfare_db::Cluster;
use fanfare_fleet::jobs::{Job, Progress, Worker};
use fanfare_model::messaging::AccountState;
use fanfare_model::{Timestamp, UserId};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::sign_outs;

#[derive(Serialize, Deserialize)]
pub struct StopBroadcasts {
    pub user: UserId,
    /// Those up to this time are cancelled even if the account is active again by now.
    pub created_by: Option<Timestamp>,
}

impl Job for StopBroadcasts {
    const KIND: &'static str = "account state";
}

#[derive(Clone)]
pub struct BroadcastStopper(pub Cluster);

impl Worker for BroadcastStopper {
    type Job = StopBroadcasts;
    const AT_ONCE: usize = 4;

    async fn step(&self, _: Uuid, job: &mut StopBroadcasts) -> anyhow::Result<Progress> {
        let Self(cluster) = self;
        let created_by = match (
            sign_outs::follow_state(cluster, job.user).await?,
            job.created_by,
        ) {
            (AccountState::Active, None) => return Ok(Progress::Finished),
            (AccountState::Active, time) => time,
            _ => None,
        };
        let has_more = broadcasts::cancel_those_of(cluster, job.user, created_by).await?;
        Ok(if has_more {
            Progress::Advanced
        } else {
            Progress::Finished
        })
    }
}
