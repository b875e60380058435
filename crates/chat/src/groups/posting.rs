//! Accepting messages, their changes and reactions into groups, many to a commit.

use std::collections::HashMap;
use std::sync::Arc;

use fanfare_db::Transaction;
use fanfare_model::messaging::{Emoji, Notification, NotificationKind, Refusal};
use fanfare_model::{Fingerprint, IdempotencyKey, MessageId, Shard, Timestamp, UserId};
use fanfare_shard::UserTransaction;
use itertools::Itertools;

use super::locked::LockedGroup;
use super::records::{self, Record};
use crate::commits::{Commit, SharesCommit};
use crate::copies::{self, Key, MessageCopy};
use crate::fan_out::{Event, What};
use crate::{Error, Result};

#[derive(Clone)]
pub struct Post {
    pub group: UserId,
    pub action: Arc<Action>,
}

pub enum Action {
    Send {
        /// The sender's.
        copy: MessageCopy,
        hint: Box<Notification>,
        /// Why the sender may not send, unless this is a repeat.
        refusal: Option<Refusal>,
    },
    /// The members' copies are to follow what the sender's has become.
    Follow(MessageCopy),
    React(NewReaction),
}

pub struct NewReaction {
    pub reactor: UserId,
    pub id: MessageId,
    pub author: UserId,
    pub sent_at: Timestamp,
    /// `None` takes it back.
    pub emoji: Option<Emoji>,
    /// An erasure takes reactions back in any group, whether or not the user is still in it.
    pub is_erasure: bool,
}

#[derive(Clone, Copy)]
pub struct Posted {
    /// The time of its event. For a repeated send, that is when it was first accepted.
    pub at: Timestamp,
    /// It repeats a message that has been unsent, whose fingerprint only its sender still has.
    pub was_unsent: bool,
}

impl NewReaction {
    pub fn hint(&self) -> Notification {
        let kind = if self.emoji.is_some() {
            NotificationKind::Reaction
        } else {
            NotificationKind::Edit
        };
        Notification::new(kind, Vec::new(), self.id, self.reactor)
    }
}

impl Post {
    fn key(&self) -> Key {
        match &*self.action {
            Action::Send { copy, .. } | Action::Follow(copy) => (self.group, copy.id),
            Action::React(reaction) => (self.group, reaction.id),
        }
    }
}

impl SharesCommit for Post {
    type Outcome = Result<Posted>;
    const FULL: usize = 256;

    fn shard(&self) -> Shard {
        self.group.shard()
    }

    fn needs_log_of(&self, _: Shard) -> bool {
        false
    }

    fn weight(&self) -> usize {
        match &*self.action {
            Action::Send { copy, .. } | Action::Follow(copy) => copies::weight(&copy.content),
            Action::React(_) => 1,
        }
    }

    async fn commit(
        posts: &[Self],
        commit: Commit<'_>,
    ) -> fanfare_db::Result<Vec<Option<Result<Posted>>>> {
        let waits = commit.waits_for.is_some();
        let ids = posts.iter().map(|post| post.group).unique().collect_vec();
        let mut transaction = UserTransaction::begin(commit.pool).await?;
        let mut groups = LockedGroup::each(&mut transaction, &ids, waits).await?;
        let keys = posts.iter().map(Self::key).collect_vec();
        let mut batch = Batch {
            records: records::find(&mut transaction, &keys).await?,
            changed: Vec::new(),
        };

        let mut outcomes = Vec::new();
        for post in posts {
            outcomes.push(match (groups.get_mut(&post.group), &*post.action) {
                (None, _) => waits.then_some(Err(Error::NoSuchGroup)),
                (
                    Some(group),
                    Action::Send {
                        copy,
                        hint,
                        refusal,
                    },
                ) => Some(batch.send(group, copy, hint, *refusal)),
                (Some(group), Action::Follow(copy)) => {
                    let holders = batch
                        .holders(&mut transaction, group, copy.id, copy.sent_at)
                        .await?;
                    Some(Ok(batch.follow(group, copy, holders)))
                }
                (Some(group), Action::React(reaction)) => {
                    let holders = batch
                        .holders(&mut transaction, group, reaction.id, reaction.sent_at)
                        .await?;
                    Some(react(group, reaction, holders))
                }
            });
        }
        transaction.write(records::save(batch.changed));
        transaction.write(LockedGroup::save(
            groups.values().filter(|group| !group.events.is_empty()),
        ));
        transaction.commit().await.map(|()| outcomes)
    }
}

