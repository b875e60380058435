//! Who may write to whom. Chat, edits, receipts and broadcasts all ask [`Parties::refusal`].

use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::VariantArray;
use utoipa::ToSchema;

use crate::{Fault, Invalid};

/// What an account may do in messaging. Each can read and tidy what is in its inbox.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AccountState {
    /// It sends and receives.
    #[default]
    Active,
    /// It only receives.
    Suspended,
    /// It does neither.
    Closed,
}

impl FromStr for AccountState {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        let mut states = [Self::Active, Self::Suspended, Self::Closed].into_iter();
        states
            .find(|state| state.to_string() == name)
            .ok_or("the states are active, suspended and closed")
    }
}

impl AccountState {
    pub fn code(self) -> u8 {
        match self {
            Self::Active => 0,
            Self::Suspended => 1,
            Self::Closed => 2,
        }
    }

    /// A later release's state reads as the strictest.
    pub fn from_code(code: u8) -> Self {
        match code {
            0 => Self::Active,
            1 => Self::Suspended,
            _ => Self::Closed,
        }
    }
}

/// All that decides whether one user may write to another. The default allows it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Parties {
    pub sender: AccountState,
    pub recipient: AccountState,
    /// The recipient blocks the sender.
    pub is_blocked: bool,
    /// The recipient does not want this category of broadcast.
    pub has_opted_out: bool,
    /// The sender is a stranger, and the recipient takes no messages from those.
    pub is_turned_away: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::VariantArray, thiserror::Error)]
pub enum Refusal {
    #[error("the sender's account is suspended")]
    SenderSuspended,
    #[error("the sender's account is closed")]
    SenderClosed,
    #[error("the recipient's account is closed")]
    RecipientClosed,
    #[error("the recipient blocks the sender")]
    Blocked,
    #[error("the recipient has opted out of this category")]
    OptedOut,
    #[error("the recipient takes no messages from strangers")]
    NotAccepting,
    #[error("the recipient has three messages from this sender, and has yet to accept them")]
    AwaitingAcceptance,
    #[error("the sender has made as many requests to strangers as a day allows")]
    TooManyRequests,
    #[error("the sender is not a member of this group")]
    NotMember,
}

impl Parties {
    /// The first reason that applies. The sender's own comes first, and tells them nothing of others.
    pub fn refusal(self) -> Option<Refusal> {
        let reasons = [
            (self.sender == AccountState::Closed, Refusal::SenderClosed),
            (
                self.sender == AccountState::Suspended,
                Refusal::SenderSuspended,
            ),
            (
                self.recipient == AccountState::Closed,
                Refusal::RecipientClosed,
            ),
            (self.is_blocked, Refusal::Blocked),
            (self.has_opted_out, Refusal::OptedOut),
            (self.is_turned_away, Refusal::NotAccepting),
        ];
        reasons
            .into_iter()
            .find_map(|(applies, reason)| applies.then_some(reason))
    }

    /// For a request whose recipients are not known yet.
    pub fn with_sender(sender: AccountState) -> Self {
        Self {
            sender,
            ..Self::default()
        }
    }

    pub fn check(self) -> Result<(), Refusal> {
        self.refusal().map_or(Ok(()), Err)
    }
}

impl Refusal {
    pub fn is_code(code: &str) -> bool {
        Self::VARIANTS.iter().any(|refusal| refusal.code() == code)
    }

    pub fn code(self) -> &'static str {
        match self {
            Self::SenderSuspended => "account_suspended",
            Self::SenderClosed => "account_closed",
            Self::RecipientClosed => "recipient_closed",
            Self::Blocked => "blocked",
            Self::OptedOut => "opted_out",
            Self::NotAccepting => "not_accepting",
            Self::AwaitingAcceptance => "awaiting_acceptance",
            Self::TooManyRequests => "too_many_requests",
            Self::NotMember => "not_member",
        }
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        let (code, detail) = (refusal.code(), refusal.to_string());
        match refusal {
            Refusal::TooManyRequests => Self::DailyLimit { code, detail },
            _ => Self::Forbidden { code, detail },
        }
    }
}

/// For a request from Kafka, which has no status to be refused with.
impl From<Refusal> for Invalid {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal).with_code(refusal.code())
    }
}

#[cfg(test)]
mod tests {
    use AccountState::{Active, Closed, Suspended};

    use super::*;

    #[test]
    fn each_reason_hides_those_after_it() {
        let mut parties = Parties {
            sender: Closed,
            recipient: Closed,
            is_blocked: true,
            has_opted_out: true,
            is_turned_away: true,
        };
        assert_eq!(parties.refusal(), Some(Refusal::SenderClosed));
        parties.sender = Suspended;
        assert_eq!(parties.refusal(), Some(Refusal::SenderSuspended));
        parties.sender = Active;
        assert_eq!(parties.refusal(), Some(Refusal::RecipientClosed));
        parties.recipient = Suspended;
        assert_eq!(parties.refusal(), Some(Refusal::Blocked));
        parties.is_blocked = false;
        assert_eq!(parties.refusal(), Some(Refusal::OptedOut));
        parties.has_opted_out = false;
        assert_eq!(parties.refusal(), Some(Refusal::NotAccepting));
        parties.is_turned_away = false;
        assert_eq!(parties.refusal(), None);
    }

    #[test]
    fn a_state_is_read_as_it_was_stored_and_an_unknown_one_as_closed() {
        for state in [Active, Suspended, Closed] {
            assert_eq!(AccountState::from_code(state.code()), state);
        }
        assert_eq!(AccountState::from_code(9), Closed);
    }
}
