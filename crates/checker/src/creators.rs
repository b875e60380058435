//! A creator's items: what they have received, their activity, likes among given users, and deletion.
//!
//! The lists of likers are the truth here, and every other answer must agree with them once idle.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use crate::Kind::{Lost, Wrong};
use crate::Violation;

/// How many likers an entry names by default.
const NAMES: usize = 3;
/// How long after the answer to a deletion a like may still be accepted.
const GRACE: Duration = Duration::from_secs(1);

/// What was asked about one user's items.
#[derive(Default)]
pub struct Creator {
    user: u64,
    items: BTreeMap<u64, Item>,
    /// An erasure that got no answer may take effect at any later time.
    may_be_erased_again: bool,
}

#[derive(Default)]
struct Item {
    ownership: Expected,
    /// A request to own it that got no answer may take effect after an erasure.
    may_be_owned_again: bool,
    /// Whether each user other than the creator likes it.
    fans: BTreeMap<u64, Expected>,
    last_accepted_like_sent_at: Option<Instant>,
    deletion_answered_at: Option<Instant>,
    has_refused_a_request: bool,
}

#[derive(Default, Clone, Copy, PartialEq)]
enum Expected {
    #[default]
    No,
    Yes,
    Either,
}

impl Expected {
    fn allows(self, is_so: bool) -> bool {
        self != if is_so { Self::No } else { Self::Yes }
    }
}

/// What one replica shows. An item that is missing from a map has nothing.
#[derive(Default)]
pub struct View {
    /// Newest first.
    pub likers: BTreeMap<u64, Vec<u64>>,
    /// By item, and then by field.
    pub counters: BTreeMap<u64, BTreeMap<String, i64>>,
    /// The creator's list of items, with the likes of each.
    pub owned: BTreeMap<u64, usize>,
    pub received: usize,
    pub activity: Vec<Entry>,
    pub unread_entries: usize,
    pub unread_total: usize,
    /// The users that `among` was given, and its answer for all the items, by id.
    pub friends: BTreeSet<u64>,
    pub among: Vec<Entry>,
}

/// Of activity, or of `among`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub item: u64,
    pub count: usize,
    pub recent_likers: Vec<u64>,
}

impl View {
    fn likers_of(&self, item: u64) -> &[u64] {
        self.likers.get(&item).map_or(&[], Vec::as_slice)
    }

    /// The entry that the item's list gives, when only some of its likers count.
    fn entry(&self, item: u64, counts: impl Fn(u64) -> bool) -> Entry {
        let mut likers = self.likers_of(item).to_vec();
        likers.retain(|&liker| counts(liker));
        let count = likers.len();
        likers.truncate(NAMES);
        Entry {
            item,
            count,
            recent_likers: likers,
        }
    }
}

impl Creator {
    pub fn new(user: u64, items: impl IntoIterator<Item = u64>) -> Self {
        Self {
            user,
            items: items.into_iter().map(|id| (id, Item::default())).collect(),
            may_be_erased_again: false,
        }
    }

    pub fn user(&self) -> u64 {
        self.user
    }

    pub fn items(&self) -> Vec<u64> {
        self.items.keys().copied().collect()
    }

    fn item(&mut self, id: u64) -> &mut Item {
        self.items.entry(id).or_default()
    }

    /// A like or an unlike got 200. `sent_at` is of the try that got it.
    pub fn like_accepted(&mut self, item: u64, user: u64, is_like: bool, sent_at: Instant) {
        let is_fan = user != self.user;
        let item = self.item(item);
        if is_like {
            item.last_accepted_like_sent_at = item.last_accepted_like_sent_at.max(Some(sent_at));
        }
        if is_fan && item.fans.get(&user) != Some(&Expected::Either) {
            let expected = if is_like { Expected::Yes } else { Expected::No };
            item.fans.insert(user, expected);
        }
    }

    /// It may take effect at any later time.
    pub fn like_unanswered(&mut self, item: u64, user: u64) {
        self.item(item).fans.insert(user, Expected::Either);
    }

    /// A like of the item, or a request to own it, got `item_deleted`.
    pub fn refused(&mut self, item: u64) {
        self.item(item).has_refused_a_request = true;
    }

    pub fn ownership_accepted(&mut self, item: u64, was_asked_once: bool) {
        let ownership = if self.may_be_erased_again {
            Expected::Either
        } else {
            Expected::Yes
        };
        let item = self.item(item);
        item.ownership = ownership;
        item.may_be_owned_again |= !was_asked_once;
    }

