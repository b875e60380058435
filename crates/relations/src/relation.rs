//! The one kind of relation: a user has it, or not, with a subject.
//!
//! A row that is switched off stays, so that an import cannot undo a live call.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use fanfare_db::sql::list;
use fanfare_db::{
    Cluster, Column, Executor, Literal, Result, Sql, Transaction, is_on_shards, retry, sql,
};
use fanfare_model::{Name, Shard, UserId};
use fanfare_shard::{Account, UserTransaction, erased};
use futures::future::try_join_all;
use itertools::Itertools;

use crate::by_subject::BySubject;
use crate::error::{Error, Limit};

/// A user blocks a sender.
pub const BLOCKS: Relation<UserId> = Relation {
    key: BySubject::new("blocks", "blocked_id"),
    owner: |user, _| user,
    outlives_erasure: false,
    limit: Some(Limit {
        most: 50_000,
        of: "blocks",
        code: "too_many_blocks",
    }),
};

/// A user does not want a category of broadcasts. That wish outlives an erasure.
pub const OPT_OUTS: Relation<Name> = Relation {
    key: BySubject::new("opt_outs", "category"),
    owner: |user, _| user,
    outlives_erasure: true,
    limit: Some(Limit {
        most: 1000,
        of: "opt-outs",
        code: "too_many_opt_outs",
    }),
};

/// A user follows an account. The rows are with that account, in the order that an audience needs.
pub const FOLLOWS: Relation<UserId> = Relation {
    key: BySubject {
        table: "follows",
        subject: "followee_id",
        shard: "follower_shard",
        user: "follower_id",
    },
    owner: |_, followee| *followee,
    outlives_erasure: false,
    limit: None,
};

pub trait Subject: Literal + Column + Ord + Hash + Clone + Sync {}

impl Subject for UserId {}
impl Subject for Name {}

#[derive(Clone, Copy)]
pub struct Relation<S> {
    pub(crate) key: BySubject,
    /// The user on whose shard the row is.
    owner: fn(UserId, &S) -> UserId,
    outlives_erasure: bool,
    /// Only for a relation that is kept on the user's shard. An import is not held to it.
    limit: Option<Limit>,
}

impl<S: Subject> Relation<S> {
    /// An erased account has nothing to switch off, and can have nothing switched on.
    pub async fn set(
        &self,
        cluster: &Cluster,
        user: UserId,
        subject: &S,
        is_active: bool,
    ) -> Result<(), Error> {
        match retry(|| self.store(cluster, user, subject, is_active)).await? {
            Err(Error::Erased) if !is_active => Ok(()),
            outcome => outcome,
        }
    }

    /// The inner error is a refusal.
    async fn store(
        &self,
        cluster: &Cluster,
        user: UserId,
        subject: &S,
        is_active: bool,
    ) -> Result<Result<(), Error>> {
        let owner = (self.owner)(user, subject);
        let is_refused = |account: Account| account.is_erased && !self.outlives_erasure;
        if owner != user && is_refused(Account::of(cluster.shard(user.shard()), user).await?) {
            return Ok(Err(Error::Erased));
        }
        let row = list([(subject, user.shard(), user, is_active)]);
        let mut transaction = UserTransaction::begin(cluster.shard(owner.shard())).await?;
        if self.limit.is_some() {
            // Calls for one user take turns, so that they cannot pass the limit together.
            transaction.lock_views(&[user]).await?;
        }
        let has_changed = transaction
            .execute(self.insert(row, sql!("VALUES(active)")))
            .await?
            > 0;
        // This comes after the write, so an erasure that it misses finds the row and deletes it.
        if is_refused(Account::of(&mut transaction, owner).await?) {
            return transaction.rollback().await.map(|()| Err(Error::Erased));
        }
        if let Some(limit) = self.limit.filter(|_| has_changed) {
            if !is_active
                && self
                    .has_over(&mut transaction, user, 2 * limit.most, sql!("TRUE"))
                    .await?
            {
                // The rows that are switched off must have an end too.
                transaction.write(sql!(
                    "DELETE FROM {table} WHERE {pair}",
                    table = Sql::script(self.key.table),
                    pair = self.key.is_one_of([(user, subject)])
                ));
            } else if is_active && self.is_past(&mut transaction, user, limit).await? {
                return transaction
                    .rollback()
                    .await
                    .map(|()| Err(Error::TooMany(limit)));
            }
        }
        transaction.commit().await.map(Ok)
    }

    /// The index alone answers the first question, which nearly always settles it.
    async fn is_past(
        &self,
        transaction: &mut Transaction,
        user: UserId,
        limit: Limit,
    ) -> Result<bool> {
        Ok(self
            .has_over(transaction, user, limit.most, sql!("TRUE"))
            .await?
            && self
                .has_over(transaction, user, limit.most, sql!("active"))
                .await?)
    }

    async fn has_over(
        &self,
        transaction: &mut Transaction,
        id: UserId,
        count: u64,
        condition: Sql,
    ) -> Result<bool> {
        let [table, _, _, user] = self.key.names();
        let one_more = sql!(
            "SELECT 1 FROM {table} FORCE INDEX (by_user) WHERE {user} = {id} AND {condition}
             LIMIT 1 OFFSET {count}",
            table,
            user,
            id,
            condition,
            count
        );
        Ok(transaction.optional::<u8>(one_more).await?.is_some())
    }

