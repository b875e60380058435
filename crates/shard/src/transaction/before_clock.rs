//! Beginning a transaction, and taking its locks.

use fanfare_db::sql::list;
use fanfare_db::{Error, Executor, FromRow, Pool, Result, Row, Sql, hold_tables, sql};
use fanfare_model::{Shard, UserId};
use itertools::Itertools;

use super::stage::{BeforeClock, UnderClock, UserTransaction};
use crate::account_states::{Account, AccountStates};
use crate::log::Position;
use crate::log::terms::{self, HeldClock};
use crate::table::log_table;

/// The accounts of more users than this are read as a range, which costs next to nothing while few are closed.
const FEW_USERS: usize = 100;
/// A range is far cheaper than its keys, unless it has more than this many rows for each of them.
const ROWS_FOR_A_USER: usize = 2;

impl UserTransaction<BeforeClock> {
    pub async fn begin(pool: &Pool) -> Result<Self> {
        Ok(Self {
            pool: pool.clone(),
            open: pool.begin().await?,
            writes: Sql::default(),
            stage: BeforeClock,
        })
    }

    /// Creates the user's view if need be, locks it, and returns how far the log is folded into it.
    pub async fn lock_view(&mut self, user: UserId) -> Result<Position> {
        let mut statements = create_views([user]);
        statements.push(sql!(
            "SELECT position FROM inbox_views WHERE user_id = {user}",
            user
        ));
        self.one(statements).await.map(Position)
    }

    pub async fn lock_views(&mut self, users: &[UserId]) -> Result<()> {
        self.execute(create_views(users.iter().copied()))
            .await
            .map(drop)
    }

    /// Locks the views that exist, and returns their users.
    pub async fn lock_existing_views(&mut self, users: &[UserId]) -> Result<Vec<UserId>> {
        let lock = list(users).if_any(|users| {
            sql!(
                "SELECT user_id FROM inbox_views FORCE INDEX (PRIMARY)
             WHERE user_id IN ({users}) FOR UPDATE",
                users,
            )
        });
        self.all(lock).await
    }

    /// Creates the views of `new_users`, and locks those of `users` that no one else holds.
    pub async fn lock_free_views(
        &mut self,
        users: &[UserId],
        new_users: Vec<UserId>,
    ) -> Result<Vec<(UserId, Position)>> {
        let mut lock = create_views(new_users);
        lock.push(list(users).if_any(|users| {
            sql!(
                "SELECT user_id, position FROM inbox_views FORCE INDEX (PRIMARY)
             WHERE user_id IN ({users}) FOR UPDATE SKIP LOCKED",
                users,
            )
        }));
        self.all(lock).await
    }

    /// Waits for the clock of one user's shard, and reads their account.
    pub async fn take_clock_of(self, user: UserId) -> Result<UserTransaction<UnderClock>> {
        self.take_clock(user.shard(), &[user]).await
    }

    /// Waits for a shard's clock, and reads the accounts of those of its users whom the work concerns.
    pub async fn take_clock(
        mut self,
        shard: Shard,
        users: &[UserId],
    ) -> Result<UserTransaction<UnderClock>> {
        let limit = ROWS_FOR_A_USER * users.len();
        let accounts = match users.iter().minmax().into_option() {
            Some((first, last)) if users.len() > FEW_USERS => AccountStates::select_where(sql!(
                "shard = {shard} AND user_id BETWEEN {first} AND {last} LIMIT {limit}",
                shard,
                first,
                last,
                limit,
            )),
            _ => AccountStates::select_of(users),
        };
        let lock = sql!("{select} FOR UPDATE", select = HeldClock::select([shard]));
        let mut stage = self.lock_clocks(lock, accounts).await?;
        if stage.clocks.is_empty() {
            return Err(Error::Corrupt("the shard's clock is missing"));
        }
        if stage.accounts.len() >= limit {
            stage.accounts = AccountStates::read(&mut self, users.iter().copied()).await?;
        }
        Ok(self.enter(stage))
    }

    /// Takes those of the users' clocks that no one else holds, and reads the users' accounts.
    ///
    /// It meets a locked table before it holds anything, so one shard in trouble delays no other.
    pub async fn take_free_clocks(
        mut self,
        users: &[UserId],
    ) -> Result<UserTransaction<UnderClock>> {
        let shards = users.iter().map(|user| user.shard()).unique().collect_vec();
        let mut lock = hold_tables(shards.iter().copied().map(log_table));
        lock.push(sql!(
            "{select} FOR UPDATE SKIP LOCKED",
            select = HeldClock::select(shards)
        ));
        let accounts = AccountStates::select_of(users);
        let stage = self.lock_clocks(lock, accounts).await?;
        Ok(self.enter(stage))
    }

    /// For a change that no device has to hear of.
    pub async fn commit(self) -> Result<()> {
        self.open.commit(self.writes).await
    }

    /// Each statement has a snapshot of its own, so the accounts are as the clocks' last holder left them.
    async fn lock_clocks(&mut self, mut lock: Sql, accounts: Sql) -> Result<UnderClock> {
        lock.push(accounts);
        let mut stage = UnderClock::default();
        let mut clocks = Vec::new();
        for row in self.all(lock).await? {
            match row {
                Found::Clock(clock) => clocks.push(clock),
                Found::Account(user, account) => stage.accounts.insert(user, account),
            }
        }
        let new_terms = terms::begin_where_needed(self, &mut clocks).await?;
        self.write(new_terms);
        stage.clocks = clocks
            .into_iter()
            .map(|held| (held.clock.shard, held.clock))
            .collect();
        Ok(stage)
    }

    fn enter(self, stage: UnderClock) -> UserTransaction<UnderClock> {
        let Self {
            pool, open, writes, ..
        } = self;
        UserTransaction {
            pool,
            open,
            writes,
            stage,
        }
    }
}

enum Found {
    Clock(HeldClock),
    Account(UserId, Account),
}

impl FromRow for Found {
    fn from_row(row: &mut Row) -> Result<Self> {
        match row.take()? {
            Some(shard) => HeldClock::of_shard(shard, row).map(Self::Clock),
            None => Ok(Self::Account(row.take()?, Account::from_row(row)?)),
        }
    }
}

/// The upsert also locks the views that exist. It goes by id, so that two of them cannot deadlock.
fn create_views(users: impl IntoIterator<Item = UserId>) -> Sql {
    list(users.into_iter().sorted().dedup().map(|user| (user, 0))).if_any(|rows| {
        sql!(
            "INSERT INTO inbox_views (user_id, position) VALUES {rows}
         ON DUPLICATE KEY UPDATE user_id = user_id",
            rows,
        )
    })
}
