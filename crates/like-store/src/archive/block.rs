//! A block, and its bytes. No I/O happens here.

use fanfare_db::{Column, FromRow, Literal, Result, Row, Sql, sql};
use fanfare_model::Timestamp;
use itertools::{Itertools, izip};

use super::damage::damaged;
use crate::columns::{Decoder, Encoder, signed, unsigned};
use crate::{ListOwner, State};

pub const MAX_EDGES: usize = 256;
const FORMAT: u64 = 1;

/// The id at the far end of an edge, and its state.
pub type Packed = (u64, State);

/// `Whole` lies between the others, so that one range finds an owner's edges in either order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Series {
    ById = 0,
    /// The only block of its owner.
    Whole = 1,
    /// Has no tombstones and no versions.
    ByTime = 2,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Block {
    pub owner: ListOwner,
    pub series: Series,
    /// The block has the keys from this one up to the next block's. A series always has one at 0.
    pub lowest: u128,
    pub bytes: Vec<u8>,
}

pub fn time_key(at: Timestamp, other: u64) -> u128 {
    u128::from(unsigned(at.micros())) << 64 | u128::from(other)
}

impl Series {
    pub fn key(self, &(other, state): &Packed) -> u128 {
        if self == Self::ByTime {
            time_key(state.at, other)
        } else {
            other.into()
        }
    }

    /// What this series keeps of an edge.
    pub fn copy(self, (other, state): Packed) -> Option<Packed> {
        match self {
            Self::ByTime => state.liked.then_some((
                other,
                State {
                    version: 0,
                    ..state
                },
            )),
            _ => Some((other, state)),
        }
    }
}

impl Block {
    /// Of up to [`MAX_EDGES`], in the order of the series.
    pub fn encode(owner: &ListOwner, series: Series, lowest: u128, edges: &[Packed]) -> Self {
        let mut encoder = Encoder::default();
        let states = || edges.iter().map(|(_, state)| state);
        encoder.number(FORMAT);
        encoder.number(edges.len() as u64);
        encoder.numbers(edges.iter().map(|&(other, _)| other));
        encoder.times(states().map(|state| state.at));
        encoder.numbers(states().map(|state| state.liked.into()));
        encoder.reactions(states().map(|state| state.reaction));
        // A user's own like has a version close to its time, and an imported one to its neighbours'.
        let [plain, from_time] = [false, true].map(|is_from_time| {
            let mut versions = Encoder(vec![is_from_time.into()]);
            versions.numbers(states().map(|state| match is_from_time {
                true => unsigned(state.version.cast_signed().wrapping_sub(state.at.micros())),
                false => state.version,
            }));
            versions.0
        });
        encoder
            .0
            .extend(std::cmp::min_by_key(plain, from_time, Vec::len));
        let block = Self {
            owner: owner.clone(),
            series,
            lowest,
            bytes: Vec::new(),
        };
        Self {
            bytes: encoder.sealed(&block.address()),
            ..block
        }
    }

    /// A failure is reported, so that the block gets healed.
    pub fn decode(&self) -> Result<Vec<Packed>> {
        self.edges().ok_or_else(|| {
            let (series, lowest) = (self.series as u8, self.lowest);
            damaged(
                &self.owner,
                format_args!("block {series}/{lowest:x} cannot be read"),
            )
        })
    }

    /// `None` if it is damaged.
    pub fn edges(&self) -> Option<Vec<Packed>> {
        self.read(Decoder::unsealed(&self.bytes, &self.address())?)
    }

    fn read(&self, mut decoder: Decoder) -> Option<Vec<Packed>> {
        decoder.number().filter(|&format| format == FORMAT)?;
        let count = decoder.count(MAX_EDGES)?;
        let others = decoder.numbers(count)?;
        let times = decoder.times(count)?;
        let likes = decoder.numbers(count)?;
        let reactions = decoder.reactions(count)?;
        let is_from_time = decoder.number()? == 1;
        let versions = decoder.numbers(count)?;
        let edges = izip!(others, times, likes, reactions, versions).map(
            |(other, at, liked, reaction, version)| {
                let from_time = signed(version).wrapping_add(at.micros()).cast_unsigned();
                let version = if is_from_time { from_time } else { version };
                (
                    other,
                    State {
                        liked: liked == 1,
                        version,
                        at,
                        reaction,
                    },
                )
            },
        );
        let edges = edges.collect_vec();
        let mut keys = edges.iter().map(|edge| self.series.key(edge)).peekable();
        let is_in_order = keys.peek().is_none_or(|&first| first >= self.lowest)
            && keys.is_sorted_by(|a, b| a < b);
        (is_in_order && decoder.0.is_empty()).then_some(edges)
    }

    /// The checksum covers this, so that a block in another's place is damaged too.
    fn address(&self) -> Vec<u8> {
        let ListOwner { side, id, kind } = &self.owner;
        let id = id.to_be_bytes();
        let lowest = self.lowest.to_be_bytes();
        [
            &[*side as u8, self.series as u8][..],
            &id,
            &lowest,
            kind.as_str().as_bytes(),
        ]
        .concat()
    }

