//! Lists of numbers in few bytes. No I/O happens here.
//!
//! A column holds its numbers, or their differences if that is shorter, as multiples of a unit above
//! the least of them, all in the bits that the largest needs. So times in whole seconds cost no more
//! than seconds, and a column that is all the same costs a few bytes.

use fanfare_model::Timestamp;
use fanfare_model::engagement::Reaction;
use integer_encoding::VarInt;
use itertools::Itertools;

const DIFFERENCES: u8 = 0x80;

/// Keeps the order of signed numbers, so that those around zero stay close.
pub fn unsigned(number: i64) -> u64 {
    number.wrapping_sub(i64::MIN).cast_unsigned()
}

pub fn signed(number: u64) -> i64 {
    number.cast_signed().wrapping_add(i64::MIN)
}

/// Numbers as `least + unit * step`, with steps of `width` bits.
struct Frame {
    least: u64,
    unit: u64,
    width: u32,
}

impl Frame {
    fn around(numbers: &[u64]) -> Self {
        let (least, most) = numbers
            .iter()
            .copied()
            .minmax()
            .into_option()
            .unwrap_or_default();
        let unit = numbers
            .iter()
            .fold(0, |unit, number| common_divisor(unit, number - least))
            .max(1);
        Self {
            least,
            unit,
            width: u64::BITS - ((most - least) / unit).leading_zeros(),
        }
    }
}

fn common_divisor(mut a: u64, mut b: u64) -> u64 {
    while a > 1 {
        (a, b) = (b % a, a);
    }
    if a == 0 { b } else { 1 }
}

#[derive(Default)]
pub struct Encoder(pub Vec<u8>);

impl Encoder {
    pub fn number(&mut self, number: u64) {
        let mut buffer = [0; 10];
        let length = number.encode_var(&mut buffer);
        self.0.extend(&buffer[..length]);
    }

    pub fn numbers(&mut self, numbers: impl Iterator<Item = u64>) {
        let numbers = numbers.collect_vec();
        let Some(&first) = numbers.first() else {
            return;
        };
        let differences = numbers
            .iter()
            .tuple_windows()
            .map(|(a, b)| b.wrapping_sub(*a))
            .collect_vec();
        let plain = Frame::around(&numbers);
        let rising = Frame::around(&differences);
        if rising.width as usize * differences.len() + 64 < plain.width as usize * numbers.len() {
            self.frame(DIFFERENCES, &rising, &differences);
            self.number(first);
        } else {
            self.frame(0, &plain, &numbers);
        }
    }

    pub fn times(&mut self, times: impl Iterator<Item = Timestamp>) {
        self.numbers(times.map(|at| unsigned(at.micros())));
    }

    pub fn reaction(&mut self, reaction: Reaction) {
        self.number(reaction.stored().len() as u64);
        self.0.extend(reaction.stored());
    }

    /// Each name once, and then which of them each is.
    pub fn reactions(&mut self, reactions: impl Iterator<Item = Reaction>) {
        let mut names = Vec::new();
        let indexes = Vec::from_iter(reactions.map(|reaction| {
            names
                .iter()
                .position(|&name| name == reaction)
                .unwrap_or_else(|| {
                    names.push(reaction);
                    names.len() - 1
                })
        }));
        self.number(names.len() as u64);
        names.into_iter().for_each(|name| self.reaction(name));
        self.numbers(indexes.into_iter().map(|index| index as u64));
    }

    /// Appends a checksum, which also covers `context`.
    pub fn sealed(mut self, context: &[u8]) -> Vec<u8> {
        self.0.extend(checksum(context, &self.0));
        self.0
    }

    fn frame(&mut self, mode: u8, &Frame { least, unit, width }: &Frame, numbers: &[u64]) {
        self.0.push(mode | width as u8);
        self.number(least);
        if width == 0 {
            return;
        }
        self.number(unit);
        let mut bits = 0_u128;
        let mut held = 0;
        for number in numbers {
            (bits, held) = (
                bits | u128::from((number - least) / unit) << held,
                held + width,
            );
            self.0.extend(&bits.to_le_bytes()[..held as usize / 8]);
            (bits, held) = (bits >> (held / 8 * 8), held % 8);
        }
        self.0.extend((held > 0).then_some(bits as u8));
    }
}

