//! What the journal's entries do to messaging's tables.

use fanfare_accounts::Accounts;
use fanfare_broadcast_store::broadcasts::restoring;
use fanfare_db::map::CONTROL;
use fanfare_model::UserId;
use fanfare_model::journal::MessagingEntry;
use fanfare_recovery::{Due, Restorer};

pub struct MessagingRestorer(pub Accounts);

impl Restorer for MessagingRestorer {
    type Entry = MessagingEntry;
    const LEASE: &'static str = "messaging journal";

    /// One that fails does not keep the others from being applied.
    async fn apply(&self, server: usize, entries: Vec<Due<MessagingEntry>>) -> anyhow::Result<()> {
        // The newest go first, so that no account passes through its old states. Erasures go last, so that
        // each knows whether its account was opened again, and in order, so that none hides an earlier one.
        let is_erasure = |due: &Due<_>| matches!(due.entry, MessagingEntry::Erasure(_));
        let (erasures, others): (Vec<_>, Vec<_>) = entries.into_iter().partition(is_erasure);
        let mut outcome = Ok(());
        for due in others.into_iter().rev().chain(erasures) {
            outcome = outcome.and(self.apply_one(server, due).await);
        }
        outcome
    }
}

impl MessagingRestorer {
    async fn apply_one(&self, server: usize, due: Due<MessagingEntry>) -> anyhow::Result<()> {
        let (Self(accounts), Due { entry, was_lost }) = (self, due);
        let cluster = &accounts.quick;
        let is_home = |user: UserId| cluster.server_of(user.shard()) == server;
        match entry {
            MessagingEntry::AccountState(change) => {
                if is_home(change.user_id) {
                    accounts.set_state_again(change).await?;
                }
                if server == CONTROL {
                    accounts.check_copy_of_state(change).await?;
                }
            }
            MessagingEntry::Erasure(erasure) if is_home(erasure.user_id) => {
                accounts.erase_again(erasure, was_lost).await?;
            }
            MessagingEntry::Erasure(erasure) if server == CONTROL => {
                accounts.check_record_of_erasure(erasure).await?;
            }
            MessagingEntry::Erasure(erasure) if was_lost && erasure.is_finished => {
                accounts
                    .erase_again_on(server, erasure.into(), erasure.unsends)
                    .await?;
            }
            MessagingEntry::Stop(stop) if server == CONTROL => {
                restoring::stop_again(cluster, stop).await?;
            }
            MessagingEntry::Stop(stop) if was_lost => {
                restoring::resume(cluster, stop.broadcast_id, server).await?;
            }
            MessagingEntry::Departure(departure) if is_home(departure.group_id) => {
                accounts.inbox.groups.depart_again(departure).await?;
            }
            MessagingEntry::Erasure(_) | MessagingEntry::Stop(_) | MessagingEntry::Departure(_) => {
            }
        }
        Ok(())
    }
}
