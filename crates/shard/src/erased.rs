//! When each user was last erased. This cut-off stays for good, and keeps older data out even once
//! the account is open again.

use std::collections::HashMap;

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, MANY_USERS, Pool, Result, Sql, retry, sql, user_table};
use fanfare_model::{Timestamp, UserId};
use futures::future::try_join_all;
use itertools::Itertools;

use crate::UserTransaction;
use crate::log::Position;

/// The cut-offs of some users of one server.
#[derive(Debug, Default)]
pub struct CutOffs(HashMap<UserId, Timestamp>);

impl CutOffs {
    pub async fn read(db: impl Executor, users: impl IntoIterator<Item = UserId>) -> Result<Self> {
        let users = Vec::from_iter(users);
        let query = if users.len() < MANY_USERS {
            list(users).if_any(|users| {
                sql!(
                    "SELECT user_id, cut_off FROM erased_users WHERE user_id IN ({users})",
                    users
                )
            })
        } else {
            sql!(
                "SELECT user_id, cut_off FROM {users} STRAIGHT_JOIN erased_users FORCE INDEX (PRIMARY)
                 ON user_id = users.id",
                users = user_table(&users),
            )
        };
        Ok(db.all(query).await?.into_iter().collect())
    }

    pub fn of(&self, user: UserId) -> Option<Timestamp> {
        self.0.get(&user).copied()
    }

    /// Whether what the user had at that time has been erased.
    pub fn cover(&self, user: UserId, at: Timestamp) -> bool {
        self.of(user).is_some_and(|cut_off| at <= cut_off)
    }
}

impl FromIterator<(UserId, Timestamp)> for CutOffs {
    fn from_iter<I: IntoIterator<Item = (UserId, Timestamp)>>(cut_offs: I) -> Self {
        Self(cut_offs.into_iter().collect())
    }
}

pub fn set_cut_off(user: UserId, at: Timestamp) -> Sql {
    sql!(
        "INSERT INTO erased_users (user_id, cut_off) VALUES {row}
         ON DUPLICATE KEY UPDATE cut_off = GREATEST(cut_off, VALUES(cut_off))",
        row = (user, at),
    )
}

/// Notes that these erased users have tombstones, and rows of the log up to a position, that are to
/// go once the replay horizon has passed.
pub fn note_leftovers(users: impl IntoIterator<Item = (UserId, Position)>) -> Sql {
    let now = Timestamp::now();
    let rows = users
        .into_iter()
        .sorted()
        .map(|(user, log_end)| (user, log_end.0, now));
    list(rows).if_any(|rows| {
        sql!(
            "INSERT INTO erasure_leftovers (user_id, log_end, at) VALUES {rows}
         ON DUPLICATE KEY UPDATE log_end = GREATEST(log_end, VALUES(log_end)), at = VALUES(at)",
            rows,
        )
    })
}

/// Leaves out the rows of users who have ever been erased. It is for files whose rows have no time,
/// and so may be old.
pub async fn leave_out<T>(
    cluster: &Cluster,
    mut rows: Vec<T>,
    user_of: impl Fn(&T) -> UserId,
) -> Result<Vec<T>> {
    let users = rows.iter().map(&user_of).unique().collect_vec();
    for (pool, users) in cluster.by_server(users, |user| user.shard()) {
        let cut_offs = CutOffs::read(&pool, users).await?;
        rows.retain(|row| cut_offs.of(user_of(row)).is_none());
    }
    Ok(rows)
}

/// Stores such rows on their owners' shards, but for those of erased users. Returns how many rows changed.
///
/// It takes no clock, which would hold up chat on every shard at once.
pub async fn store_for_the_others<T: Sync>(
    cluster: &Cluster,
    rows: &[T],
    owner_of: impl Fn(&T) -> UserId + Sync,
    insert: impl Fn(&[&T]) -> Sql + Sync,
) -> Result<u64> {
    let servers = cluster.by_server(rows, |row| owner_of(row).shard());
    let (owner_of, insert) = (&owner_of, &insert);
    let mut stores = Vec::new();
    for (pool, rows) in &servers {
        stores.push(retry(move || {
            store_on(pool, rows.clone(), owner_of, insert)
        }));
    }
    Ok(try_join_all(stores).await?.into_iter().sum())
}

/// Looks again after writing. An erasure that begins later than that look finds the new rows, and
/// waits for their commit to delete them.
async fn store_on<T>(
    pool: &Pool,
    mut rows: Vec<&T>,
    owner_of: impl Fn(&T) -> UserId,
    insert: impl Fn(&[&T]) -> Sql,
) -> Result<u64> {
    let owners = |rows: &[&T]| rows.iter().map(|row| owner_of(row)).unique().collect_vec();
    let mut cut_offs = CutOffs::read(pool, owners(&rows)).await?;
    loop {
        rows.retain(|row| cut_offs.of(owner_of(row)).is_none());
        if rows.is_empty() {
            return Ok(0);
        }
        let mut transaction = UserTransaction::begin(pool).await?;
        let changed = transaction.execute(insert(&rows)).await?;
        cut_offs = CutOffs::read(&mut transaction, owners(&rows)).await?;
        if cut_offs.0.is_empty() {
            return transaction.commit().await.map(|()| changed);
        }
        transaction.rollback().await?;
    }
}
