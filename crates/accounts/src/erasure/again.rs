//! Erasing again what a restore has brought back.

use fanfare_broadcast_store::barred_senders;
use fanfare_chat::copies::{self, UNSENT};
use fanfare_chat::tombstones;
use fanfare_db::{Executor, is_on_shards, sql};
use fanfare_fleet::jobs;
use fanfare_model::Shard;
use fanfare_model::journal::ErasureEntry;
use fanfare_model::messaging::GROUP_BIT;
use fanfare_shard::erased::CutOffs;

use super::job::Erasure;
use super::on_shard::ErasureRow;
use super::stages::{Stages, UNSENDS_AT_ONCE};
use super::tables::{self, Reach};
use crate::Accounts;
use crate::sign_outs;

impl Accounts {
    /// For the user's own server. The account is closed when this returns, and a worker does the rest.
    pub async fn erase_again(&self, entry: ErasureEntry, was_lost: bool) -> anyhow::Result<()> {
        let row @ ErasureRow { user, id } = entry.into();
        let (control, home) = (self.quick.control(), self.quick.shard(user.shard()));
        // An unfinished job shows that the control server has lost the erasure too, or is still at it.
        let is_alone = was_lost && !self.has_unfinished_job(row).await?;
        let job = Erasure::again(entry, is_alone);
        let statement = match row.is_finished(home).await? {
            Some(true) => return Ok(()),
            Some(false) if !entry.is_finished => jobs::submit(id.0, &job),
            // Its row goes after some months, and its cut-off stays.
            None if CutOffs::read(home, [user])
                .await?
                .cover(user, entry.cut_off) =>
            {
                return Ok(());
            }
            _ => jobs::restart(id.0, &job),
        };
        control.execute(statement).await?;
        Ok(self.stages(&self.quick, row, &job).close().await?)
    }

    /// For the control server, when it is not the user's own. It may be the only one from before the erasure.
    pub async fn check_record_of_erasure(&self, entry: ErasureEntry) -> anyhow::Result<()> {
        let control = self.quick.control();
        if barred_senders::cut_off_of(control, entry.user_id).await? < Some(entry.cut_off) {
            let job = Erasure::again(entry, false);
            control.execute(jobs::submit(entry.id.0, &job)).await?;
        }
        Ok(())
    }

    /// For a job that is from before the end of an erasure which the user's own server has finished.
    pub(super) async fn erase_around(&self, stages: &Stages<'_>) -> anyhow::Result<()> {
        let Stages { row, unsends, .. } = *stages;
        // This may be a worker that was frozen while another finished, and the account may be in use again.
        if !self.has_unfinished_job(row).await? {
            return Ok(());
        }
        sign_outs::follow_state(&self.bulk, row.user).await?;
        let mut after = stages.stop_broadcasts(None).await?;
        while after.is_some() {
            after = stages.stop_broadcasts(after).await?;
        }
        let mut others = self.bulk.map().layout().servers();
        others.remove(&self.bulk.server_of(row.user.shard()));
        for server in others {
            self.erase_again_on(server, row, unsends).await?;
        }
        Ok(())
    }

    async fn has_unfinished_job(&self, row: ErasureRow) -> anyhow::Result<bool> {
        let is_finished = jobs::is_finished::<Erasure>(self.quick.control(), row.id.0).await?;
        Ok(is_finished == Some(false))
    }

    /// For another server, which holds whom the user followed and the copies of what they sent.
    pub async fn erase_again_on(
        &self,
        server: usize,
        row: ErasureRow,
        unsends: bool,
    ) -> anyhow::Result<()> {
        let (user, reach) = (row.user, Reach::Elsewhere(Some(server)));
        let mut done = Some(Vec::new());
        while let Some(so_far) = done {
            done = tables::delete_some(&self.bulk, row, reach, so_far).await?;
        }

        let home = self.bulk.shard(user.shard());
        let there = self.bulk.holders(Shard::inboxes()).remove(&server);
        let Some(shards) = there.filter(|_| unsends) else {
            return Ok(());
        };
        let mut reacted = self
            .inbox
            .reacting(&self.bulk)
            .take_back(user, None)
            .await?;
        while reacted.is_some() {
            reacted = self
                .inbox
                .reacting(&self.bulk)
                .take_back(user, reacted)
                .await?;
        }
        let edits = self.inbox.edits(&self.bulk);
        // A peer with that bit may be a group, with members anywhere.
        let was_unsent = sql!(
            "revision = {UNSENT} AND ({is_there} OR peer_id & {GROUP_BIT})",
            UNSENT,
            GROUP_BIT,
            is_there = is_on_shards(sql!("peer_id"), &shards),
        );
        let mut after = None;
        loop {
            let ids = copies::sent_by(home, user, &was_unsent, after, UNSENDS_AT_ONCE).await?;
            home.execute(tombstones::unsend(user, &ids)).await?;
            edits.carry_all_of(user).await?;
            after = ids.get(UNSENDS_AT_ONCE - 1).copied();
            if after.is_none() {
                return Ok(());
            }
        }
    }
}
