//! Finding the message that an imported reply answers.
//!
//! A key gives an id only together with its sender, whom `reply_to_key` does not name. So each
//! possible sender is tried, and a reply whose message has yet to come waits for it.

use std::collections::{HashMap, HashSet};

use fanfare_chat::copies;
use fanfare_model::messaging::OldMessage;
use fanfare_model::{MessageId, UserId, json};
use itertools::Itertools;

use crate::{Accounts, Result};

/// Past this, the replies that wait are stored as answers to a message that is not there.
const MAX_WAITING_BYTES: usize = 16 << 20;
const MAX_KNOWN_SENDERS: usize = 200_000;
const IDS_AT_ONCE: usize = 2000;

#[derive(Default)]
pub struct Replies {
    waiting: Vec<OldMessage>,
    waiting_bytes: usize,
    /// Who has written in each group of the file.
    senders: HashMap<UserId, HashSet<UserId>>,
}

impl Replies {
    /// Returns the messages that can be stored now.
    pub async fn resolve(
        &mut self,
        accounts: &Accounts,
        mut messages: Vec<OldMessage>,
    ) -> Result<Vec<OldMessage>> {
        if self.senders.values().map(HashSet::len).sum::<usize>() > MAX_KNOWN_SENDERS {
            self.senders.clear();
        }
        for old in messages.iter().filter(|old| old.message.content.group) {
            self.senders
                .entry(old.message.recipient)
                .or_default()
                .insert(old.message.content.sender_id);
        }
        self.look_up(accounts, &mut messages).await?;
        let (waiting, mut ready): (Vec<_>, Vec<_>) = messages
            .into_iter()
            .partition(|old| old.reply_to_key.is_some());
        self.waiting_bytes += waiting
            .iter()
            .map(|old| 500 + json::to_vec(&old.message.content).len())
            .sum::<usize>();
        self.waiting.extend(waiting);
        if self.waiting_bytes > MAX_WAITING_BYTES {
            ready.extend(self.finish(accounts).await?);
        }
        Ok(ready)
    }

    /// Gives up on the messages that have not come. A reply to one is taken to answer the other side.
    pub async fn finish(&mut self, accounts: &Accounts) -> Result<Vec<OldMessage>> {
        let mut waiting = std::mem::take(&mut self.waiting);
        self.waiting_bytes = 0;
        self.look_up(accounts, &mut waiting).await?;
        for old in waiting.iter_mut().filter(|old| old.reply_to_key.is_some()) {
            old.message.content.reply_to = old.answered_id(old.message.recipient);
        }
        Ok(waiting)
    }

    async fn look_up(&self, accounts: &Accounts, messages: &mut [OldMessage]) -> Result<()> {
        let at_hand = messages
            .iter()
            .chain(&self.waiting)
            .map(|old| old.message.id);
        let at_hand = HashSet::<MessageId>::from_iter(at_hand);
        let replies = messages.iter_mut().filter(|old| old.reply_to_key.is_some());
        let conversation = |old: &&mut OldMessage| {
            let (sender, recipient) = (old.message.content.sender_id, old.message.recipient);
            (recipient, (!old.message.content.group).then_some(sender))
        };
        for ((peer, user), mut replies) in replies.into_group_map_by(conversation) {
            let authors = match user {
                Some(user) => vec![peer, user],
                None => self.authors_in(accounts, peer).await?,
            };
            for replies in replies.chunks_mut((IDS_AT_ONCE / authors.len().max(1)).max(1)) {
                let candidates = |old: &OldMessage| {
                    let ids = authors.iter().filter_map(|&author| old.answered_id(author));
                    ids.filter(|&id| id != old.message.id).collect_vec()
                };
                let missing = replies.iter().map(|old| candidates(old));
                let missing = missing
                    .filter(|ids| !ids.iter().any(|id| at_hand.contains(id)))
                    .flatten()
                    .collect_vec();
                let stored = match user {
                    Some(user) => copies::of(&accounts.bulk, user, &missing)
                        .await?
                        .iter()
                        .map(|copy| copy.id)
                        .collect(),
                    None => accounts.inbox.groups.known_messages(peer, missing).await?,
                };
                for old in replies {
                    let is_known = |id: &MessageId| at_hand.contains(id) || stored.contains(id);
                    old.message.content.reply_to = candidates(old).into_iter().find(is_known);
                    old.reply_to_key
                        .take_if(|_| old.message.content.reply_to.is_some());
                }
            }
        }
        Ok(())
    }

    async fn authors_in(&self, accounts: &Accounts, group: UserId) -> Result<Vec<UserId>> {
        let members = match accounts.inbox.groups.get(group).await {
            Err(fanfare_chat::Error::NoSuchGroup) => Vec::new(),
            found => found.map_err(fanfare_inbox::Error::from)?.members,
        };
        let senders = self.senders.get(&group).into_iter().flatten().copied();
        Ok(members
            .iter()
            .map(|member| member.user)
            .chain(senders)
            .sorted()
            .dedup()
            .collect())
    }
}
