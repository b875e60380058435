//! The stages that do more than delete rows. Each step is bounded, and safe to repeat.
//!
//! A stage that has more to do returns where to go on from.

use fanfare_broadcast_store::{broadcasts, housekeeping};
use fanfare_chat::copies::{self, MessageCopy, UNSENT};
use fanfare_chat::{reactions, tombstones};
use fanfare_db::sql::list;
use fanfare_db::{Cluster, Error, Executor, Pool, Result, Sql, retry, sql};
use fanfare_fleet::journal;
use fanfare_inbox::view::erasing;
use fanfare_inbox::{Inbox, imported};
use fanfare_model::journal::{ErasureEntry, MessagingEntry, StateChange};
use fanfare_model::messaging::AccountState;
use fanfare_model::{BroadcastId, MessageId, Timestamp, UserId};
use fanfare_shard::erased::{self, CutOffs};
use fanfare_shard::log::{self, Entry, Kind, Position, Settings};
use fanfare_shard::{Account, UserTransaction};
use itertools::Itertools;

use super::on_shard::ErasureRow;
use crate::changes;
use crate::sign_outs;

/// Keeps a page of the largest messages at some megabytes.
const COPIES_AT_ONCE: usize = 250;
const LOG_ROWS_AT_ONCE: usize = 1000;
/// Chat on the shard waits while their rows are appended.
const CONVERSATIONS_AT_ONCE: usize = 500;
pub const UNSENDS_AT_ONCE: usize = 2000;

#[derive(Clone, Copy)]
pub struct Stages<'a> {
    pub inbox: &'a Inbox,
    pub cluster: &'a Cluster,
    pub row: ErasureRow,
    /// What the user sent goes from its recipients' inboxes too.
    pub unsends: bool,
    /// The cut-off of an erasure that a restore has lost. A new one has none until it has closed the account.
    pub earlier_cut_off: Option<Timestamp>,
}

