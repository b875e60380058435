//! Compares what clients were promised with what they saw.
//!
//! It shares no code with the services and does no I/O, and knows Fanfare only by its API.

pub mod bystanders;
pub mod campaigns;
pub mod couples;
pub mod creators;
pub mod engagement;
pub mod groups;
pub mod lost_history;
pub mod messages;
pub mod triggers;

use std::fmt::{self, Display};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Doubled,
    Lost,
    /// Neither too much nor too little, but not what was promised.
    Wrong,
    Stuck,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Violation {
    pub kind: Kind,
    pub detail: String,
}

impl Kind {
    pub fn because(self, detail: impl Display) -> Violation {
        Violation {
            kind: self,
            detail: detail.to_string(),
        }
    }
}

impl Display for Violation {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(
            out,
            "{}: {}",
            format!("{:?}", self.kind).to_lowercase(),
            self.detail
        )
    }
}
