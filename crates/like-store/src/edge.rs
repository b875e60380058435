//! An edge between a user and an item, and the two sides that each hold a copy of it.

use std::collections::BTreeMap;

use fanfare_db::sql::list;
use fanfare_db::{Executor, FromRow, Result, Row, Sql, any_key, sql, union};
use fanfare_model::engagement::{Cause, LikeEvent, Name};
use fanfare_model::{ItemId, Shard, Timestamp, UserId};
use futures::future::try_join_all;

use crate::Store;

pub type Item = (ItemId, Name);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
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
}

pub type Edge = (Pair, State);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    User,
    Item,
}

impl Pair {
    pub fn item_key(&self) -> Item {
        (self.item, self.kind.clone())
    }

    pub(crate) fn event(&self, State { liked, version, at }: State, cause: Cause) -> LikeEvent {
        let Self { user: user_id, kind, item: item_id } = self.clone();
        LikeEvent { kind, item_id, user_id, liked, version, cause, at }
    }

    pub(crate) fn of(event: &LikeEvent) -> Self {
        Self { user: event.user_id, kind: event.kind.clone(), item: event.item_id }
    }
}

impl FromRow for Pair {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self { user: row.take()?, kind: row.take()?, item: row.take()? })
    }
}

impl FromRow for State {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self { liked: row.take()?, version: row.take()?, at: row.take()? })
    }
}

impl Side {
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

    fn select(self, shard: Shard, rest: Sql) -> Sql {
        sql!(
            "SELECT user_id, type, item_id, liked, version, changed_at
             FROM {edges} FORCE INDEX (PRIMARY) WHERE {rest}",
            edges = self.table(shard),
            rest,
        )
    }
}

impl Store {
    /// What one side holds of these pairs.
    pub async fn edges(&self, side: Side, pairs: &[Pair]) -> Result<BTreeMap<Pair, State>> {
        let servers = self.shards.by_server(pairs, |pair| side.owner(pair)).into_iter();
        let queries = servers.map(|(server, pairs)| server.all(self.select_edges(side, pairs)));
        Ok(try_join_all(Vec::from_iter(queries)).await?.into_iter().flatten().collect())
    }

    /// Up to `limit` of a shard's edges, marks included, in the order of the side's key.
    pub async fn scan(
        &self,
        side: Side,
        shard: Shard,
        after: Option<&Pair>,
        limit: usize,
    ) -> Result<Vec<Edge>> {
        self.scan_within(side, shard, sql!("TRUE"), after, limit).await
    }

    pub(crate) async fn scan_within(
        &self,
        side: Side,
        shard: Shard,
        within: Sql,
        after: Option<&Pair>,
        limit: usize,
    ) -> Result<Vec<Edge>> {
        let (owner, other) = (side.owner_column(), side.opposite().owner_column());
        // Spelled out, because MySQL does not seek to a comparison of rows.
        let after = after.map_or(sql!("TRUE"), |last| {
            sql!(
                "{owner} > {first} OR {owner} = {first} AND
                 (type > {kind} OR type = {kind} AND {other} > {second})",
                owner,
                other,
                first = side.owner(last),
                kind = last.kind,
                second = side.opposite().owner(last),
            )
        });
        let rest = sql!(
            "{within} AND ({after}) ORDER BY {owner}, type, {other} LIMIT {limit}",
            within,
            after,
            owner,
            other,
            limit,
        );
        self.shards.cluster().shard(shard).all(side.select(shard, rest)).await
    }

    /// The pairs must all be on one server.
    pub(crate) fn select_edges<'a>(
        &self,
        side: Side,
        pairs: impl IntoIterator<Item = &'a Pair>,
    ) -> Sql {
        let (owner, other) = (side.owner_column(), side.opposite().owner_column());
        let keys = pairs.into_iter().map(|pair| {
            (side.owner(pair), ((side.owner(pair), &pair.kind), side.opposite().owner(pair)))
        });
        let test = |(id, kind), ids| {
            sql!(
                "{owner} = {id} AND type = {kind} AND {other} IN ({ids})",
                owner,
                id,
                kind,
                other,
                ids
            )
        };
        union(self.shards.each(keys, |shard, keys| side.select(shard, any_key(keys, test))))
    }

    /// Stores the edges that differ from what they were. Their owners' rows must be locked.
    pub(crate) fn save_edges(
        &self,
        side: Side,
        before: &BTreeMap<Pair, State>,
        after: &BTreeMap<Pair, State>,
    ) -> Sql {
        let changed = after.iter().filter(|(pair, state)| before.get(pair) != Some(state));
        let rows = changed.map(|(pair, it)| {
            (side.owner(pair), (pair.user, &pair.kind, pair.item, it.liked, it.version, it.at))
        });
        let upsert = |shard, rows| {
            sql!(
                "INSERT INTO {edges} (user_id, type, item_id, liked, version, changed_at)
                 VALUES {rows} ON DUPLICATE KEY UPDATE
                 liked = VALUES(liked), version = VALUES(version), changed_at = VALUES(changed_at)",
                edges = side.table(shard),
                rows = list(rows),
            )
        };
        self.shards.each(rows, upsert).collect()
    }
}
