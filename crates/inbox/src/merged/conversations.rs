//! A user's conversations and histories, with the messages to all users merged in.

use std::cmp::Reverse;

use fanfare_model::{MessageId, UserId};
use fanfare_shard::Hints;
use fanfare_shard::conversation::{Conversation, Key, Totals};
use fanfare_shard::log::Entry;
use itertools::Itertools;

use crate::Result;
use crate::view::{Filter, View};

/// A [`View`], with the messages to all users that are live.
pub struct MergedView<'a> {
    pub(super) user: UserId,
    pub stored: View<'a>,
    pub(super) live: Vec<Entry>,
}

impl MergedView<'_> {
    pub async fn totals(&self) -> Result<Totals> {
        let mut totals = self.stored.totals();
        for stored in self.stored.conversations_with(&self.announcers()).await? {
            let (without, with) = (stored.counted(), self.add_live(stored).counted());
            totals.unread += with.unread - without.unread;
            totals.requests += with.requests - without.requests;
        }
        Ok(totals)
    }

    /// At least the first `limit` before that key, latest first.
    pub async fn conversations(
        &self,
        before: Option<Key>,
        filter: Filter,
        limit: usize,
    ) -> Result<Vec<Conversation>> {
        let announcers = self.announcers();
        let with_announcers = self.stored.conversations_with(&announcers).await?;
        let mut all = self
            .stored
            .conversations(before, &announcers, filter, limit)
            .await?;
        let with_announcers = with_announcers
            .into_iter()
            .map(|stored| self.add_live(stored));
        let with_announcers = with_announcers.filter(|conversation| filter.admits(conversation));
        all.extend(with_announcers.filter(|it| before.is_none() || it.key() < before));
        all.sort_by_key(|it| Reverse(it.key()));
        Ok(all)
    }

    /// At least the first `limit` before that key, newest first.
    pub async fn history(
        &self,
        peer: UserId,
        before: Option<Key>,
        limit: usize,
    ) -> Result<Vec<Entry>> {
        let mut all = self.stored.history(peer, before, limit).await?;
        all.extend(
            self.live_from(peer)
                .filter(|it| before.is_none_or(|before| it.key() < before)),
        );
        all.sort_by_key(|it| Reverse(it.key()));
        Ok(all)
    }

    pub async fn message(&self, id: MessageId) -> Result<Option<Entry>> {
        match self.live.iter().find(|it| it.id == id) {
            Some(&announcement) => Ok(Some(announcement)),
            None => Ok(self.stored.messages(&[id]).await?.pop()),
        }
    }

    pub async fn last_incoming(&self, peer: UserId) -> Result<Option<Entry>> {
        let stored = self.stored.last_incoming(peer).await?;
        Ok(stored
            .into_iter()
            .chain(self.live_from(peer))
            .max_by_key(Entry::key))
    }

    pub async fn mark_read(&self, peer: UserId, mark: Key, hints: &Hints) -> Result<()> {
        let unread = self
            .live_from(peer)
            .filter(|message| message.is_incoming(self.user) && message.key() > mark);
        Ok(self
            .stored
            .mark_read(peer, mark, unread.count() as u64, hints)
            .await?)
    }

    pub async fn click(&self, message: Entry) -> Result<()> {
        Ok(self.stored.click(message).await?)
    }

    pub async fn conversation(&self, peer: UserId) -> Result<Option<Conversation>> {
        Ok(self
            .stored
            .conversations_with(&[peer])
            .await?
            .pop()
            .map(|stored| self.add_live(stored)))
    }

    pub fn announcers(&self) -> Vec<UserId> {
        self.live.iter().map(|it| it.peer).unique().collect()
    }

    pub fn live_from(&self, peer: UserId) -> impl Iterator<Item = Entry> {
        self.live.iter().copied().filter(move |it| it.peer == peer)
    }

    fn add_live(&self, mut conversation: Conversation) -> Conversation {
        self.live_from(conversation.peer)
            .for_each(|entry| conversation.add(entry));
        conversation
    }
}
