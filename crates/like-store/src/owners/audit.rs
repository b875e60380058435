//! Reading all owners and their items, to hold them against what should be.

use std::collections::BTreeMap;

use fanfare_db::sql::list;
use fanfare_db::{Executor, Pool, Result, Sql, Transaction, sql};
use fanfare_model::engagement::Name;
use fanfare_model::{Shard, Timestamp, UserId};
use itertools::Itertools;

use super::rows::{self, Key, Owners};
use super::{OwnedItem, Sums};
use crate::totals::{LONG_TIMEOUT, comes_after};
use crate::{Item, Store};

const OWNERS_AT_ONCE: usize = 500;

/// An owner's sums, and what their items came to at the same instant.
pub struct AuditedOwner {
    pub user: UserId,
    pub stored: Sums,
    pub counted: Sums,
}

impl Store {
    /// The rows that these users have for these items.
    pub async fn find_owned_items(
        &self,
        keys: &[(UserId, Item)],
    ) -> Result<BTreeMap<Key, OwnedItem>> {
        let query =
            |keys: Vec<&Key>| rows::select_by_key(keys.iter().map(|(user, item)| (*user, item)));
        let found = self.shards.read_by_server(keys, |(user, _)| user.0, query);
        Ok(found.await?.into_iter().collect())
    }

    /// Up to `limit` of the items whose owners are on these shards, each after its owner.
    pub async fn scan_owned_items(
        server: &Pool,
        shards: &[Shard],
        after: Option<&(UserId, Item)>,
        limit: usize,
    ) -> Result<Vec<(UserId, Item)>> {
        let after = after.map_or(sql!("TRUE"), |(user, item)| {
            sql!(
                "owner_id > {user} OR owner_id = {user} AND ({later})",
                user,
                later = comes_after(item)
            )
        });
        let query = sql!(
            "SELECT owner_id, item_id, type FROM like_activity FORCE INDEX (PRIMARY)
             WHERE ({after}) AND shard IN ({shards})
             ORDER BY owner_id, item_id, type LIMIT {limit}",
            after,
            shards = list(shards),
            limit,
        );
        server.with_timeout(LONG_TIMEOUT).all(query).await
    }

    /// The next users of these shards who have a row as an owner, or an item.
    pub async fn audit_owners(
        server: &Pool,
        shards: &[Shard],
        after: Option<UserId>,
    ) -> Result<Vec<AuditedOwner>> {
        let next_in = |table| {
            sql!(
                "SELECT DISTINCT owner_id FROM {table} FORCE INDEX (PRIMARY)
                 WHERE shard IN ({shards}) {after} ORDER BY owner_id LIMIT {OWNERS_AT_ONCE}",
                table,
                shards = list(shards),
                after = list(after).if_any(|last| sql!("AND owner_id > {last}", last)),
                OWNERS_AT_ONCE,
            )
        };
        let mut snapshot = server.with_timeout(LONG_TIMEOUT).snapshot().await?;
        let next = Sql::from_iter([sql!("like_owners"), sql!("like_activity")].map(next_in));
        let users = snapshot.all::<UserId>(next).await?.into_iter();
        let users = users.sorted().dedup().take(OWNERS_AT_ONCE).collect_vec();
        let query =
            list(&users).if_any(|ids| rows::select_owners(sql!("owner_id IN ({ids})", ids)));
        let mut owners = Owners::from_iter(snapshot.all(query).await?);
        let mut counted = add_up(&mut snapshot, &users).await?;
        snapshot.rollback().await?;
        let audit = |user| AuditedOwner {
            user,
            stored: owners.remove(&user).unwrap_or_default().sums,
            counted: counted.remove(&user).unwrap_or_default(),
        };
        Ok(users.into_iter().map(audit).collect())
    }

    /// Sets the user's sums to what their items come to.
    pub async fn recount_owner(&self, user: UserId) -> Result<()> {
        let mut locked = self.lock_owner(user).await?;
        let mut counted = add_up(&mut locked.transaction, &[user]).await?;
        locked.owner.sums = counted.remove(&user).unwrap_or_default();
        let latest = sql!(
            "SELECT MAX(active_at) FROM like_activity WHERE owner_id = {user} AND first_like > 0",
            user
        );
        if let Some(latest) = locked.transaction.one::<Option<Timestamp>>(latest).await? {
            locked.owner.latest_at = latest.max(locked.owner.latest_at);
        }
        locked.commit(Sql::default()).await
    }

    /// Whether an erasure of the user covers an ownership that began at this version.
    pub async fn is_ownership_erased(&self, user: UserId, since: u64) -> Result<bool> {
        let erased = self.erased_users([user].into()).await?;
        Ok(erased
            .get(&user)
            .is_some_and(|owner| since <= owner.erased_through))
    }
}

async fn add_up(transaction: &mut Transaction, users: &[UserId]) -> Result<BTreeMap<UserId, Sums>> {
    let query = list(users).if_any(|users| {
        sql!(
            "SELECT owner_id, type, SUM(likes), SUM(
                likes > is_liked_by_owner AND first_like > 0
                AND active_at > COALESCE(read_through, 0)
             )
             FROM like_activity LEFT JOIN like_owners USING (owner_id)
             WHERE owner_id IN ({users}) GROUP BY owner_id, type",
            users
        )
    });
    let by_type: Vec<(UserId, Name, i64, i64)> = transaction.all(query).await?;
    let mut all = BTreeMap::<UserId, Sums>::new();
    for (user, kind, likes, unread) in by_type {
        let sums = all.entry(user).or_default();
        sums.received.extend((likes != 0).then_some((kind, likes)));
        sums.unread += unread;
    }
    Ok(all)
}
