//! Sending to a group: the group accepts it, and then its outbox is passed on.

use std::sync::Arc;

use fanfare_db::from_json;
use fanfare_model::messaging::{NewMessage, Parties, Refusal};
use fanfare_model::{IdempotencyKey, Timestamp, UserId};
use fanfare_shard::erased::CutOffs;
use futures::future::try_join_all;
use itertools::Itertools;
use metrics::counter;

use super::handle::Groups;
use super::posting::{Action, NewReaction, Post, Posted};
use crate::copies::{self, MessageCopy};
use crate::fan_out::ShardSet;
use crate::{Error, Result};

/// So that one caller cannot fill the queue of a server.
const POSTS_AT_ONCE: usize = 100;

impl Groups {
    /// Returns once the sender has their own copy, with the time that it was first accepted.
    pub(crate) async fn send(
        &self,
        message: &NewMessage,
        queued_at: Option<Timestamp>,
    ) -> Result<Timestamp> {
        let (user, group) = (message.content.sender_id, message.recipient);
        let (sender, is_key_taken) = tokio::try_join!(
            self.recipients.read(user, group),
            self.recipients.is_key_taken(message)
        )?;
        if is_key_taken {
            return Err(IdempotencyKey::conflict().into());
        }
        if let Some(queued_at) = queued_at
            && CutOffs::read(self.home(user), [user])
                .await?
                .cover(user, queued_at)
        {
            return Ok(queued_at);
        }
        let mut message = message.clone();
        message.content.group = true;
        let copy = MessageCopy::of(&message, Timestamp::now());
        let hint = self
            .previews
            .hint(&from_json(&copy.content)?, copy.id, user)
            .into();
        let refusal = Parties::with_sender(sender.state).refusal();
        let posted = match self
            .post(
                group,
                Action::Send {
                    copy,
                    hint,
                    refusal,
                },
            )
            .await
        {
            Err(Error::NoSuchGroup) => Err(Refusal::NotMember.into()),
            outcome => outcome,
        }?;
        if posted.was_unsent
            && let Some(own) = copies::of(&self.cluster, user, &[message.id]).await?.pop()
            && !own.fingerprint.is_repeated_by(message.fingerprint)
        {
            return Err(IdempotencyKey::conflict().into());
        }
        counter!("fanfare_group_sends_total").increment(1);
        if sender.has_request {
            self.requests.accept(user, group).await?;
        }
        self.relay
            .pass_on((group, posted.at), ShardSet::of(user.shard()))
            .await?;
        Ok(posted.at)
    }

    /// Has the members' copies follow these senders'. It fails unless those on the `needed` shards have.
    pub(crate) async fn follow(
        &self,
        group: UserId,
        copies: Vec<MessageCopy>,
        needed: ShardSet,
    ) -> fanfare_db::Result<()> {
        if !needed.is_empty() {
            // While a shard is in trouble, trying again must not add more and more to the outbox.
            self.pass_on_all(group, needed).await?;
        }
        match self
            .post_all(
                group,
                copies.into_iter().map(Action::Follow).collect(),
                needed,
            )
            .await
        {
            Err(Error::Db(error)) => Err(error),
            _ => Ok(()),
        }
    }

    pub(crate) async fn react(
        &self,
        group: UserId,
        reactions: Vec<NewReaction>,
        needed: ShardSet,
    ) -> Result<()> {
        self.post_all(
            group,
            reactions.into_iter().map(Action::React).collect(),
            needed,
        )
        .await
    }

    async fn post_all(
        &self,
        group: UserId,
        mut actions: Vec<Action>,
        needed: ShardSet,
    ) -> Result<()> {
        while !actions.is_empty() {
            let some = actions.drain(..POSTS_AT_ONCE.min(actions.len()));
            let posted =
                try_join_all(some.map(|action| self.post(group, action)).collect_vec()).await?;
            if let Some(last) = posted.iter().map(|posted| posted.at).max() {
                self.relay.pass_on((group, last), needed).await?;
            }
        }
        Ok(())
    }

    async fn post(&self, group: UserId, action: Action) -> Result<Posted> {
        self.posts
            .submit(Post {
                group,
                action: Arc::new(action),
            })
            .await?
    }
}
