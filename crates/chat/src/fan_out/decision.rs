//! What each event does to each recipient's copy. Nothing here reads or writes.

use std::collections::{HashMap, HashSet};

use fanfare_model::messaging::{Notification, NotificationKind};
use fanfare_model::{Timestamp, UserId};
use fanfare_shard::AccountStates;
use fanfare_shard::erased::CutOffs;
use fanfare_shard::log::{Entry, Kind};
use itertools::Itertools;

use super::event::{Event, What};
use crate::copies::{Key, Stored, UNSENT};
use crate::reactions::Reaction;

/// What was read under the clocks.
pub struct Known<'a> {
    pub accounts: &'a AccountStates,
    pub cut_offs: CutOffs,
    pub copies: HashMap<Key, Stored>,
    /// The version of each reactor's reaction on a copy.
    pub reactions: HashMap<(Key, UserId), Timestamp>,
    /// Pairs of a user and a group.
    pub muted: HashSet<(UserId, UserId)>,
    pub requests: HashSet<(UserId, UserId)>,
    pub now: Timestamp,
}

/// What is to be written. A tombstone is final, so the order between these lists does not matter.
#[derive(Default)]
pub struct Plan<'a> {
    /// Each event with the users whose copy it makes or changes.
    pub applied: Vec<(&'a Event, Vec<UserId>)>,
    pub reactions: Vec<Reaction>,
    pub tombstones: Vec<(UserId, Entry)>,
    pub rows: Vec<(UserId, Entry)>,
    pub hints: Vec<Notification>,
}

/// Each event comes with some of its recipients, and a source's events come in order.
pub fn decide<'a>(events: Vec<(&'a Event, Vec<UserId>)>, known: Known) -> Plan<'a> {
    let mut batch = Batch {
        known,
        plan: Plan::default(),
    };
    for (event, mut users) in events {
        users.retain(|&user| batch.apply(event, user));
        let by_kind = users
            .iter()
            .copied()
            .into_group_map_by(|&user| batch.hint_for(event, user));
        for (kind, user_ids) in by_kind {
            let hint = Notification {
                user_ids,
                ..event.hint.clone()
            };
            batch.plan.hints.push(if kind == hint.kind {
                hint
            } else {
                hint.silenced(kind)
            });
        }
        batch.plan.applied.push((event, users));
    }
    batch.drop_hints_of_the_unsent();
    batch.plan
}

/// What one event does is known to those after it.
struct Batch<'a, 'b> {
    known: Known<'b>,
    plan: Plan<'a>,
}

impl Batch<'_, '_> {
    /// A shard that was behind can get a message together with its unsend, and no phone is to show it then.
    fn drop_hints_of_the_unsent(&mut self) {
        let unsent = self
            .plan
            .rows
            .iter()
            .filter(|(_, row)| row.kind == Kind::Recall);
        let unsent = HashSet::<Key>::from_iter(unsent.map(|(user, row)| (*user, row.id)));
        self.plan.hints.retain_mut(|hint| {
            if let Some(id) = hint
                .message_id
                .filter(|_| hint.kind != NotificationKind::Recall)
            {
                hint.user_ids.retain(|&user| !unsent.contains(&(user, id)));
            }
            !hint.user_ids.is_empty()
        });
    }

    /// Says whether the user's devices have something new.
    fn apply(&mut self, event: &Event, user: UserId) -> bool {
        let stored = self.known.copies.get(&(user, event.id)).copied();
        let row = match event.what {
            What::Message { .. } if stored.is_some() => None,
            What::Message { .. } => self.add(event, user),
            What::Edit { revision } => self.revise(event, user, stored, revision, Kind::Edit),
            What::Unsend => self.revise(event, user, stored, UNSENT, Kind::Recall),
            What::Reaction {
                reactor,
                ref emoji,
                version,
            } => {
                let reaction = Reaction {
                    copy: (user, event.id),
                    reactor,
                    emoji: emoji.clone(),
                    version,
                };
                self.react(event, stored, reaction)
            }
        };
        self.plan.rows.extend(row.map(|entry| (user, entry)));
        row.is_some()
    }

    fn add(&mut self, event: &Event, user: UserId) -> Option<Entry> {
        let kind = Kind::of_copy(user, event.author, event.peer, event.is_of_group());
        let entry = Entry::new(kind, event.id, event.peer, event.sent_at);
        let is_tombstone = self.is_erased(event, user);
        let account = self.known.accounts.of(user);
        let was_closed = account.is_closed() && account.since <= Some(event.sent_at);
        if !kind.is_own() && (is_tombstone || was_closed) {
            return None;
        }
        self.known.copies.insert(
            (user, event.id),
            Stored {
                revision: 0,
                is_tombstone,
            },
        );
        if is_tombstone {
            // The erasure finds by this what to unsend, and removes it with its other tombstones.
            let at = self
                .known
                .cut_offs
                .of(user)
                .map_or(entry.at, |cut_off| cut_off.min(entry.at));
            self.plan.tombstones.push((user, Entry { at, ..entry }));
        }
        (!is_tombstone).then_some(entry)
    }

