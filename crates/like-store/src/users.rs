//! The user side. A user's row is the lock on all their edges.

use std::collections::{BTreeMap, BTreeSet};

use fanfare_db::sql::list;
use fanfare_db::{Executor, FromRow, Pool, Result, Row, Sql, Transaction, retry_races, sql};
use fanfare_model::engagement::LikeEvent;
use fanfare_model::{Timestamp, UserId};
use futures::future::try_join_all;

use crate::rules::{ErasedUser, User, next_version};
use crate::stored_edges::{Holdings, StoredEdges};
use crate::{Act, ItemDeleted, Outcome, Pair, Side, Store, deleted_items, outbox};

pub struct Written {
    /// One for each act.
    pub outcomes: Vec<Result<Outcome, ItemDeleted>>,
    /// What was put in the outbox.
    pub events: Vec<LikeEvent>,
    pub users: BTreeMap<UserId, Advance>,
}

/// A user's version before a transaction, and after it.
#[derive(Debug, Clone, Copy)]
pub struct Advance {
    pub from: u64,
    pub to: u64,
}

impl FromRow for User {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            version: row.take()?,
            erased_through: row.take()?,
            has_blocks: row.take()?,
        })
    }
}

impl FromRow for ErasedUser {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            erased_through: row.take()?,
            forgotten_through: row.take()?,
        })
    }
}

impl Store {
    /// Does the acts in order, in one transaction. All their users must be on `server`.
    pub async fn act(&self, server: &Pool, acts: &[(Pair, Act)]) -> Result<Written> {
        retry_races(|| self.try_act(server, acts, None, outbox::append)).await
    }

    /// The same for users anywhere, with a transaction on each server. Returns the events.
    pub async fn act_anywhere(&self, acts: Vec<(Pair, Act)>) -> Result<Vec<LikeEvent>> {
        let servers = self.shards.by_server(acts, |(pair, _)| pair.user.0);
        let transactions =
            Vec::from_iter(servers.iter().map(|(server, acts)| self.act(server, acts)));
        Ok(try_join_all(transactions)
            .await?
            .into_iter()
            .flat_map(|written| written.events)
            .collect())
    }

    /// The versions of those who have any. They must all be on `server`.
    pub async fn user_versions(server: &Pool, users: &[UserId]) -> Result<BTreeMap<UserId, u64>> {
        let query = sql!(
            "SELECT user_id, version FROM like_users FORCE INDEX (PRIMARY)
             WHERE user_id IN ({users})",
            users = list(users),
        );
        Ok(server.all(query).await?.into_iter().collect())
    }

    /// Those of the users who have ever been erased.
    pub(crate) async fn erased_users(
        &self,
        users: BTreeSet<UserId>,
    ) -> Result<BTreeMap<UserId, ErasedUser>> {
        let query = |users: Vec<UserId>| {
            sql!(
                "SELECT user_id, erased_through, forgotten_through
                 FROM like_users FORCE INDEX (PRIMARY)
                 WHERE user_id IN ({users}) AND erased_through > 0",
                users = list(users),
            )
        };
        let found = self
            .shards
            .read_by_server(users, |user| user.0, query)
            .await?;
        Ok(found.into_iter().collect())
    }

    /// Declares the user's likes so far erased, and returns the version that covers them.
    pub(crate) async fn cut_off_user(&self, user: UserId) -> Result<u64> {
        let cut_off = sql!(
            "INSERT INTO like_users (user_id, shard, version, erased_through)
             VALUES ({user}, {shard}, {now}, {now})
             ON DUPLICATE KEY UPDATE
                erased_through = GREATEST(version + 1, {now}),
                version = GREATEST(version + 1, {now});
             SELECT erased_through FROM like_users WHERE user_id = {user}",
            user,
            shard = self.shards.of(user.0),
            now = next_version(0, Timestamp::now()),
        );
        self.shards.pool_of(user.0).one(cut_off).await
    }

