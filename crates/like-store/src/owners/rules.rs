//! What an item's total does to its owner's sums and activity. No I/O happens here.

use std::collections::BTreeMap;
use std::time::Duration;

use fanfare_model::Timestamp;
use fanfare_model::engagement::Name;

use crate::{Ownership, Total};

const BETWEEN_ALERTS: Duration = Duration::from_mins(1);
const INSTANT: Duration = Duration::from_micros(1);

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Owner {
    pub sums: Sums,
    /// First likes up to this time have been read.
    pub read_through: Timestamp,
    /// The time of the latest first like of any of their items.
    pub latest_at: Timestamp,
    /// Ownerships that began up to this version are erased.
    pub erased_through: u64,
}

/// What an owner's items add up to.
#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Sums {
    /// Their likes by type, without zeros.
    pub received: BTreeMap<Name, i64>,
    /// How many of them are unread.
    pub unread: i64,
}

/// An item, as its owner's shard has it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct OwnedItem {
    /// Of the total that it shows.
    pub version: u64,
    pub since: u64,
    pub likes: i64,
    pub is_liked_by_owner: bool,
    pub first_like: u64,
    /// Its place in the activity.
    pub active_at: Timestamp,
    pub alerted_at: Timestamp,
}

impl Default for Owner {
    fn default() -> Self {
        Self {
            sums: Sums::default(),
            read_through: Timestamp::from_micros(0),
            latest_at: Timestamp::from_micros(0),
            erased_through: 0,
        }
    }
}

impl OwnedItem {
    pub fn likes_by_others(&self) -> i64 {
        self.likes.saturating_sub(self.is_liked_by_owner.into())
    }

    /// Whether the activity shows it.
    pub(super) fn is_listed(&self) -> bool {
        self.likes_by_others() > 0
    }

    /// Whether it says what the total does.
    pub fn shows(&self, total: &Total) -> bool {
        let is_liked_by_owner = total.ownership.map(|ownership| ownership.is_liked_by_owner);
        self.likes == total.likes.sum() && is_liked_by_owner == Some(self.is_liked_by_owner)
    }

    /// Says whether a first like may ring now, and notes it if so.
    pub(super) fn alert(&mut self, now: Timestamp) -> bool {
        let is_due = now.since(self.alerted_at) >= BETWEEN_ALERTS;
        if is_due {
            self.alerted_at = now;
        }
        is_due
    }
}

impl Owner {
    pub fn has_erased(&self, since: u64) -> bool {
        self.erased_through > 0 && since <= self.erased_through
    }

    pub(super) fn is_unread(&self, item: &OwnedItem) -> bool {
        item.is_listed() && item.first_like > 0 && item.active_at > self.read_through
    }

    /// Adds an item to the sums, or with a `sign` of -1 takes it out of them.
    pub(super) fn count(&mut self, kind: &Name, item: &OwnedItem, sign: i64) {
        self.sums.unread += sign * i64::from(self.is_unread(item));
        let received = self.sums.received.entry(kind.clone()).or_default();
        *received = received.saturating_add(item.likes.saturating_mul(sign));
        if *received == 0 {
            self.sums.received.remove(kind);
        }
    }

    /// The item's row once it has taken this total, which may be an old one or a repeat.
    pub(super) fn follow(
        &mut self,
        kind: &Name,
        old: Option<OwnedItem>,
        total: &Total,
        ownership: Ownership,
    ) -> OwnedItem {
        let never = Timestamp::from_micros(0);
        if let Some(old) = &old {
            if old.version >= total.version {
                return *old;
            }
            self.count(kind, old, -1);
        }
        // The item was given to them again before their erasure had removed this row.
        let old = old.filter(|old| !self.has_erased(old.since));
        let mut new = OwnedItem {
            version: total.version,
            since: ownership.since,
            likes: total.likes.sum(),
            is_liked_by_owner: ownership.is_liked_by_owner,
            first_like: old.map_or(0, |old| old.first_like),
            active_at: old.map_or(never, |old| old.active_at),
            alerted_at: old.map_or(never, |old| old.alerted_at),
        };
        let liked_at = ownership.liked_at.unwrap_or(never);
        if ownership.first_like > new.first_like {
            // A like that was slow on its way must not land among those that have been read.
            self.latest_at = liked_at.max(self.latest_at + INSTANT);
            new.active_at = self.latest_at;
            new.first_like = ownership.first_like;
        } else if ownership.first_like == 0 && !old.is_some_and(|old| old.is_listed()) {
            new.active_at = liked_at;
            new.first_like = 0;
        }
        self.count(kind, &new, 1);
        new
    }
}

