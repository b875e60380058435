//! What a user does on a messages screen: edit, unsend, react, delete, clear, mute, pin and accept.

use std::sync::Arc;
use std::time::Duration;

use fanfare_chat::{copies, tombstones};
use fanfare_db::{Executor, Sql, retry};
use fanfare_model::messaging::{Emoji, Folder, Notification, NotificationKind, Part};
use fanfare_model::{Invalid, MessageId, Timestamp, UserId};
use fanfare_shard::UserTransaction;
use fanfare_shard::conversation::Conversation;
use fanfare_shard::log::{Entry, Kind, Settings};
use metrics::counter;
use serde::Deserialize;
use tokio::time::timeout;
use utoipa::ToSchema;

use crate::{Error, Inbox, Item, Result, Visit, hidden_announcements};

/// Clearing a long conversation goes on after its reply, and reads wait for it.
const CLEARING_PATIENCE: Duration = Duration::from_secs(5);
const NO_SUCH_MESSAGE: Error = Error::NoSuchMessage("this user");

/// Those left out stay as they are.
#[derive(Clone, Copy, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SettingsPatch {
    pub muted: Option<bool>,
    pub pinned: Option<bool>,
    /// `inbox` accepts a request.
    pub folder: Option<Folder>,
}

impl Inbox {
    pub async fn edit(&self, user: UserId, id: MessageId, parts: &[Part]) -> Result<Item> {
        if !self.edits(self.log.cluster()).edit(user, id, parts).await? {
            return Err(self.refusal(user, id).await);
        }
        count("edit");
        self.message(Visit::by_user(user), id).await
    }

    pub async fn unsend(&self, user: UserId, id: MessageId) -> Result<()> {
        if !self.edits(self.log.cluster()).unsend(user, id).await? {
            return Err(self.refusal(user, id).await);
        }
        count("unsend");
        Ok(())
    }

    /// `None` takes the user's reaction back.
    pub async fn react(&self, user: UserId, id: MessageId, emoji: Option<Emoji>) -> Result<()> {
        if !self
            .reacting(self.log.cluster())
            .react(user, id, emoji)
            .await?
        {
            self.received(Visit::without_delivery(user), id).await?;
            return Err(Invalid::new("a broadcast takes no reactions").into());
        }
        count("react");
        Ok(())
    }

    /// Finishes the edits and unsends that have reached only their sender's inbox.
    pub async fn sweep_changes(&self) -> Result<()> {
        Ok(self.edits(self.log.cluster()).sweep().await?)
    }

    /// For this user only, and for any kind of message.
    pub async fn delete(&self, user: UserId, id: MessageId) -> Result<()> {
        let (_, view) = self.view(Visit::by_user(user)).await?;
        let Some(message) = view.message(id).await? else {
            let copies = copies::of(self.log.cluster(), user, &[id]).await?;
            let is_repeat = copies.iter().any(|copy| copy.is_tombstone());
            return if is_repeat {
                Ok(())
            } else {
                Err(NO_SUCH_MESSAGE)
            };
        };
        let removal = if view.live_from(message.peer).any(|live| live.id == id) {
            hidden_announcements::hide(user, &[message])
        } else {
            Sql::from_iter([
                tombstones::empty(user, &[message]),
                tombstones::insert([(user, message)]),
            ])
        };
        let entry = Entry::new(Kind::Recall, id, message.peer, Timestamp::now());
        let hint = Notification::new(NotificationKind::Recall, vec![user], id, message.peer)
            .in_group(message.kind.is_of_group().then_some(message.peer));
        retry(|| async {
            let mut transaction = UserTransaction::begin(self.home(user)).await?;
            if transaction.execute(removal.clone()).await? == 0 {
                return transaction.rollback().await;
            }
            let mut transaction = transaction.take_clock_of(user).await?;
            transaction.append([(user, entry)])?;
            transaction.send_hints(&self.hints, [hint.clone()]);
            transaction.commit().await
        })
        .await?;
        count("delete");
        Ok(())
    }

    pub async fn clear(self: &Arc<Self>, user: UserId, peer: UserId) -> Result<()> {
        let (_, view) = self.view(Visit::by_user(user)).await?;
        let hiding = hidden_announcements::hide(user, &Vec::from_iter(view.live_from(peer)));
        self.notes(user, peer).clear(hiding).await?;
        count("clear");
        // It is the fold that takes the content out of the copies.
        let this = self.clone();
        let fold = tokio::spawn(async move { this.fold(user).await });
        _ = timeout(CLEARING_PATIENCE, fold).await;
        Ok(())
    }

    pub async fn change_settings(
        &self,
        user: UserId,
        peer: UserId,
        patch: SettingsPatch,
    ) -> Result<()> {
        if peer.may_be_group() {
            // Its messages tell whether it is one, which the hint has to say.
            self.fold(user).await?;
        }
        let change = |conversation: &mut Conversation| {
            let Conversation {
                settings, chosen, ..
            } = conversation;
            for (wanted, setting, bit) in [
                (patch.muted, &mut settings.muted, Settings::MUTED),
                (patch.pinned, &mut settings.pinned, Settings::PINNED),
            ] {
                if let Some(wanted) = wanted {
                    *setting = wanted;
                    *chosen |= bit;
                }
            }
            match patch.folder {
                Some(Folder::Inbox) => conversation.accept(),
                Some(Folder::Requests) if !settings.is_request() => {
                    let detail = "only a stranger's message makes a request: mute or block instead";
                    return Err(Invalid::field("folder", detail).into());
                }
                _ => {}
            }
            Ok(())
        };
        self.notes(user, peer).change(change).await?;
        count("settings");
        Ok(())
    }

    /// For a message of which the user has no copy: a broadcast, or one that they cannot know of.
    async fn refusal(&self, user: UserId, id: MessageId) -> Error {
        let shown = self.received(Visit::without_delivery(user), id).await;
        shown.err().unwrap_or(fanfare_chat::Error::NotSender.into())
    }
}

fn count(action: &'static str) {
    counter!("fanfare_inbox_actions_total", "action" => action).increment(1);
}