/// Reads what a [`Encoder`] wrote, and gives `None` for other bytes that it cannot read.
pub struct Decoder<'a>(pub &'a [u8]);

impl<'a> Decoder<'a> {
    pub fn unsealed(bytes: &'a [u8], context: &[u8]) -> Option<Self> {
        let (bytes, sum) = bytes.split_last_chunk()?;
        (*sum == checksum(context, bytes)).then_some(Self(bytes))
    }

    pub fn number(&mut self) -> Option<u64> {
        let (number, length) = u64::decode_var(self.0)?;
        self.0.split_off(..length).map(|_| number)
    }

    /// A length. Columns may take no room at all, so only `most` bounds their memory.
    pub fn count(&mut self, most: usize) -> Option<usize> {
        usize::try_from(self.number()?)
            .ok()
            .filter(|&count| count <= most)
    }

    pub fn numbers(&mut self, count: usize) -> Option<Vec<u64>> {
        let mut numbers = Vec::with_capacity(count);
        if count == 0 {
            return Some(numbers);
        }
        let mode = *self.0.split_off_first()?;
        let has_differences = mode & DIFFERENCES != 0;
        let width = u32::from(mode & !DIFFERENCES);
        let mask = u64::try_from((1_u128 << width) - 1).ok()?;
        let least = self.number()?;
        let unit = if width == 0 { 0 } else { self.number()? };
        let mut bits = 0_u128;
        let mut held = 0;
        for _ in usize::from(has_differences)..count {
            while held < width {
                (bits, held) = (
                    bits | u128::from(*self.0.split_off_first()?) << held,
                    held + 8,
                );
            }
            numbers.push((bits as u64 & mask).checked_mul(unit)?.checked_add(least)?);
            (bits, held) = (bits >> width, held - width);
        }
        if has_differences {
            numbers.insert(0, self.number()?);
            for index in 1..count {
                numbers[index] = numbers[index].wrapping_add(numbers[index - 1]);
            }
        }
        Some(numbers)
    }

    pub fn times(&mut self, count: usize) -> Option<impl Iterator<Item = Timestamp> + use<>> {
        Some(
            self.numbers(count)?
                .into_iter()
                .map(|at| Timestamp::from_micros(signed(at))),
        )
    }

    pub fn reaction(&mut self) -> Option<Reaction> {
        let length = self.count(usize::MAX)?;
        Reaction::from_stored(self.0.split_off(..length)?)
    }

    pub fn reactions(&mut self, count: usize) -> Option<Vec<Reaction>> {
        let names: Vec<_> = (0..self.count(count)?)
            .map(|_| self.reaction())
            .collect::<Option<_>>()?;
        let name = |index: u64| names.get(usize::try_from(index).ok()?).copied();
        self.numbers(count)?.into_iter().map(name).collect()
    }
}

fn checksum(context: &[u8], bytes: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(context);
    hasher.update(bytes);
    hasher.finalize().to_le_bytes()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn written(numbers: impl IntoIterator<Item = u64>) -> Vec<u8> {
        let mut encoder = Encoder::default();
        encoder.numbers(numbers.into_iter());
        encoder.0
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(16), ..Default::default() })]

        #[test]
        fn numbers_come_back(
            steps in vec(any::<u64>(), 0..80), shift in 0..64_u32, unit in 1..1000_u64,
            start: u64, is_rising: bool,
        ) {
            let mut numbers = Vec::from_iter(steps.iter().map(|it| (it >> shift).wrapping_mul(unit).wrapping_add(start)));
            if is_rising {
                numbers.sort_unstable();
            }
            let bytes = written(numbers.clone());
            let mut decoder = Decoder(&bytes);
            prop_assert_eq!(decoder.numbers(numbers.len()), Some(numbers));
            prop_assert!(decoder.0.is_empty());
        }
    }

    #[test]
    fn regular_numbers_take_next_to_nothing() {
        assert_eq!(written([7; 100]), [0, 7]);
        assert_eq!(written((0..100).map(|it| 5 + 3 * it)), [DIFFERENCES, 3, 5]);
        assert_eq!(written([10, 40, 20, 30]), [2, 10, 10, 0b10_01_11_00]);
    }
}
