//! Conversations, history, read marks and the unread total.

use std::cmp::Reverse;
use std::sync::Arc;

use fanfare_http::page::{self, Page};
use fanfare_http::{Problem, Result};
use fanfare_message_store::log::Entry;
use fanfare_message_store::view::{Conversation, Key, View};
use fanfare_model::messaging::{Notification, NotificationKind};
use fanfare_model::{MessageId, UserId};
use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use super::feed::Snapshot;
use super::{Inbox, Item};

#[derive(Serialize, ToSchema)]
#[schema(as = Conversation)]
pub struct ConversationItem {
    peer_id: UserId,
    unread: u64,
    last_message: Item,
}

/// A user's view, and the messages to all users that are live now.
struct Screen<'a> {
    user: UserId,
    view: View<'a>,
    feed: Arc<Snapshot>,
    announcements: Vec<Entry>,
}

impl Screen<'_> {
    fn announced_by(&self, peer: UserId) -> impl Iterator<Item = Entry> {
        self.announcements.iter().copied().filter(move |it| it.peer == peer)
    }

    /// The conversations with the senders of announcements: as stored, and with those added.
    async fn overlaid(&self) -> Result<Vec<(Conversation, Conversation)>> {
        let senders = self.announcements.iter().map(|it| it.peer).unique().collect_vec();
        let overlay = |stored: Conversation| {
            let mut shown = stored;
            self.announced_by(stored.peer).for_each(|entry| shown.add(self.user, entry));
            (stored, shown)
        };
        Ok(self.view.conversations_with(&senders).await?.into_iter().map(overlay).collect())
    }

    async fn find(&self, id: MessageId) -> Result<Option<Entry>> {
        match self.announcements.iter().find(|it| it.id == id) {
            Some(&announcement) => Ok(Some(announcement)),
            None => Ok(self.view.message(id).await?),
        }
    }
}

impl Inbox {
    async fn screen(&self, user: UserId) -> Result<Screen<'_>> {
        let feed = self.feed.snapshot();
        let view = View::open(&self.log, user, &feed.recalling).await?;
        Ok(Screen { user, view, announcements: feed.live().collect(), feed })
    }

    pub async fn unread(&self, user: UserId) -> Result<u64> {
        let screen = self.screen(user).await?;
        let overlaid = screen.overlaid().await?;
        Ok(screen.view.unread()
            + overlaid.iter().map(|(stored, shown)| shown.unread - stored.unread).sum::<u64>())
    }

    pub async fn conversations(
        &self,
        user: UserId,
        before: Option<Key>,
        limit: usize,
    ) -> Result<Page<ConversationItem>> {
        let screen = self.screen(user).await?;
        let overlaid = screen.overlaid().await?.into_iter().map(|(_, shown)| shown).collect_vec();
        let senders = overlaid.iter().map(|it| it.peer).collect_vec();
        let mut all = screen.view.conversations(before, &senders, limit + 1).await?;
        all.extend(overlaid.into_iter().filter(|it| before.is_none() || it.key() < before));
        all.sort_by_key(|it| Reverse(it.key()));

        let mut rows = all.into_iter().filter_map(|it| Some((it.last?, it.unread))).collect_vec();
        let next_cursor = page::cut(&mut rows, limit, |(last, _)| last.key());
        let last_messages = self
            .items(user, &rows.iter().map(|&(last, _)| last).collect_vec(), &screen.feed)
            .await?;
        let items = rows.into_iter().zip(last_messages).filter_map(|((last, unread), message)| {
            Some(ConversationItem { peer_id: last.peer, unread, last_message: message? })
        });
        Ok(Page { items: items.collect(), next_cursor })
    }

    pub async fn history(
        &self,
        user: UserId,
        peer: UserId,
        before: Option<Key>,
        limit: usize,
    ) -> Result<Page<Item>> {
        let screen = self.screen(user).await?;
        let mut entries = screen.view.history(peer, before, limit + 1).await?;
        entries.extend(
            screen.announced_by(peer).filter(|it| before.is_none_or(|before| it.key() < before)),
        );
        entries.sort_by_key(|it| Reverse(it.key()));
        let next_cursor = page::cut(&mut entries, limit, Entry::key);
        let items = self.items(user, &entries, &screen.feed).await?;
        Ok(Page { items: items.into_iter().flatten().collect(), next_cursor })
    }

    pub async fn message(&self, user: UserId, id: MessageId) -> Result<Option<Item>> {
        let screen = self.screen(user).await?;
        let entry = screen.find(id).await?;
        Ok(self.items(user, entry.as_slice(), &screen.feed).await?.pop().flatten())
    }

    /// Up to the message, or without one up to the last that the peer sent.
    pub async fn mark_read(
        &self,
        user: UserId,
        peer: UserId,
        message: Option<MessageId>,
    ) -> Result<()> {
        let screen = self.screen(user).await?;
        let last_read =
            match message {
                Some(id) => {
                    let found = screen.find(id).await?.filter(|it| it.peer == peer);
                    Some(found.ok_or_else(|| {
                        Problem::not_found("this conversation has no such message")
                    })?)
                }
                None => screen
                    .view
                    .last_incoming(peer)
                    .await?
                    .into_iter()
                    .chain(screen.announced_by(peer))
                    .max_by_key(Entry::key),
            };
        let Some(mark) = last_read.as_ref().map(Entry::key) else { return Ok(()) };
        let overlaid =
            screen.announced_by(peer).filter(|it| it.is_incoming(user) && it.key() > mark).count();
        if screen.view.mark_read(peer, mark, overlaid as u64).await? {
            self.notifier.send(&Notification {
                kind: NotificationKind::Read,
                user_ids: vec![user],
                all: false,
                message_id: Some(mark.1),
                broadcast_id: None,
                sender_id: peer,
                strong_notify: false,
            });
        }
        Ok(())
    }
}
