//! A load, and its rows as the spool holds them.

use std::collections::BTreeMap;

use fanfare_db::sql::list;
use fanfare_db::{FromRow, Result, Row, Shards, Sql, sql};
use fanfare_fleet::jobs::Job;
use fanfare_model::engagement::{Cause, LikeEvent, Name, Reaction};
use fanfare_model::{ItemId, Shard, Timestamp, UserId};
use itertools::izip;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::columns::{Decoder, Encoder};
use crate::{Act, Pair, Side, State};

const EDGES_IN_A_ROW: usize = 4096;

/// As a job it needs no note of its progress, since what is left to do is what is in the spool.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Load {
    pub id: Uuid,
    pub kind: Name,
    /// Likes from before this go straight into blocks.
    pub packs_before: Option<Timestamp>,
    /// Whether its likes go to the public topic.
    pub has_events: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Spooled {
    pub user: UserId,
    pub item: ItemId,
    pub at: Option<Timestamp>,
    pub reaction: Reaction,
    /// 0 until the user side has accepted it.
    pub version: u64,
}

impl Spooled {
    /// Its owner on a side, and the id at the far end.
    pub(super) fn ends(&self, side: Side) -> (u64, u64) {
        if side == Side::User {
            (self.user.0, self.item.0)
        } else {
            (self.item.0, self.user.0)
        }
    }
}

impl Load {
    pub fn new(kind: Name, packs_before: Option<Timestamp>, has_events: bool) -> Self {
        Self {
            id: Uuid::now_v7(),
            kind,
            packs_before,
            has_events,
        }
    }

    pub fn pair(&self, row: &Spooled) -> Pair {
        Pair {
            user: row.user,
            kind: self.kind.clone(),
            item: row.item,
        }
    }

    /// For a row that the user side has accepted.
    pub fn event(&self, row: &Spooled) -> LikeEvent {
        let version = row.version;
        let at = row.at.unwrap_or_else(Timestamp::now);
        self.pair(row).event(
            State {
                liked: true,
                version,
                at,
                reaction: row.reaction,
            },
            Cause::Import,
        )
    }

    /// What the row asks of the user side.
    pub fn act(&self, row: &Spooled) -> (Pair, Act) {
        let Spooled { at, reaction, .. } = *row;
        (self.pair(row), Act::Import { at, reaction })
    }

    /// Files accepted likes for the item side.
    pub(super) fn hand_over(&self, shards: &Shards, events: &[LikeEvent]) -> Sql {
        let rows = events.iter().map(|event| {
            let State {
                version,
                at,
                reaction,
                ..
            } = State::of(event);
            Spooled {
                user: event.user_id,
                item: event.item_id,
                at: Some(at),
                reaction,
                version,
            }
        });
        self.file(shards, Side::Item, rows)
    }

    pub(super) fn file(
        &self,
        shards: &Shards,
        side: Side,
        rows: impl Iterator<Item = Spooled>,
    ) -> Sql {
        let mut by_shard = BTreeMap::<Shard, Vec<Spooled>>::new();
        rows.for_each(|row| {
            by_shard
                .entry(shards.of(row.ends(side).0))
                .or_default()
                .push(row)
        });
        let Self {
            id,
            kind,
            packs_before,
            has_events,
        } = self;
        let rows = by_shard.iter().flat_map(|(shard, rows)| {
            let row = move |chunk: &[_]| {
                (
                    id,
                    kind,
                    packs_before,
                    has_events,
                    side,
                    shard,
                    chunk.len(),
                    encode(chunk),
                )
            };
            rows.chunks(EDGES_IN_A_ROW).map(row)
        });
        list(rows).if_any(|rows| {
            sql!(
                "INSERT INTO like_spool
                    (load_id, type, packs_before, has_events, side, for_shard, edge_count, edges)
                 VALUES {rows}",
                rows,
            )
        })
    }
}

impl Job for Load {
    const KIND: &'static str = "likes load";
}

impl FromRow for Load {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            id: row.take()?,
            kind: row.take()?,
            packs_before: row.take()?,
            has_events: row.take()?,
        })
    }
}

fn encode(rows: &[Spooled]) -> Vec<u8> {
    let mut encoder = Encoder::default();
    encoder.number(rows.len() as u64);
    encoder.numbers(rows.iter().map(|row| row.user.0));
    encoder.numbers(rows.iter().map(|row| row.item.0));
    encoder.numbers(rows.iter().map(|row| row.at.is_some().into()));
    encoder.times(
        rows.iter()
            .map(|row| row.at.unwrap_or(Timestamp::from_micros(0))),
    );
    encoder.reactions(rows.iter().map(|row| row.reaction));
    encoder.numbers(rows.iter().map(|row| row.version));
    encoder.sealed(&[])
}

pub(super) fn decode(bytes: &[u8]) -> Option<impl Iterator<Item = Spooled> + use<>> {
    let mut decoder = Decoder::unsealed(bytes, &[])?;
    let count = decoder.count(EDGES_IN_A_ROW)?;
    let users = decoder.numbers(count)?;
    let items = decoder.numbers(count)?;
    let times = decoder
        .numbers(count)?
        .into_iter()
        .zip(decoder.times(count)?);
    let rows = izip!(
        users,
        items,
        times,
        decoder.reactions(count)?,
        decoder.numbers(count)?
    );
    Some(
        rows.map(|(user, item, (has_time, at), reaction, version)| Spooled {
            user: UserId(user),
            item: ItemId(item),
            at: (has_time == 1).then_some(at),
            reaction,
            version,
        }),
    )
}