#[cfg(test)]
mod tests {
    use fanfare_model::engagement::{Cause, LikeEvent};
    use fanfare_model::{ItemId, UserId};
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::rules::Verdict;

    const OWNER: UserId = UserId(0);

    /// The item's total after each change, with how many first likes it has had by then.
    fn history(changes: &[(u64, bool, bool)]) -> Vec<(Total, usize)> {
        let ownership = Ownership {
            owner: OWNER,
            since: 1,
            is_liked_by_owner: false,
            first_like: 0,
            liked_at: None,
        };
        let mut total = Total {
            ownership: Some(ownership),
            ..Total::default()
        };
        let mut edges = BTreeMap::new();
        let mut first_likes = 0;
        let mut totals = Vec::new();
        for (version, &(user, liked, is_import)) in (1..).zip(changes) {
            let edge = edges.get(&user).copied();
            let is_import = is_import && liked && edge.is_none();
            let at = Timestamp::from_micros(version as i64);
            let event = LikeEvent {
                kind: Name::like(),
                item_id: ItemId(1),
                user_id: UserId(user),
                liked,
                reaction: None,
                version,
                cause: if is_import {
                    Cause::Import
                } else {
                    Cause::User
                },
                at,
            };
            let verdict = total.take(edge, &event, at);
            let is_first = liked && !is_import && edge.is_none() && user != OWNER.0;
            assert_eq!(matches!(verdict, Verdict::StoreFirstLike(_)), is_first);
            first_likes += usize::from(is_first);
            edges.insert(user, crate::State::of(&event));
            let others = edges
                .iter()
                .filter(|(user, it)| **user != OWNER.0 && it.liked);
            assert_eq!(total.likes_by_others(), others.count() as i64);
            totals.push((total.clone(), first_likes));
        }
        totals
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(28), ..Default::default() })]

        #[test]
        fn the_sums_follow_the_newest_total_and_only_a_first_like_makes_it_unread(
            changes in vec((0..4_u64, any::<bool>(), any::<bool>()), 1..20),
            arrivals in vec((any::<Index>(), any::<bool>()), 1..30),
        ) {
            let (history, kind) = (history(&changes), Name::like());
            let mut owner = Owner::default();
            let mut row = None;
            let (mut newest, mut first_likes_read) = (0, 0);
            for (which, reads) in arrivals {
                let (total, _) = which.get(&history);
                let ownership = total.ownership.unwrap();
                let stored = Ownership::from_stored(Some(OWNER), Some(ownership.stored()));
                prop_assert_eq!(stored.unwrap(), Some(ownership));
                let item = *row.insert(owner.follow(&kind, row, total, ownership));

                newest = which.index(history.len()).max(newest);
                let (total, first_likes) = &history[newest];
                prop_assert!(item.shows(total));
                prop_assert_eq!(owner.sums.received.values().sum::<i64>(), total.likes.sum());
                prop_assert_eq!(owner.sums.unread, i64::from(owner.is_unread(&item)));
                if *first_likes == first_likes_read || total.likes_by_others() == 0 {
                    prop_assert_eq!(owner.sums.unread, 0);
                } else if total.ownership.unwrap().first_like > 0 {
                    prop_assert_eq!(owner.sums.unread, 1);
                }
                if reads {
                    (owner.read_through, owner.sums.unread) = (owner.latest_at, 0);
                    first_likes_read = *first_likes;
                }
            }
        }
    }

    #[test]
    fn an_ownership_that_begins_after_an_erasure_keeps_nothing_of_the_erased_one() {
        let (mut total, _) = history(&[(1, true, false)]).remove(0);
        let (kind, erased) = (Name::like(), total.ownership.unwrap());
        let mut owner = Owner::default();
        let row = owner.follow(&kind, None, &total, erased);
        assert_eq!(owner.sums.unread, 1);

        owner.erased_through = total.version;
        total.version += 1;
        let anew = Ownership {
            since: total.version,
            first_like: 0,
            ..erased
        };
        let row = owner.follow(&kind, Some(row), &total, anew);
        assert_eq!((owner.sums.unread, row.first_like), (0, 0));
        assert_eq!(owner.sums.received[&kind], 1);
    }

    #[test]
    fn an_item_rings_at_most_once_a_minute() {
        let (total, _) = &history(&[(1, true, false)])[0];
        let ownership = total.ownership.unwrap();
        let mut item = Owner::default().follow(&Name::like(), None, total, ownership);
        let start = Timestamp::now();
        let rings = [0, 1, 59, 60, 61].map(|it| item.alert(start + Duration::from_secs(it)));
        assert_eq!(rings, [true, false, false, true, false]);
    }
}
