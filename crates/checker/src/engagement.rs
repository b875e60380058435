//! Likes and counters.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use crate::Kind::{Doubled, Lost, Wrong};
use crate::Violation;

/// A user and an item.
pub type Pair = (u64, u64);
/// An item and a field.
pub type Counter = (u64, String);

#[derive(Default)]
pub struct History {
    likes: BTreeMap<Pair, Liking>,
    /// The sums of the increments that were acknowledged, and of those that may have been made.
    sums: BTreeMap<Counter, (i64, i64)>,
}

#[derive(Default)]
struct Liking {
    acknowledged: bool,
    /// A request that got no answer may take effect at any later time.
    unanswered: BTreeSet<bool>,
}

/// What one replica of each service shows.
#[derive(Default)]
pub struct View {
    pub statuses: BTreeSet<Pair>,
    /// The entries of every user's list, and of every item's.
    pub by_user: Vec<Pair>,
    pub by_item: Vec<Pair>,
    pub counts: BTreeMap<Counter, i64>,
}

impl History {
    pub fn like(&mut self, pair: Pair, liked: bool, acknowledged: bool) {
        let liking = self.likes.entry(pair).or_default();
        if acknowledged {
            liking.acknowledged = liked;
        } else {
            liking.unanswered.insert(liked);
        }
    }

    /// `delta` is positive.
    pub fn increment(&mut self, counter: Counter, delta: i64, acknowledged: bool) {
        let (least, most) = self.sums.entry(counter).or_default();
        *least += if acknowledged { delta } else { 0 };
        *most += delta;
    }

    /// Judges one answer of has-liked. No request about the pair may be in progress.
    pub fn check_status(&self, pair: Pair, liked: bool) -> Option<Violation> {
        let allows = |it: &Liking| it.acknowledged == liked || it.unanswered.contains(&liked);
        let is_allowed = self.likes.get(&pair).map_or(!liked, allows);
        (!is_allowed).then(|| Lost.because(format!("{pair:?} reads as liked: {liked}")))
    }

    pub fn check(&self, view: &View) -> Vec<Violation> {
        let pairs = self.likes.keys().chain(&view.statuses);
        let mut found: Vec<_> =
            pairs.filter_map(|it| self.check_status(*it, view.statuses.contains(it))).collect();
        for (name, list) in [("users'", &view.by_user), ("items'", &view.by_item)] {
            let listed = BTreeSet::from_iter(list.iter().copied());
            if listed.len() < list.len() {
                found.push(Doubled.because(format!("the {name} lists repeat an entry")));
            }
            let differences = listed.symmetric_difference(&view.statuses);
            found.extend(differences.map(|it| {
                Wrong.because(format!("has-liked and the {name} lists differ on {it:?}"))
            }));
        }
        for counter in BTreeSet::from_iter(self.sums.keys().chain(view.counts.keys())) {
            let (count, range) =
                (view.counts.get(counter).unwrap_or(&0), self.range(counter, view));
            if !range.contains(count) {
                let kind = match (&*counter.1, count < range.start()) {
                    // It follows the list both ways, so it may only be late.
                    ("like", _) => Wrong,
                    (_, true) => Lost,
                    (_, false) => Doubled,
                };
                found.push(kind.because(format!("{counter:?} is {count}, not {range:?}")));
            }
        }
        found
    }

    fn range(&self, counter @ (item, field): &Counter, view: &View) -> RangeInclusive<i64> {
        if field == "like" {
            let likers = view.by_item.iter().filter(|(_, liked)| liked == item).count() as i64;
            return likers..=likers;
        }
        let (least, most) = self.sums.get(counter).copied().unwrap_or_default();
        least..=most
    }
}
