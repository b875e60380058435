//! Passing items' totals on to their owners' shards, in any order and any number of times.

use std::collections::BTreeMap;

use fanfare_db::{Executor, Pool, Result, Sql, retry_races};
use fanfare_model::engagement::{ActivityNotification, LikeCount};
use fanfare_model::{Timestamp, UserId};
use futures::future::join_all;
use itertools::Itertools;

use super::rows::{self, Key};
use super::{Ending, OwnedItem};
use crate::totals::Totals;
use crate::{Item, Ownership, Store, Total, deleted_items};

pub(crate) struct FirstLike {
    pub liker: UserId,
    /// How many others than its owner liked the item at that moment.
    pub count: u64,
}

/// The last first like of each item that has just had one.
pub(crate) type FirstLikes = BTreeMap<Item, FirstLike>;

struct Owned<'a> {
    item: &'a Item,
    total: &'a Total,
    ownership: Ownership,
}

#[derive(Default)]
struct Committed {
    alerts: Vec<ActivityNotification>,
    /// Ownerships that their owner's erasure covers.
    erased: Vec<Ending>,
}

impl Store {
    /// Call this with every total that was changed. It returns the counts for counter-service.
    pub(crate) async fn pass_on(&self, totals: Totals) -> Result<Vec<LikeCount>> {
        self.update_activity_silently(&totals).await?;
        let counts = totals.into_iter().map(|(item, total)| total.count(item));
        Ok(counts.collect())
    }

    /// For totals that no first like has changed.
    pub(super) async fn update_activity_silently(&self, totals: &Totals) -> Result<usize> {
        self.update_activity(totals, &FirstLikes::new(), &|_| {})
            .await
    }

    /// Says how many of the items' owners turned out to have been erased. Those items now have none.
    pub(crate) async fn update_activity(
        &self,
        totals: &Totals,
        first_likes: &FirstLikes,
        alert: &(impl Fn(ActivityNotification) + Sync),
    ) -> Result<usize> {
        let owned = totals.iter().filter_map(|(item, total)| {
            let ownership = total.ownership?;
            Some(Owned {
                item,
                total,
                ownership,
            })
        });
        let servers = self
            .shards
            .by_server(owned, |owned| owned.ownership.owner.0);
        let mut transactions = Vec::new();
        for (server, owned) in &servers {
            transactions.push(async move {
                let committed =
                    retry_races(|| self.try_update_activity(server, owned, first_likes)).await?;
                committed.alerts.into_iter().for_each(alert);
                Result::<_>::Ok(committed.erased)
            });
        }
        let outcomes = join_all(transactions).await;
        let erased: Vec<_> = outcomes.into_iter().flatten_ok().try_collect()?;
        self.disown(&erased).await.map(|()| erased.len())
    }

    async fn try_update_activity(
        &self,
        server: &Pool,
        owned: &[Owned<'_>],
        first_likes: &FirstLikes,
    ) -> Result<Committed> {
        let mut transaction = server.begin().await?;
        let users = owned.iter().map(|owned| owned.ownership.owner).collect();
        let locked = rows::lock(&mut transaction, users).await?;
        let query = rows::select_by_key(
            owned
                .iter()
                .map(|owned| (owned.ownership.owner, owned.item)),
        );
        let stored = BTreeMap::<Key, OwnedItem>::from_iter(transaction.all(query).await?);
        let row_of = |owned: &Owned| {
            stored
                .get(&(owned.ownership.owner, owned.item.clone()))
                .copied()
        };
        // A total can arrive after its item's deletion has removed the row.
        let new = owned.iter().filter(|owned| row_of(owned).is_none());
        let new = new.map(|owned| owned.item.clone()).collect_vec();
        let deleted = deleted_items::among(&mut transaction, &new).await?;

        let mut owners = locked.clone();
        let mut committed = Committed::default();
        let mut saved = Vec::new();
        let mut removed = Vec::new();
        let now = Timestamp::now();
        // An owner's first likes take their places in the order in which they were made.
        for owned in owned.iter().sorted_by_key(|owned| owned.ownership.liked_at) {
            let &Owned {
                item: item @ (item_id, kind),
                total,
                ownership,
            } = owned;
            let user = ownership.owner;
            let owner = owners.entry(user).or_default();
            let old = row_of(owned);
            if owner.has_erased(ownership.since) {
                committed.erased.push(Ending::of(item, ownership));
            } else if total.is_deleted() || deleted.contains(item) {
                if let Some(old) = old {
                    owner.count(kind, &old, -1);
                    removed.push((user, item));
                }
            } else {
                let mut new = owner.follow(kind, old, total, ownership);
                let is_news = new.first_like > old.map_or(0, |old| old.first_like);
                if let Some(like) = first_likes.get(item)
                    && is_news
                    && new.alert(now)
                {
                    committed.alerts.push(ActivityNotification {
                        user_id: user,
                        kind: kind.clone(),
                        item_id: *item_id,
                        count: like.count,
                        liker_id: like.liker,
                    });
                }
                saved.extend((Some(new) != old).then_some((user, item, new)));
            }
        }
        let statements = [
            self.save_owners(&locked, &owners),
            self.save_owned_items(&saved),
            rows::delete(removed),
        ];
        transaction.commit(Sql::from_iter(statements)).await?;
        Ok(committed)
    }
}
