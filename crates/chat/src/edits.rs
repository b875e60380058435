//! Editing and unsending a chat message.
//!
//! The sender's copy changes first, in one commit with a row in `chat_changes`. That is then carried
//! to the recipient's copy or to the group, at once or in a sweep. Revisions make the order of that not matter.

use std::time::Duration;

use fanfare_db::{Cluster, Executor, Pool, from_json, is_on_shards, sql};
use fanfare_model::messaging::{
    Content, Notification, NotificationKind, Part, Refusal, StoredContent,
};
use fanfare_model::{MessageId, Shard, Timestamp, UserId, json};
use fanfare_relations::Recipient;
use fanfare_shard::log::{Entry, Kind};
use fanfare_shard::{Hints, UnderClock, UserTransaction};

use crate::carrying::Carrier;
use crate::claims::Claim;
use crate::copies::{self, MessageCopy};
use crate::fan_out::ShardSet;
use crate::groups::Groups;
use crate::{Error, Result, tombstones};

/// A change that has waited this long has lost the request that made it.
const ABANDONED_AFTER: Duration = Duration::from_secs(2);

pub struct Edits<'a> {
    pub cluster: &'a Cluster,
    pub hints: &'a Hints,
    pub groups: &'a Groups,
}

impl Edits<'_> {
    /// Says false if the user has no copy of it.
    pub async fn edit(&self, user: UserId, id: MessageId, parts: &[Part]) -> Result<bool> {
        // This comes before the lock, since the recipient may be on another server.
        let Some(seen) = copies::of(self.cluster, user, &[id]).await?.pop() else {
            return Ok(false);
        };
        let group = self.groups.exists(seen.peer).await?.then_some(seen.peer);
        let (recipient, theirs) = match group {
            // A restore can lose revisions that members on other servers have. None of those has outrun the seconds.
            Some(_) => (
                Recipient::default(),
                Timestamp::now()
                    .since(seen.sent_at)
                    .as_secs()
                    .min(i32::MAX as u64) as u32,
            ),
            None => (
                Recipient::read(self.cluster, seen.peer, user).await?,
                self.revision_elsewhere(&seen).await?,
            ),
        };
        let has_left = match group {
            Some(group) => {
                self.groups.check_backlog(group).await?;
                self.groups.role_of(group, user).await?.is_none()
            }
            None => false,
        };

        let mut transaction = UserTransaction::begin(self.home(user)).await?;
        let copy = lock_own(&mut transaction, user, id).await?;
        let Some(copy) = copy.filter(|copy| !copy.is_tombstone()) else {
            return Ok(false);
        };
        let content = from_json::<StoredContent>(&copy.content)?;
        let Some(edited) = content.edited(parts, Timestamp::now()) else {
            transaction.rollback().await?;
            return self.carry_one(user, id).await.map(|()| true);
        };
        let json = json::to_vec(&edited);
        json::parse::<Content>(&json)?.validate()?;

        let mut transaction = transaction.take_clock_of(user).await?;
        let sender = transaction.accounts().of(user).state;
        if let Some(refusal) = recipient
            .with_sender(sender)
            .refusal()
            .or(has_left.then_some(Refusal::NotMember))
        {
            transaction.rollback().await?;
            return Err(refusal.into());
        }
        let row = sql!("user_id = {user} AND id = {id}", user, id);
        transaction.write(sql!(
            "UPDATE chat_messages SET content = {json}, revision = GREATEST(revision, {theirs}) + 1
             WHERE {row}",
            json,
            theirs,
            row
        ));
        transaction.write(tombstones::queue_change(row));
        self.commit(transaction, &copy, group, Kind::Edit).await?;
        self.carry_one(user, id).await.map(|()| true)
    }

    /// The revision of the recipient's copy, if that is on another server. It is ahead once the sender's
    /// server has been restored, and would then drop an edit whose number it has had before.
    async fn revision_elsewhere(&self, sent: &MessageCopy) -> Result<u32> {
        let server_of = |user: UserId| self.cluster.server_of(user.shard());
        if server_of(sent.user) == server_of(sent.peer) {
            return Ok(0);
        }
        let theirs = copies::of(self.cluster, sent.peer, &[sent.id]).await?.pop();
        Ok(theirs
            .filter(|copy| !copy.is_unsent())
            .map_or(0, |copy| copy.revision))
    }

    /// Says false if the user has no copy of it, and has not queued it. An account in any state may take its words back.
    pub async fn unsend(&self, user: UserId, id: MessageId) -> Result<bool> {
        let mut transaction = UserTransaction::begin(self.home(user)).await?;
        match lock_own(&mut transaction, user, id).await? {
            None => return self.unsend_queued(transaction, user, id).await,
            Some(copy) if copy.is_unsent() => transaction.rollback().await?,
            Some(copy) => {
                let group = self.group_of(&copy).await?;
                let mut transaction = transaction.take_clock_of(user).await?;
                transaction.write(tombstones::unsend(user, &[id]));
                self.commit(transaction, &copy, group, Kind::Recall).await?;
            }
        }
        self.carry_one(user, id).await.map(|()| true)
    }

    /// Stores the message as unsent before the queue comes to it, so its recipient never hears of it.
    async fn unsend_queued(
        &self,
        mut transaction: UserTransaction,
        user: UserId,
        id: MessageId,
    ) -> Result<bool> {
        let Some(claim) = Claim::find(&mut transaction, user, id).await? else {
            return Ok(transaction.rollback().await.map(|()| false)?);
        };
        let group = self
            .groups
            .exists(claim.recipient)
            .await?
            .then_some(claim.recipient);
        let mut transaction = transaction.take_clock_of(user).await?;
        let is_erased = transaction.accounts().of(user).is_erased;
        // The queue stores copies under this clock, and may have got there first.
        let is_stored = transaction
            .optional::<u8>(copies::select_if_stored(user, id))
            .await?
            .is_some();
        if is_erased || is_stored {
            transaction.rollback().await?;
            return Ok(is_stored && Box::pin(self.unsend(user, id)).await?);
        }
        let copy = MessageCopy {
            user,
            id,
            peer: claim.recipient,
            sent_at: Timestamp::now(),
            fingerprint: claim.fingerprint,
            client_ref: None,
            content: [].into(),
            revision: 0,
        };
        transaction.write(copies::insert([&copy]));
        transaction.write(match group {
            // The queue asks the group, and not this copy, whether the message is known.
            Some(_) => tombstones::unsend(user, &[id]),
            None => tombstones::unsent(&[user], id, true),
        });
        self.commit(transaction, &copy, group, Kind::Recall).await?;
        self.carry_one(user, id).await.map(|()| true)
    }

    /// An unsend does not fail for want of a field of its hint.
    async fn group_of(&self, copy: &MessageCopy) -> Result<Option<UserId>> {
        let is_group = if copy.is_tombstone() {
            self.groups.exists(copy.peer).await.unwrap_or_default()
        } else {
            copy.kind()?.is_of_group()
        };
        Ok(is_group.then_some(copy.peer))
    }

    /// Carries over the changes that a crash has left behind.
    pub async fn sweep(&self) -> Result<()> {
        let mut outcome = Ok(());
        for (pool, shards) in self.cluster.by_server(Shard::inboxes(), |shard| *shard) {
            let old = sql!(
                "at < {before} AND {is_here}",
                before = Timestamp::now() - ABANDONED_AFTER,
                is_here = is_on_shards(sql!("user_id"), &shards),
            );
            outcome = outcome.and(self.carrier(&pool).carry(old).await);
        }
        Ok(outcome?)
    }

    /// Carries over all of a sender's changes, and fails unless everyone has them.
    pub async fn carry_all_of(&self, user: UserId) -> Result<()> {
        let carrier = Carrier {
            needed: ShardSet::ALL,
            ..self.carrier(self.home(user))
        };
        let changes = sql!("user_id = {user}", user);
        carrier.carry_unsends(changes.clone()).await?;
        Ok(carrier.carry(changes).await?)
    }

    async fn carry_one(&self, user: UserId, id: MessageId) -> Result<()> {
        let changes = sql!("user_id = {user} AND id = {id}", user, id);
        Ok(self.carrier(self.home(user)).carry(changes).await?)
    }

    async fn commit(
        &self,
        mut transaction: UserTransaction<UnderClock>,
        copy: &MessageCopy,
        group: Option<UserId>,
        row: Kind,
    ) -> Result<()> {
        let MessageCopy { user, id, peer, .. } = *copy;
        transaction.append([(user, Entry::new(row, id, peer, Timestamp::now()))])?;
        let kind = if row == Kind::Edit {
            NotificationKind::Edit
        } else {
            NotificationKind::Recall
        };
        let hint = Notification::new(kind, vec![user], id, user).in_group(group);
        transaction.send_hints(self.hints, [hint]);
        Ok(transaction.commit().await?)
    }

    fn carrier<'a>(&'a self, from: &'a Pool) -> Carrier<'a> {
        Carrier {
            cluster: self.cluster,
            hints: self.hints,
            groups: self.groups,
            from,
            needed: ShardSet::default(),
        }
    }

    fn home(&self, user: UserId) -> &Pool {
        self.cluster.shard(user.shard())
    }
}

/// Refuses a copy that the user did not send.
async fn lock_own(
    transaction: &mut UserTransaction,
    user: UserId,
    id: MessageId,
) -> Result<Option<MessageCopy>> {
    let lock = sql!(
        "SELECT {columns}, is_own FROM chat_messages WHERE user_id = {user} AND id = {id} FOR UPDATE",
        user,
        id,
        columns = MessageCopy::columns(),
    );
    let found: Option<(MessageCopy, Option<bool>)> = transaction.optional(lock).await?;
    let Some((copy, is_own)) = found else {
        return Ok(None);
    };
    let is_own = if copy.is_tombstone() {
        is_own == Some(true)
    } else {
        copy.kind()?.is_own()
    };
    if is_own {
        Ok(Some(copy))
    } else {
        Err(Error::NotSender)
    }
}