    /// Leaves alone the pairs that are known, and counts the rest.
    pub async fn import(&self, cluster: &Cluster, mut pairs: Vec<(UserId, S)>) -> Result<u64> {
        pairs.sort_unstable_by(|(user, subject), (other_user, other_subject)| {
            (subject, user.shard(), user).cmp(&(other_subject, other_user.shard(), other_user))
        });
        let owner = |(user, subject): &(UserId, S)| (self.owner)(*user, subject);
        let insert = |pairs: &[&(UserId, S)]| {
            let rows = pairs
                .iter()
                .map(|(user, subject)| (subject, user.shard(), user, true));
            self.insert(list(rows), sql!("active"))
        };
        if self.outlives_erasure {
            let shard_of = |pair: &(UserId, S)| owner(pair).shard();
            return cluster
                .execute_by_server(pairs, shard_of, |pairs| insert(&Vec::from_iter(&pairs)))
                .await;
        }
        if pairs.iter().any(|pair| owner(pair) != pair.0) {
            pairs = erased::leave_out(cluster, pairs, |&(user, _)| user).await?;
        }
        erased::store_for_the_others(cluster, &pairs, owner, insert).await
    }

    pub async fn exists(&self, cluster: &Cluster, user: UserId, subject: &S) -> Result<bool> {
        let query = sql!(
            "SELECT COUNT(*) FROM {table} WHERE {pair} AND active",
            table = Sql::script(self.key.table),
            pair = self.key.is_one_of([(user, subject)]),
        );
        let owner = (self.owner)(user, subject);
        cluster.shard(owner.shard()).one(query).await
    }

    /// A user's subjects, in their order. For a relation that is kept on the user's shard.
    pub async fn subjects_of(
        &self,
        cluster: &Cluster,
        id: UserId,
        after: Option<S>,
        limit: usize,
    ) -> Result<Vec<S>> {
        let [table, subject, _, user] = self.key.names();
        let query = sql!(
            "SELECT {subject} FROM {table} FORCE INDEX (by_user)
             WHERE {user} = {id} AND active {after} ORDER BY {subject} LIMIT {limit}",
            subject,
            table,
            user,
            id,
            limit,
            after = list(&after).if_any(|last| sql!("AND {subject} > {last}", subject, last)),
        );
        cluster.shard(id.shard()).all(query).await
    }

    /// For subjects that each come with sorted users of one shard: who has the relation. It may name others too.
    pub async fn among(
        &self,
        transaction: &mut Transaction,
        groups: &[(S, &[UserId])],
    ) -> Result<HashMap<S, HashSet<UserId>>> {
        let mut found = HashMap::<S, HashSet<UserId>>::new();
        for (subject, user, is_active) in
            self.key.among(transaction, sql!("active"), groups).await?
        {
            if is_active {
                found.entry(subject).or_default().insert(user);
            }
        }
        Ok(found)
    }

    fn insert(&self, rows: Sql, if_known: Sql) -> Sql {
        let [table, subject, shard, user] = self.key.names();
        sql!(
            "INSERT INTO {table} ({subject}, {shard}, {user}, active) VALUES {rows}
             ON DUPLICATE KEY UPDATE active = {if_known}",
            table,
            subject,
            shard,
            user,
            rows,
            if_known,
        )
    }
}

/// For a relation that is kept on the shard of its subject.
impl Relation<UserId> {
    /// The users who have it with a subject, by shard and then by id.
    pub async fn users_of(
        &self,
        cluster: &Cluster,
        id: UserId,
        after: Option<UserId>,
        limit: usize,
    ) -> Result<Vec<UserId>> {
        let query = sql!(
            "{users} LIMIT {limit}",
            users = self.select_users_of(id, after),
            limit
        );
        cluster.shard(id.shard()).all(query).await
    }

    /// The subjects of a user, by id. Each server has some of them.
    pub async fn subjects_anywhere(
        &self,
        cluster: &Cluster,
        id: UserId,
        after: Option<UserId>,
        limit: usize,
    ) -> Result<Vec<UserId>> {
        let [table, subject, _, user] = self.key.names();
        let after = list(after).if_any(|last| sql!("AND {subject} > {last}", subject, last));
        let mut reads = Vec::new();
        for (server, shards) in cluster.by_server(Shard::inboxes(), |shard| *shard) {
            let query = sql!(
                "SELECT {subject} FROM {table} FORCE INDEX (by_user)
                 WHERE {user} = {id} AND active AND {is_here} {after}
                 ORDER BY {subject} LIMIT {limit}",
                subject,
                table,
                user,
                id,
                is_here = is_on_shards(subject.clone(), &shards),
                after,
                limit,
            );
            reads.push(async move { server.all::<UserId>(query).await });
        }
        let found = try_join_all(reads).await?;
        Ok(found.into_iter().kmerge().take(limit).collect())
    }

    pub fn select_users_of(&self, id: UserId, after: Option<UserId>) -> Sql {
        let [table, subject, shard, user] = self.key.names();
        let after = after.map(|last| {
            sql!(
                "AND ({shard} > {last_shard} OR ({shard} = {last_shard} AND {user} > {last}))",
                shard,
                user,
                last,
                last_shard = last.shard(),
            )
        });
        sql!(
            "SELECT {user} FROM {table} FORCE INDEX (PRIMARY)
             WHERE {subject} = {id} AND active {after} ORDER BY {shard}, {user}",
            user,
            table,
            subject,
            id,
            shard,
            after = after.unwrap_or_default(),
        )
    }

    /// Counts a subject's rows, active or not, and stops at `limit`.
    pub async fn count_up_to(&self, cluster: &Cluster, id: UserId, limit: u64) -> Result<u64> {
        let [table, subject, ..] = self.key.names();
        let count = sql!(
            "SELECT COUNT(*) FROM (SELECT 1 FROM {table} WHERE {subject} = {id} LIMIT {limit}) first",
            table,
            subject,
            id,
            limit,
        );
        cluster.shard(id.shard()).one(count).await
    }
}
