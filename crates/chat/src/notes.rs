//! What a conversation holds besides messages. Each change reaches the user's devices through the log.

use fanfare_db::{Executor, Pool, Sql, retry, sql};
use fanfare_model::messaging::{AccountState, Notification, NotificationKind};
use fanfare_model::{Timestamp, UserId};
use fanfare_relations::{MUTES, REQUESTS, Recipient};
use fanfare_shard::conversation::{Conversation, Key, Totals};
use fanfare_shard::log::{Entry, Kind, Settings};
use fanfare_shard::{Account, Hints, UserTransaction};

use crate::error::MAX_PINS;
use crate::{Error, Result};

/// Changes the notes on one user's conversation with a peer.
pub struct Notes<'a> {
    pub pool: &'a Pool,
    pub hints: &'a Hints,
    pub user: UserId,
    pub peer: UserId,
}

/// What the user's devices are told.
type News = Option<(Entry, Notification)>;

impl Notes<'_> {
    /// Returns the settings that it has afterwards.
    pub async fn change(
        &self,
        change: impl Fn(&mut Conversation) -> Result<()>,
    ) -> Result<Settings> {
        let decide = |conversation: &mut Conversation| {
            let before = conversation.settings;
            change(conversation)?;
            let after = conversation.settings;
            Ok((after != before).then(|| {
                (
                    Entry::settings(self.peer, after),
                    self.hint(NotificationKind::Settings),
                )
            }))
        };
        Ok(self.write(Sql::default(), decide, |_| true).await?.settings)
    }

    /// The peer has read up to `seen`, which never moves back. `user` is as the peer found them.
    pub async fn note_seen(&self, seen: Key, user: Recipient) -> Result<()> {
        let (_, id) = seen;
        let decide = |conversation: &mut Conversation| {
            Ok((conversation.seen < Some(seen)).then(|| {
                conversation.seen = Some(seen);
                (
                    Entry::new(Kind::Seen, id, self.peer, Timestamp::now()),
                    Notification::new(NotificationKind::Seen, vec![self.user], id, self.peer),
                )
            }))
        };
        // A receipt is part of reading, which an account in any state may do.
        let is_allowed = |state| {
            Recipient { state, ..user }
                .with_sender(AccountState::Active)
                .check()
                .is_ok()
        };
        if is_allowed(user.state) {
            self.write(Sql::default(), decide, is_allowed).await?;
        }
        Ok(())
    }

    /// Appends the row that clears it, in one commit with `tombstones`. From then on no import adds an older message.
    pub async fn clear(&self, tombstones: Sql) -> Result<()> {
        let decide = |conversation: &mut Conversation| {
            let entry = Entry::about(Kind::Clear, self.peer);
            conversation.cleared_at = Some(entry.at);
            Ok(Some((entry, self.hint(NotificationKind::Clear))))
        };
        self.write(tombstones, decide, |_| true).await.map(drop)
    }

    fn hint(&self, kind: NotificationKind) -> Notification {
        Notification::about(kind, self.user, self.peer)
    }

    /// `is_allowed` is asked with the user's state under the clock. Returns the conversation as it ends up.
    async fn write(
        &self,
        copies: Sql,
        decide: impl Fn(&mut Conversation) -> Result<News>,
        is_allowed: impl Fn(AccountState) -> bool,
    ) -> Result<Conversation> {
        let Self {
            pool,
            hints,
            user,
            peer,
        } = *self;
        retry(|| async {
            let mut transaction = UserTransaction::begin(pool).await?;
            transaction.lock_view(user).await?;
            let before = Conversation::one(&mut transaction, user, peer).await?;
            let mut after = before;
            let news = match decide(&mut after) {
                Ok(news) if news.is_some() || after != before => news,
                outcome => {
                    return transaction
                        .rollback()
                        .await
                        .map(|()| outcome.map(|_| before));
                }
            };
            let is_newly_pinned = after.settings.pinned && !before.settings.pinned;
            if is_newly_pinned && transaction.one::<u64>(count_pinned(user)).await? >= MAX_PINS {
                return transaction
                    .rollback()
                    .await
                    .map(|()| Err(Error::TooManyPins));
            }
            transaction.execute(copies.clone()).await?;

            let mut transaction = transaction.take_clock_of(user).await?;
            let Account {
                state, is_erased, ..
            } = transaction.accounts().of(user);
            if is_erased || !is_allowed(state) {
                return transaction.rollback().await.map(|()| Ok(before));
            }
            transaction.write(save(&[(before, after)]));
            if let Some((entry, hint)) = news {
                transaction.append([(user, entry)])?;
                transaction.send_hints(hints, [hint.in_group(after.group())]);
            }
            transaction.commit().await.map(|()| Ok(after))
        })
        .await?
    }
}

/// Takes conversations as they were and as they are, and saves their notes with all that follows from those.
pub fn save(conversations: &[(Conversation, Conversation)]) -> Sql {
    let mut writes = Conversation::save_notes(conversations.iter().map(|(_, after)| after));
    writes.push(Totals::adjust(
        conversations.iter().map(|(before, after)| (before, after)),
    ));
    for (before, after) in conversations {
        let (old, new) = (before.settings, after.settings);
        if old.muted != new.muted {
            writes.push(MUTES.set(after.user, after.peer, new.muted));
        }
        if old.folder != new.folder {
            writes.push(REQUESTS.set(after.user, after.peer, new.is_request()));
        }
    }
    writes
}

fn count_pinned(user: UserId) -> Sql {
    sql!(
        "SELECT COUNT(*) FROM conversations FORCE INDEX (by_settings) WHERE user_id = {user} AND {pinned}",
        user,
        pinned = Conversation::has_setting(Settings::PINNED),
    )
}
