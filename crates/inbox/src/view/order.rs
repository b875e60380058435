//! The order of messages and of conversations.

use fanfare_db::{Sql, sql};
use fanfare_shard::conversation::Key;

/// The condition that the columns `at` and `id` come before `key`, in a form that is read as a range.
pub fn before(at: Sql, id: Sql, key: Option<Key>) -> Sql {
    match key {
        Some((time, last)) => {
            sql!(
                "({at} < {time} OR ({at} = {time} AND {id} < {last}))",
                at,
                id,
                time,
                last
            )
        }
        None => sql!("{at} IS NOT NULL", at),
    }
}

/// The condition that a row of the history comes after `key`.
pub fn after(key: Option<Key>) -> Sql {
    match key {
        Some((at, id)) => sql!("(sent_at > {at} OR (sent_at = {at} AND id > {id}))", at, id),
        None => sql!("TRUE"),
    }
}

/// The opposite of [`after`].
pub fn up_to((at, id): Key) -> Sql {
    sql!(
        "(sent_at < {at} OR (sent_at = {at} AND id <= {id}))",
        at,
        id
    )
}
