//! What became of a broadcast and its recipients, and how each reason to skip one is shown.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{AccountState, Parties, Refusal};
use crate::{Invalid, json};

/// Why a broadcast failed or a request was rejected.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Failure {
    pub code: String,
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}

impl From<Invalid> for Failure {
    fn from(
        Invalid {
            code,
            detail,
            field,
        }: Invalid,
    ) -> Self {
        Self {
            code: code.to_owned(),
            detail,
            field,
        }
    }
}

/// Why a recipient is passed over when their turn comes. The numbers are stored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::FromRepr)]
#[repr(u8)]
pub enum SkipReason {
    Blocked = 1,
    OptedOut = 2,
    Capped = 3,
    Closed = 4,
}

impl SkipReason {
    /// Why a broadcast skips this recipient, apart from caps. A send and its forecast both ask here.
    pub fn of_recipient(
        state: AccountState,
        is_blocked: bool,
        has_opted_out: bool,
    ) -> Option<Self> {
        let parties = Parties {
            // A refusal of the sender skips no one, since it cancels the whole broadcast.
            sender: AccountState::Active,
            recipient: state,
            is_blocked,
            has_opted_out,
            is_turned_away: false,
        };
        match parties.refusal()? {
            Refusal::RecipientClosed => Some(Self::Closed),
            Refusal::Blocked => Some(Self::Blocked),
            Refusal::OptedOut => Some(Self::OptedOut),
            // The others concern the sender, or chat alone.
            _ => None,
        }
    }

    pub fn code(self) -> u8 {
        self as u8
    }

    /// A later release's reason reads as `Blocked`, so that reports still add up.
    pub fn from_code(code: u8) -> Self {
        Self::from_repr(code).unwrap_or(Self::Blocked)
    }
}

/// How many were skipped, by the reason's code.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct SkipCounts(BTreeMap<u8, u64>);

impl SkipCounts {
    pub fn add(&mut self, reason: SkipReason) {
        *self.0.entry(reason.code()).or_default() += 1;
    }

    pub fn add_all(&mut self, other: &Self) {
        other
            .0
            .iter()
            .for_each(|(&code, count)| *self.0.entry(code).or_default() += count);
    }

    pub fn total(&self) -> u64 {
        self.0.values().sum()
    }

    /// As it is stored: the total, and as JSON the part of it that is not blocks.
    pub fn to_columns(&self) -> (u64, Option<Vec<u8>>) {
        let mut others = self.0.clone();
        others.remove(&SkipReason::Blocked.code());
        (
            self.total(),
            (!others.is_empty()).then(|| json::to_vec(&others)),
        )
    }

    pub fn from_columns(total: u64, others: Option<&[u8]>) -> Option<Self> {
        let mut counts = Self(
            others
                .map(serde_json::from_slice)
                .transpose()
                .ok()?
                .unwrap_or_default(),
        );
        let blocked = total.checked_sub(counts.total())?;
        counts
            .0
            .extend((blocked > 0).then_some((SkipReason::Blocked.code(), blocked)));
        Some(counts)
    }
}

/// Where a broadcast stands: `targeted` is the sum of all the other figures.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    pub targeted: u64,
    pub delivered: u64,
    pub pending: u64,
    pub skipped: Skipped,
    /// Only there while a MySQL server is away. Its recipients then count as pending.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

/// Those who will not get the message, by reason. More reasons may be added.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Skipped {
    /// Their account is closed.
    #[serde(default)]
    pub closed: u64,
    /// They block the sender.
    pub blocked: u64,
    /// They have opted out of its category.
    #[serde(default)]
    pub opted_out: u64,
    /// They have had as many of its category as the cap allows.
    #[serde(default)]
    pub capped: u64,
    /// It was cancelled, recalled or expired before their turn.
    pub stopped: u64,
}

impl Progress {
    /// Once a broadcast is `sealed`, whoever is left will never get it.
    pub fn new(targeted: u64, delivered: u64, counts: &SkipCounts, sealed: bool) -> Self {
        let rest = targeted.saturating_sub(delivered + counts.total());
        let (pending, stopped) = if sealed { (0, rest) } else { (rest, 0) };
        let mut skipped = Skipped {
            stopped,
            ..Skipped::default()
        };
        for (&code, count) in &counts.0 {
            match SkipReason::from_code(code) {
                SkipReason::Blocked => skipped.blocked += count,
                SkipReason::OptedOut => skipped.opted_out += count,
                SkipReason::Capped => skipped.capped += count,
                SkipReason::Closed => skipped.closed += count,
            }
        }
        Self {
            targeted,
            delivered,
            pending,
            skipped,
            partial: false,
        }
    }
}

/// How many different recipients have read it, and clicked it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, ToSchema)]
pub struct Stats {
    /// A read mark covers it, or they clicked it.
    pub read: u64,
    pub clicked: u64,
    /// Only there while a MySQL server is away. Its users are then left out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partial: bool,
}

/// What became of a broadcast for one user.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RecipientStatus {
    Delivered,
    Recalled,
    Pending,
    Closed,
    Blocked,
    OptedOut,
    Capped,
    Stopped,
    NotTargeted,
}

impl From<SkipReason> for RecipientStatus {
    fn from(reason: SkipReason) -> Self {
        match reason {
            SkipReason::Blocked => Self::Blocked,
            SkipReason::OptedOut => Self::OptedOut,
            SkipReason::Capped => Self::Capped,
            SkipReason::Closed => Self::Closed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_releases_reason_is_kept_and_the_report_adds_up() {
        let others = br#"{"9":2}"#;
        let mut counts = SkipCounts::from_columns(5, Some(others)).unwrap();
        counts.add(SkipReason::Blocked);
        assert_eq!(counts.to_columns(), (6, Some(others.to_vec())));
        let Progress {
            pending, skipped, ..
        } = Progress::new(10, 3, &counts, false);
        assert_eq!((pending, skipped.blocked), (1, 6));
        assert_eq!(
            SkipCounts::from_columns(0, None),
            Some(SkipCounts::default())
        );
    }
}
