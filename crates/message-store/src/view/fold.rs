//! Bringing a view up to the log, a bounded step at a time. Each step holds the view's row lock.

use fanfare_db::{Executor, Pool, Result, Sql, Transaction, retry, sql};
use fanfare_model::{MessageId, UserId};
use itertools::Itertools;

use super::{Conversation, history};
use crate::clock::Position;
use crate::log::{Entry, Kind, Reader, Slice};

const STEP: usize = 2000;

/// Returns the unread total.
pub async fn catch_up(reader: &Reader, user: UserId, recalling: &[MessageId]) -> Result<u64> {
    let pool = reader.cluster().shard(user.shard());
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
        let Slice { clock, entries } = reader.after(user, from, STEP).await?;
        // Even with nothing to add, passing a period saves every later read from probing it.
        let is_current = entries.is_empty() && clock.position.period() <= from.period() + 1;
        if is_current && history::find(pool, user, recalling).await?.is_empty() {
            return Ok(unread);
        }
        let to = entries.get(STEP - 1).map_or(clock.position, |&(position, _)| position);
        let applied = retry(|| step(pool, user, (from, to), &entries, recalling)).await?;
        caught_up = applied && to == clock.position;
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

/// Returns false if another request has moved the view meanwhile.
async fn step(
    pool: &Pool,
    user: UserId,
    (from, to): (Position, Position),
    entries: &[(Position, Entry)],
    recalling: &[MessageId],
) -> Result<bool> {
    let mut transaction = pool.begin().await?;
    if lock(&mut transaction, user).await? != from {
        return transaction.rollback().await.map(|()| false);
    }
    let (mut added, mut withdrawn) = (Vec::new(), recalling.to_vec());
    for &(_, entry) in entries {
        match entry.kind {
            Kind::Received | Kind::Sent | Kind::Broadcast => added.push(entry),
            Kind::Recall => withdrawn.push(entry.id),
            Kind::Read => {}
        }
    }
    let mut writes = edit(&mut transaction, user, &added, &withdrawn).await?;
    writes.push(sql!(
        "UPDATE inbox_views SET position = {to} WHERE user_id = {user}",
        user,
        to = to.0
    ));
    transaction.commit(writes).await.map(|()| true)
}

/// Takes messages that retention is removing out of a view, whose row the caller has locked.
pub async fn forget(transaction: &mut Transaction, user: UserId, ids: &[MessageId]) -> Result<()> {
    let writes = edit(transaction, user, &[], ids).await?;
    transaction.execute(writes).await.map(drop)
}

/// Changes the history, and returns the statements that bring the rest into line with it.
async fn edit(
    transaction: &mut Transaction,
    user: UserId,
    added: &[Entry],
    withdrawn: &[MessageId],
) -> Result<Sql> {
    transaction.execute(history::insert(user, added)).await?;
    let removed = history::find(&mut *transaction, user, withdrawn).await?;
    transaction.execute(history::delete(user, &removed)).await?;

    let peers: Vec<_> = added.iter().chain(&removed).map(|it| it.peer).unique().collect();
    let mut conversations = Conversation::load(&mut *transaction, user, &peers).await?;
    let mut change = 0;
    let [mut added, mut removed] =
        [added, &removed].map(|all| all.iter().into_group_map_by(|it| it.peer));
    for (peer, conversation) in &mut conversations {
        change -= conversation.unread as i64;
        for message in added.remove(peer).unwrap_or_default() {
            conversation.add(user, *message);
        }
        let mut lost_last = false;
        for message in removed.remove(peer).unwrap_or_default() {
            lost_last |= conversation.remove(user, message);
        }
        if lost_last {
            conversation.last = history::page(&mut *transaction, user, *peer, None, 1).await?.pop();
        }
        change += conversation.unread as i64;
    }
    let total = sql!(
        "UPDATE inbox_views SET unread = unread + {change} WHERE user_id = {user}",
        change,
        user
    );
    Ok([Conversation::save(user, conversations.values()), total].into_iter().collect())
}
