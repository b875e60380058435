//! Folding a row that clears a conversation, a bounded number of its messages at a time.

use fanfare_db::{Pool, Result, Sql, retry, sql};
use fanfare_model::UserId;
use itertools::Itertools;

use super::{Conversation, edit, history, step};
use crate::chat::removal;
use crate::log::{Entry, Position};

const MESSAGES_IN_A_STEP: usize = 1000;

/// Takes some out of a view that stands at `from`, and moves it past the row once none is left.
pub async fn step(
    pool: &Pool,
    user: UserId,
    from: Position,
    (position, clear): (Position, Entry),
) -> Result<()> {
    retry(|| async {
        let mut transaction = pool.begin().await?;
        if step::lock_view(&mut transaction, user).await? != from {
            return transaction.rollback().await;
        }
        let removed =
            history::first(&mut transaction, user, clear.peer, MESSAGES_IN_A_STEP).await?;
        let mut writes = edit::apply(&mut transaction, &[], &removed).await?;
        writes
            .push(removal::blank(user, &removed.iter().map(|&(_, message)| message).collect_vec()));
        if removed.len() < MESSAGES_IN_A_STEP {
            let conversation = Conversation::one(&mut transaction, user, clear.peer).await?;
            writes.push(Sql::from_iter([
                Conversation { cleared_at: Some(clear.at), ..conversation }.save_notes(),
                sql!(
                    "UPDATE inbox_views SET position = {to} WHERE user_id = {user}",
                    to = position.0,
                    user
                ),
            ]));
        }
        transaction.commit(writes).await
    })
    .await
}