/// What one post adds is known to those after it.
struct Batch {
    records: HashMap<Key, Record>,
    changed: Vec<(Key, Record)>,
}

/// Who has a copy of a message, and when it was sent.
type Holders = (Vec<UserId>, Timestamp);

impl Batch {
    fn send(
        &mut self,
        group: &mut LockedGroup,
        copy: &MessageCopy,
        hint: &Notification,
        refusal: Option<Refusal>,
    ) -> Result<Posted> {
        let MessageCopy {
            user: author,
            id,
            fingerprint,
            ..
        } = *copy;
        // A repeat gets its first result, and does not reach those who have joined since.
        match self.records.get(&(group.id, id)) {
            Some(first) if first.fingerprint.is_repeated_by(fingerprint) => {
                return Ok(Posted {
                    at: first.sent_at,
                    was_unsent: first.fingerprint == Fingerprint::REMOVED,
                });
            }
            Some(_) => return Err(IdempotencyKey::conflict().into()),
            None => {}
        }
        if let Some(refusal) =
            refusal.or(group.member(author).is_none().then_some(Refusal::NotMember))
        {
            return Err(refusal.into());
        }
        if group.is_behind() {
            return Err(Error::GroupBehind);
        }
        let sent_at = group.tick();
        self.keep(
            (group.id, id),
            Record {
                sent_at,
                members_at: sent_at,
                fingerprint,
            },
        );
        let event = Event {
            recipients: group.users(),
            peer: group.id,
            id,
            author,
            sent_at,
            what: What::Message {
                client_ref: copy.client_ref.clone(),
                fingerprint,
            },
            hint: hint.clone(),
            content: copy.content.clone(),
        };
        Ok(add(group, sent_at, event))
    }

    fn follow(
        &mut self,
        group: &mut LockedGroup,
        copy: &MessageCopy,
        (recipients, sent_at): Holders,
    ) -> Posted {
        let MessageCopy {
            user: author,
            id,
            revision,
            ..
        } = *copy;
        let (what, kind) = if copy.is_unsent() {
            // With no record yet, this one keeps out the message, which is still in the queue.
            self.keep(
                (group.id, id),
                Record {
                    sent_at,
                    members_at: sent_at,
                    fingerprint: Fingerprint::REMOVED,
                },
            );
            (What::Unsend, NotificationKind::Recall)
        } else {
            (What::Edit { revision }, NotificationKind::Edit)
        };
        let hint = Notification::new(kind, Vec::new(), id, author);
        let event = Event {
            recipients,
            peer: group.id,
            id,
            author,
            sent_at,
            what,
            hint,
            content: copy.content.clone(),
        };
        let at = group.tick();
        add(group, at, event)
    }

    /// `sent_at` serves if retention or a restore has taken the record.
    async fn holders(
        &self,
        transaction: &mut Transaction,
        group: &LockedGroup,
        id: MessageId,
        sent_at: Timestamp,
    ) -> fanfare_db::Result<Holders> {
        let record = self.records.get(&(group.id, id));
        let (members_at, sent_at) = record.map_or((sent_at, sent_at), |record| {
            (record.members_at, record.sent_at)
        });
        Ok((
            records::members_at(transaction, group, members_at).await?,
            sent_at,
        ))
    }

    fn keep(&mut self, key: Key, record: Record) {
        let kept = self.records.entry(key).or_insert(record);
        kept.fingerprint = record.fingerprint;
        self.changed.push((key, *kept));
    }
}

fn react(
    group: &mut LockedGroup,
    reaction: &NewReaction,
    (recipients, sent_at): Holders,
) -> Result<Posted> {
    let NewReaction {
        reactor,
        id,
        author,
        is_erasure,
        ..
    } = *reaction;
    if !is_erasure && group.member(reactor).is_none() {
        return Err(Refusal::NotMember.into());
    }
    if !is_erasure && group.is_behind() {
        return Err(Error::GroupBehind);
    }
    let version = group.tick();
    let what = What::Reaction {
        reactor,
        emoji: reaction.emoji.clone(),
        version,
    };
    let event = Event {
        recipients,
        peer: group.id,
        id,
        author,
        sent_at,
        what,
        hint: reaction.hint(),
        content: [].into(),
    };
    Ok(add(group, version, event))
}

fn add(group: &mut LockedGroup, at: Timestamp, mut event: Event) -> Posted {
    event.hint.group_id = Some(group.id);
    group.events.push((at, event));
    Posted {
        at,
        was_unsent: false,
    }
}
