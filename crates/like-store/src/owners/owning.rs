//! Giving items to their owners, and taking them away.

use std::collections::{BTreeMap, BTreeSet};

use fanfare_db::{Executor, Pool, Result, Sql, Transaction, retry_races, sql};
use fanfare_model::{Timestamp, UserId};
use itertools::Itertools;

use super::rows::{self, Key};
use super::{OwnedItem, Owner};
use crate::stored_edges::{Holdings, StoredEdges};
use crate::totals::Totals;
use crate::{Item, ListOwner, Ownership, Pair, Side, Store};

/// What became of an item that was given to a user.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Owning {
    Began,
    WasTheirs,
    IsAnothers(UserId),
    IsDeleted,
}

/// The end of an item's ownership, if it has been this user's since this version or earlier.
pub(crate) struct Ending {
    item: Item,
    owner: UserId,
    through: u64,
}

impl Ending {
    pub fn of(item: &Item, ownership: Ownership) -> Self {
        Self {
            item: item.clone(),
            owner: ownership.owner,
            through: ownership.since,
        }
    }
}

#[derive(Default)]
struct Given {
    outcomes: Vec<(Item, Owning)>,
    /// How many of the items turned out to have an owner whose erasure covers them.
    erased: usize,
}

fn pair_of(item: &Item, user: UserId) -> Pair {
    ListOwner::item(item).pair(user.0)
}

impl Store {
    /// When this returns, the user's sums and activity have the item's earlier likes.
    pub async fn set_owner(&self, item: &Item, user: UserId) -> Result<Owning> {
        let wanted = [(item.clone(), user)];
        let mut given = self.give(&wanted, 0).await?;
        // An erasure had yet to reach the item, or was made by a faster clock. So it begins anew, after that.
        if given.erased > 0 {
            let cut_off = self.owner(user).await?.erased_through;
            given = self.give(&wanted, cut_off).await?;
        }
        Ok(given
            .outcomes
            .pop()
            .map_or(Owning::WasTheirs, |(_, outcome)| outcome))
    }

    /// Leaves out users who have been erased, so that no import brings back what they owned.
    pub async fn import_owners(
        &self,
        mut wanted: Vec<(Item, UserId)>,
    ) -> Result<Vec<(Item, Owning)>> {
        let users = wanted.iter().map(|(_, user)| *user).collect();
        let erased = self.erased_users(users).await?;
        wanted.retain(|(_, user)| !erased.contains_key(user));
        let Given {
            mut outcomes,
            erased,
        } = self.give(&wanted, 0).await?;
        // Some were refused for an owner whose erasure had yet to reach them, and are free now.
        if erased > 0 {
            let refused =
                outcomes.extract_if(.., |(_, outcome)| matches!(outcome, Owning::IsAnothers(_)));
            let refused = BTreeSet::from_iter(refused.map(|(item, _)| item));
            wanted.retain(|(item, _)| refused.contains(item));
            outcomes.extend(self.give(&wanted, 0).await?.outcomes);
        }
        Ok(outcomes)
    }

    /// The new ownerships begin after the version `after`.
    async fn give(&self, wanted: &[(Item, UserId)], after: u64) -> Result<Given> {
        let mut given = Given::default();
        for (server, wanted) in self.shards.by_server(wanted, |((id, _), _)| id.0) {
            let newest = self.newest_like_times(&wanted).await?;
            let attempt = || self.try_give(&server, &wanted, &newest, after);
            let (outcomes, totals) = retry_races(attempt).await?;
            given.outcomes.extend(outcomes);
            // Those that had an owner go too, since an earlier attempt may have ended just here.
            given.erased += self.update_activity_silently(&totals).await?;
        }
        Ok(given)
    }

