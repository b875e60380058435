//! What each side does with a change. No I/O happens here.

mod ownership;

use fanfare_model::engagement::{Cause, LikeEvent, Reaction};
use fanfare_model::{Timestamp, UserId};

pub use self::ownership::Ownership;
use crate::{State, Tally};

/// Something done to one pair, on the user's side.
#[derive(Debug, Clone, Copy)]
pub enum Act {
    /// Without a reaction, it leaves an existing like alone.
    Like(Option<Reaction>),
    Unlike,
    /// Only for a pair that has never been touched.
    Import {
        at: Option<Timestamp>,
        reaction: Reaction,
    },
    /// Unlikes, unless the like is from after this version.
    Erase {
        through: u64,
    },
    /// States the edge again, after taking the item side's copy if that is the later one.
    Repair {
        theirs: Option<State>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Outcome {
    /// The edge afterwards.
    pub state: Option<State>,
    /// Why it was announced, if it was.
    pub cause: Option<Cause>,
    /// The like that was there before and is still, perhaps with another reaction.
    pub kept: Option<State>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(crate) struct User {
    /// Rises with every change to the user's likes, and is at least each edge's version.
    pub version: u64,
    pub erased_through: u64,
    pub has_blocks: bool,
}

#[derive(Debug, Default, Clone, PartialEq, Eq)]
pub struct Total {
    pub likes: Tally,
    /// Rises with every change to the item's likers or owner, and is at least each edge's version.
    pub version: u64,
    pub erased_through: u64,
    pub has_blocks: bool,
    pub ownership: Option<Ownership>,
}

/// The cut-off of a deleted item, which covers all the likes that it will ever get.
pub const FOREVER: u64 = u64::MAX;

pub(crate) fn next_version(version: u64, now: Timestamp) -> u64 {
    version.saturating_add(1).max(now.micros().unsigned_abs())
}

/// Whether an imported like may be one that an erasure meant. One without a time may.
pub(crate) fn predates(at: Option<Timestamp>, erased_through: u64) -> bool {
    erased_through > 0 && at.is_none_or(|at| i128::from(at.micros()) <= erased_through.into())
}

impl User {
    pub fn act(&mut self, edge: Option<State>, act: Act, now: Timestamp) -> Outcome {
        let like = edge.filter(|edge| edge.liked);
        // A like that is waiting to be erased is made anew, so that the erasure passes it by.
        let kept =
            like.filter(|like| matches!(act, Act::Like(_)) && like.version > self.erased_through);
        let (reaction, at, cause) = match (act, kept) {
            (Act::Like(reaction), None) => {
                (Some(reaction.unwrap_or_default()), now, Some(Cause::User))
            }
            (Act::Like(Some(reaction)), Some(like)) if reaction != like.reaction => {
                (Some(reaction), like.at, Some(Cause::User))
            }
            (Act::Unlike, _) if like.is_some() => (None, now, Some(Cause::User)),
            // Nothing changes, but the tombstone keeps an import away.
            (Act::Unlike, _) if edge.is_none() => (None, now, None),
            (Act::Import { at, reaction }, _)
                if edge.is_none() && !predates(at, self.erased_through) =>
            {
                (Some(reaction), at.unwrap_or(now), Some(Cause::Import))
            }
            (Act::Erase { through }, _)
                if edge.is_none_or(|edge| edge.liked && edge.version <= through) =>
            {
                (None, now, Some(Cause::Erasure))
            }
            (Act::Repair { theirs }, _) => return self.repair(edge, theirs, now),
            _ => {
                return Outcome {
                    state: edge,
                    cause: None,
                    kept,
                };
            }
        };
        self.version = next_version(self.version.max(edge.map_or(0, |edge| edge.version)), now);
        let liked = reaction.is_some();
        let reaction = reaction.unwrap_or_default();
        Outcome {
            state: Some(State {
                liked,
                version: self.version,
                at,
                reaction,
            }),
            cause,
            kept,
        }
    }

    /// The edge keeps its version, so that it stays on the same side of every erasure.
    fn repair(&mut self, ours: Option<State>, theirs: Option<State>, now: Timestamp) -> Outcome {
        let state = theirs
            .into_iter()
            .chain(ours)
            .max_by_key(|edge| edge.version);
        let Some(latest) = state else {
            return Outcome {
                state,
                cause: None,
                kept: None,
            };
        };
        self.version = next_version(self.version.max(latest.version), now);
        if latest.liked && latest.version <= self.erased_through {
            return self.act(
                state,
                Act::Erase {
                    through: self.erased_through,
                },
                now,
            );
        }
        Outcome {
            state,
            cause: Some(Cause::Repair),
            kept: None,
        }
    }
}

/// What the item side makes of an event.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Known,
    Store(State),
    /// The same, where the item has an owner, and this is another user's first like of it.
    StoreFirstLike(State),
    /// It was on its way when the item was erased, so the user side has to take it back.
    Late,
}

/// How far an erased user's likes have been erased, and their tombstones removed.
#[derive(Debug, Default, Clone, Copy)]
pub(crate) struct ErasedUser {
    pub erased_through: u64,
    pub forgotten_through: u64,
}

/// Whether the item side may take an event, which its tombstone may no longer be there to refuse.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Admission {
    Always,
    /// It may end a like, but must not leave a tombstone where there is nothing.
    OverAnEdge,
    Never,
}

impl ErasedUser {
    /// Whether the event is of a like that is old enough to have left no trace.
    pub fn doubts(self, event: &LikeEvent) -> bool {
        event.liked && event.version <= self.erased_through.max(self.forgotten_through)
    }

