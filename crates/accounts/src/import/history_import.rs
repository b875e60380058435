//! One file of history, from batch to batch.

use std::collections::HashSet;

use fanfare_chat::copies::{self, MessageCopy};
use fanfare_chat::reactions;
use fanfare_model::messaging::{HistoryLine, OldMessage};
use fanfare_model::{Invalid, Timestamp, UserId};
use fanfare_shard::erased::CutOffs;
use fanfare_shard::group_ids;
use itertools::Itertools;

use super::replies::Replies;
use super::sides::{self, Outcome, Side};
use super::{outbox, settings, ties};
use crate::{Accounts, Result};

/// With the most members and reactions, this bounds what is in memory at once.
const GROUP_MESSAGES_AT_ONCE: usize = 100;

/// It stays a batch behind the file, so that messages with the same time are put in order together.
pub struct HistoryImport<'a> {
    accounts: &'a Accounts,
    /// Those of the batch before the last that share a time with one of the last.
    carried: Vec<OldMessage>,
    last_batch: Vec<OldMessage>,
    replies: Replies,
    added: u64,
}

impl<'a> HistoryImport<'a> {
    pub fn new(accounts: &'a Accounts) -> Self {
        Self {
            accounts,
            carried: Vec::new(),
            last_batch: Vec::new(),
            replies: Replies::default(),
            added: 0,
        }
    }

    pub async fn push(&mut self, lines: Vec<HistoryLine>) -> Result<()> {
        let mut batch = Vec::new();
        let mut settings = Vec::new();
        for line in lines {
            match line {
                HistoryLine::Message(message) => batch.push(*message),
                HistoryLine::Settings(line) => settings.push(line),
            }
        }
        self.find_groups(&mut batch).await?;
        self.added += settings::store(self.accounts, settings).await?;

        let going_on = HashSet::<ties::Moment>::from_iter(batch.iter().map(ties::moment_of));
        let before = std::mem::replace(&mut self.last_batch, batch).into_iter();
        let (carried, ended): (Vec<_>, Vec<_>) =
            before.partition(|old| going_on.contains(&ties::moment_of(old)));
        let mut ready = std::mem::replace(&mut self.carried, carried);
        ready.extend(ended);
        self.put_in_order_and_store(ready).await
    }

    /// Says how many lines changed something.
    pub async fn finish(mut self) -> Result<u64> {
        let mut rest = std::mem::take(&mut self.carried);
        rest.append(&mut self.last_batch);
        self.put_in_order_and_store(rest).await?;
        let replies = self.replies.finish(self.accounts).await?;
        self.store(replies).await?;
        Ok(self.added)
    }

    /// Marks the messages whose recipient is a group.
    async fn find_groups(&self, batch: &mut [OldMessage]) -> Result<()> {
        let ids = batch
            .iter()
            .flat_map(|old| [old.message.content.sender_id, old.message.recipient]);
        let groups = group_ids::among(&self.accounts.bulk, ids.collect_vec()).await?;
        for OldMessage {
            message, reactions, ..
        } in batch
        {
            let (sender, recipient) = (message.content.sender_id, message.recipient);
            message.content.group = groups.contains(&recipient);
            let outsider = reactions
                .iter()
                .map(|reaction| reaction.user_id)
                .find(|user| ![sender, recipient].contains(user));
            if groups.contains(&sender) {
                return Err(Invalid::field(
                    "sender_id",
                    format_args!("{sender} is a group, which sends nothing"),
                )
                .into());
            } else if let Some(user) = outsider.filter(|_| !message.content.group) {
                let detail = format_args!(
                    "{user} reacts to a message from {sender} to {recipient}, who is no group: make the group first, and use its id"
                );
                return Err(Invalid::field("reactions", detail).into());
            }
        }
        Ok(())
    }

    async fn put_in_order_and_store(&mut self, messages: Vec<OldMessage>) -> Result<()> {
        let mut messages = messages
            .into_iter()
            .unique_by(|old| old.message.id)
            .collect_vec();
        ties::break_all(&self.accounts.bulk, &mut messages).await?;
        let ready = self.replies.resolve(self.accounts, messages).await?;
        self.store(ready).await
    }

    async fn store(&mut self, messages: Vec<OldMessage>) -> Result<()> {
        let mut messages = messages
            .into_iter()
            .unique_by(|old| old.message.id)
            .collect_vec();
        self.leave_out_what_is_erased(&mut messages).await?;
        let (in_groups, in_pairs): (Vec<_>, Vec<_>) = messages
            .into_iter()
            .partition(|old| old.message.content.group);
        self.added += store_in_pairs(self.accounts, in_pairs).await?;
        for (group, messages) in in_groups
            .into_iter()
            .into_group_map_by(|old| old.message.recipient)
        {
            for messages in messages.chunks(GROUP_MESSAGES_AT_ONCE) {
                self.added += store_in_group(self.accounts, group, messages).await?;
            }
        }
        Ok(())
    }

