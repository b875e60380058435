//! A broadcast's record, and the rules for changing it.

use fanfare_model::messaging::{
    Action, BroadcastPatch, Delivery, Facts, Failure, NewBroadcast, Notification, Phase, Priority,
    Progress, Rate, State, WrongState,
};
use fanfare_model::{BroadcastId, Fingerprint, Invalid, Timestamp, UserId};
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
    /// Until when it asks for a prominent notification.
    pub strong_until: Option<Timestamp>,
    pub created_at: Timestamp,

    pub state: State,
    /// What a later release has stored, where `state` is `Unknown`.
    pub unknown_state: Option<String>,
    pub version: u32,
    pub priority: Priority,
    pub rate: Option<Rate>,
    pub send_at: Option<Timestamp>,
    pub expires_at: Option<Timestamp>,
    pub finished_at: Option<Timestamp>,
    /// The frozen audience.
    pub set: Option<Uuid>,
    /// While a send on read is being recalled: the members who came, frozen for its packets.
    pub arrivals_set: Option<Uuid>,
    pub targeted: Option<u64>,
    /// Final once `settled`. Until then the ledgers are ahead of it.
    pub tally: Tally,
    /// Finished, and no writer can deliver any more.
    pub settled: bool,
    /// Recall rows are still to be sent.
    pub recalling: bool,
    /// Its audience and ledgers have been removed.
    pub cleaned: bool,
    pub live_at: Option<Timestamp>,
    pub live_number: Option<u64>,
    pub recall_number: Option<u64>,
    pub error: Option<Failure>,
}

