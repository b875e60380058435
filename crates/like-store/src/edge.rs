//! An edge between a user and an item, and the two sides that each hold a copy of it.

use std::fmt;

use fanfare_db::{Column, FromRow, Literal, Result, Row, Sql, any_key, sql};
use fanfare_model::engagement::{Cause, LikeEvent, Name, Reaction};
use fanfare_model::{ItemId, Shard, Timestamp, UserId};
use serde::{Deserialize, Serialize};

pub type Item = (ItemId, Name);

/// The condition for these items, in a table whose key begins with the item.
pub(crate) fn any_item<K: Ord + Literal>(
    items: impl IntoIterator<Item = (K, impl Literal)>,
) -> Sql {
    any_key(items, |kind, ids| {
        sql!("type = {kind} AND item_id IN ({ids})", kind, ids)
    })
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pair {
    pub user: UserId,
    pub kind: Name,
    pub item: ItemId,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct State {
    pub liked: bool,
    pub version: u64,
    pub at: Timestamp,
    /// Always `like` in a tombstone.
    pub reaction: Reaction,
}

pub type Edge = (Pair, State);

/// When, and the id at the other end. Lists fall in this order, and a cursor is one of these.
pub type Entry = (Timestamp, u64);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    User = 0,
    Item = 1,
}

/// Whose list it is: a user's likes of one type, or an item's likers.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ListOwner {
    pub side: Side,
    pub id: u64,
    pub kind: Name,
}

impl ListOwner {
    pub fn item((id, kind): &Item) -> Self {
        Self {
            side: Side::Item,
            id: id.0,
            kind: kind.clone(),
        }
    }

    pub fn of(side: Side, pair: &Pair) -> Self {
        Self {
            side,
            id: side.owner(pair),
            kind: pair.kind.clone(),
        }
    }

    pub(crate) fn pair(&self, other: u64) -> Pair {
        let (user, item) = if self.side == Side::User {
            (self.id, other)
        } else {
            (other, self.id)
        };
        Pair {
            user: UserId(user),
            kind: self.kind.clone(),
            item: ItemId(item),
        }
    }
}

impl fmt::Display for ListOwner {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.side {
            Side::User => write!(f, "user {}'s likes of {}", self.id, self.kind),
            Side::Item => write!(f, "the likers of {}:{}", self.kind, self.id),
        }
    }
}

impl State {
    /// The reaction, unless this is a tombstone.
    pub fn like(self) -> Option<Reaction> {
        self.liked.then_some(self.reaction)
    }

    pub(crate) fn changed_before(self, time: Timestamp) -> bool {
        i128::from(self.version) < time.micros().into()
    }

    pub(crate) fn of(event: &LikeEvent) -> Self {
        let reaction = event.reaction.filter(|_| event.liked).unwrap_or_default();
        Self {
            liked: event.liked,
            version: event.version,
            at: event.at,
            reaction,
        }
    }
}

impl Pair {
    pub fn item_key(&self) -> Item {
        (self.item, self.kind.clone())
    }

    pub(crate) fn event(&self, state: State, cause: Cause) -> LikeEvent {
        let State {
            liked, version, at, ..
        } = state;
        let reaction = state.like();
        let Self {
            user: user_id,
            kind,
            item: item_id,
        } = self.clone();
        LikeEvent {
            kind,
            item_id,
            user_id,
            liked,
            reaction,
            version,
            cause,
            at,
        }
    }

    pub(crate) fn of(event: &LikeEvent) -> Self {
        Self {
            user: event.user_id,
            kind: event.kind.clone(),
            item: event.item_id,
        }
    }
}

impl FromRow for Pair {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            user: row.take()?,
            kind: row.take()?,
            item: row.take()?,
        })
    }
}

impl FromRow for State {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            liked: row.take()?,
            version: row.take()?,
            at: row.take()?,
            reaction: row.take()?,
        })
    }
}

impl Column for Side {
    fn parse(bytes: &[u8]) -> Option<Self> {
        Self::BOTH.get(usize::from(u8::parse(bytes)?)).copied()
    }
}

impl Literal for Side {
    fn write(&self, out: &mut Sql) {
        (*self as u8).write(out);
    }
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::User, Self::Item];

    /// The id at the far end.
    pub(crate) fn other(self, pair: &Pair) -> u64 {
        self.opposite().owner(pair)
    }

    pub fn opposite(self) -> Self {
        match self {
            Self::User => Self::Item,
            Self::Item => Self::User,
        }
    }

    /// The id that this side is sharded by.
    pub(crate) fn owner(self, pair: &Pair) -> u64 {
        match self {
            Self::User => pair.user.0,
            Self::Item => pair.item.0,
        }
    }

    pub(crate) fn owner_column(self) -> Sql {
        match self {
            Self::User => sql!("user_id"),
            Self::Item => sql!("item_id"),
        }
    }

    pub(crate) fn table(self, shard: Shard) -> Sql {
        match self {
            Self::User => sql::table("user_likes", shard),
            Self::Item => sql::table("item_likes", shard),
        }
    }
}
