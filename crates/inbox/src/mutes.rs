//! Who has muted whom, for push hints. A conversation has the same in its settings.

use fanfare_db::{Executor, Pool, Result, Sql, sql};
use fanfare_model::UserId;

use crate::blocks;

/// What a user has done about a sender.
#[derive(Debug, Clone, Copy)]
pub struct Attitude {
    pub blocks: bool,
    pub mutes: bool,
}

pub fn set(user: UserId, peer: UserId, is_muted: bool) -> Sql {
    if is_muted {
        let row = (peer, user.shard(), user);
        sql!(
            "INSERT INTO mutes (peer_id, shard, user_id) VALUES {row} ON DUPLICATE KEY UPDATE shard = shard",
            row
        )
    } else {
        sql!(
            "DELETE FROM mutes WHERE {it}",
            it = blocks::is_one_of(sql!("peer_id"), &[(user, peer)])
        )
    }
}

/// For some `(user, sender)` pairs of one server, in one statement.
pub async fn attitudes(pool: Pool, pairs: Vec<(UserId, UserId)>) -> Result<Vec<Attitude>> {
    let query = sql!(
        "SELECT blocked.*, TRUE FROM ({blocked}) blocked
         UNION ALL SELECT user_id, peer_id, FALSE FROM mutes WHERE {muted}",
        blocked = blocks::select_pairs(&pairs),
        muted = blocks::is_one_of(sql!("peer_id"), &pairs),
    );
    let found: Vec<((UserId, UserId), bool)> = pool.all(query).await?;
    let attitude = |pair| Attitude {
        blocks: found.contains(&(pair, true)),
        mutes: found.contains(&(pair, false)),
    };
    Ok(pairs.into_iter().map(attitude).collect())
}