    pub fn deletion_answered(&mut self, item: u64, at: Instant) {
        self.item(item).deletion_answered_at.get_or_insert(at);
    }

    pub fn erasure_completed(&mut self, was_asked_once: bool) {
        self.may_be_erased_again |= !was_asked_once;
        for item in self.items.values_mut() {
            item.ownership = if item.may_be_owned_again {
                Expected::Either
            } else {
                Expected::No
            };
        }
    }

    pub fn check(&self, view: &View) -> Vec<Violation> {
        let mut found = self.check_totals(view);
        for (&id, item) in &self.items {
            found.extend(match item.deletion_answered_at {
                Some(answered_at) => check_deleted(id, item, answered_at, view),
                None => self.check_living(id, item, view),
            });
        }
        found
    }

    fn check_living(&self, id: u64, item: &Item, view: &View) -> Vec<Violation> {
        let mut found = Vec::new();
        let likers = view.likers_of(id);
        if item.has_refused_a_request {
            found.push(Wrong.because(format!("item {id} was said to be deleted, but is not")));
        }
        let is_owned = view.owned.contains_key(&id);
        if !item.ownership.allows(is_owned) {
            found.push(Lost.because(format!("whether {} owns {id} is {is_owned}", self.user)));
        }
        for user in BTreeSet::from_iter(item.fans.keys().chain(likers)) {
            let expected = item.fans.get(user).copied().unwrap_or_default();
            let likes = likers.contains(user);
            if *user != self.user && !expected.allows(likes) {
                found.push(Lost.because(format!("whether {user} likes {id} is {likes}")));
            }
        }
        let counters = view.counters.get(&id);
        let count = counters.and_then(|fields| fields.get("like").copied());
        if count.unwrap_or(0) != likers.len() as i64 {
            found.push(Wrong.because(format!("item {id} counts {count:?} for {likers:?}")));
        }
        found
    }

    fn check_totals(&self, view: &View) -> Vec<Violation> {
        let user = self.user;
        let mut found = Vec::new();
        let owned = || view.owned.keys().copied();

        let listed = BTreeMap::from_iter(owned().map(|id| (id, view.likers_of(id).len())));
        if view.owned != listed {
            let shown = &view.owned;
            found.push(Wrong.because(format!("the items of {user} are {shown:?}, not {listed:?}")));
        }
        let (received, sum) = (view.received, listed.values().sum::<usize>());
        if received != sum {
            found.push(Wrong.because(format!("{user} has received {received}, not {sum}")));
        }

        let mut due = Vec::from_iter(owned().map(|id| view.entry(id, |liker| liker != user)));
        due.retain(|entry| entry.count > 0);
        let mut activity = view.activity.clone();
        activity.sort();
        if activity != due {
            let detail = format!("the activity of {user} is {activity:?}, not {due:?}");
            found.push(Wrong.because(detail));
        }
        let (total, entries) = (view.unread_total, view.unread_entries);
        if total != entries {
            let detail = format!("{user} has {entries} unread entries, but a total of {total}");
            found.push(Wrong.because(detail));
        }

        let of_friends = |&id: &u64| view.entry(id, |liker| view.friends.contains(&liker));
        let due = Vec::from_iter(self.items.keys().map(of_friends));
        if view.among != due {
            found.push(Wrong.because(format!("among gives {:?}, not {due:?}", view.among)));
        }
        found
    }
}

