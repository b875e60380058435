//! Conversations, history, read marks, clicks and the unread total.

use fanfare_chat::copies;
use fanfare_model::messaging::Folder;
use fanfare_model::page::{self, Page};
use fanfare_model::{MessageId, UserId};
use fanfare_relations::Recipient;
use fanfare_shard::conversation::{Conversation, Key, Totals};
use fanfare_shard::log::{Entry, Settings};
use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use crate::view::Filter;
use crate::{Error, Inbox, Item, MessageItem, Result, Visit};

#[derive(Serialize, ToSchema)]
#[schema(as = Conversation)]
pub struct ConversationItem {
    #[serde(flatten)]
    summary: Summary,
    #[schema(value_type = MessageItem)]
    last_message: Item,
}

/// A conversation, which may have no message.
#[derive(Serialize, ToSchema)]
pub struct ConversationDetails {
    #[serde(flatten)]
    summary: Summary,
    #[schema(value_type = Option<MessageItem>)]
    pub last_message: Option<Item>,
}

#[derive(Serialize, ToSchema)]
#[schema(as = ConversationSummary)]
pub struct Summary {
    pub peer_id: UserId,
    /// There, and true, if the peer is a group.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    #[schema(required = false)]
    group: bool,
    unread: u64,
    folder: Folder,
    /// Left out of the unread total, and its push hints are silent.
    muted: bool,
    pinned: bool,
    /// The peer has read up to this message, as far as they have said.
    seen_message_id: Option<MessageId>,
}

impl From<&Conversation> for Summary {
    fn from(
        &Conversation {
            peer,
            is_group,
            unread,
            settings,
            seen,
            ..
        }: &Conversation,
    ) -> Self {
        let Settings {
            muted,
            pinned,
            folder,
        } = settings;
        Self {
            peer_id: peer,
            group: is_group,
            folder,
            unread,
            muted,
            pinned,
            seen_message_id: seen.map(|(_, id)| id),
        }
    }
}

impl Inbox {
    pub async fn totals(&self, visit: Visit) -> Result<Totals> {
        let (_, view) = self.view(visit).await?;
        view.totals().await
    }

    pub async fn conversations(
        &self,
        visit: Visit,
        before: Option<Key>,
        filter: Filter,
        limit: usize,
    ) -> Result<Page<ConversationItem>> {
        let (inbox, view) = self.view(visit).await?;
        let all = view.conversations(before, filter, limit + 1).await?;
        let mut rows = all
            .into_iter()
            .filter_map(|conversation| Some((conversation.last?, conversation)))
            .collect_vec();
        let next_cursor = page::cut(&mut rows, limit, |(last, _)| last.key());
        let last_messages = self
            .items(&inbox, &rows.iter().map(|&(last, _)| last).collect_vec())
            .await?;
        let items =
            rows.into_iter()
                .zip(last_messages)
                .filter_map(|((_, conversation), message)| {
                    Some(ConversationItem {
                        summary: (&conversation).into(),
                        last_message: message?,
                    })
                });
        Ok(Page {
            items: items.collect(),
            next_cursor,
        })
    }

    pub async fn conversation(&self, visit: Visit, peer: UserId) -> Result<ConversationDetails> {
        let (inbox, view) = self.view(visit).await?;
        let conversation = view
            .conversation(peer)
            .await?
            .ok_or(Error::NoSuchMessage("this conversation"))?;
        let last_message = self
            .items(&inbox, conversation.last.as_slice())
            .await?
            .pop()
            .flatten();
        Ok(ConversationDetails {
            summary: (&conversation).into(),
            last_message,
        })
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
        Ok(Page {
            items: items.into_iter().flatten().collect(),
            next_cursor,
        })
    }

    /// Counts in the results of a broadcast, and changes nothing in the inbox.
    pub async fn click(&self, user: UserId, id: MessageId) -> Result<()> {
        let (_, view) = self.view(Visit::by_user(user)).await?;
        view.click(
            view.message(id)
                .await?
                .ok_or(Error::NoSuchMessage("this user"))?,
        )
        .await
    }

    /// Up to the message, or without one up to the last that the peer sent.
    pub async fn mark_read(
        &self,
        user: UserId,
        peer: UserId,
        message: Option<MessageId>,
        sends_receipt: bool,
    ) -> Result<()> {
        let (_, view) = self.view(Visit::by_user(user)).await?;
        let last_read = match message {
            Some(id) => {
                let found = view
                    .message(id)
                    .await?
                    .filter(|message| message.peer == peer);
                Some(found.ok_or(Error::NoSuchMessage("this conversation"))?)
            }
            None => view.last_incoming(peer).await?,
        };
        let Some(last_read) = last_read else {
            return Ok(());
        };
        view.mark_read(peer, last_read.key(), &self.hints).await?;
        // Even if the mark has not moved, since an earlier try may have got only that far.
        if sends_receipt
            && let Some(seen) = view.stored.last_received(peer, last_read.key()).await?
        {
            self.send_receipt(user, seen).await?;
        }
        Ok(())
    }

    /// For an import, which delivers nothing and leaves a message that has gone alone.
    pub async fn mark_imported_as_read(&self, user: UserId, id: MessageId) -> Result<()> {
        let (_, view) = self.view(Visit::without_delivery(user)).await?;
        match view.message(id).await? {
            Some(message) => {
                view.mark_read(message.peer, message.key(), &self.hints)
                    .await
            }
            None => Ok(()),
        }
    }

    async fn send_receipt(&self, reader: UserId, seen: Entry) -> Result<()> {
        // A message that came late is dated later for its reader. Its copy has the time that its sender sees.
        let copy = copies::of(self.log.cluster(), reader, &[seen.id])
            .await?
            .pop();
        let seen = copy.map_or(seen, |copy| copy.entry(seen.kind));
        let sender = Recipient::read(self.log.cluster(), seen.peer, reader).await?;
        Ok(self
            .notes(seen.peer, reader)
            .note_seen(seen.key(), sender)
            .await?)
    }

    /// The stored messages with every peer, by peer and then oldest first, and the last one if there may
    /// be more. The messages to all users come with the last page. It delivers nothing.
    pub async fn all_messages(
        &self,
        user: UserId,
        after: Option<Entry>,
        limit: usize,
    ) -> Result<(Vec<Item>, Option<Entry>)> {
        // An export must not leave those out because this replica has lost touch.
        self.live.fresh_snapshot().await?;
        let (inbox, view) = self.view(Visit::without_delivery(user)).await?;
        let mut entries = view.stored.all_after(after, limit).await?;
        let last = entries.get(limit - 1).copied();
        if last.is_none() {
            entries.extend(
                view.announcers()
                    .into_iter()
                    .flat_map(|peer| view.live_from(peer)),
            );
        }
        let mut items = Vec::new();
        for entries in entries.chunks(limit) {
            items.extend(self.items(&inbox, entries).await?.into_iter().flatten());
        }
        Ok((items, last))
    }

    /// Every conversation that is stored, with or without messages, by peer. It delivers nothing.
    pub async fn stored_conversations(
        &self,
        user: UserId,
        after: Option<UserId>,
        limit: usize,
    ) -> Result<Vec<Summary>> {
        let (_, view) = self.view(Visit::without_delivery(user)).await?;
        let stored = view.stored.conversations_by_peer(after, limit).await?;
        Ok(stored.iter().map(Summary::from).collect())
    }
}