    /// What [`FromRow`] reads.
    pub fn columns() -> Sql {
        sql!("side, owner_id, type, series, lowest, edges")
    }

    pub fn belongs_to(ListOwner { side, id, kind }: &ListOwner) -> Sql {
        sql!(
            "side = {side} AND owner_id = {id} AND type = {kind}",
            side,
            id,
            kind
        )
    }
}

impl FromRow for Block {
    fn from_row(row: &mut Row) -> Result<Self> {
        let owner = ListOwner {
            side: row.take()?,
            id: row.take()?,
            kind: row.take()?,
        };
        Ok(Self {
            owner,
            series: row.take()?,
            lowest: row.take()?,
            bytes: row.take()?,
        })
    }
}

impl Column for Series {
    fn parse(bytes: &[u8]) -> Option<Self> {
        [Self::ById, Self::Whole, Self::ByTime]
            .get(usize::from(u8::parse(bytes)?))
            .copied()
    }
}

impl Literal for Series {
    fn write(&self, out: &mut Sql) {
        (*self as u8).write(out);
    }
}

#[cfg(test)]
pub mod tests {
    use fanfare_model::engagement::{Name, Reaction};
    use fanfare_model::scramble;
    use proptest::collection::{btree_map, vec};
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Side;

    pub fn owner() -> ListOwner {
        ListOwner {
            side: Side::Item,
            id: 7,
            kind: Name::like(),
        }
    }

    fn whole(edges: &[Packed]) -> Block {
        Block::encode(&owner(), Series::Whole, 0, edges)
    }

    fn edges(most: usize) -> impl Strategy<Value = Vec<Packed>> {
        let time = prop_oneof![
            any::<i64>(),
            (0..9_i64).prop_map(|it| it * 1_000_000),
            Just(i64::MIN)
        ];
        let state = (
            any::<bool>(),
            time,
            prop_oneof![any::<u64>(), 0..3_u64],
            "like|love|z{32}",
        );
        let state = state.prop_map(|(liked, at, lead, reaction)| State {
            liked,
            version: at.cast_unsigned().wrapping_add(lead),
            at: Timestamp::from_micros(at),
            reaction: reaction.parse().unwrap(),
        });
        btree_map(
            prop_oneof![any::<u64>(), 0..300_u64, Just(u64::MAX)],
            state,
            0..=most,
        )
        .prop_map(Vec::from_iter)
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(16), ..Default::default() })]

        #[test]
        fn edges_come_back_as_they_were(edges in edges(MAX_EDGES)) {
            prop_assert_eq!(whole(&edges).decode().unwrap(), edges);
        }

        #[test]
        fn any_damage_is_an_error_that_names_the_block(edges in edges(12), change in 1..=255_u8) {
            let block = whole(&edges);
            for place in 0..block.bytes.len() {
                let mut changed = block.clone();
                let mut cut = block.clone();
                changed.bytes[place] ^= change;
                cut.bytes.truncate(place);
                prop_assert!(changed.decode().is_err() && cut.decode().is_err());
            }
            let moved = Block { owner: ListOwner { id: 8, ..owner() }, ..block };
            prop_assert!(moved.decode().unwrap_err().to_string().contains("like:8 are damaged: block 1/0"));
        }

        /// The checksum would keep these from the decoder, so they go past it.
        #[test]
        fn the_decoder_survives_any_bytes(
            edges in edges(12), mutations in vec(vec((any::<Index>(), any::<u8>()), 1..4), 300),
        ) {
            let block = whole(&edges);
            for changes in mutations {
                let mut bytes = block.bytes[..block.bytes.len() - 4].to_vec();
                changes.iter().for_each(|(place, byte)| *place.get_mut(&mut bytes) = *byte);
                if let Some(edges) = block.read(Decoder(&bytes)) {
                    prop_assert_eq!(whole(&edges).decode().unwrap(), edges);
                }
            }
        }
    }

    #[test]
    fn the_stored_form_is_fixed_and_small() {
        let like = |other: u64, at: i64| {
            let version = at.cast_unsigned();
            let at = Timestamp::from_micros(at);
            (
                other,
                State {
                    liked: true,
                    version,
                    at,
                    reaction: Reaction::LIKE,
                },
            )
        };
        let hex = whole(&[like(3, 10), like(9, 30)])
            .bytes
            .iter()
            .map(|it| format!("{it:02x}"))
            .join("");
        assert_eq!(
            hex,
            "010201030602018a808080808080808001140200010100000000010a14029f3a8535"
        );
        let year = 31_536_000_000_000;
        let sparse = (0..100).map(|it| like(scramble(it), (scramble(!it) % year) as i64));
        assert!(
            whole(&sparse.sorted_by_key(|it| it.0).collect_vec())
                .bytes
                .len()
                < 1400
        );
    }
}
