//! Erasing again what a restore has brought back.

use fanfare_db::map::CONTROL;
use fanfare_db::{Executor, Result, sql};

use super::entry::ErasureEntry;
use super::job::Subject;
use crate::{FOREVER, Store, deleted_items};

impl Store {
    /// Makes one server reflect the entry. `was_lost` says that it may have been restored alone.
    pub async fn erase_again(
        &self,
        server: usize,
        entry: &ErasureEntry,
        was_lost: bool,
    ) -> Result<()> {
        let ErasureEntry {
            id,
            subject,
            through,
            ..
        } = entry;
        if let (Subject::Item(item), FOREVER) = (subject, *through)
            && let Some(pool) = self.shards.servers().get(&server)
        {
            deleted_items::add(pool, item).await?;
        }
        let is_home = self.shards.server_of(subject.owner()) == server;
        let lacks_cut_off = is_home && self.cut_off_of(subject).await? < *through;
        let lacks_record = server == CONTROL && self.is_erased(*id).await?.is_none();
        if lacks_cut_off || lacks_record || (was_lost && entry.is_finished) {
            // The job comes first, since nothing would call for it once the cut-off is there.
            self.restart_erasure(entry).await?;
        }
        if lacks_cut_off {
            self.raise_cut_off(subject, *through).await?;
        }
        Ok(())
    }

    async fn cut_off_of(&self, subject: &Subject) -> Result<u64> {
        let cut_off = match subject {
            Subject::User(user) => {
                let query = sql!(
                    "SELECT erased_through FROM like_users WHERE user_id = {user}",
                    user
                );
                self.shards.pool_of(user.0).optional(query).await?
            }
            Subject::Item(item) => {
                let total = self.totals([item.clone()].into()).await?.remove(item);
                total.map(|total| total.erased_through)
            }
        };
        Ok(cut_off.unwrap_or(0))
    }

    async fn raise_cut_off(&self, subject: &Subject, through: u64) -> Result<()> {
        match subject {
            Subject::User(user) => {
                let raise = sql!(
                    "INSERT INTO like_users (user_id, shard, version, erased_through)
                     VALUES ({user}, {shard}, {through}, {through})
                     ON DUPLICATE KEY UPDATE erased_through = GREATEST(erased_through, {through}),
                        version = GREATEST(version, {through}) + 1",
                    user,
                    through,
                    shard = self.shards.of(user.0),
                );
                self.shards.pool_of(user.0).execute(raise).await.map(drop)
            }
            Subject::Item(item) => self.cut_off_item(item, Some(through)).await.map(drop),
        }
    }
}
