//! Statements on the live rows.

use fanfare_db::sql::list;
use fanfare_db::{Sql, any_key, delete_by_key, sql, union};
use fanfare_model::Shard;

use crate::{Pair, Side, State, Store};

fn select(side: Side, shard: Shard, rest: Sql) -> Sql {
    sql!(
        "SELECT user_id, type, item_id, liked, version, changed_at, reaction
         FROM {edges} FORCE INDEX (PRIMARY) WHERE {rest}",
        edges = side.table(shard),
        rest,
    )
}

/// Up to `limit` rows, in the order of the side's key.
pub fn select_after(
    side: Side,
    shard: Shard,
    within: Sql,
    after: Option<&Pair>,
    limit: usize,
) -> Sql {
    let owner = side.owner_column();
    let other = side.opposite().owner_column();
    // Spelled out, because MySQL does not seek to a comparison of rows.
    let after = after.map_or(sql!("TRUE"), |last| {
        sql!(
            "{owner} > {first} OR {owner} = {first} AND
             (type > {kind} OR type = {kind} AND {other} > {second})",
            owner,
            other,
            first = side.owner(last),
            kind = last.kind,
            second = side.other(last),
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
    select(side, shard, rest)
}

fn is_one_of(side: Side, pairs: Vec<&Pair>) -> Sql {
    let owner = side.owner_column();
    let other = side.opposite().owner_column();
    let keys = pairs
        .into_iter()
        .map(|pair| ((side.owner(pair), &pair.kind), side.other(pair)));
    any_key(keys, |(id, kind), ids| {
        sql!(
            "{owner} = {id} AND type = {kind} AND {other} IN ({ids})",
            owner,
            id,
            kind,
            other,
            ids
        )
    })
}

/// The pairs of one statement must all be on one server.
impl Store {
    pub(crate) fn select_rows<'a>(
        &self,
        side: Side,
        pairs: impl IntoIterator<Item = &'a Pair>,
    ) -> Sql {
        let pairs = pairs.into_iter().map(|pair| (side.owner(pair), pair));
        union(self.shards.each(pairs, |shard, pairs| {
            select(side, shard, is_one_of(side, pairs))
        }))
    }

    /// Their owners' rows must be locked.
    pub(crate) fn save_rows<'a>(
        &self,
        side: Side,
        edges: impl IntoIterator<Item = (&'a Pair, State)>,
    ) -> Sql {
        let rows = edges.into_iter().map(|(pair, state)| {
            let row = (
                pair.user,
                &pair.kind,
                pair.item,
                state.liked,
                state.version,
                state.at,
                state.reaction,
            );
            (side.owner(pair), row)
        });
        let upsert = |shard, rows| {
            sql!(
                "INSERT INTO {edges} (user_id, type, item_id, liked, version, changed_at, reaction)
                 VALUES {rows}
                 ON DUPLICATE KEY UPDATE
                    liked = VALUES(liked),
                    version = VALUES(version),
                    changed_at = VALUES(changed_at),
                    reaction = VALUES(reaction)",
                edges = side.table(shard),
                rows = list(rows),
            )
        };
        self.shards.each(rows, upsert).collect()
    }

    pub(crate) fn delete_rows<'a>(
        &self,
        side: Side,
        pairs: impl IntoIterator<Item = &'a Pair>,
    ) -> Sql {
        let delete = |shard, pairs| delete_by_key(side.table(shard), is_one_of(side, pairs));
        self.shards
            .each(
                pairs.into_iter().map(|pair| (side.owner(pair), pair)),
                delete,
            )
            .collect()
    }
}
