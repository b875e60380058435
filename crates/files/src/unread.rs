//! Noticing that a column which is not read changes what the rows mean.
//!
//! An export often has the rows that are no longer in force, with a column that says so. An import
//! cannot be undone, so it asks first.

use fanfare_model::{Excerpt, Invalid, words_of_heading};

use crate::cell;
use crate::records::Record;

const YES: [&str; 7] = ["true", "t", "yes", "y", "1", "1.0", "on"];
const NO: [&str; 7] = ["false", "f", "no", "n", "0", "0.0", "off"];
/// Any value in a column that is named for one of these may mean that its row has ended.
const ENDINGS: [&str; 13] = [
    "archived",
    "canceled",
    "cancelled",
    "deleted",
    "disabled",
    "discarded",
    "inactive",
    "removed",
    "resubscribed",
    "revoked",
    "unblocked",
    "unfollowed",
    "unliked",
];
/// A time under one of these names is ordinary, as long as every row has one.
const STATES: [&str; 12] = [
    "accepted",
    "active",
    "approved",
    "confirmed",
    "enabled",
    "ended",
    "expired",
    "opted in",
    "opted out",
    "pending",
    "subscribed",
    "unsubscribed",
];
/// These say when a row began if they have a time, and whether it holds if they have none.
const RELATIONS: [&str; 4] = ["blocked", "followed", "following", "liked"];
const CONSENTS: [&str; 5] = ["consent", "consented", "opt in", "opted in", "subscribed"];
const WITH_A_STATUS: [&str; 8] = [
    "approval",
    "block",
    "follow",
    "friendship",
    "like",
    "relationship",
    "request",
    "subscription",
];

/// What in a column's values would show that it matters.
#[derive(Debug, Clone)]
pub enum WarningSign {
    DifferentValues,
    /// The same, for a column called `state`, which may as well be part of an address.
    DifferentStates,
    BlankAndFilled,
    YesAndNo,
    /// A yes says the opposite of what its row would be taken for.
    Yes,
    /// It could be read as this column of ours, and has another value than the one that is assumed.
    OtherThan {
        ours: &'static str,
        assumed: &'static str,
    },
}

impl WarningSign {
    /// For a file of opt-outs, in which no row should say that its user wants the messages.
    pub fn for_heading_of_opt_outs(heading: &str) -> Self {
        let words = words_of_heading(heading).join(" ");
        if CONSENTS.contains(&words.trim_start_matches("is ")) {
            Self::Yes
        } else {
            Self::YesAndNo
        }
    }

    pub fn for_heading(heading: &str) -> Option<Self> {
        let words = words_of_heading(heading);
        let words = Vec::from_iter(words.iter().map(String::as_str));
        let (stem, is_time) = match words.as_slice() {
            ["status"] => return Some(Self::DifferentValues),
            ["state"] => return Some(Self::DifferentStates),
            [of, "status" | "state"] if WITH_A_STATUS.contains(of) => {
                return Some(Self::DifferentValues);
            }
            [stem @ .., "at" | "on" | "date" | "time"] | ["date", stem @ ..] => {
                (stem.join(" "), true)
            }
            ["is" | "was" | "has", stem @ ..] | [stem @ .., "flag"] | stem => {
                (stem.join(" "), false)
            }
        };
        match (stem.as_str(), is_time) {
            (stem, _) if ENDINGS.contains(&stem) => Some(Self::DifferentValues),
            (stem, true) if STATES.contains(&stem) => Some(Self::BlankAndFilled),
            (stem, false) if STATES.contains(&stem) => Some(Self::DifferentValues),
            (stem, false) if RELATIONS.contains(&stem) => Some(Self::YesAndNo),
            _ => None,
        }
    }
}

/// A column that is not read, and what has been in it so far.
pub struct Watched {
    index: usize,
    label: String,
    sign: WarningSign,
    /// The first of each kind of value that the sign tells apart, with its line. There are three at most.
    kinds: Vec<(String, String, u64)>,
}

impl Watched {
    pub fn new(index: usize, label: String, sign: WarningSign) -> Self {
        Self {
            index,
            label,
            sign,
            kinds: Vec::new(),
        }
    }

    pub fn note(&mut self, record: &Record) {
        let cell = record.cell(self.index);
        let value = if cell::is_null(&cell) {
            String::new()
        } else {
            cell::unwrapped(&cell).to_lowercase()
        };
        let kind = match self.sign {
            WarningSign::DifferentValues | WarningSign::DifferentStates => &value,
            _ if value.is_empty() && !matches!(self.sign, WarningSign::BlankAndFilled) => return,
            WarningSign::BlankAndFilled if value.is_empty() => "blank",
            WarningSign::YesAndNo if YES.contains(&&*value) => "yes",
            WarningSign::YesAndNo if NO.contains(&&*value) => "no",
            WarningSign::YesAndNo if value.parse::<f64>().is_ok() => "number",
            WarningSign::Yes if YES.contains(&&*value) => "yes",
            WarningSign::YesAndNo | WarningSign::Yes => return,
            WarningSign::OtherThan { assumed, .. } if value == assumed => return,
            _ => "other",
        };
        if self.kinds.len() < 3 && self.kinds.iter().all(|(known, ..)| known != kind) {
            self.kinds.push((kind.to_owned(), value, record.line()));
        }
    }

    pub fn check(&self) -> Result<(), Invalid> {
        let has = |wanted: &[&str]| {
            self.kinds
                .iter()
                .any(|(kind, ..)| wanted.contains(&&**kind))
        };
        let (name, column) = (Excerpt(&self.label), &self.label);
        let detail = match (&self.sign, self.kinds.as_slice()) {
            (WarningSign::OtherThan { ours, assumed }, [(_, value, line), ..]) => format!(
                "line {line}: the column {name} has {}, and is not read: read it with \
                 ?columns={ours}:{column:.40}, or make every row a {assumed} with ?columns={ours}:",
                Excerpt(value),
            ),
            (WarningSign::Yes, [(_, value, line), ..]) => format!(
                "line {line}: the column {name} is not read, but has {}, so that row may not be meant: take \
 only some with ?where={column:.40}:VALUE, or all with ?ignore={column:.40}",
                Excerpt(value)
            ),
            // A column of counts has 0 and 1 too.
            (WarningSign::YesAndNo, _) if has(&["number"]) => return Ok(()),
            (WarningSign::DifferentStates, _) if !has(&STATES) && !has(&ENDINGS) => return Ok(()),
            (_, [(_, first, _), (_, second, line), ..]) => format!(
                "line {line}: the column {name} is not read, but has both {} and {}, so some rows may not \
                 be meant: take only some with ?where={column:.40}:VALUE, or all with ?ignore={column:.40}",
                Excerpt(first),
                Excerpt(second),
            ),
            _ => return Ok(()),
        };
        Err(Invalid::new(detail))
    }
}