impl Stages<'_> {
    /// The erasure's one moment. It holds the view and the clock, one of which every writer holds too.
    pub async fn close(&self) -> Result<()> {
        let user = self.user();
        let announcements = self.inbox.announcements().await?;
        retry(|| async {
            let mut transaction = UserTransaction::begin(self.home()).await?;
            if transaction.execute(self.row.insert()).await? == 0 {
                return transaction.rollback().await;
            }
            transaction.lock_view(user).await?;
            let mut transaction = transaction.take_clock_of(user).await?;
            let now = match self.earlier_cut_off {
                Some(cut_off) => cut_off,
                None => changes::time_of_next(&mut transaction, user).await?,
            };
            let before = transaction.accounts().of(user);
            let since = before.since.filter(|_| before.is_closed()).unwrap_or(now);
            transaction.set_account(
                user,
                Account {
                    state: AccountState::Closed,
                    since: Some(since),
                    is_erased: true,
                },
            );
            transaction.write(erased::set_cut_off(user, now));
            transaction.write(changes::save(StateChange {
                user_id: user,
                state: AccountState::Closed,
                at: now,
            }));
            transaction.write(self.journal_entry(now, false));
            transaction.write(erasing::skip_to(
                user,
                transaction.clock(user.shard())?.position,
            ));
            // The user's devices may hold messages to all users, which no row of theirs names.
            let announcers = announcements.iter().map(|entry| entry.peer);
            transaction.write(erasing::add_peers(user, announcers.unique()));
            transaction.commit().await
        })
        .await?;
        sign_outs::follow_state(self.cluster, user).await.map(drop)
    }

    pub async fn stop_broadcasts(
        &self,
        after: Option<BroadcastId>,
    ) -> fanfare_broadcast_store::Result<Option<BroadcastId>> {
        let (user, spared_after) = (self.user(), self.spared_after().await?);
        broadcasts::erase_those_of(self.cluster, user, self.unsends, spared_after, after).await
    }

    /// Leaves tombstones, by which a replay is known and a message can still be unsent.
    pub async fn empty_copies(&self, after: Option<MessageId>) -> Result<Option<MessageId>> {
        let user = self.user();
        let (cut_off, spared_after) = (self.cut_off().await?, self.spared_after().await?);
        let mut page = copies::page(self.home(), user, after, COPIES_AT_ONCE).await?;
        let next = page.get(COPIES_AT_ONCE - 1).map(|copy| copy.id);
        page.retain(|copy| spared_after.is_none_or(|time| copy.sent_at <= time));
        let messages = entries_of(&page)?;
        // A replica whose clock is ahead may have dated these, and only older tombstones are removed later.
        let late = page
            .iter()
            .filter(|copy| copy.sent_at > cut_off)
            .map(|copy| copy.id);
        let backdate = list(late).if_any(|ids| sql!(
            "UPDATE chat_messages SET sent_at = {cut_off} WHERE user_id = {user} AND id IN ({ids})",
            cut_off, user, ids,
        ));
        let unlist = imported::delete(page.iter().map(|copy| (user, copy.sent_at, copy.id)));
        self.commit(Sql::from_iter([
            tombstones::empty(user, &messages),
            tombstones::remove_fingerprints(user, page.iter().map(|copy| copy.id)),
            reactions::empty_own(user, page.iter().map(|copy| copy.id)),
            backdate,
            unlist,
            self.row.note_revived(None),
        ]))
        .await?;
        Ok(next)
    }

    /// Leaves the rows that audits count, and those that take something away from a device.
    pub async fn trim_log(&self, after: Position) -> Result<Option<Position>> {
        let user = self.user();
        let slice = self.inbox.log.after(user, after, LOG_ROWS_AT_ONCE).await?;
        let rows = slice
            .entries
            .iter()
            .filter(|(_, entry)| entry.kind != Kind::Reset);
        let stays = |kind| matches!(kind, Kind::Broadcast | Kind::Clear | Kind::Settings);
        let doomed = rows.clone().filter(|(_, entry)| !stays(entry.kind));
        let delete = log::delete(user, doomed.map(|(position, _)| *position));
        // Each peer is cleared afresh, so the erasure's last row comes after all that stays.
        let peers = erasing::add_peers(user, rows.map(|(_, entry)| entry.peer).sorted().dedup());
        retry(|| async {
            let mut transaction = self.row.begin_transaction(self.home()).await?;
            transaction.execute(delete.clone()).await?;
            transaction.lock_view(user).await?;
            transaction.write(peers.clone());
            transaction.commit().await
        })
        .await?;
        Ok((slice.entries.len() == LOG_ROWS_AT_ONCE).then_some(slice.end))
    }

    /// Removes conversations, and tells the user's devices to do the same. Says whether there may be more.
    pub async fn clear_conversations(&self) -> Result<bool> {
        let user = self.user();
        retry(|| async {
            let mut transaction = self.row.begin_transaction(self.home()).await?;
            let removed =
                erasing::take_conversations(&mut transaction, user, CONVERSATIONS_AT_ONCE).await?;
            if removed.is_empty() {
                return transaction.commit().await.map(|()| false);
            }
            let mut entries = Vec::new();
            for conversation in &removed {
                entries.push(Entry::about(Kind::Clear, conversation.peer));
                if conversation.settings != Settings::default() {
                    entries.push(Entry::settings(conversation.peer, Settings::default()));
                }
            }
            let mut transaction = transaction.take_clock_of(user).await?;
            let end = transaction.append_although_erased(user, entries)?;
            transaction.write(erasing::skip_to(user, end));
            transaction.write(erased::note_leftovers([(user, end)]));
            transaction
                .commit()
                .await
                .map(|()| removed.len() == CONVERSATIONS_AT_ONCE)
        })
        .await
    }

    /// Puts the messages that were spared back into the log, after the rows that cleared it. Says whether there may be more.
    pub async fn revive_later_messages(&self) -> Result<bool> {
        let user = self.user();
        if self.spared_after().await?.is_none() {
            return Ok(false);
        }
        retry(|| async {
            let transaction = self.row.begin_transaction(self.home()).await?;
            let mut transaction = transaction.take_clock_of(user).await?;
            let after = transaction.one(self.row.select_revived()).await?;
            let page = copies::page(self.home(), user, after, COPIES_AT_ONCE).await?;
            transaction.append_although_erased(user, entries_of(&page)?)?;
            transaction.write(
                self.row
                    .note_revived(page.last().map(|copy| copy.id).or(after)),
            );
            transaction
                .commit()
                .await
                .map(|()| page.len() == COPIES_AT_ONCE)
        })
        .await
    }

    /// Unsends the next of the user's messages if asked to. It leaves no change waiting, since one can hold a text.
    pub async fn settle_with_peers(
        &self,
        after: Option<MessageId>,
    ) -> fanfare_chat::Result<Option<MessageId>> {
        let user = self.user();
        let mut ids: Vec<MessageId> = Vec::new();
        if self.unsends {
            let cut_off = self.cut_off().await?;
            let is_left = sql!(
                "revision < {UNSENT} AND sent_at <= {cut_off}",
                UNSENT,
                cut_off
            );
            ids = copies::sent_by(self.home(), user, &is_left, after, UNSENDS_AT_ONCE).await?;
            self.commit(tombstones::unsend(user, &ids)).await?;
        }
        self.inbox.edits(self.cluster).carry_all_of(user).await?;
        Ok(ids.get(UNSENDS_AT_ONCE - 1).copied())
    }

    pub async fn finish(&self) -> fanfare_broadcast_store::Result<()> {
        // An upload that has ended may have left the user's values among what it put aside.
        housekeeping::value_runs(self.cluster.control(), Timestamp::now()).await?;
        let entry = self.journal_entry(self.cut_off().await?, true);
        let mut transaction = UserTransaction::begin(self.home()).await?;
        transaction.write(self.row.finish());
        transaction.write(entry);
        transaction.write(erased::note_leftovers([(self.user(), Position::default())]));
        Ok(transaction.commit().await?)
    }

    /// The cut-off, if this erasure is being repeated for an account that was opened again. What is later stays.
    pub async fn spared_after(&self) -> Result<Option<Timestamp>> {
        changes::opened_after_erasure(self.home(), self.user()).await
    }

    async fn cut_off(&self) -> Result<Timestamp> {
        let cut_offs = CutOffs::read(self.home(), [self.user()]).await?;
        cut_offs.of(self.user()).ok_or(Error::Corrupt("a cut-off"))
    }

    fn journal_entry(&self, cut_off: Timestamp, is_finished: bool) -> Sql {
        journal::write(&MessagingEntry::Erasure(ErasureEntry {
            id: self.row.id,
            user_id: self.user(),
            cut_off,
            unsends: self.unsends,
            is_finished,
        }))
    }

    pub fn home(&self) -> &Pool {
        self.cluster.shard(self.user().shard())
    }

    async fn commit(&self, writes: Sql) -> Result<()> {
        retry(|| async {
            let mut transaction = self.row.begin_transaction(self.home()).await?;
            transaction.write(writes.clone());
            transaction.commit().await
        })
        .await
    }

    fn user(&self) -> UserId {
        self.row.user
    }
}

/// Of the copies that are not tombstones.
fn entries_of(copies: &[MessageCopy]) -> Result<Vec<Entry>> {
    let entry = |copy: &MessageCopy| Ok(copy.entry(copy.kind()?));
    copies
        .iter()
        .filter(|copy| !copy.is_tombstone())
        .map(entry)
        .collect()
}
