//! What a page shows of an item's likes. No I/O happens here.

use fanfare_like_store::columns::{Reader, Writer, signed, unsigned};
use fanfare_like_store::{Like, Tally};
use fanfare_model::UserId;
use fanfare_model::engagement::Reaction;
use itertools::izip;

const MAX_ENTRIES: usize = 1 << 12;

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Glance {
    pub reactions: Tally,
    /// Newest first.
    pub likers: Vec<Like>,
}

impl Glance {
    /// The item's side follows the viewer's by a moment, so this puts in what it has yet to hear.
    pub fn agree_with(&mut self, viewer: UserId, theirs: Option<Reaction>) {
        if let Some(place) = self.likers.iter().position(|it| it.other == viewer.0) {
            let listed = self.likers[place].reaction;
            self.reactions.add(listed, -self.reactions.of(listed).clamp(0, 1));
            self.reactions.extend(theirs.map(|reaction| (reaction, 1)));
            if theirs.is_none() {
                self.likers.remove(place);
            }
        }
        self.reactions.extend(theirs.map(|it| (it, 1 - self.reactions.of(it).min(1))));
    }

    pub fn encode(&self) -> Vec<u8> {
        let (mut writer, reactions, likers) =
            (Writer::default(), self.reactions.iter(), self.likers.iter());
        writer.number(reactions.len() as u64);
        writer.reactions(reactions.clone().map(|(reaction, _)| reaction));
        writer.numbers(reactions.map(|(_, likes)| unsigned(likes)));
        writer.number(likers.len() as u64);
        writer.times(likers.clone().map(|it| it.at));
        writer.numbers(likers.clone().map(|it| it.other));
        writer.reactions(likers.map(|it| it.reaction));
        writer.0
    }

    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut reader = Reader(bytes);
        let count = reader.count(MAX_ENTRIES)?;
        let reactions = reader
            .reactions(count)?
            .into_iter()
            .zip(reader.numbers(count)?.into_iter().map(signed));
        let count = reader.count(MAX_ENTRIES)?;
        let likers = izip!(reader.times(count)?, reader.numbers(count)?, reader.reactions(count)?);
        let likers = likers.map(|(at, other, reaction)| Like { at, other, reaction });
        Some(Self { reactions: reactions.collect(), likers: likers.collect() })
    }
}

#[cfg(test)]
mod tests {
    use fanfare_model::Timestamp;
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn reaction() -> impl Strategy<Value = Reaction> {
        "like|love|sad".prop_map(|it| it.parse().unwrap())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(16), ..Default::default() })]

        #[test]
        fn a_page_never_contradicts_its_viewer(
            all in vec(reaction(), 0..6), listed in 0..6_usize, viewer in 0..7_u64,
            theirs in proptest::option::of(reaction()),
        ) {
            let like = |(other, &reaction)| Like { at: Timestamp::from_micros(-5), other, reaction };
            let stored = Glance {
                reactions: all.iter().map(|&it| (it, 1)).collect(),
                likers: (0..).zip(&all).take(listed).map(like).collect(),
            };
            let mut shown = Glance::decode(&stored.encode()).unwrap();
            prop_assert_eq!(&shown, &stored);
            shown.agree_with(UserId(viewer), theirs);
            match theirs {
                Some(reaction) => prop_assert!(shown.reactions.of(reaction) >= 1),
                None => prop_assert!(shown.likers.iter().all(|it| it.other != viewer)),
            }
            prop_assert!(shown.reactions.iter().all(|(_, likes)| likes > 0));
            if all.get(viewer as usize).copied() == theirs {
                prop_assert_eq!(shown, stored, "nothing was on its way");
            }
        }
    }
}