    /// When each item that has likes but no owner was last liked by another than the user.
    async fn newest_like_times(
        &self,
        wanted: &[&(Item, UserId)],
    ) -> Result<BTreeMap<Pair, Timestamp>> {
        let items = wanted.iter().map(|(item, _)| item.clone()).collect();
        let mut totals = self.totals(items).await?;
        totals.retain(|_, total| total.ownership.is_none() && total.likes.sum() > 0);
        let liked = wanted.iter().filter(|(item, _)| totals.contains_key(item));
        let mut times = BTreeMap::new();
        for (kind, wanted) in liked.into_group_map_by(|((_, kind), _)| kind) {
            let ids = wanted
                .iter()
                .map(|((id, _), _)| id.0)
                .unique()
                .collect_vec();
            let lists = self.newest_likers(kind, &ids, 2).await?;
            for (item @ (id, _), user) in wanted {
                let likes = lists.get(&id.0).cloned().transpose()?.unwrap_or_default();
                let newest = likes.iter().find(|like| like.other != user.0);
                times.extend(newest.map(|like| (pair_of(item, *user), like.at)));
            }
        }
        Ok(times)
    }

    async fn try_give(
        &self,
        server: &Pool,
        wanted: &[&(Item, UserId)],
        newest: &BTreeMap<Pair, Timestamp>,
        after: u64,
    ) -> Result<(Vec<(Item, Owning)>, Totals)> {
        let mut transaction = server.begin().await?;
        let items = wanted.iter().map(|(item, _)| item.clone()).collect();
        let locked = self.lock_totals(&mut transaction, items).await?;
        let may_be_liked = wanted.iter().filter(|(item, _)| {
            (locked.get(item))
                .is_some_and(|total| total.ownership.is_none() && total.likes.sum() > 0)
        });
        let may_be_liked = may_be_liked.map(|(item, user)| (item, *user)).collect_vec();
        let liked = self
            .liked_by_owners(&mut transaction, &may_be_liked)
            .await?;

        let mut totals = locked.clone();
        let mut outcomes = Vec::new();
        let now = Timestamp::now();
        for (item, user) in wanted {
            let total = totals.entry(item.clone()).or_default();
            let outcome = match total.ownership {
                _ if total.is_deleted() => Owning::IsDeleted,
                Some(ownership) if ownership.owner == *user => Owning::WasTheirs,
                Some(ownership) => Owning::IsAnothers(ownership.owner),
                None => {
                    total.version = after.max(total.version);
                    total.advance(now);
                    let pair = pair_of(item, *user);
                    // Its first like may have come since the times were read.
                    let liked_at = newest.get(&pair).copied().unwrap_or(now);
                    let is_liked_by_owner = liked.contains(&pair);
                    let has_others = total.likes.sum() > is_liked_by_owner.into();
                    total.ownership = Some(Ownership {
                        owner: *user,
                        since: total.version,
                        is_liked_by_owner,
                        first_like: 0,
                        liked_at: has_others.then_some(liked_at),
                    });
                    Owning::Began
                }
            };
            outcomes.push((item.clone(), outcome));
        }
        let save = self.save_totals(&locked, &totals, Sql::default());
        transaction.commit(save).await.map(|()| (outcomes, totals))
    }

    /// Those of the pairs in which the user likes the item. Their totals must be locked.
    pub(crate) async fn liked_by_owners(
        &self,
        transaction: &mut Transaction,
        items: &[(&Item, UserId)],
    ) -> Result<BTreeSet<Pair>> {
        let pairs = Vec::from_iter(items.iter().map(|(item, user)| pair_of(item, *user)));
        let anywhere = pairs.iter().map(|pair| (pair, Holdings::RowsAndBlocks));
        let edges = StoredEdges::read(self, transaction, Side::Item, anywhere.collect()).await?;
        let liked = pairs
            .iter()
            .filter(|pair| edges.get(pair).is_some_and(|edge| edge.liked));
        Ok(liked.cloned().collect())
    }