    /// Between two users, the sender's own copy shows whether they have been erased.
    async fn leave_out_what_is_erased(&self, messages: &mut Vec<OldMessage>) -> Result<()> {
        let sender_in_group = |old: &OldMessage| {
            old.message
                .content
                .group
                .then_some(old.message.content.sender_id)
        };
        let users = messages.iter().flat_map(|old| {
            old.reactions
                .iter()
                .map(|reaction| reaction.user_id)
                .chain(sender_in_group(old))
        });
        for (pool, users) in self
            .accounts
            .bulk
            .by_server(users.unique().collect_vec(), |user| user.shard())
        {
            let cut_offs = CutOffs::read(&pool, users).await?;
            let covers = |user: UserId, at: Timestamp| cut_offs.cover(user, at);
            messages.retain(|old| {
                !sender_in_group(old).is_some_and(|sender| covers(sender, old.sent_at))
            });
            for OldMessage {
                reactions, sent_at, ..
            } in messages.iter_mut()
            {
                reactions.retain(|reaction| !covers(reaction.user_id, *sent_at));
            }
        }
        Ok(())
    }
}

/// Stores the senders' copies and then the recipients'.
async fn store_in_pairs(accounts: &Accounts, messages: Vec<OldMessage>) -> Result<u64> {
    let mut sent = Vec::new();
    let mut received = Vec::new();
    for old in messages {
        let side = Side::sent(
            MessageCopy::of(&old.message, old.sent_at),
            old.is_unread,
            old.reactions.into(),
        );
        received.extend(side.received());
        sent.push(side);
    }
    let Outcome {
        mut added,
        refused,
        outbox_rows,
        ..
    } = sides::store(accounts, sent).await?;
    for side in &mut received {
        side.is_refused = refused.contains(&side.copy.id);
    }
    added.extend(sides::store(accounts, received).await?.added);
    outbox::delete(&outbox_rows).await?;
    Ok(added.len() as u64)
}

/// If this is cut short, repeating the import gives the other members theirs.
async fn store_in_group(
    accounts: &Accounts,
    group: UserId,
    messages: &[OldMessage],
) -> Result<u64> {
    let outline = |old: &OldMessage| (old.message.id, old.sent_at, old.message.fingerprint);
    let noted = accounts
        .inbox
        .groups
        .note_history(group, &messages.iter().map(outline).collect_vec())
        .await?;
    let mut sides = Vec::new();
    for old in messages {
        if let Some(noted) = noted.get(&old.message.id) {
            let sent = Side::sent(
                MessageCopy::of(&old.message, noted.sent_at),
                old.is_unread,
                old.reactions.clone().into(),
            );
            sides.extend(sent.in_group(&noted.members));
        }
    }
    // The senders come first, so that one who has been erased meanwhile keeps theirs from the others.
    let (own, mut others): (Vec<Side>, Vec<Side>) = sides.into_iter().partition(Side::is_own);
    let keys = own.iter().map(|side| side.copy.key()).collect_vec();
    let Outcome {
        mut added, refused, ..
    } = sides::store(accounts, own).await?;
    others.retain(|side| !refused.contains(&side.copy.id));
    added.extend(sides::store(accounts, others).await?.added);
    accounts.inbox.groups.repeat_unsends(group, keys).await?;
    Ok(added.len() as u64)
}

impl Accounts {
    /// Gives recipients the imported messages that a crash has left with their senders alone.
    pub async fn sweep_imports(&self) -> Result<()> {
        let mut outcome = Ok(());
        for (row, messages) in outbox::abandoned(&self.bulk).await? {
            outcome = outcome.and(self.finish_import(row, messages).await);
        }
        outcome
    }

    async fn finish_import(&self, row: outbox::Row, messages: Vec<outbox::Waiting>) -> Result<()> {
        let mut received = Vec::new();
        for (pool, messages) in self
            .bulk
            .by_server(messages, |waiting| waiting.sender.shard())
        {
            let keys = messages
                .iter()
                .map(|waiting| (waiting.sender, waiting.id))
                .collect_vec();
            let mut reactions = reactions::on(&pool, &keys).await?;
            for copy in copies::by_keys(&pool, &keys).await? {
                let is_unread = messages
                    .iter()
                    .any(|waiting| waiting.id == copy.id && waiting.is_unread);
                let reactions = reactions.remove(&copy.key()).unwrap_or_default();
                let sent = Side::sent(copy, is_unread, reactions.into());
                received.extend(sent.received().filter(|side| !side.copy.is_tombstone()));
            }
        }
        sides::store(self, received).await?;
        Ok(outbox::delete(&[row]).await?)
    }
}