/// What the planner has to do next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Step {
    Expire,
    Start,
    /// Whom a phase is for.
    Freeze(Phase),
    Send(Phase),
    Settle,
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
        let waits = !delivery.has_recipients() || send_at.is_some_and(|start| start > now);
        Self {
            id: BroadcastId::generate(),
            sender: content.sender_id,
            key: key.as_ref().map(|key| key.as_str().to_owned()),
            fingerprint: *fingerprint,
            biz_code: content.biz_code.clone(),
            delivery: *delivery,
            strong_until: content.strong_until(),
            created_at: now,
            state: if waits { State::Scheduled } else { State::Planning },
            unknown_state: None,
            version: 1,
            priority: *priority,
            rate: *rate,
            send_at: *send_at,
            expires_at: *expires_at,
            finished_at: None,
            set: None,
            arrivals_set: None,
            targeted: None,
            tally: Tally::default(),
            settled: false,
            recalling: false,
            cleaned: false,
            live_at: None,
            live_number: None,
            recall_number: None,
            error: None,
        }
    }

    pub fn progress(&self) -> Option<Progress> {
        Some(Progress::new(self.targeted?, self.tally.delivered, &self.tally.skipped, self.settled))
    }

    /// The name of its state, known or not.
    pub fn state_name(&self) -> &str {
        self.unknown_state.as_deref().unwrap_or(self.state.into())
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at.is_some_and(|end| end <= now)
    }

    pub fn notification(&self, phase: Phase, user_ids: Vec<UserId>) -> Notification {
        let is_strong = self.strong_until.is_some_and(|until| Timestamp::now() < until);
        Notification {
            kind: phase.notifies(),
            user_ids,
            all: false,
            message_id: Some(self.id.into()),
            broadcast_id: Some(self.id),
            sender_id: self.sender,
            strong_notify: phase == Phase::Deliver && is_strong,
        }
    }

    /// Stopped, with shards still to be sealed.
    pub fn is_stopping(&self) -> bool {
        self.state.is_finished() && !self.settled
    }

    pub fn step(&self, now: Timestamp) -> Option<Step> {
        match self.state {
            State::Unknown => None,
            _ if self.is_stopping() => Some(Step::Settle),
            _ if self.recalling && self.set_of(Phase::Recall).is_none() => {
                Some(Step::Freeze(Phase::Recall))
            }
            _ if self.recalling => Some(Step::Send(Phase::Recall)),
            state if state.is_finished() => None,
            _ if self.has_expired(now) => Some(Step::Expire),
            State::Scheduled if self.is_due(now) => Some(Step::Start),
            State::Planning if self.set.is_some() => Some(Step::Start),
            State::Planning => Some(Step::Freeze(Phase::Deliver)),
            State::Sending => Some(Step::Send(Phase::Deliver)),
            _ => None,
        }
    }

    /// Whether [`Step::Start`] would make it live, and not begin its planning.
    pub fn starts_live(&self) -> bool {
        self.set.is_some() || !self.delivery.has_recipients()
    }

    /// The set whose offsets a phase's packets name.
    pub fn set_of(&self, phase: Phase) -> Option<Uuid> {
        match (self.delivery, phase) {
            (Delivery::OnRead, Phase::Recall) => self.arrivals_set,
            _ => self.set,
        }
    }

    /// From when [`Self::step`] has something to do.
    pub(super) fn due_at(&self) -> Option<Timestamp> {
        let always = Timestamp::from_micros(0);
        match self.state {
            _ if self.is_stopping() || self.recalling => Some(always),
            State::Planning | State::Sending => Some(always),
            State::Scheduled => Some(self.send_at.unwrap_or(always)),
            State::Paused | State::Live => self.expires_at,
            _ => None,
        }
    }

    fn is_due(&self, now: Timestamp) -> bool {
        self.send_at.is_none_or(|start| start <= now)
    }

    /// Returns whether the state changed.
    pub(super) fn apply(&mut self, action: Action, now: Timestamp) -> Result<bool> {
        let starts_late =
            action == Action::Start && self.live_at.is_none() && self.has_expired(now);
        let action = if starts_late { Action::Expire } else { action };
        let facts =
            Facts { delivery: self.delivery, frozen: self.set.is_some(), due: self.is_due(now) };
        let next = self.state.after(action, facts)?;
        if next == self.state {
            return Ok(false);
        }
        if self.cleaned {
            return Err(WrongState::CleanedUp.into());
        }
        if next == State::Live {
            self.live_at = Some(now);
            self.expires_at.get_or_insert(Delivery::default_expiry(now));
        }
        if next.is_finished() {
            self.finished_at.get_or_insert(now);
            self.settled |= !facts.frozen || next == State::Completed;
            self.recalling = facts.frozen && next == State::Recalled;
        }
        self.state = next;
        Ok(true)
    }

    pub(super) fn patch(&mut self, patch: BroadcastPatch) -> Result<()> {
        if self.state.is_finished() {
            return Err(WrongState::Finished(self.state).into());
        }
        let waiting =
            self.state == State::Scheduled || (self.state == State::Paused && self.set.is_none());
        if patch.send_at.is_some() && !waiting {
            return Err(WrongState::Started.into());
        }
        self.rate = patch.rate.unwrap_or(self.rate);
        self.priority = patch.priority.map_or(self.priority, Option::unwrap_or_default);
        self.send_at = patch.send_at.unwrap_or(self.send_at);
        Ok(self.delivery.check_options(self.send_at, self.expires_at, self.rate.is_some())?)
    }

    /// Refuses a reference to this broadcast that can never be resolved.
    pub fn check_referable(&self) -> Result<(), Invalid> {
        let refuse =
            |why| Err(Invalid::field("audience", format_args!("broadcast {} {why}", self.id)));
        if !self.delivery.has_recipients() {
            refuse("is to all users, so it has no list of recipients")
        } else if self.cleaned {
            refuse("is too old: its recipients have been cleaned up")
        } else {
            Ok(())
        }
    }

    /// Refuses a reference to its audience or, with `recipients`, to those who got it, if it is too early.
    pub fn check_ready(&self, recipients: bool) -> Result<(), Invalid> {
        let refuse =
            |why| Err(Invalid::field("audience", format_args!("broadcast {} {why}", self.id)));
        if recipients && !self.settled {
            refuse("has not finished: wait for it, cancel it, or use targeted_by")
        } else if !recipients && self.set.is_none() {
            refuse("has no resolved audience")
        } else {
            Ok(())
        }
    }
}