    /// Leaves these items with no owner. Their rows on the owners' shards are the caller's to remove.
    pub(crate) async fn disown(&self, endings: &[Ending]) -> Result<()> {
        for (server, endings) in self.shards.by_server(endings, |ending| ending.item.0.0) {
            retry_races(|| self.try_disown(&server, &endings)).await?;
        }
        Ok(())
    }

    async fn try_disown(&self, server: &Pool, endings: &[&Ending]) -> Result<()> {
        let mut transaction = server.begin().await?;
        let items = endings.iter().map(|ending| ending.item.clone()).collect();
        let locked = self.lock_totals(&mut transaction, items).await?;
        let mut totals = locked.clone();
        for Ending {
            item,
            owner,
            through,
        } in endings
        {
            if let Some(total) = totals.get_mut(item) {
                (total.ownership)
                    .take_if(|ownership| ownership.owner == *owner && ownership.since <= *through);
            }
        }
        let save = self.save_totals(&locked, &totals, Sql::default());
        transaction.commit(save).await
    }

    /// Declares all that the user owns erased, even what a replica with a fast clock has given them.
    pub(crate) async fn cut_off_owner(&self, user: UserId, through: u64) -> Result<()> {
        let mut locked = self.lock_owner(user).await?;
        let latest = sql!(
            "SELECT MAX(owned_since) FROM like_activity WHERE owner_id = {user}",
            user
        );
        let latest: Option<u64> = locked.transaction.one(latest).await?;
        let through = through.max(latest.unwrap_or(0));
        locked.owner.erased_through = through.max(locked.owner.erased_through);
        locked.commit(Sql::default()).await
    }

    /// Ends up to `limit` of the ownerships that a user's erasure covers, and says how many.
    pub async fn erase_ownerships(
        &self,
        user: UserId,
        through: u64,
        limit: usize,
    ) -> Result<usize> {
        // A restore may have lost the cut-off, which keeps a total on its way from putting one back.
        let mut locked = self.lock_owner(user).await?;
        let through = through.max(locked.owner.erased_through);
        locked.owner.erased_through = through;
        locked.commit(Sql::default()).await?;

        let next = sql!(
            "owner_id = {user} AND owned_since <= {through} LIMIT {limit}",
            user,
            through,
            limit
        );
        let next = rows::select_owned_items(sql!("PRIMARY"), next);
        let found: Vec<(Key, OwnedItem)> = self.shards.pool_of(user.0).all(next).await?;
        let items = found.into_iter().map(|((_, item), _)| item).collect_vec();
        // The items go first, since only these rows say which they are.
        let endings = items.iter().map(|item| Ending {
            item: item.clone(),
            owner: user,
            through,
        });
        self.disown(&endings.collect_vec()).await?;
        self.remove_owned_items(user, &items, through).await?;
        Ok(items.len())
    }

    /// Removes the rows of those items that have been the user's since that version or earlier.
    pub async fn remove_owned_items(&self, user: UserId, items: &[Item], since: u64) -> Result<()> {
        let mut locked = self.lock_owner(user).await?;
        let query = rows::select_by_key(items.iter().map(|item| (user, item)));
        let mut found: Vec<(Key, OwnedItem)> = locked.transaction.all(query).await?;
        found.retain(|(_, row)| row.since <= since);
        for ((_, (_, kind)), row) in &found {
            locked.owner.count(kind, row, -1);
        }
        let mut delete = rows::delete(found.iter().map(|((_, item), _)| (user, item)));
        delete.push(sql!(
            "SELECT 1 FROM like_activity WHERE owner_id = {user} LIMIT 1",
            user
        ));
        // Whoever owns nothing needs no note of when they were last liked, or last looked.
        if locked.transaction.optional::<u8>(delete).await?.is_none() {
            locked.owner = Owner {
                erased_through: locked.owner.erased_through,
                ..Owner::default()
            };
        }
        locked.commit(Sql::default()).await
    }
}
