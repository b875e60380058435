//! Some of the inbox shards, as bits.

use fanfare_db::{FromRow, Result, Row};
use fanfare_model::Shard;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct ShardSet(u128);

impl ShardSet {
    pub const ALL: Self = Self((1 << Shard::INBOXES) - 1);

    pub fn of(shard: Shard) -> Self {
        Self(1 << shard.0)
    }

    pub fn has(self, shard: Shard) -> bool {
        !self.only(Self::of(shard)).is_empty()
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn with(self, others: Self) -> Self {
        Self(self.0 | others.0)
    }

    pub fn only(self, others: Self) -> Self {
        Self(self.0 & others.0)
    }

    pub fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }

    /// As the columns `low_shards` and `high_shards` have it.
    pub fn halves(self) -> (u64, u64) {
        (self.0 as u64, (self.0 >> 64) as u64)
    }
}

impl FromIterator<Shard> for ShardSet {
    fn from_iter<I: IntoIterator<Item = Shard>>(shards: I) -> Self {
        shards
            .into_iter()
            .map(Self::of)
            .fold(Self::default(), Self::with)
    }
}

impl FromRow for ShardSet {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (low, high): (u64, u64) = FromRow::from_row(row)?;
        Ok(Self(u128::from(high) << 64 | u128::from(low)))
    }
}