fn check_deleted(id: u64, item: &Item, answered_at: Instant, view: &View) -> Vec<Violation> {
    let mut counts = view.counters.get(&id).into_iter().flatten();
    let is_too_late = |sent_at: Instant| sent_at > answered_at + GRACE;
    let faults = [
        (!view.likers_of(id).is_empty(), "has likes"),
        (counts.any(|(_, &count)| count != 0), "has counts"),
        (view.owned.contains_key(&id), "has an owner"),
        (
            item.last_accepted_like_sent_at.is_some_and(is_too_late),
            "took a like that was sent more than a second later",
        ),
    ];
    let faults = faults.into_iter().filter(|(is_so, _)| *is_so);
    faults
        .map(|(_, what)| Wrong.because(format!("the deleted item {id} {what}")))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWNER: u64 = 9;
    const LIVING: u64 = 1;
    const DELETED: u64 = 2;

    fn entry(item: u64, count: usize, recent_likers: &[u64]) -> Entry {
        Entry {
            item,
            count,
            recent_likers: recent_likers.to_vec(),
        }
    }

    fn counter(field: &str, count: i64) -> BTreeMap<String, i64> {
        [(field.to_owned(), count)].into()
    }

    /// Four fans and the owner like one item, and the other is deleted at `now`.
    fn sound_history(now: Instant) -> (Creator, View) {
        let mut creator = Creator::new(OWNER, [LIVING, DELETED]);
        for item in [LIVING, DELETED] {
            creator.ownership_accepted(item, true);
            for user in [11, 12, 13, 14, OWNER] {
                creator.like_accepted(item, user, true, now);
            }
        }
        creator.deletion_answered(DELETED, now);
        let view = View {
            likers: [(LIVING, vec![OWNER, 14, 13, 12, 11])].into(),
            counters: [(LIVING, counter("like", 5)), (DELETED, counter("view", 0))].into(),
            owned: [(LIVING, 5)].into(),
            received: 5,
            activity: vec![entry(LIVING, 4, &[14, 13, 12])],
            unread_entries: 1,
            unread_total: 1,
            friends: [11, 13, 15].into(),
            among: vec![entry(LIVING, 2, &[13, 11]), entry(DELETED, 0, &[])],
        };
        (creator, view)
    }

    #[track_caller]
    fn assert_caught(symptom: &str, spoil: impl FnOnce(&mut Creator, &mut View)) {
        let (mut creator, mut view) = sound_history(Instant::now());
        assert_eq!(creator.check(&view), []);
        spoil(&mut creator, &mut view);
        let found = creator.check(&view);
        let is_it = |violation: &Violation| violation.detail.contains(symptom);
        assert!(found.iter().any(is_it), "{found:?}");
    }

    #[test]
    fn an_answer_that_disagrees_with_the_lists_is_caught() {
        assert_caught("has received", |_, view| view.received = 4);
        assert_caught("the items of", |_, view| view.owned = [(LIVING, 4)].into());
        assert_caught("the activity", |_, view| view.activity[0].count = 5);
        assert_caught("the activity", |_, view| view.activity.clear());
        assert_caught("the activity", |_, view| {
            view.activity[0].recent_likers = vec![OWNER, 14, 13];
        });
        assert_caught("unread entries", |_, view| view.unread_total = 2);
        assert_caught("among", |_, view| view.among[0].recent_likers.reverse());
        assert_caught("counts", |_, view| view.counters.clear());
    }

    #[test]
    fn what_is_left_of_a_deleted_item_is_caught() {
        assert_caught("has likes", |_, view| {
            view.likers.insert(DELETED, vec![12]);
        });
        assert_caught("has counts", |_, view| {
            view.counters.insert(DELETED, counter("view", 1));
        });
        assert_caught("has an owner", |_, view| {
            view.owned.insert(DELETED, 0);
        });
    }

    #[test]
    fn a_deleted_item_takes_likes_for_only_a_second() {
        let now = Instant::now();
        let (mut creator, view) = sound_history(now);
        creator.like_accepted(DELETED, 11, true, now + GRACE);
        creator.like_accepted(DELETED, 11, false, now + 2 * GRACE);
        assert_eq!(creator.check(&view), []);
        creator.like_accepted(DELETED, 11, true, now + 2 * GRACE);
        assert_eq!(creator.check(&view).len(), 1);
    }

    #[test]
    fn a_broken_promise_is_caught() {
        assert_caught("owns 1 is false", |_, view| view.owned.clear());
        assert_caught("owns 1 is true", |creator, _| {
            creator.erasure_completed(true);
        });
        assert_caught("15 likes 1 is false", |creator, _| {
            creator.like_accepted(LIVING, 15, true, Instant::now());
        });
        assert_caught("said to be deleted", |creator, _| creator.refused(LIVING));
    }

    #[test]
    fn a_request_without_an_answer_may_take_effect_late() {
        let now = Instant::now();
        let (mut creator, view) = sound_history(now);
        creator.ownership_accepted(LIVING, false);
        creator.erasure_completed(true);
        creator.like_unanswered(LIVING, 11);
        creator.like_accepted(LIVING, 11, false, now);
        assert_eq!(creator.check(&view), []);
    }
}
