//! Shapes of statement that many stores need, each the one that MySQL runs best.

use std::collections::BTreeMap;

use fanfare_model::{Shard, UserId};

use crate::sql;
use crate::sql::{Literal, Sql, join, list};

/// The most tables that MySQL joins.
pub(crate) const MAX_JOINED: usize = 61;

/// A statement of its own on a [`user_table`] pays off from this many.
pub const MANY_USERS: usize = 20;

/// The rows of all the queries, in one statement: far cheaper than a statement each.
pub fn union(queries: impl IntoIterator<Item = Sql>) -> Sql {
    join(
        " UNION ALL ",
        queries.into_iter().map(|query| sql!("({query})", query)),
    )
}

/// Matches keys by `test(prefix, "a,b,c")`. If the prefixes are few, MySQL plans this far faster than a long list of rows.
pub fn any_key<P: Ord, L: Literal>(
    keys: impl IntoIterator<Item = (P, L)>,
    test: impl Fn(P, Sql) -> Sql,
) -> Sql {
    let mut groups = BTreeMap::<P, Vec<L>>::new();
    for (prefix, last) in keys {
        groups.entry(prefix).or_default().push(last);
    }
    join(
        " OR ",
        groups
            .into_iter()
            .map(|(prefix, lasts)| test(prefix, list(lasts))),
    )
}

/// The condition that a column's user or group is on one of these shards.
///
/// A query over a whole server needs it, since a shard that has moved may have left rows behind.
pub fn is_on_shards(column: Sql, shards: &[Shard]) -> Sql {
    sql!(
        "{column} MOD {all} IN ({shards})",
        column,
        all = Shard::INBOXES,
        shards = list(shards),
    )
}

/// A table `users` with these in its column `id`. MySQL reads this far faster than as many rows.
pub fn user_table(users: &[UserId]) -> Sql {
    sql!(
        "JSON_TABLE('[{users}]', '$[*]' COLUMNS (id BIGINT UNSIGNED PATH '$' ERROR ON ERROR)) users",
        users = list(users),
    )
}

/// Runs `insert` on rows that each have their group's values, and then a user.
pub fn for_each_user(
    groups: impl IntoIterator<Item = (Sql, Vec<UserId>)>,
    insert: impl Fn(Sql) -> Sql,
) -> Sql {
    let (large, small): (Vec<_>, _) = groups
        .into_iter()
        .partition(|(_, users)| users.len() >= MANY_USERS);
    let selects = large.iter().map(|(values, users)| {
        sql!(
            "SELECT {values}, users.id FROM {users}",
            values,
            users = user_table(users)
        )
    });
    let rows = small
        .iter()
        .flat_map(|(values, users)| users.iter().map(move |user| (values, user)));
    let rows = list(rows).if_any(|rows| sql!("VALUES {rows}", rows));
    selects
        .chain([rows])
        .map(|rows| rows.if_any(&insert))
        .collect()
}

/// Keeps anyone from locking these tables until the transaction ends, and touches no row.
///
/// Run it first, and a table that is locked already is met while the transaction holds nothing.
pub fn hold_tables(tables: impl IntoIterator<Item = Sql>) -> Sql {
    let hold = |tables| sql!("SELECT 1 FROM {tables} WHERE FALSE FOR UPDATE", tables);
    Vec::from_iter(tables)
        .chunks(MAX_JOINED)
        .map(list)
        .map(hold)
        .collect()
}

/// Deletes the rows that `keys` finds in the primary key.
///
/// A table whose statistics say that it is tiny would otherwise be scanned, which is slow if they
/// are stale, and waits for rows that others hold. MySQL obeys only the first hint here, and only
/// MariaDB reads the others. There, `DELETE history` without quotes is another statement.
pub fn delete_by_key(table: Sql, keys: Sql) -> Sql {
    sql!(
        "DELETE /*+ INDEX({table} PRIMARY) */ /*M! `{table}` */ FROM {table}
         /*M! FORCE INDEX (PRIMARY) */ WHERE {keys}",
        table,
        keys,
    )
}
