//! What an item's total knows of its owner. No I/O happens here.

use fanfare_db::{Error, Result};
use fanfare_model::engagement::{Cause, LikeEvent};
use fanfare_model::{Timestamp, UserId};

use crate::State;
use crate::columns::{Decoder, Encoder, signed, unsigned};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Ownership {
    pub owner: UserId,
    /// The total's version when it began, which says whether an erasure of the owner covers it.
    pub since: u64,
    pub is_liked_by_owner: bool,
    /// Rises with each first like by another user. It is 0 if none of the item's likes is such a one.
    pub first_like: u64,
    /// The time of that like. Without one it is that of the newest like by another user, if any.
    pub liked_at: Option<Timestamp>,
}

impl Ownership {
    /// Notes a change to one of the item's edges, and says whether it is a first like.
    ///
    /// `edge` and `likes_by_others` are from before the change.
    pub(crate) fn take(
        &mut self,
        edge: Option<State>,
        event: &LikeEvent,
        likes_by_others: i64,
    ) -> bool {
        if event.user_id == self.owner {
            self.is_liked_by_owner = event.liked;
            return false;
        }
        if !event.liked {
            return false;
        }
        // An unlike leaves a tombstone, so a like that finds no edge at all is the user's first.
        if edge.is_none() && event.cause == Cause::User {
            self.first_like = event.version.max(self.first_like.saturating_add(1));
            self.liked_at = Some(event.at);
            return true;
        }
        // Otherwise an import would bring the item back as unread, for a like that has been taken back.
        if likes_by_others == 0 && event.cause == Cause::Import {
            self.first_like = 0;
            self.liked_at = None;
        }
        if self.first_like == 0 {
            self.liked_at = self.liked_at.max(Some(event.at));
        }
        false
    }

    /// Notes an event whose edge cannot be read, and says whether it counts as a first like.
    ///
    /// It is better that a repeated like is news than that a first one is not. A replay is neither.
    pub(crate) fn take_without_edge(&mut self, event: &LikeEvent) -> bool {
        let is_new = event.version > self.since && Some(event.at) > self.liked_at;
        let is_by_another = event.cause == Cause::User && event.user_id != self.owner;
        is_new && is_by_another && self.take(None, event, 0)
    }

    /// All but the owner, who has a column of their own.
    pub(crate) fn stored(self) -> Vec<u8> {
        let mut encoder = Encoder::default();
        encoder.number(self.since);
        encoder.number(self.is_liked_by_owner.into());
        encoder.number(self.first_like);
        encoder.number(self.liked_at.is_some().into());
        encoder.number(unsigned(self.liked_at.map_or(0, Timestamp::micros)));
        encoder.0
    }

    pub(crate) fn from_stored(
        owner: Option<UserId>,
        stored: Option<Vec<u8>>,
    ) -> Result<Option<Self>> {
        let Some(owner) = owner else {
            return Ok(None);
        };
        let read = |mut decoder: Decoder| {
            let since = decoder.number()?;
            let is_liked_by_owner = decoder.number()? == 1;
            let first_like = decoder.number()?;
            let has_time = decoder.number()? == 1;
            let time = Timestamp::from_micros(signed(decoder.number()?));
            Some(Self {
                owner,
                since,
                is_liked_by_owner,
                first_like,
                liked_at: has_time.then_some(time),
            })
        };
        let ownership = stored.and_then(|bytes| read(Decoder(&bytes)));
        ownership.ok_or(Error::Corrupt("an item's owner")).map(Some)
    }
}
