//! Reading a user's likes and an item's likers.
//!
//! One statement reads live rows and blocks together, so that an edge on its way from one to the
//! other is seen once.

use std::cmp::Reverse;
use std::collections::HashMap;

use fanfare_db::{Error, Executor, FromRow, Result, Row, Sql, sql, union};
use fanfare_model::engagement::{Name, Reaction};
use fanfare_model::{ItemId, Timestamp, UserId};
use itertools::Itertools;

use crate::archive::{Block, MAX_IN_SERIES, Packed, Series, time_key};
use crate::columns::signed;
use crate::schema::blocks;
use crate::{Entry, ListOwner, Pair, Side, Store};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Like {
    pub at: Timestamp,
    /// The id at the other end.
    pub other: u64,
    pub reaction: Reaction,
}

/// Up to `limit` of an owner's likes, highest first in the order of a series, from below a key.
#[derive(Clone)]
struct Stretch {
    owner: ListOwner,
    series: Series,
    below: Option<u128>,
    limit: usize,
}

/// A row of a stretch's statement.
enum Found {
    Live(Like),
    Block(Series, u128, Vec<u8>),
}

impl Store {
    /// Up to `limit` entries of an owner's list, newest first.
    pub async fn page(
        &self,
        owner: ListOwner,
        after: Option<Entry>,
        limit: usize,
    ) -> Result<Vec<Like>> {
        let below = after.map(|(at, other)| time_key(at, other));
        self.read_on(
            Vec::new(),
            Some(Stretch {
                owner,
                series: Series::ByTime,
                below,
                limit,
            }),
        )
        .await
    }

    /// The newest likers of each item. An item whose blocks are damaged fails alone.
    pub async fn newest_likers(
        &self,
        kind: &Name,
        items: &[u64],
        limit: usize,
    ) -> Result<HashMap<u64, Result<Vec<Like>>>> {
        self.likers_of_each(kind, items, Series::ByTime, limit)
            .await
    }

    /// The same, for the likers with the highest ids, highest first.
    pub async fn highest_likers(
        &self,
        kind: &Name,
        items: &[u64],
        limit: usize,
    ) -> Result<HashMap<u64, Result<Vec<Like>>>> {
        self.likers_of_each(kind, items, Series::ById, limit).await
    }

    /// As a rule it makes one query to each server. An item with no edges is left out.
    async fn likers_of_each(
        &self,
        kind: &Name,
        items: &[u64],
        series: Series,
        limit: usize,
    ) -> Result<HashMap<u64, Result<Vec<Like>>>> {
        let stretch = |id: u64| Stretch {
            owner: ListOwner::item(&(ItemId(id), kind.clone())),
            series,
            below: None,
            limit,
        };
        let query = |ids: Vec<u64>| union(ids.into_iter().flat_map(|id| self.select(&stretch(id))));
        let found: Vec<(u64, Found)> = self
            .shards
            .read_by_server(items.to_vec(), |id| *id, query)
            .await?;
        let mut lists = HashMap::new();
        for (id, rows) in found.into_iter().into_group_map() {
            let list = match stretch(id).take(rows) {
                Ok((likes, rest)) => self.read_on(likes, rest).await,
                Err(error) => Err(error),
            };
            match list {
                Ok(_) | Err(Error::Damaged(_)) => lists.insert(id, list),
                Err(error) => return Err(error),
            };
        }
        Ok(lists)
    }

    /// The user's `limit` likes with the highest ids, highest first.
    pub async fn highest_liked(
        &self,
        user: UserId,
        kind: &Name,
        limit: usize,
    ) -> Result<Vec<Like>> {
        let owner = ListOwner {
            side: Side::User,
            id: user.0,
            kind: kind.clone(),
        };
        self.read_on(
            Vec::new(),
            Some(Stretch {
                owner,
                series: Series::ById,
                below: None,
                limit,
            }),
        )
        .await
    }

    /// Those of the items that the user likes.
    pub async fn liked_among(
        &self,
        user: UserId,
        kind: &Name,
        items: &[ItemId],
    ) -> Result<HashMap<ItemId, Reaction>> {
        let pairs = items
            .iter()
            .map(|&item| Pair {
                user,
                kind: kind.clone(),
                item,
            })
            .collect_vec();
        let edges = self.edges(Side::User, &pairs).await?.into_iter();
        Ok(edges
            .filter_map(|(pair, state)| Some((pair.item, state.like()?)))
            .collect())
    }

    async fn read_on(&self, mut likes: Vec<Like>, mut rest: Option<Stretch>) -> Result<Vec<Like>> {
        while let Some(stretch) = rest {
            let server = self.shards.pool_of(stretch.owner.id);
            let rows: Vec<(u64, Found)> = server.all(union(self.select(&stretch))).await?;
            let (more, next) = stretch.take(rows.into_iter().map(|(_, found)| found).collect())?;
            likes.extend(more);
            rest = next;
        }
        Ok(likes)
    }

