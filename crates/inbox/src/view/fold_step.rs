//! One step of a fold: some of a user's log goes into their view, under the view's row lock.

use std::collections::HashMap;

use fanfare_db::sql::list;
use fanfare_db::{Executor, Pool, Result, Sql, hold_tables, retry, sql};
use fanfare_model::{MessageId, UserId};
use fanfare_shard::conversation::Totals;
use fanfare_shard::log::{self, Effect, Entry, Position};
use fanfare_shard::{UserTransaction, log_table};
use itertools::Itertools;

use super::{edit, history};

#[derive(Clone)]
pub struct FoldStep {
    pub user: UserId,
    /// Where the view stands, if there is one yet.
    pub from: Option<Position>,
    pub to: Position,
    pub entries: Vec<(Position, Entry)>,
    /// Broadcasts that are withdrawn, though their recall rows may not have come.
    pub recalling: Vec<MessageId>,
}

impl FoldStep {
    /// Returns the totals, or `None` if another request has moved the view meanwhile, or
    /// retention has taken an entry.
    pub async fn take_alone(&self, pool: &Pool) -> Result<Option<Totals>> {
        retry(|| async {
            let mut transaction = UserTransaction::begin(pool).await?;
            // The log's rows before the view's, which is the order that retention locks them in.
            let remaining = transaction
                .optional(self.count_remaining(sql!("LOCK IN SHARE MODE")))
                .await?;
            if remaining.map_or(0, |(_, count): (UserId, u64)| count) != self.entries.len() as u64
                || transaction.lock_view(self.user).await? != self.from.unwrap_or_default()
            {
                return transaction.rollback().await.map(|()| None);
            }
            Ok(commit(transaction, &[self]).await?.remove(&self.user))
        })
        .await
    }

    /// The same for many users of a server. A step also gets `None` where it would have to wait.
    pub async fn take_together(pool: Pool, steps: Vec<Self>) -> Result<Vec<Option<Totals>>> {
        // A user has two if their first was given up on.
        let mut ready = steps.iter().unique_by(|step| step.user).collect_vec();
        let mut transaction = UserTransaction::begin(&pool).await?;
        let mut take = hold_tables(
            ready
                .iter()
                .map(|step| step.user.shard())
                .unique()
                .map(log_table),
        );
        take.push(
            ready
                .iter()
                .map(|step| step.count_remaining(sql!("FOR UPDATE SKIP LOCKED")))
                .collect(),
        );
        let remaining: Vec<(UserId, u64)> = transaction.all(take).await?;
        let is_whole = |step: &&Self| {
            step.entries.is_empty() || remaining.contains(&(step.user, step.entries.len() as u64))
        };
        ready.retain(is_whole);

        let users = ready.iter().map(|step| step.user).collect_vec();
        let without_view = ready
            .iter()
            .filter(|step| step.from.is_none())
            .map(|step| step.user);
        let views = transaction
            .lock_free_views(&users, without_view.collect())
            .await?;
        ready.retain(|step| views.contains(&(step.user, step.from.unwrap_or_default())));
        let mut totals = commit(transaction, &ready).await?;
        Ok(steps.iter().map(|step| totals.remove(&step.user)).collect())
    }

    /// Creating a view waits for another that is being created, which only locked rows would show.
    pub fn might_wait(&self) -> bool {
        self.from.is_none() && self.entries.is_empty()
    }

    fn count_remaining(&self, lock: Sql) -> Sql {
        log::count_remaining(
            self.user,
            self.entries.iter().map(|&(position, _)| position),
            lock,
        )
    }
}

/// Takes steps whose rows and views are locked, and returns their users' totals.
async fn commit(
    mut transaction: UserTransaction,
    steps: &[&FoldStep],
) -> Result<HashMap<UserId, Totals>> {
    let mut added = Vec::new();
    let mut withdrawn = Vec::new();
    for &&FoldStep {
        user,
        ref entries,
        ref recalling,
        ..
    } in steps
    {
        withdrawn.extend(recalling.iter().map(|&id| (user, id)));
        for &(_, entry) in entries {
            match entry.kind.effect() {
                Effect::Adds { .. } => added.push((user, entry)),
                Effect::Withdraws => withdrawn.push((user, entry.id)),
                // A step ends before a clearing, which has steps of its own.
                Effect::Clears | Effect::Informs | Effect::Unknown => {}
            }
        }
    }
    transaction.execute(history::insert(&added)).await?;
    let removed = history::by_ids(&mut transaction, withdrawn).await?;
    let mut writes = edit::apply(&mut transaction, &added, &removed).await?;
    writes.push(
        list(steps.iter().map(|step| (step.user, step.to.0))).if_any(|rows| {
            sql!(
                "INSERT INTO inbox_views (user_id, position) VALUES {rows}
             ON DUPLICATE KEY UPDATE position = VALUES(position);
             SELECT user_id, unread, requests FROM inbox_views WHERE user_id IN ({users})",
                rows,
                users = list(steps.iter().map(|step| step.user)),
            )
        }),
    );
    let totals = transaction.all(writes).await?.into_iter().collect();
    transaction.commit().await.map(|()| totals)
}
