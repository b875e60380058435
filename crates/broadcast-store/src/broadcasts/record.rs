//! A broadcast's record, and the rules for changing it.

use std::collections::HashSet;

use fanfare_model::journal::Stop;
use fanfare_model::messaging::NotificationKind;
use fanfare_model::messaging::{
    Action, BroadcastPatch, Cap, Content, Delivery, Facts, Failure, NewBroadcast, Notification,
    Phase, Priority, Progress, Rate, Source, State, Stats, WrongState,
};
use fanfare_model::{BroadcastId, Fingerprint, Invalid, Name, Timestamp, UserId};
use uuid::Uuid;

use crate::Result;
use crate::ledger::Tally;

#[derive(Debug, Clone, PartialEq)]
pub struct Broadcast {
    pub id: BroadcastId,
    pub sender: UserId,
    pub key: Option<String>,
    pub fingerprint: Fingerprint,
    pub biz_code: Option<String>,
    pub delivery: Delivery,
    pub category: Option<Name>,
    /// The category's, as it was when this was read.
    pub cap: Option<Cap>,
    /// For its push hints, once [`crate::previews`] has added it.
    pub preview: Option<String>,
    /// Until when it asks for a prominent notification.
    pub strong_until: Option<Timestamp>,
    pub created_at: Timestamp,

    pub state: State,
    /// What a later release has stored, where `state` is `Unknown`.
    pub unknown_state: Option<String>,
    pub version: u32,
    /// How many PATCH requests it has taken.
    pub patches: u32,
    pub priority: Priority,
    pub rate: Option<Rate>,
    pub send_at: Option<Timestamp>,
    pub expires_at: Option<Timestamp>,
    /// When it began sending, or went live.
    pub started_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    /// The frozen audience.
    pub set: Option<Uuid>,
    /// While a send on read is being edited or recalled: the members who came, frozen for its packets.
    pub arrivals_set: Option<Uuid>,
    pub targeted: Option<u64>,
    /// Final once `settled`. Until then the ledgers are ahead of it.
    pub tally: Tally,
    /// `None` where reads are not kept. Until it is cleaned up, the shards are ahead of it.
    pub stats: Option<Stats>,
    /// Finished, and no writer can deliver any more.
    pub settled: bool,
    /// Recall rows are still to be sent.
    pub recalling: bool,
    /// How often it has been edited since anyone could have it.
    pub revision: u8,
    /// The rows of that edit are still to be sent.
    pub editing: bool,
    /// Its audience and ledgers have been removed.
    pub cleaned: bool,
    pub live_at: Option<Timestamp>,
    pub live_number: Option<u64>,
    pub edit_number: Option<u64>,
    pub recall_number: Option<u64>,
    pub error: Option<Failure>,
}

pub(super) fn request_digest(sender: UserId, key: &str) -> Uuid {
    Uuid::from_bytes(Fingerprint::of(&(sender, key)).0)
}

impl Broadcast {
    pub(super) fn new(request: &NewBroadcast, now: Timestamp) -> Self {
        let NewBroadcast {
            content,
            delivery,
            send_at,
            expires_at,
            rate,
            priority,
            key,
            fingerprint,
            ..
        } = request;
        let is_later = send_at.is_some_and(|start| start > now);
        let state = match delivery {
            _ if is_later => State::Scheduled,
            Delivery::ToAll => State::Scheduled,
            Delivery::Triggered => State::Live,
            Delivery::Immediate | Delivery::OnRead => State::Planning,
        };
        let live_at = (state == State::Live).then_some(now);
        Self {
            id: BroadcastId::generate(),
            sender: content.sender_id,
            key: key.as_ref().map(|key| key.as_str().to_owned()),
            fingerprint: *fingerprint,
            biz_code: content.biz_code.clone(),
            delivery: *delivery,
            category: request.category.clone(),
            cap: None,
            preview: None,
            strong_until: content.strong_until(),
            created_at: now,
            state,
            unknown_state: None,
            version: 1,
            patches: 0,
            priority: *priority,
            rate: *rate,
            send_at: *send_at,
            expires_at: *expires_at,
            started_at: live_at,
            finished_at: None,
            set: None,
            arrivals_set: None,
            targeted: None,
            tally: Tally::default(),
            stats: delivery.has_recipients().then(Stats::default),
            revision: 0,
            editing: false,
            edit_number: None,
            settled: false,
            recalling: false,
            cleaned: false,
            live_at,
            live_number: None,
            recall_number: None,
            error: None,
        }
    }