    /// Locks the rows of those users who have one. They must all be on the transaction's server.
    pub(crate) async fn lock_users(
        &self,
        transaction: &mut Transaction,
        users: BTreeSet<UserId>,
    ) -> Result<BTreeMap<UserId, User>> {
        let ids = users.iter().map(|user| user.0);
        let mut lock = self
            .shards
            .hold_tables(ids, |shard| Side::User.table(shard));
        lock.push(sql!(
            "SELECT user_id, version, erased_through, has_blocks
             FROM like_users FORCE INDEX (PRIMARY)
             WHERE user_id IN ({users}) FOR UPDATE",
            users = list(users),
        ));
        Ok(transaction.all(lock).await?.into_iter().collect())
    }

    /// `hand_over` makes the statement that passes the events on to the item side.
    ///
    /// New edges from before `packs_before` go straight into blocks.
    pub(crate) async fn try_act(
        &self,
        server: &Pool,
        acts: &[(Pair, Act)],
        packs_before: Option<Timestamp>,
        hand_over: impl FnOnce(&[LikeEvent]) -> Sql,
    ) -> Result<Written> {
        let mut transaction = server.begin().await?;
        let ids = acts.iter().map(|(pair, _)| pair.user).collect();
        let locked = self.lock_users(&mut transaction, ids).await?;
        let pairs = Vec::from_iter(acts.iter().map(|(pair, act)| {
            let has_blocks = locked.get(&pair.user).map(|user| user.has_blocks);
            let is_repair = matches!(act, Act::Repair { .. });
            (pair, Holdings::of(has_blocks, is_repair))
        }));
        let mut edges = StoredEdges::read(self, &mut transaction, Side::User, pairs).await?;
        let is_like = |act: &Act| matches!(act, Act::Like(_));
        let liked = acts.iter().filter(|(_, act)| is_like(act));
        let liked = Vec::from_iter(liked.map(|(pair, _)| pair.item_key()));
        let deleted = deleted_items::among(&mut transaction, &liked).await?;

        let mut users = locked.clone();
        let mut outcomes = Vec::new();
        let mut events = Vec::new();
        let now = Timestamp::now();
        for (pair, act) in acts {
            if !deleted.is_empty() && is_like(act) && deleted.contains(&pair.item_key()) {
                outcomes.push(Err(ItemDeleted));
                continue;
            }
            let before = edges.get(pair);
            let outcome = users.entry(pair.user).or_default().act(before, *act, now);
            if let Some(state) = outcome.state.filter(|&state| Some(state) != before) {
                edges.set(pair, state);
            }
            if let Some((state, cause)) = outcome.state.zip(outcome.cause) {
                events.push(pair.event(state, cause));
            }
            outcomes.push(Ok(outcome));
        }
        let (rows, packers) = edges.save(&mut transaction, packs_before).await?;
        for owner in packers {
            users.entry(UserId(owner.id)).or_default().has_blocks = true;
        }
        let version_before = |id: &UserId| locked.get(id).map_or(0, |user| user.version);
        users.retain(|id, user| user.version != version_before(id));

        let statements = [self.save_users(&locked, &users), rows, hand_over(&events)];
        transaction.commit(Sql::from_iter(statements)).await?;
        let users = users.iter().map(|(id, user)| {
            let from = version_before(id);
            let to = user.version;
            (*id, Advance { from, to })
        });
        Ok(Written {
            outcomes,
            events,
            users: users.collect(),
        })
    }

    /// A new user's row could not be locked, so it is inserted: a rival then fails and runs again.
    fn save_users(&self, locked: &BTreeMap<UserId, User>, users: &BTreeMap<UserId, User>) -> Sql {
        let insert = |is_known: bool| {
            let rows = users
                .iter()
                .filter(|(id, _)| locked.contains_key(id) == is_known)
                .map(|(id, user)| {
                    let shard = self.shards.of(id.0);
                    (id, shard, user.version, 0_u8, user.has_blocks)
                });
            list(rows).if_any(|rows| {
                sql!(
                    "INSERT INTO like_users (user_id, shard, version, erased_through, has_blocks)
                     VALUES {rows}",
                    rows
                )
            })
        };
        let update = |insert| {
            sql!(
                "{insert}
                 ON DUPLICATE KEY UPDATE
                    version = VALUES(version), has_blocks = VALUES(has_blocks)",
                insert
            )
        };
        Sql::from_iter([insert(false), insert(true).if_any(update)])
    }
}
