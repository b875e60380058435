//! What becomes of each copy in a batch. Nothing here reads or writes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use fanfare_model::messaging::{Notification, Refusal};
use fanfare_model::{Fingerprint, Shard, Timestamp, UserId};
use fanfare_relations::Recipient;
use fanfare_shard::AccountStates;
use fanfare_shard::erased::CutOffs;
use fanfare_shard::log::{Entry, Kind};

use crate::copies::{Key, MessageCopy};
use crate::outbox::HalfDelivered;

/// Long enough for any caller's retries. A replay from further back wakes no phone again.
pub const HINTED_AGAIN_FOR: Duration = Duration::from_mins(15);

/// A request to store one copy.
#[derive(Clone)]
pub struct Write {
    pub copy: MessageCopy,
    pub side: Side,
    /// For one that has waited, in a queue or half delivered, and so may be older than an erasure.
    pub waiting_since: Option<Timestamp>,
    /// These go out with the commit that leaves the message in both inboxes.
    pub hints: Arc<[Notification]>,
}

#[derive(Clone, Copy)]
pub enum Side {
    /// With the recipient as they were a moment ago, since their shard may be on another server.
    Sender(Recipient),
    /// The sender's copy has committed, so the message has been accepted.
    Recipient {
        /// A new message would be refused by now, so a repeat of this one must not ring again.
        is_refused_now: bool,
    },
}

impl Write {
    /// The users whose rows it may write.
    pub fn users(&self) -> impl Iterator<Item = UserId> + use<> {
        let recipient = matches!(self.side, Side::Sender(_)).then_some(self.copy.peer);
        [self.copy.user].into_iter().chain(recipient)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// Another transaction holds the shard's clock, so nothing was done.
    ClockIsHeld,
    Refused(Refusal),
    /// Writing to someone accepts them, and that has to be stored first. Nothing was done.
    SenderMustAccept,
    /// The key was used for another message.
    KeyIsTaken,
    /// The sender has it, with the time that it was first accepted. The recipient may not have it yet.
    HalfDelivered {
        sent_at: Timestamp,
        is_refused_now: bool,
    },
    /// Nothing is left to do: both have it, or it has since been edited, deleted, unsent or erased.
    Done(Timestamp),
}

/// What was read under the clocks.
pub struct Known<'a> {
    /// The shards whose clocks are held.
    pub shards: Vec<Shard>,
    pub accounts: &'a AccountStates,
    pub copies: HashMap<Key, Earlier>,
    /// The keys of messages that are still in the queue.
    pub claims: HashMap<Key, Fingerprint>,
    /// Senders who have set a preference, each with a recipient whom they have yet to accept.
    pub unaccepted: HashSet<(UserId, UserId)>,
    pub cut_offs: CutOffs,
    pub now: Timestamp,
}

/// A copy that is stored already.
#[derive(Clone, Copy)]
pub struct Earlier {
    pub sent_at: Timestamp,
    pub fingerprint: Fingerprint,
    /// It is no longer as it was sent.
    pub is_altered: bool,
}

/// What is to be written.
#[derive(Default)]
pub struct Plan {
    /// Each also gets a row of that kind in the log.
    pub copies: Vec<(MessageCopy, Kind)>,
    pub tombstones: Vec<(UserId, Entry)>,
    pub half_delivered: Vec<HalfDelivered>,
    pub hints: Vec<Notification>,
    /// One for each write.
    pub outcomes: Vec<Outcome>,
}

pub fn decide(writes: &[Write], known: Known) -> Plan {
    let mut batch = Batch {
        known,
        plan: Plan::default(),
    };
    for write in writes {
        let outcome = match write.side {
            _ if !batch.known.shards.contains(&write.copy.user.shard()) => Outcome::ClockIsHeld,
            Side::Sender(recipient) => batch.send(write, recipient),
            Side::Recipient { .. } => batch.receive(write, &write.copy),
        };
        batch.plan.outcomes.push(outcome);
    }
    batch.plan
}

/// What one write adds is known to those after it.
struct Batch<'a> {
    known: Known<'a>,
    plan: Plan,
}

