//! Bringing a view up to the log, a bounded step at a time. Each step holds the view's row lock.

use fanfare_db::{Executor, Pool, Result, Transaction, retry, sql};
use fanfare_model::{MessageId, UserId};
use itertools::Itertools;

use super::{Turns, edit, history};
use crate::log::{self, Effect, Entry, Position, Reader, Slice};

const STEP: usize = 2000;

/// Returns the unread total.
pub async fn catch_up(
    reader: &Reader,
    turns: &Turns,
    user: UserId,
    recalling: &[MessageId],
) -> Result<u64> {
    let pool = reader.cluster().shard(user.shard());
    let _turn = turns.take(user).await;
    let mut caught_up = false;
    loop {
        let state = sql!("SELECT position, unread FROM inbox_views WHERE user_id = {user}", user);
        let (from, unread) = pool
            .optional(state)
            .await?
            .map_or_else(Default::default, |(it, unread)| (Position(it), unread));
        if caught_up {
            return Ok(unread);
        }
        let Slice { entries, end, .. } = reader.after(user, from, STEP).await?;
        // Even with nothing to add, passing a period saves every later read from probing it.
        let is_current = entries.is_empty() && end.period() <= from.period() + 1;
        if is_current && history::find(pool, user, recalling).await?.is_empty() {
            return Ok(unread);
        }
        let applied = retry(|| step(pool, user, (from, end), &entries, recalling)).await?;
        caught_up = applied && entries.len() < STEP;
    }
}

/// Creates the view's row if need be, locks it, and returns its position.
pub async fn lock(transaction: &mut Transaction, user: UserId) -> Result<Position> {
    let statements = sql!(
        "INSERT INTO inbox_views (user_id) VALUES ({user}) ON DUPLICATE KEY UPDATE user_id = user_id;
         SELECT position FROM inbox_views WHERE user_id = {user}",
        user,
    );
    transaction.one(statements).await.map(Position)
}

/// Returns false if another request has moved the view meanwhile, or retention has taken an entry.
async fn step(
    pool: &Pool,
    user: UserId,
    (from, to): (Position, Position),
    entries: &[(Position, Entry)],
    recalling: &[MessageId],
) -> Result<bool> {
    let mut transaction = pool.begin().await?;
    let remaining = log::count_remaining(user, entries.iter().map(|&(position, _)| position));
    // The log's rows before the view's, which is the order that retention locks them in.
    if transaction.optional(remaining).await?.unwrap_or(0) != entries.len() as u64
        || lock(&mut transaction, user).await? != from
    {
        return transaction.rollback().await.map(|()| false);
    }
    let (mut added, mut withdrawn) = (Vec::new(), recalling.to_vec());
    for &(_, entry) in entries {
        match entry.kind.effect() {
            Effect::Adds { .. } => added.push((user, entry)),
            Effect::Withdraws => withdrawn.push(entry.id),
            Effect::Informs | Effect::Unknown => {}
        }
    }
    transaction.execute(history::insert(&added)).await?;
    let removed = history::find(&mut transaction, user, &withdrawn).await?;
    let removed = removed.into_iter().map(|entry| (user, entry)).collect_vec();
    let mut writes = edit::apply(&mut transaction, &added, &removed).await?;
    writes.push(sql!(
        "UPDATE inbox_views SET position = {to} WHERE user_id = {user}",
        user,
        to = to.0
    ));
    transaction.commit(writes).await.map(|()| true)
}
