//! Reacting to a message, and taking that back.

use std::time::Duration;

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, Pool, from_json, retry_races, sql};
use fanfare_model::messaging::{Emoji, Notification, NotificationKind, Refusal, StoredContent};
use fanfare_model::{Invalid, MessageId, Timestamp, UserId};
use fanfare_relations::Recipient;
use fanfare_shard::conversation::Conversation;
use fanfare_shard::log::{Entry, Kind};
use fanfare_shard::{Account, Hints, UserTransaction};
use futures::future::try_join_all;
use itertools::Itertools;

use crate::Result;
use crate::copies::{self, MessageCopy};
use crate::fan_out::{Event, ShardSet, What, outbox};
use crate::groups::{Groups, NewReaction};
use crate::reactions::{self, Reaction};

const TAKEN_BACK_AT_ONCE: usize = 100;

pub struct Reacting<'a> {
    pub cluster: &'a Cluster,
    pub hints: &'a Hints,
    pub groups: &'a Groups,
}

impl Reacting<'_> {
    /// `None` takes the user's reaction back. Says false if they have no copy of the message.
    pub async fn react(&self, user: UserId, id: MessageId, emoji: Option<Emoji>) -> Result<bool> {
        let copy = copies::of(self.cluster, user, &[id]).await?.pop();
        let Some(copy) = copy.filter(|copy| !copy.is_tombstone()) else {
            return Ok(false);
        };
        let author = from_json::<StoredContent>(&copy.content)?
            .sender()
            .unwrap_or(copy.peer);
        let reaction = NewReaction {
            reactor: user,
            id,
            author,
            sent_at: copy.sent_at,
            emoji,
            is_erasure: false,
        };
        match copy.kind()? {
            Kind::GroupChange => Err(Invalid::new("a change of a group takes no reactions").into()),
            kind if kind.is_of_group() => self.in_group(copy.peer, reaction).await.map(|()| true),
            _ => self.in_pair(&copy, reaction).await,
        }
    }

    async fn in_group(&self, group: UserId, reaction: NewReaction) -> Result<()> {
        let user = reaction.reactor;
        Recipient::default()
            .with_sender(Account::of(self.home(user), user).await?.state)
            .check()?;
        // An earlier one may still be on its way to the user's own copy.
        let own_shard = ShardSet::of(user.shard());
        self.groups.pass_on_all(group, own_shard).await?;
        let own = reactions::find(self.home(user), vec![((user, reaction.id), user)])
            .await?
            .pop();
        if own.and_then(|own| own.emoji) == reaction.emoji {
            return self.groups.check_member(group, user).await;
        }
        self.groups.react(group, vec![reaction], own_shard).await
    }

    /// The reactor's own copy has it first, in one commit with an event for the other's.
    async fn in_pair(&self, copy: &MessageCopy, reaction: NewReaction) -> Result<bool> {
        let MessageCopy { user, id, peer, .. } = *copy;
        let recipient = Recipient::read(self.cluster, peer, user).await?;
        if recipient.has_request && reaction.emoji.is_some() {
            let request = Conversation::one(self.home(peer), peer, user).await?;
            if request.request_places.are_taken() {
                return Err(Refusal::AwaitingAcceptance.into());
            }
        }
        let store = || async {
            let mut transaction = UserTransaction::begin(self.home(user)).await?;
            let lock = sql!(
                "SELECT 1 FROM chat_messages WHERE user_id = {user} AND id = {id} AND content <> '' FOR UPDATE",
                user,
                id,
            );
            if transaction.optional::<u8>(lock).await?.is_none() {
                return transaction.rollback().await.map(|()| Ok(false));
            }
            let earlier = reactions::find(&mut transaction, vec![((user, id), user)])
                .await?
                .pop();
            let mut transaction = transaction.take_clock_of(user).await?;
            let allowed = recipient
                .with_sender(transaction.accounts().of(user).state)
                .check();
            let is_unchanged =
                earlier.as_ref().and_then(|own| own.emoji.as_ref()) == reaction.emoji.as_ref();
            if allowed.is_err() || is_unchanged {
                return transaction
                    .rollback()
                    .await
                    .map(|()| allowed.map(|()| true));
            }
            let now = Timestamp::now();
            let version = version_after(earlier.map(|own| own.version));
            let own = Reaction {
                copy: copy.key(),
                reactor: user,
                emoji: reaction.emoji.clone(),
                version,
            };
            let mut event = for_peer(&reaction, peer, version);
            if recipient.mutes_sender || recipient.has_request {
                event.hint.kind = NotificationKind::Edit;
            }
            transaction.write(reactions::save([&own]));
            transaction.write(outbox::insert([((user, now), &event)]));
            transaction.append([(user, Entry::new(Kind::Edit, id, peer, now))])?;
            transaction.send_hints(
                self.hints,
                [Notification::new(
                    NotificationKind::Edit,
                    vec![user],
                    id,
                    user,
                )],
            );
            transaction.commit().await.map(|()| Ok(true))
        };
        let is_stored = retry_races(store).await??;
        self.groups
            .pass_on_all(user, ShardSet::of(peer.shard()))
            .await?;
        Ok(is_stored)
    }

    /// For an erasure: takes the user's next reactions back from everyone. Returns where to go on from.
    pub async fn take_back(
        &self,
        user: UserId,
        after: Option<MessageId>,
    ) -> Result<Option<MessageId>> {
        let next = sql!(
            "SELECT id, peer_id, sent_at, version FROM reactions FORCE INDEX (PRIMARY)
             JOIN chat_messages USING (user_id, id)
             WHERE user_id = {user} {after} AND reactor_id = {user} AND reaction IS NULL
             ORDER BY id LIMIT {TAKEN_BACK_AT_ONCE}",
            user,
            TAKEN_BACK_AT_ONCE,
            after = list(after).if_any(|id| sql!("AND id > {id}", id)),
        );
        let rows: Vec<(MessageId, UserId, Timestamp, Timestamp)> =
            self.home(user).all(next).await?;
        let last = rows.get(TAKEN_BACK_AT_ONCE - 1).map(|&(id, ..)| id);
        // While a shard is in trouble, trying again must not add more and more to the outbox.
        self.groups.pass_on_all(user, ShardSet::ALL).await?;
        let mut in_groups = Vec::new();
        let mut in_pairs = Vec::new();
        let start = Timestamp::now();
        for (step, (id, peer, sent_at, version)) in (0..).zip(rows) {
            let reaction = NewReaction {
                reactor: user,
                id,
                author: peer,
                sent_at,
                emoji: None,
                is_erasure: true,
            };
            if self.groups.exists(peer).await? {
                in_groups.push((peer, reaction));
            } else {
                let event = for_peer(&reaction, peer, version_after(Some(version)));
                in_pairs.push(((user, start + Duration::from_micros(step)), event));
            }
        }
        self.home(user)
            .execute(outbox::insert(
                in_pairs.iter().map(|(place, event)| (*place, event)),
            ))
            .await?;
        self.groups.pass_on_all(user, ShardSet::ALL).await?;
        let by_group = in_groups.into_iter().into_group_map().into_iter();
        try_join_all(by_group.map(async |(group, reactions)| {
            self.groups.pass_on_all(group, ShardSet::ALL).await?;
            self.groups.react(group, reactions, ShardSet::ALL).await
        }))
        .await?;
        Ok(last)
    }

    fn home(&self, user: UserId) -> &Pool {
        self.cluster.shard(user.shard())
    }
}

fn version_after(earlier: Option<Timestamp>) -> Timestamp {
    let now = Timestamp::now();
    earlier.map_or(now, |earlier| now.max(earlier + Duration::from_micros(1)))
}

fn for_peer(reaction: &NewReaction, peer: UserId, version: Timestamp) -> Event {
    let NewReaction {
        reactor,
        id,
        author,
        sent_at,
        ..
    } = *reaction;
    Event {
        recipients: Vec::from_iter((peer != reactor).then_some(peer)),
        peer: reactor,
        id,
        author,
        sent_at,
        what: What::Reaction {
            reactor,
            emoji: reaction.emoji.clone(),
            version,
        },
        hint: reaction.hint(),
        content: [].into(),
    }
}
