//! Conversations, history, read marks, clicks and the unread total.

use fanfare_model::messaging::{Notification, NotificationKind};
use fanfare_model::page::{self, Page};
use fanfare_model::{MessageId, UserId};
use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use crate::log::Entry;
use crate::view::Key;
use crate::{Error, Inbox, Item, Result, Visit};

#[derive(Serialize, ToSchema)]
#[schema(as = Conversation)]
pub struct ConversationItem {
    peer_id: UserId,
    unread: u64,
    last_message: Item,
}

impl Inbox {
    pub async fn unread(&self, visit: Visit) -> Result<u64> {
        let (_, view) = self.view(visit).await?;
        view.unread().await
    }

    pub async fn conversations(
        &self,
        visit: Visit,
        before: Option<Key>,
        limit: usize,
    ) -> Result<Page<ConversationItem>> {
        let (inbox, view) = self.view(visit).await?;
        let all = view.conversations(before, limit + 1).await?;
        let mut rows = all.into_iter().filter_map(|it| Some((it.last?, it.unread))).collect_vec();
        let next_cursor = page::cut(&mut rows, limit, |(last, _)| last.key());
        let last_messages =
            self.items(&inbox, &rows.iter().map(|&(last, _)| last).collect_vec()).await?;
        let items = rows.into_iter().zip(last_messages).filter_map(|((last, unread), message)| {
            Some(ConversationItem { peer_id: last.peer, unread, last_message: message? })
        });
        Ok(Page { items: items.collect(), next_cursor })
    }

    pub async fn history(
        &self,
        visit: Visit,
        peer: UserId,
        before: Option<Key>,
        limit: usize,
    ) -> Result<Page<Item>> {
        let (inbox, view) = self.view(visit).await?;
        let mut entries = view.history(peer, before, limit + 1).await?;
        let next_cursor = page::cut(&mut entries, limit, Entry::key);
        let items = self.items(&inbox, &entries).await?;
        Ok(Page { items: items.into_iter().flatten().collect(), next_cursor })
    }

    pub async fn message(&self, visit: Visit, id: MessageId) -> Result<Item> {
        let (inbox, view) = self.view(visit).await?;
        let entry = view.message(id).await?;
        self.items(&inbox, entry.as_slice())
            .await?
            .pop()
            .flatten()
            .ok_or(Error::NoSuchMessage("this user"))
    }

    /// Counts in the results of a broadcast, and changes nothing in the inbox.
    pub async fn click(&self, user: UserId, id: MessageId) -> Result<()> {
        let (_, view) = self.view(Visit { user, delivers: true }).await?;
        view.click(view.message(id).await?.ok_or(Error::NoSuchMessage("this user"))?).await
    }

    /// Up to the message, or without one up to the last that the peer sent.
    pub async fn mark_read(
        &self,
        user: UserId,
        peer: UserId,
        message: Option<MessageId>,
    ) -> Result<()> {
        let (_, view) = self.view(Visit { user, delivers: true }).await?;
        let last_read = match message {
            Some(id) => {
                let found = view.message(id).await?.filter(|it| it.peer == peer);
                Some(found.ok_or(Error::NoSuchMessage("this conversation"))?)
            }
            None => view.last_incoming(peer).await?,
        };
        if let Some(last_read) = last_read
            && view.mark_read(peer, last_read.key()).await?
        {
            self.notify(&Notification::new(NotificationKind::Read, vec![user], last_read.id, peer));
        }
        Ok(())
    }
}