impl Batch<'_> {
    fn send(&mut self, write: &Write, mut recipient: Recipient) -> Outcome {
        let holds_both = self.known.shards.contains(&write.copy.peer.shard());
        if holds_both {
            recipient.state = self.known.accounts.of(write.copy.peer).state;
        }
        let sender = self.known.accounts.of(write.copy.user).state;
        let refusal = recipient.with_sender(sender).refusal();
        // A repeat gets its first result, whatever has changed since.
        if let Some(&earlier) = self.known.copies.get(&write.copy.key()) {
            return self.send_again(write, earlier, refusal.is_some());
        }
        if self.predates_erasure(write, write.copy.user) {
            return self.add_tombstone(&write.copy, Kind::Sent);
        }
        if let Some(refusal) = refusal {
            return Outcome::Refused(refusal);
        }
        // It is dated under the clock, so that it comes after any of its sender's that overtook it.
        let copy = &MessageCopy {
            sent_at: write.copy.sent_at.max(self.known.now),
            ..write.copy.clone()
        };
        if self
            .known
            .claims
            .get(&copy.key())
            .is_some_and(|&claimed| claimed != copy.fingerprint)
        {
            return Outcome::KeyIsTaken;
        }
        if self.known.unaccepted.contains(&(copy.user, copy.peer)) {
            return Outcome::SenderMustAccept;
        }

        self.add_copy(copy.clone(), Kind::Sent);
        match copy.received() {
            None => self.hint(write),
            Some(received) if holds_both => _ = self.receive(write, &received),
            Some(_) => {
                self.plan.half_delivered.push(HalfDelivered::of(copy));
                return Outcome::HalfDelivered {
                    sent_at: copy.sent_at,
                    is_refused_now: false,
                };
            }
        }
        Outcome::Done(copy.sent_at)
    }

    fn send_again(&mut self, write: &Write, earlier: Earlier, is_refused_now: bool) -> Outcome {
        let copy = &write.copy;
        if !earlier.fingerprint.is_repeated_by(copy.fingerprint) {
            Outcome::KeyIsTaken
        } else if earlier.is_altered || copy.user == copy.peer {
            self.hint_again(write, earlier, is_refused_now)
        } else {
            Outcome::HalfDelivered {
                sent_at: earlier.sent_at,
                is_refused_now,
            }
        }
    }

    /// The message was accepted before the account could close, so only an erasure keeps it out.
    fn receive(&mut self, write: &Write, copy: &MessageCopy) -> Outcome {
        if let Some(&earlier) = self.known.copies.get(&copy.key()) {
            let is_refused_now = matches!(
                write.side,
                Side::Recipient {
                    is_refused_now: true
                }
            );
            return self.hint_again(write, earlier, is_refused_now);
        }
        if self.predates_erasure(write, copy.user) || self.known.accounts.of(copy.user).is_erased {
            return self.add_tombstone(copy, Kind::Received);
        }
        self.add_copy(copy.clone(), Kind::Received);
        self.hint(write);
        Outcome::Done(copy.sent_at)
    }

    fn predates_erasure(&self, write: &Write, user: UserId) -> bool {
        write
            .waiting_since
            .is_some_and(|since| self.known.cut_offs.cover(user, since))
    }

    fn add_copy(&mut self, copy: MessageCopy, kind: Kind) {
        let MessageCopy {
            sent_at,
            fingerprint,
            ..
        } = copy;
        self.known.copies.insert(
            copy.key(),
            Earlier {
                sent_at,
                fingerprint,
                is_altered: false,
            },
        );
        self.plan.copies.push((copy, kind));
    }

    /// It is dated no later than the cut-off, so that it goes with the erasure's other tombstones.
    fn add_tombstone(&mut self, copy: &MessageCopy, kind: Kind) -> Outcome {
        let cut_off = self.known.cut_offs.of(copy.user);
        let at = cut_off.map_or(copy.sent_at, |cut_off| cut_off.min(copy.sent_at));
        let tombstone = Earlier {
            sent_at: at,
            fingerprint: Fingerprint::REMOVED,
            is_altered: true,
        };
        self.known.copies.insert(copy.key(), tombstone);
        self.plan.tombstones.push((
            copy.user,
            Entry {
                at,
                ..copy.entry(kind)
            },
        ));
        Outcome::Done(copy.sent_at)
    }

    fn hint(&mut self, write: &Write) {
        self.plan.hints.extend_from_slice(&write.hints);
    }

    /// The first attempt may have died between its commit and its hints.
    fn hint_again(&mut self, write: &Write, earlier: Earlier, is_refused_now: bool) -> Outcome {
        let is_recent = self.known.now.since(earlier.sent_at) < HINTED_AGAIN_FOR;
        if is_recent && !earlier.is_altered && !is_refused_now {
            self.hint(write);
        }
        Outcome::Done(earlier.sent_at)
    }
}