    fn select(&self, stretch: &Stretch) -> [Sql; 2] {
        let &Stretch {
            owner: ListOwner { side, id, ref kind },
            series,
            below,
            limit,
        } = stretch;
        let shard = self.shards.of(id);
        let other = side.opposite().owner_column();
        let (index, order) = match series {
            Series::ByTime => (sql!("newest"), sql!("changed_at DESC, {other} DESC", other)),
            _ => (sql!("PRIMARY"), sql!("{other} DESC", other)),
        };
        let is_below = below.map_or(sql!("TRUE"), |key| {
            let at = signed((key >> 64) as u64);
            let last = key as u64;
            match series {
                Series::ByTime => sql!(
                    "changed_at < {at} OR changed_at = {at} AND {other} < {last}",
                    at,
                    other,
                    last
                ),
                _ => sql!("{other} < {last}", other, last),
            }
        });
        let live = sql!(
            "SELECT {owner}, NULL, changed_at, {other}, reaction FROM {edges} FORCE INDEX ({index})
             WHERE {owner} = {id} AND type = {kind} AND liked = 1 AND ({is_below})
             ORDER BY {order} LIMIT {limit}",
            owner = side.owner_column(),
            edges = side.table(shard),
            other,
            index,
            id,
            kind,
            is_below,
            order,
            limit,
        );
        let packed = sql!(
            "SELECT owner_id, series, NULL, NULL, CONCAT(lowest, edges)
             FROM {blocks} FORCE INDEX (PRIMARY)
             WHERE {owner} AND (series = {whole} OR series = {series} AND lowest < {below})
             ORDER BY series DESC, lowest DESC LIMIT {count}",
            blocks = blocks(shard),
            owner = Block::belongs_to(&stretch.owner),
            whole = Series::Whole,
            series,
            below = below.unwrap_or(u128::MAX),
            count = stretch.blocks(),
        );
        [live, packed]
    }
}

impl Stretch {
    /// Enough, unless edges have been taken out of them.
    fn blocks(&self) -> usize {
        1 + self.limit.div_ceil(MAX_IN_SERIES / 2)
    }

    fn key(&self, like: &Like) -> u128 {
        if self.series == Series::ByTime {
            time_key(like.at, like.other)
        } else {
            like.other.into()
        }
    }

    /// The likes that the rows are sure of, and what is then left to read.
    fn take(self, rows: Vec<Found>) -> Result<(Vec<Like>, Option<Self>)> {
        let mut likes = Vec::new();
        let mut lowest_keys = Vec::new();
        for row in rows {
            match row {
                Found::Live(like) => likes.push(like),
                Found::Block(series, lowest, bytes) => {
                    let edges = Block {
                        owner: self.owner.clone(),
                        series,
                        lowest,
                        bytes,
                    }
                    .decode()?;
                    let like = |(other, state): Packed| {
                        Some(Like {
                            at: state.at,
                            other,
                            reaction: state.like()?,
                        })
                    };
                    likes.extend(edges.into_iter().filter_map(like));
                    lowest_keys.push(lowest);
                }
            }
        }
        // Blocks that were not read may have anything below this.
        let horizon = lowest_keys
            .iter()
            .copied()
            .min()
            .filter(|_| lowest_keys.len() == self.blocks())
            .unwrap_or(0);
        likes.retain(|like| {
            self.key(like) >= horizon && self.below.is_none_or(|below| self.key(like) < below)
        });
        likes.sort_unstable_by_key(|like| Reverse(self.key(like)));
        likes.truncate(self.limit);
        let rest = Self {
            below: Some(horizon),
            limit: self.limit - likes.len(),
            ..self
        };
        Ok((likes, (horizon > 0 && rest.limit > 0).then_some(rest)))
    }
}

impl FromRow for Found {
    fn from_row(row: &mut Row) -> Result<Self> {
        let Some(series) = row.take()? else {
            return Ok(Self::Live(Like {
                at: row.take()?,
                other: row.take()?,
                reaction: row.take()?,
            }));
        };
        // A block leaves empty the two columns that have a live row's time and id.
        row.take::<Option<i64>>()?;
        row.take::<Option<u64>>()?;
        let bytes: Vec<u8> = row.take()?;
        let (lowest, bytes) = bytes
            .split_first_chunk()
            .ok_or(Error::Corrupt("a block's key"))?;
        Ok(Self::Block(
            series,
            u128::from_be_bytes(*lowest),
            bytes.to_vec(),
        ))
    }
}
