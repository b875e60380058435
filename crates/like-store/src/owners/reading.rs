//! What an owner is shown, and how far they have read it.

use fanfare_db::{Executor, Result, Sql, sql};
use fanfare_model::{Timestamp, UserId};

use super::rows::{self, Key};
use super::{OwnedItem, Owner};
use crate::totals::comes_after;
use crate::{Item, Store};

/// The activity falls in this order, and a cursor is one of these.
pub type ActivityKey = (Timestamp, Item);

pub struct ActivityEntry {
    pub item: Item,
    /// How many like it, without its owner.
    pub count: i64,
    pub at: Timestamp,
    pub is_unread: bool,
}

impl Store {
    /// A user who has never owned an item has nothing but zeros.
    pub async fn owner(&self, user: UserId) -> Result<Owner> {
        let query = rows::select_owners(sql!("owner_id = {user}", user));
        let found: Option<(UserId, Owner)> = self.shards.pool_of(user.0).optional(query).await?;
        Ok(found.map(|(_, owner)| owner).unwrap_or_default())
    }

    /// Up to `limit` of the user's items that others like, latest first.
    pub async fn activity(
        &self,
        user: UserId,
        after: Option<ActivityKey>,
        limit: usize,
    ) -> Result<Vec<ActivityEntry>> {
        // Spelled out, because MySQL does not seek to a comparison of rows.
        let after = after.map_or(sql!("TRUE"), |(at, (id, kind))| {
            sql!(
                "active_at < {at} OR active_at = {at} AND
                 (item_id < {id} OR item_id = {id} AND type < {kind})",
                at,
                id,
                kind,
            )
        });
        let page = sql!(
            "owner_id = {user} AND is_listed = 1 AND ({after})
             ORDER BY active_at DESC, item_id DESC, type DESC LIMIT {limit}",
            user,
            after,
            limit,
        );
        let page = rows::select_owned_items(sql!("latest"), page);
        let page = self.shards.pool_of(user.0).all::<(Key, OwnedItem)>(page);
        let (owner, page) = tokio::try_join!(self.owner(user), page)?;
        let entries = page.into_iter().map(|((_, item), row)| ActivityEntry {
            item,
            count: row.likes_by_others(),
            at: row.active_at,
            is_unread: owner.is_unread(&row),
        });
        Ok(entries.collect())
    }

    /// Up to `limit` of the user's items by id, each with its likes.
    pub async fn owned_items(
        &self,
        user: UserId,
        after: Option<Item>,
        limit: usize,
    ) -> Result<Vec<(Item, i64)>> {
        let page = sql!(
            "owner_id = {user} AND ({after}) ORDER BY item_id, type LIMIT {limit}",
            user,
            after = after.as_ref().map_or(sql!("TRUE"), comes_after),
            limit,
        );
        let page = rows::select_owned_items(sql!("PRIMARY"), page);
        let found: Vec<(Key, OwnedItem)> = self.shards.pool_of(user.0).all(page).await?;
        let items = found.into_iter().map(|((_, item), row)| (item, row.likes));
        Ok(items.collect())
    }

    /// Marks the first likes up to that time as read, or all that there are. It never goes back.
    pub async fn read_activity(&self, user: UserId, up_to: Option<Timestamp>) -> Result<()> {
        // A time in the future must not cover likes that are yet to come.
        let mark = |owner: &Owner| up_to.map_or(owner.latest_at, |at| at.min(owner.latest_at));
        let seen = self.owner(user).await?;
        if mark(&seen) <= seen.read_through {
            return Ok(());
        }
        let mut locked = self.lock_owner(user).await?;
        let read_through = mark(&locked.owner).max(locked.owner.read_through);
        let later = sql!(
            "SELECT COUNT(*) FROM like_activity FORCE INDEX (latest)
             WHERE owner_id = {user} AND is_listed = 1 AND active_at > {read_through}
                AND first_like > 0",
            user,
            read_through,
        );
        locked.owner.sums.unread = locked.transaction.one(later).await?;
        locked.owner.read_through = read_through;
        locked.commit(Sql::default()).await
    }
}
