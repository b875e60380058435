//! The passes that packets make over an audience.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A pass over an audience, which has ledgers of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Phase {
    Deliver,
    Recall,
    /// By its revision, from 1.
    Edit(u8),
}

impl Phase {
    /// Keeps every code within the ledgers' signed byte.
    pub const MAX_EDITS: u8 = 100;

    /// As a ledger stores it.
    pub fn code(self) -> u8 {
        match self {
            Self::Deliver => 0,
            Self::Recall => 1,
            Self::Edit(revision) => revision.saturating_add(1),
        }
    }

    pub fn from_code(code: u8) -> Self {
        match code {
            0 => Self::Deliver,
            1 => Self::Recall,
            _ => Self::Edit(code - 1),
        }
    }

    /// Whether it is for those who have had the message. Neither a rate nor the brake holds such a pass up.
    pub fn follows_up(self) -> bool {
        self != Self::Deliver
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Deliver => f.write_str("deliver"),
            Self::Recall => f.write_str("recall"),
            Self::Edit(revision) => write!(f, "edit-{revision}"),
        }
    }
}

impl From<Phase> for String {
    fn from(phase: Phase) -> Self {
        phase.to_string()
    }
}

impl TryFrom<String> for Phase {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        match (name.as_str(), name.strip_prefix("edit-").map(str::parse)) {
            ("deliver", _) => Ok(Self::Deliver),
            ("recall", _) => Ok(Self::Recall),
            (_, Some(Ok(revision @ 1..=Self::MAX_EDITS))) => Ok(Self::Edit(revision)),
            _ => Err("a phase is deliver, recall, or edit- and a revision"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_phase_survives_a_packet_and_a_ledger() {
        let edits = (1..=Phase::MAX_EDITS).map(Phase::Edit);
        for (code, phase) in (0..).zip([Phase::Deliver, Phase::Recall].into_iter().chain(edits)) {
            assert_eq!((phase.code(), Phase::from_code(code)), (code, phase));
            assert_eq!(Phase::try_from(phase.to_string()), Ok(phase));
        }
        assert!(Phase::try_from("edit-0".to_owned()).is_err());
    }
}
