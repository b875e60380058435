//! Shard numbers.

use std::fmt;

use crate::UserId;

/// One slice of the users or the items. Displays as the suffix of its tables.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Shard(pub u16);

impl Shard {
    /// How many inbox shards there are.
    pub const INBOXES: u16 = 100;

    pub fn inboxes() -> impl Iterator<Item = Self> + Clone {
        (0..Self::INBOXES).map(Self)
    }

    pub fn index(self) -> usize {
        self.0.into()
    }
}

impl UserId {
    /// The shard that holds this user's inbox.
    pub fn shard(self) -> Shard {
        Shard((self.0 % u64::from(Shard::INBOXES)) as u16)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:02}", self.0)
    }
}