    /// `users_edge` is what the user side has of the pair. Only a doubted event needs it.
    pub fn admission(self, event: &LikeEvent, users_edge: Option<State>) -> Admission {
        if self.doubts(event) && users_edge.is_none_or(|edge| edge.version != event.version) {
            Admission::Never
        } else if !event.liked && event.version <= self.forgotten_through {
            Admission::OverAnEdge
        } else {
            Admission::Always
        }
    }
}

impl Admission {
    pub fn allows(self, items_edge: Option<State>) -> bool {
        match self {
            Self::Always => true,
            Self::OverAnEdge => items_edge.is_some(),
            Self::Never => false,
        }
    }
}

impl Total {
    pub fn is_deleted(&self) -> bool {
        self.erased_through == FOREVER
    }

    /// How many like it, without its owner.
    pub(crate) fn likes_by_others(&self) -> i64 {
        let is_liked_by_owner = self
            .ownership
            .is_some_and(|ownership| ownership.is_liked_by_owner);
        self.likes.sum().saturating_sub(is_liked_by_owner.into())
    }

    /// Accounts for an edge that is removed. It is still a like if its unlike never arrived.
    pub(crate) fn forget(&mut self, user: UserId, edge: State, now: Timestamp) {
        if let Some(reaction) = edge.like() {
            self.likes.add(reaction, -1);
            if let Some(ownership) = self
                .ownership
                .as_mut()
                .filter(|ownership| ownership.owner == user)
            {
                ownership.is_liked_by_owner = false;
            }
            self.advance(now);
        }
    }

    /// Covers every like that is stored, even one that a replica with a fast clock made.
    pub(crate) fn erase(&mut self, now: Timestamp) {
        self.erased_through = next_version(self.erased_through.max(self.version), now);
    }

    pub(crate) fn advance(&mut self, now: Timestamp) {
        self.version = next_version(self.version, now);
    }

    /// Takes what its owner's activity needs of events whose edges cannot be read.
    pub(crate) fn take_without_edges(&mut self, events: &[&LikeEvent], now: Timestamp) {
        for event in events {
            if (self.ownership.as_mut()).is_some_and(|ownership| ownership.take_without_edge(event))
            {
                self.advance(now);
            }
        }
    }

    pub(crate) fn take(
        &mut self,
        edge: Option<State>,
        event: &LikeEvent,
        now: Timestamp,
    ) -> Verdict {
        let new = State::of(event);
        let mends =
            |old: State| event.cause == Cause::Repair && old.version == new.version && old != new;
        if edge.is_some_and(|old| old.version >= new.version && !mends(old)) {
            return Verdict::Known;
        }
        // A long import may have looked for erasures a while before it stored the like.
        let is_erased = self.erased_through > 0 && new.version <= self.erased_through
            || event.cause == Cause::Import && predates(Some(new.at), self.erased_through);
        if new.liked && is_erased {
            return Verdict::Late;
        }
        let likes_by_others = self.likes_by_others();
        let is_first_like = (self.ownership.as_mut())
            .is_some_and(|ownership| ownership.take(edge, event, likes_by_others));
        self.likes
            .extend(edge.and_then(State::like).map(|reaction| (reaction, -1)));
        self.likes.extend(new.like().map(|reaction| (reaction, 1)));
        self.version = next_version(self.version.max(new.version), now);
        if is_first_like {
            Verdict::StoreFirstLike(new)
        } else {
            Verdict::Store(new)
        }
    }
}

#[cfg(test)]
mod tests;