    /// A message comes before its changes, so a user who has no copy is not to have one.
    fn revise(
        &mut self,
        event: &Event,
        user: UserId,
        stored: Option<Stored>,
        revision: u32,
        kind: Kind,
    ) -> Option<Entry> {
        stored.filter(|stored| !stored.is_tombstone && stored.revision < revision)?;
        let is_tombstone = revision == UNSENT;
        self.known.copies.insert(
            (user, event.id),
            Stored {
                revision,
                is_tombstone,
            },
        );
        Some(Entry::new(kind, event.id, event.peer, self.known.now))
    }

    fn react(
        &mut self,
        event: &Event,
        stored: Option<Stored>,
        mut reaction: Reaction,
    ) -> Option<Entry> {
        let (user, key) = (reaction.copy.0, (reaction.copy, reaction.reactor));
        let is_erased = self.is_erased(event, user);
        let is_shown = stored.is_some_and(|stored| !stored.is_tombstone) && !is_erased;
        let is_kept = match stored {
            // An erasure finds by the reactor's own row what to take back.
            Some(_) => is_shown || user == reaction.reactor,
            // Between two users, an author's reaction can overtake their message.
            None => !event.is_of_group() && reaction.reactor == event.author && !is_erased,
        };
        let earlier = self.known.reactions.get(&key).copied();
        if !is_kept || earlier >= Some(reaction.version) {
            return None;
        }
        let is_news = is_shown && (reaction.emoji.is_some() || earlier.is_some());
        reaction.emoji.take_if(|_| is_erased);
        self.known.reactions.insert(key, reaction.version);
        self.plan.reactions.push(reaction);
        is_news.then(|| Entry::new(Kind::Edit, event.id, event.peer, self.known.now))
    }

    fn is_erased(&self, event: &Event, user: UserId) -> bool {
        self.known.accounts.of(user).is_erased || self.known.cut_offs.cover(user, event.sent_at)
    }

    fn hint_for(&self, event: &Event, user: UserId) -> NotificationKind {
        use NotificationKind::{Edit, GroupChange, Message, Muted, Reaction, Request, Sent};
        let is_muted = self.known.muted.contains(&(user, event.peer));
        let is_request = self.known.requests.contains(&(user, event.peer));
        match event.hint.kind {
            Message if user == event.author => Sent,
            Message if is_muted => Muted,
            Message | GroupChange if is_request && !is_muted => Request,
            Reaction if user != event.author || user == event.hint.sender_id || is_muted => Edit,
            kind => kind,
        }
    }
}

#[cfg(test)]
mod tests {
    use fanfare_model::{Fingerprint, MessageId};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const MEMBER: UserId = UserId(1);

    fn event(number: usize, (message, what): (u8, u8)) -> Event {
        let (id, at) = (
            MessageId::derived_from(&message),
            Timestamp::from_micros(number as i64),
        );
        let (author, group) = (UserId(2), UserId(3));
        let what = match what {
            0 | 1 => What::Message {
                client_ref: None,
                fingerprint: Fingerprint::REMOVED,
            },
            2 => What::Edit {
                revision: number as u32 + 1,
            },
            3 => What::Unsend,
            _ => What::Reaction {
                reactor: author,
                emoji: "x".to_owned().try_into().ok(),
                version: at,
            },
        };
        let hint = Notification::new(NotificationKind::Message, Vec::new(), id, author)
            .in_group(Some(group));
        Event {
            recipients: vec![MEMBER],
            peer: group,
            id,
            author,
            sent_at: at,
            what,
            hint,
            content: [].into(),
        }
    }

    fn rows(events: &[Event], order: impl Iterator<Item = usize>) -> Vec<(UserId, Entry)> {
        let known = Known {
            accounts: &AccountStates::default(),
            cut_offs: CutOffs::default(),
            copies: HashMap::new(),
            reactions: HashMap::new(),
            muted: HashSet::new(),
            requests: HashSet::new(),
            now: Timestamp::from_micros(0),
        };
        decide(
            order.map(|index| (&events[index], vec![MEMBER])).collect(),
            known,
        )
        .rows
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn passing_events_on_again_changes_nothing(
            changes in prop::collection::vec((0..3_u8, 0..5_u8), 1..20),
            interrupted_after in 0..23_usize,
        ) {
            let all = (0..3).map(|message| (message, 0)).chain(changes);
            let events = all.enumerate().map(|(number, kind)| event(number, kind)).collect_vec();
            let whole = || 0..events.len();
            let again = whole().take(interrupted_after).chain(whole()).chain(whole());
            prop_assert_eq!(rows(&events, again), rows(&events, whole()));
        }
    }
}
