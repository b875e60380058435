//! What a page shows of an item's likes. No I/O happens here.

use fanfare_like_store::columns::{Decoder, Encoder};
use fanfare_like_store::{Like, Tally};
use fanfare_model::engagement::Reaction;
use fanfare_model::{Timestamp, UserId};

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct LikeSummary {
    pub reactions: Tally,
    /// Newest first.
    pub likers: Vec<Like>,
    /// The likers cannot be read until a block has been healed.
    pub is_damaged: bool,
}

impl LikeSummary {
    /// The item's side follows the viewer's by a moment, so this puts in what it has yet to hear.
    pub fn agree_with(&mut self, viewer: UserId, theirs: Option<Reaction>) {
        if let Some(place) = self.likers.iter().position(|liker| liker.other == viewer.0) {
            let listed = self.likers[place].reaction;
            self.reactions
                .add(listed, -self.reactions.of(listed).clamp(0, 1));
            self.reactions.extend(theirs.map(|reaction| (reaction, 1)));
            if theirs.is_none() {
                self.likers.remove(place);
            }
        }
        self.reactions
            .extend(theirs.map(|reaction| (reaction, 1 - self.reactions.of(reaction).min(1))));
    }

    /// Up to `limit` of the newest likers, without one user.
    pub fn names(&self, limit: usize, without: Option<UserId>) -> Vec<UserId> {
        let users = self.likers.iter().map(|like| UserId(like.other));
        users
            .filter(|&user| Some(user) != without)
            .take(limit)
            .collect()
    }

    /// An entry after another, so that a reader can stop at the likers that it needs.
    pub fn encode(&self) -> Vec<u8> {
        let mut encoder = Encoder::default();
        encoder.number(self.is_damaged.into());
        encoder.number(self.reactions.iter().len() as u64);
        for (reaction, likes) in self.reactions.iter() {
            encoder.reaction(reaction);
            encoder.number(likes.cast_unsigned());
        }
        for Like {
            at,
            other,
            reaction,
        } in &self.likers
        {
            encoder.0.extend(
                at.micros()
                    .to_le_bytes()
                    .into_iter()
                    .chain(other.to_le_bytes()),
            );
            encoder.reaction(*reaction);
        }
        encoder.0
    }

    pub fn decode(bytes: &[u8], most_likers: usize) -> Option<Self> {
        let mut decoder = Decoder(bytes);
        let is_damaged = decoder.number()? == 1;
        let mut reactions = Tally::default();
        let mut likers = Vec::with_capacity(most_likers);
        for _ in 0..decoder.number()? {
            reactions.add(decoder.reaction()?, decoder.number()?.cast_signed());
        }
        while likers.len() < most_likers && !decoder.0.is_empty() {
            let [at, other] = *decoder.0.split_off(..16)?.as_chunks().0 else {
                return None;
            };
            let at = Timestamp::from_micros(i64::from_le_bytes(at));
            let other = u64::from_le_bytes(other);
            likers.push(Like {
                at,
                other,
                reaction: decoder.reaction()?,
            });
        }
        Some(Self {
            reactions,
            likers,
            is_damaged,
        })
    }
}

#[cfg(test)]
mod tests {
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
            let stored = LikeSummary {
                reactions: all.iter().map(|&it| (it, 1)).collect(),
                likers: (0..).zip(&all).take(listed).map(like).collect(),
                is_damaged: listed == 0,
            };
            let mut shown = LikeSummary::decode(&stored.encode(), 9).unwrap();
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
