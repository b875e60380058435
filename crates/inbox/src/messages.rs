//! Finding one message of a user's: to show it, to answer it or to report it.

use fanfare_broadcast_store::broadcasts;
use fanfare_chat::copies;
use fanfare_db::Cluster;
use fanfare_model::messaging::NewMessage;
use fanfare_model::{BroadcastId, Invalid, MessageId, UserId};
use fanfare_shard::erased::CutOffs;
use fanfare_shard::log::{Entry, Kind};

use crate::{Error, Inbox, Item, Result, Visit};

const NO_SUCH_MESSAGE: Error = Error::NoSuchMessage("this user");

/// Refuses a reply to a message that its sender does not have in that conversation.
///
/// Only a reply to a broadcast needs the inbox, so a process that reads none opens it only then.
pub async fn check_reply<'a>(
    cluster: &Cluster,
    message: &NewMessage,
    inbox: impl Future<Output = fanfare_db::Result<&'a Inbox>>,
) -> Result<()> {
    let (user, Some(answered)) = (message.content.sender_id, message.content.reply_to) else {
        return Ok(());
    };
    let found = copies::of(cluster, user, &[message.id, answered]).await?;
    let peer = match found.as_slice() {
        // A repeat gets its first result, whatever has gone since.
        copies if copies.iter().any(|copy| copy.id == message.id) => return Ok(()),
        [copy] => (!copy.is_tombstone()).then_some(copy.peer),
        _ => {
            let (_, view) = inbox.await?.view(Visit::without_delivery(user)).await?;
            view.message(answered).await?.map(|entry| entry.peer)
        }
    };
    if peer == Some(message.recipient) {
        return Ok(());
    }
    Err(Invalid::field(
        "reply_to",
        "the sender has no such message in this conversation",
    )
    .into())
}

impl Inbox {
    /// One in the user's inbox, or a broadcast that they have sent.
    pub async fn message(&self, visit: Visit, id: MessageId) -> Result<Item> {
        match self.received(visit, id).await {
            Err(Error::NoSuchMessage(_)) => self.own_broadcast(visit.user, id).await,
            outcome => outcome,
        }
    }

    pub(crate) async fn received(&self, visit: Visit, id: MessageId) -> Result<Item> {
        let (inbox, view) = self.view(visit).await?;
        let entry = view.message(id).await?;
        let item = self.items(&inbox, entry.as_slice()).await?.pop();
        item.flatten().ok_or(NO_SUCH_MESSAGE)
    }

    /// Up to `count` messages of a conversation, oldest first, of which this one is the last.
    pub async fn leading_up_to(
        &self,
        user: UserId,
        id: MessageId,
        count: usize,
    ) -> Result<Vec<Item>> {
        let (inbox, view) = self.view(Visit::without_delivery(user)).await?;
        let last = view.message(id).await?.ok_or(NO_SUCH_MESSAGE)?;
        let mut entries = view.history(last.peer, Some(last.key()), count - 1).await?;
        entries.insert(0, last);
        entries.truncate(count);
        let items = self.items(&inbox, &entries).await?;
        items
            .first()
            .and_then(Option::as_ref)
            .ok_or(NO_SUCH_MESSAGE)?;
        Ok(items.into_iter().flatten().rev().collect())
    }

    /// It shows what a reply to it answers. It is in no conversation, so its peer is the user.
    async fn own_broadcast(&self, user: UserId, id: MessageId) -> Result<Item> {
        let found = broadcasts::by_ids(self.log.cluster().control(), &[BroadcastId(id.0)])
            .await?
            .pop();
        let sent = found
            .filter(|found| found.sender == user)
            .ok_or(NO_SUCH_MESSAGE)?;
        let is_erased = CutOffs::read(self.home(user), [user])
            .await?
            .cover(user, sent.created_at);
        // The sender may have been among its recipients, and have deleted it.
        if is_erased
            || !copies::of(self.log.cluster(), user, &[id])
                .await?
                .is_empty()
        {
            return Err(NO_SUCH_MESSAGE);
        }
        let entry = Entry::new(
            Kind::Broadcast,
            id,
            user,
            sent.started_at.unwrap_or(sent.created_at),
        );
        let inbox = self.enter(Visit::without_delivery(user), &mut 0).await;
        let item = self.items(&inbox, &[entry]).await?.pop();
        item.flatten().ok_or(NO_SUCH_MESSAGE)
    }
}
