//! Statements on owners and their items. An owner's row is the lock on all their items.

use std::collections::{BTreeMap, BTreeSet};

use fanfare_db::sql::list;
use fanfare_db::{
    Executor, FromRow, Result, Row, Sql, Transaction, any_key, delete_by_key, from_json, sql,
};
use fanfare_model::{UserId, json};

use super::{OwnedItem, Owner, Sums};
use crate::{Item, Store};

pub(super) type Owners = BTreeMap<UserId, Owner>;
pub type Key = (UserId, Item);

impl FromRow for Owner {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            sums: Sums {
                received: from_json(&row.take::<Vec<u8>>()?)?,
                unread: row.take()?,
            },
            read_through: row.take()?,
            latest_at: row.take()?,
            erased_through: row.take()?,
        })
    }
}

impl FromRow for OwnedItem {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            version: row.take()?,
            since: row.take()?,
            likes: row.take()?,
            is_liked_by_owner: row.take()?,
            first_like: row.take()?,
            active_at: row.take()?,
            alerted_at: row.take()?,
        })
    }
}

/// Gives each owner after their id.
pub(super) fn select_owners(rest: Sql) -> Sql {
    sql!(
        "SELECT owner_id, received, unread, read_through, latest_at, erased_through
         FROM like_owners FORCE INDEX (PRIMARY) WHERE {rest}",
        rest
    )
}

/// Gives each item after its [`Key`].
pub(super) fn select_owned_items(index: Sql, rest: Sql) -> Sql {
    sql!(
        "SELECT owner_id, item_id, type,
            version, owned_since, likes, is_liked_by_owner, first_like, active_at, alerted_at
         FROM like_activity FORCE INDEX ({index}) WHERE {rest}",
        index,
        rest,
    )
}

pub(super) fn select_by_key<'a>(keys: impl IntoIterator<Item = (UserId, &'a Item)>) -> Sql {
    // Nearly every item of a batch has another owner. MySQL plans thousands of rows eight times
    // as fast as that many groups of `any_key`.
    let keys = keys.into_iter().map(|(user, (id, kind))| (user, id, kind));
    list(keys).if_any(|keys| {
        let is_wanted = sql!("(owner_id, item_id, type) IN ({keys})", keys);
        select_owned_items(sql!("PRIMARY"), is_wanted)
    })
}

pub(super) fn delete<'a>(keys: impl IntoIterator<Item = (UserId, &'a Item)>) -> Sql {
    let keys = keys
        .into_iter()
        .map(|(user, (id, kind))| ((user, kind), id));
    let keys = any_key(keys, |(user, kind), ids| {
        sql!(
            "owner_id = {user} AND type = {kind} AND item_id IN ({ids})",
            user,
            kind,
            ids
        )
    });
    keys.if_any(|keys| delete_by_key(sql!("like_activity"), keys))
}

/// Locks the rows of those who have one. They must all be on the transaction's server.
pub(super) async fn lock(transaction: &mut Transaction, users: BTreeSet<UserId>) -> Result<Owners> {
    let lock = select_owners(sql!(
        "owner_id IN ({users}) FOR UPDATE",
        users = list(users)
    ));
    Ok(transaction.all(lock).await?.into_iter().collect())
}

/// A transaction that has locked one owner, and stores what is made of them.
pub(super) struct LockedOwner<'a> {
    pub transaction: Transaction,
    pub owner: Owner,
    store: &'a Store,
    user: UserId,
    before: Owners,
}

impl LockedOwner<'_> {
    pub async fn commit(self, mut last: Sql) -> Result<()> {
        let after = Owners::from([(self.user, self.owner)]);
        last.push(self.store.save_owners(&self.before, &after));
        self.transaction.commit(last).await
    }
}

impl Store {
    /// Gives the user a row if they have none, since only a row can be locked.
    pub(super) async fn lock_owner(&self, user: UserId) -> Result<LockedOwner<'_>> {
        let mut transaction = self.shards.pool_of(user.0).begin().await?;
        let blank = Owners::from([(user, Owner::default())]);
        let ensure = sql!(
            "{insert} ON DUPLICATE KEY UPDATE owner_id = owner_id",
            insert = self.save_owners(&Owners::new(), &blank),
        );
        transaction.execute(ensure).await?;
        let before = lock(&mut transaction, [user].into()).await?;
        Ok(LockedOwner {
            transaction,
            owner: before.get(&user).cloned().unwrap_or_default(),
            store: self,
            user,
            before,
        })
    }

    /// A new owner's row could not be locked, so it is inserted: a rival then fails and runs again.
    pub(super) fn save_owners(&self, locked: &Owners, after: &Owners) -> Sql {
        let insert = |is_known: bool| {
            let changed = after.iter().filter(|&(user, owner)| {
                locked.contains_key(user) == is_known && locked.get(user) != Some(owner)
            });
            let rows = changed.map(|(user, owner)| {
                (
                    user,
                    self.shards.of(user.0),
                    json::to_vec(&owner.sums.received),
                    owner.sums.unread,
                    owner.read_through,
                    owner.latest_at,
                    owner.erased_through,
                )
            });
            list(rows).if_any(|rows| {
                sql!(
                    "INSERT INTO like_owners
                        (owner_id, shard, received, unread, read_through, latest_at, erased_through)
                     VALUES {rows}",
                    rows
                )
            })
        };
        let update = |insert| {
            sql!(
                "{insert} ON DUPLICATE KEY UPDATE
                    received = VALUES(received),
                    unread = VALUES(unread),
                    read_through = VALUES(read_through),
                    latest_at = VALUES(latest_at),
                    erased_through = VALUES(erased_through)",
                insert
            )
        };
        Sql::from_iter([insert(false), insert(true).if_any(update)])
    }

    pub(super) fn save_owned_items(&self, items: &[(UserId, &Item, OwnedItem)]) -> Sql {
        let rows = items.iter().map(|(user, (id, kind), item)| {
            let key = sql!(
                "{user}, {id}, {kind}, {shard}",
                user,
                id,
                kind,
                shard = self.shards.of(user.0)
            );
            (
                key,
                item.version,
                item.since,
                item.likes,
                item.is_liked_by_owner,
                item.first_like,
                item.is_listed(),
                item.active_at,
                item.alerted_at,
            )
        });
        list(rows).if_any(|rows| {
            sql!(
                "INSERT INTO like_activity
                    (owner_id, item_id, type, shard, version, owned_since, likes, is_liked_by_owner,
                     first_like, is_listed, active_at, alerted_at)
                 VALUES {rows}
                 ON DUPLICATE KEY UPDATE
                    version = VALUES(version),
                    owned_since = VALUES(owned_since),
                    likes = VALUES(likes),
                    is_liked_by_owner = VALUES(is_liked_by_owner),
                    first_like = VALUES(first_like),
                    is_listed = VALUES(is_listed),
                    active_at = VALUES(active_at),
                    alerted_at = VALUES(alerted_at)",
                rows
            )
        })
    }
}