    pub fn progress(&self) -> Option<Progress> {
        let named = (self.delivery == Delivery::Triggered && self.has_ledgers())
            .then(|| self.tally.passed());
        let progress = Progress::new(
            self.targeted.or(named)?,
            self.tally.delivered,
            &self.tally.skipped,
            self.settled,
        );
        Some(Progress {
            partial: self.tally.is_partial,
            ..progress
        })
    }

    /// Whether its members can have begun to have their turns.
    pub fn has_ledgers(&self) -> bool {
        self.set.is_some() || (self.delivery == Delivery::Triggered && self.live_at.is_some())
    }

    /// It changes with each PATCH, and is quoted as HTTP has it.
    pub fn etag(&self) -> String {
        format!("\"{}\"", self.patches)
    }

    /// The name of its state, known or not.
    pub fn state_name(&self) -> &str {
        self.unknown_state.as_deref().unwrap_or(self.state.into())
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|end| end <= now)
    }

    pub fn notification(&self, phase: Phase, users: Vec<UserId>) -> Notification {
        let is_visible = phase == Phase::Deliver;
        Notification {
            broadcast_id: Some(self.id),
            strong_notify: is_visible
                && self
                    .strong_until
                    .is_some_and(|until| Timestamp::now() < until),
            biz_code: self.biz_code.clone(),
            category: self.category.clone(),
            expires_at: self.expires_at,
            preview: self.preview.clone().filter(|_| is_visible),
            ..Notification::new(phase.into(), users, self.id.into(), self.sender)
        }
    }

    /// The hints of a phase for these users. `mutes` has each user with a sender whom they mute.
    pub(crate) fn hints(
        &self,
        phase: Phase,
        users: impl Iterator<Item = UserId>,
        mutes: &HashSet<(UserId, UserId)>,
    ) -> [Notification; 2] {
        let (muted, others) = users
            .partition(|&user| phase == Phase::Deliver && mutes.contains(&(user, self.sender)));
        let muted = self
            .notification(phase, muted)
            .silenced(NotificationKind::Muted);
        [self.notification(phase, others), muted]
    }

    /// Stopped, with shards still to be sealed.
    pub fn is_stopping(&self) -> bool {
        self.state.is_finished() && !self.settled
    }

    /// For the journal, if it has been cancelled or recalled.
    pub(super) fn stop(&self) -> Option<Stop> {
        matches!(self.state, State::Cancelled | State::Recalled).then(|| Stop {
            broadcast_id: self.id,
            is_recall: self.state == State::Recalled,
            request: (self.key.as_ref()).map(|key| request_digest(self.sender, key)),
        })
    }

    /// The pass that those who have had it are still due.
    pub fn follow_up(&self) -> Option<Phase> {
        let edit = self.editing.then_some(Phase::Edit(self.revision));
        self.recalling.then_some(Phase::Recall).or(edit)
    }

    /// The set whose offsets a phase's packets name.
    pub fn set_of(&self, phase: Phase) -> Option<Uuid> {
        if self.delivery.has_arrivals() && phase.follows_up() {
            self.arrivals_set
        } else {
            self.set
        }
    }

    pub(crate) fn is_due(&self, now: Timestamp) -> bool {
        self.send_at.is_none_or(|start| start <= now)
    }

    /// Returns whether the state changed.
    pub(super) fn apply(&mut self, action: Action, now: Timestamp) -> Result<bool> {
        let starts_late =
            action == Action::Start && self.live_at.is_none() && self.has_expired(now);
        let action = if starts_late { Action::Expire } else { action };
        let facts = Facts {
            delivery: self.delivery,
            frozen: self.has_ledgers(),
            due: self.is_due(now),
        };
        let next = self.state.after(action, facts)?;
        if next == self.state {
            return Ok(false);
        }
        if self.cleaned {
            return Err(WrongState::CleanedUp.into());
        }
        if next == State::Live {
            self.live_at = Some(now);
            self.expires_at = self.expires_at.or(self.delivery.default_expiry(now));
        }
        if matches!(next, State::Live | State::Sending) {
            self.started_at.get_or_insert(now);
        }
        if next.is_finished() {
            self.finished_at.get_or_insert(now);
            self.settled |= !facts.frozen || next == State::Completed;
            self.recalling = facts.frozen && next == State::Recalled;
            self.editing &= !self.recalling;
        }
        self.state = next;
        Ok(true)
    }

    pub(super) fn patch(&mut self, patch: &BroadcastPatch) -> Result<()> {
        if self.state.is_finished() {
            return Err(WrongState::Finished(self.state).into());
        }
        let waiting =
            self.state == State::Scheduled || (self.state == State::Paused && self.set.is_none());
        if patch.send_at.is_some() && !waiting {
            return Err(WrongState::Started.into());
        }
        self.rate = patch.rate.unwrap_or(self.rate);
        self.priority = patch
            .priority
            .map_or(self.priority, Option::unwrap_or_default);
        self.send_at = patch.send_at.unwrap_or(self.send_at);
        Ok(self
            .delivery
            .check_options(self.send_at, self.expires_at, self.rate.is_some())?)
    }

    /// Takes note of parts that replace its own, if they differ.
    pub(super) fn edit(&mut self, corrected: Option<&Content>) -> Result<(), WrongState> {
        if self.state == State::Recalled {
            return Err(WrongState::Finished(self.state));
        } else if self.cleaned {
            return Err(WrongState::CleanedUp);
        }
        let Some(content) = corrected else {
            return Ok(());
        };
        self.strong_until = content.strong_until();
        if self.has_ledgers() || self.state == State::Live {
            if self.revision == Phase::MAX_EDITS {
                return Err(WrongState::EditedTooOften);
            }
            (self.revision, self.editing) = (self.revision + 1, self.has_ledgers());
        }
        Ok(())
    }

    /// Refuses a reference to this broadcast that can never be resolved.
    pub fn check_referable(&self) -> Result<(), Invalid> {
        if !self.delivery.has_recipients() {
            self.refuse("is to all users, so it has no list of recipients")
        } else if self.cleaned {
            self.refuse("is too old: its recipients have been cleaned up")
        } else {
            Ok(())
        }
    }

    /// Refuses a reference that asks for what it does not have, or with `is_now` does not have yet.
    pub fn check_source(&self, source: &Source, is_now: bool) -> Result<(), Invalid> {
        match source {
            Source::RecipientsOf(_) if is_now && !self.settled && !self.may_never_finish() => {
                self.refuse("has not finished: wait for it, cancel it, or use targeted_by")
            }
            Source::TargetedBy(_) if is_now && !self.has_ledgers() => {
                self.refuse("has no resolved audience")
            }
            Source::ReadersOf(_) | Source::ClickersOf(_) if self.stats.is_none() => {
                self.refuse("is from before reads and clicks were kept: use recipients_of")
            }
            _ => Ok(()),
        }
    }

    /// Then its recipients are those so far.
    fn may_never_finish(&self) -> bool {
        self.has_ledgers() && (self.delivery == Delivery::Triggered || self.state == State::Paused)
    }

    fn refuse(&self, why: &str) -> Result<(), Invalid> {
        Err(Invalid::field(
            "audience",
            format_args!("broadcast {} {why}", self.id),
        ))
    }
}
