//! How many likes have each reaction.

use std::collections::BTreeMap;
use std::fmt;

use fanfare_model::engagement::Reaction;
use fanfare_model::json;
use itertools::Itertools;
use serde::{Serialize, Serializer};

/// In the order of reactions, and without zeros.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Tally(Vec<(Reaction, i64)>);

impl Serialize for Tally {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl Tally {
    pub fn add(&mut self, reaction: Reaction, likes: i64) {
        match self.0.binary_search_by_key(&reaction, |entry| entry.0) {
            Ok(place) => self.0[place].1 = self.0[place].1.saturating_add(likes),
            Err(place) => self.0.insert(place, (reaction, likes)),
        }
        self.0.retain(|&(_, likes)| likes != 0);
    }

    pub fn of(&self, reaction: Reaction) -> i64 {
        self.0
            .iter()
            .find(|entry| entry.0 == reaction)
            .map_or(0, |entry| entry.1)
    }

    pub fn sum(&self) -> i64 {
        self.0
            .iter()
            .map(|entry| entry.1)
            .fold(0, i64::saturating_add)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (Reaction, i64)> {
        self.0.iter().copied()
    }

    /// What is stored beside the sum. `like` is the rest, so a total from before reactions is whole.
    pub(crate) fn others(&self) -> Option<Vec<u8>> {
        let others = Self::from_iter(
            self.iter()
                .filter(|(reaction, _)| *reaction != Reaction::LIKE),
        );
        (!others.0.is_empty()).then(|| json::to_vec(&others))
    }

    pub(crate) fn from_stored(sum: i64, others: Option<Vec<u8>>) -> Option<Self> {
        let mut tally = Self::from_iter(
            others
                .map_or(Ok(BTreeMap::new()), |stored| json::parse(&stored))
                .ok()?,
        );
        tally.add(Reaction::LIKE, sum.saturating_sub(tally.sum()));
        Some(tally)
    }
}

impl Extend<(Reaction, i64)> for Tally {
    fn extend<I: IntoIterator<Item = (Reaction, i64)>>(&mut self, counts: I) {
        counts
            .into_iter()
            .for_each(|(reaction, likes)| self.add(reaction, likes));
    }
}

impl FromIterator<(Reaction, i64)> for Tally {
    fn from_iter<I: IntoIterator<Item = (Reaction, i64)>>(counts: I) -> Self {
        let mut tally = Self::default();
        tally.extend(counts);
        tally
    }
}

/// `5`, or `5 (3 like, 2 love)`.
impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let each = self
            .iter()
            .map(|(reaction, likes)| format!("{likes} {reaction}"))
            .join(", ");
        match self.others() {
            None => write!(f, "{}", self.sum()),
            Some(_) => write!(f, "{} ({each})", self.sum()),
        }
    }
}
