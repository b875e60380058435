//! What an erasure does to a view. The account is closed by then, so nothing needs to be folded.

use fanfare_db::sql::list;
use fanfare_db::{Executor, Result, Sql, sql};
use fanfare_model::UserId;
use fanfare_shard::UserTransaction;
use fanfare_shard::conversation::Conversation;
use fanfare_shard::log::Position;

use super::listing;

/// Moves a locked view past the rows up to `position`, so that they never come into it.
pub fn skip_to(user: UserId, position: Position) -> Sql {
    sql!(
        "UPDATE inbox_views SET position = {position} WHERE user_id = {user}",
        position = position.0,
        user
    )
}

/// Gives a locked view a conversation with each of these peers, so that none is missed when they are cleared.
pub fn add_peers(user: UserId, peers: impl IntoIterator<Item = UserId>) -> Sql {
    list(peers.into_iter().map(|peer| (user, peer, 0))).if_any(|rows| {
        sql!(
            "INSERT INTO conversations (user_id, peer_id, unread) VALUES {rows}
         ON DUPLICATE KEY UPDATE peer_id = peer_id",
            rows,
        )
    })
}

/// Removes the first conversations of a view whose history has gone, and returns them.
pub async fn take_conversations(
    transaction: &mut UserTransaction,
    user: UserId,
    limit: usize,
) -> Result<Vec<Conversation>> {
    transaction.lock_view(user).await?;
    let first: Vec<Conversation> = transaction
        .all(listing::select_by_peer(user, None, limit))
        .await?;
    let mut removal = list(first.last().map(|last| last.peer)).if_any(|last| {
        sql!(
            "DELETE FROM conversations WHERE user_id = {user} AND peer_id <= {last}",
            user,
            last
        )
    });
    removal.push(sql!(
        "UPDATE inbox_views SET unread = 0, requests = 0 WHERE user_id = {user}",
        user
    ));
    transaction.execute(removal).await?;
    Ok(first)
}
