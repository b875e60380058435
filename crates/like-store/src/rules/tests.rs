//! The rules of the two sides, held against each other.

use fanfare_model::engagement::Name;
use fanfare_model::{ItemId, UserId};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use super::*;
use crate::Pair;

fn import(at: Option<Timestamp>) -> Act {
    Act::Import {
        at,
        reaction: Reaction::LIKE,
    }
}

fn like(version: u64, at: Timestamp) -> State {
    State {
        liked: true,
        version,
        at,
        reaction: Reaction::LIKE,
    }
}

fn act() -> impl Strategy<Value = Act> {
    prop_oneof![
        Just(Act::Like(None)),
        "like|love".prop_map(|name| Act::Like(name.parse().ok())),
        Just(Act::Unlike),
        Just(import(None)),
        (0..40_u64).prop_map(|through| Act::Erase { through }),
        Just(Act::Repair { theirs: None }),
    ]
}

fn live_act() -> impl Strategy<Value = Act> {
    prop_oneof![
        "like|love".prop_map(|name| Act::Like(name.parse().ok())),
        Just(Act::Unlike),
        Just(import(None)),
        Just(Act::Repair { theirs: None }),
    ]
}

/// Both sides of one pair, with every event that has been announced.
#[derive(Default)]
struct Sides {
    user: User,
    erased: ErasedUser,
    users_edge: Option<State>,
    total: Total,
    items_edge: Option<State>,
    events: Vec<LikeEvent>,
}

impl Sides {
    fn now() -> Timestamp {
        Timestamp::from_micros(1)
    }

    fn act(&mut self, act: Act) {
        let pair = Pair {
            user: UserId(1),
            kind: Name::like(),
            item: ItemId(1),
        };
        let outcome = self.user.act(self.users_edge, act, Self::now());
        self.users_edge = outcome.state;
        if let Some((state, cause)) = outcome.state.zip(outcome.cause) {
            self.events.push(pair.event(state, cause));
        }
    }

    fn cut_off(&mut self) -> u64 {
        self.user.version += 1;
        self.user.erased_through = self.user.version;
        self.erased.erased_through = self.user.version;
        self.user.version
    }

    fn deliver(&mut self, index: usize) {
        let Some(event) = self.events.get(index) else {
            return;
        };
        let admission = self.erased.admission(event, self.users_edge);
        if admission.allows(self.items_edge)
            && let Verdict::Store(state) = self.total.take(self.items_edge, event, Self::now())
        {
            self.items_edge = Some(state);
        }
    }

    fn remove_tombstone(&mut self) -> bool {
        self.erased.forgotten_through = self.user.version;
        let is_tombstone = self.users_edge.take_if(|edge| !edge.liked).is_some();
        if let Some(edge) = self.items_edge.take_if(|_| is_tombstone) {
            self.total.forget(UserId(1), edge, Self::now());
        }
        is_tombstone
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..Default::default() })]

    #[test]
    fn the_sides_agree_whatever_the_clocks_the_order_and_the_repeats(
        acts in vec((act(), 0..30_i64), 1..12),
        deliveries in vec(any::<Index>(), 0..30),
    ) {
        let pair = Pair { user: UserId(1), kind: Name::like(), item: ItemId(1) };
        let mut user = User::default();
        let mut ours = None::<State>;
        let mut events = Vec::new();
        for (act, now) in acts {
            let Outcome { state, cause, .. } = user.act(ours, act, Timestamp::from_micros(now));
            if let (Act::Import { .. }, Some(_)) = (act, ours) {
                prop_assert_eq!(state, ours);
            }
            events.extend(state.zip(cause).map(|(state, cause)| pair.event(state, cause)));
            ours = state;
        }
        let mut total = Total::default();
        let mut theirs = None;
        let shuffled = deliveries.iter().filter(|_| !events.is_empty()).map(|it| it.get(&events));
        for event in shuffled.chain(events.iter().rev()) {
            if let Verdict::Store(state) = total.take(theirs, event, event.at) {
                theirs = Some(state);
            }
            prop_assert_eq!(&total.likes, &Tally::from_iter(theirs.and_then(State::like).map(|it| (it, 1))));
        }
        prop_assert_eq!(theirs.filter(|it| it.liked), ours.filter(|it| it.liked));
    }

    #[test]
    fn no_replay_brings_back_an_erased_users_edge_once_its_tombstone_is_gone(
        before in vec(live_act(), 1..6),
        during in vec(live_act(), 0..3),
        after in vec(live_act(), 0..3),
        arrived in vec(any::<Index>(), 0..12),
        replayed in vec(any::<Index>(), 0..20),
    ) {
        let mut sides = Sides::default();
        before.into_iter().for_each(|act| sides.act(act));
        let through = sides.cut_off();
        during.into_iter().for_each(|act| sides.act(act));
        sides.act(Act::Erase { through });
        arrived.iter().for_each(|index| sides.deliver(index.index(sides.events.len().max(1))));
        let was_removed = sides.remove_tombstone();

        let is_untouched = after.is_empty();
        after.into_iter().for_each(|act| sides.act(act));
        replayed.iter().for_each(|index| sides.deliver(index.index(sides.events.len().max(1))));
        (0..sides.events.len()).rev().for_each(|index| sides.deliver(index));

        let like = sides.users_edge.filter(|edge| edge.liked);
        prop_assert_eq!(sides.items_edge.filter(|edge| edge.liked), like);
        prop_assert_eq!(sides.total.likes.sum(), i64::from(like.is_some()));
        if was_removed && is_untouched {
            prop_assert_eq!(sides.items_edge, None);
        }
    }
}

#[test]
fn an_items_erasure_covers_a_like_from_a_fast_clock() {
    let pair = Pair {
        user: UserId(1),
        kind: Name::like(),
        item: ItemId(1),
    };
    let mut total = Total::default();
    let now = Timestamp::from_micros(10);
    total.take(None, &pair.event(like(99, now), Cause::User), now);
    total.erase(now);
    assert!(total.erased_through >= 99);
}

#[test]
fn an_erasure_takes_old_likes_and_spares_new_ones() {
    let time = Timestamp::from_micros;
    let old = like(5, time(5));
    let erase = Act::Erase { through: 9 };
    let mut user = User {
        version: 9,
        erased_through: 9,
        has_blocks: false,
    };
    let mut likes = |edge, act| user.act(edge, act, time(10)).state.filter(|it| it.liked);

    assert_eq!(likes(Some(old), erase), None);
    assert_eq!(likes(None, Act::Repair { theirs: Some(old) }), None);
    assert_eq!(likes(None, import(None)), None);
    assert_eq!(likes(None, import(Some(time(9)))), None);
    assert!(likes(None, import(Some(time(10)))).is_some());
    let again = likes(Some(old), Act::Like(None));
    assert!(again.is_some() && likes(again, erase) == again);
}
