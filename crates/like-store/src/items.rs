//! The item side. An item's total is the lock on all its edges, and commits with them.

use fanfare_db::{Pool, Result, retry_races};
use fanfare_model::engagement::{ActivityNotification, Cause, LikeCount, LikeEvent};
use fanfare_model::{ItemId, Timestamp};
use futures::future::join_all;

use crate::owners::{FirstLike, FirstLikes};
use crate::rules::{Admission, Verdict};
use crate::stored_edges::{Holdings, StoredEdges};
use crate::totals::Totals;
use crate::{Act, Pair, Side, Store};

/// An event, with what its user's erasure has to say of it.
struct Arrival<'a> {
    event: &'a LikeEvent,
    pair: Pair,
    admission: Admission,
}

#[derive(Default)]
pub struct Applied {
    /// Of every item that the events named, changed or not: an earlier attempt may have changed it.
    pub counts: Vec<LikeCount>,
    /// What the user side must do about likes that arrived after their item was erased.
    pub late: Vec<(Pair, Act)>,
}

/// What one server's transaction has come to.
struct Committed {
    totals: Totals,
    first_likes: FirstLikes,
    late: Vec<(Pair, Act)>,
}

impl Store {
    /// Applies events in any order and any number of times, with a transaction on each server.
    ///
    /// New edges from before `packs_before` go straight into blocks. `alert` hears of first likes as
    /// soon as their owners' activity has them, even if another server then fails.
    pub async fn apply(
        &self,
        events: &[LikeEvent],
        packs_before: Option<Timestamp>,
        alert: &(impl Fn(ActivityNotification) + Sync),
    ) -> Result<Applied> {
        let arrivals = self.admit(events).await?;
        let servers = self
            .shards
            .by_server(arrivals, |arrival| arrival.pair.item.0);
        let mut transactions = Vec::new();
        for (server, arrivals) in &servers {
            transactions.push(async move {
                let Committed {
                    totals,
                    first_likes,
                    late,
                } = retry_races(|| self.try_apply(server, arrivals, packs_before)).await?;
                self.update_activity(&totals, &first_likes, alert).await?;
                let counts = totals.into_iter().map(|(item, total)| total.count(item));
                let counts = counts.collect();
                Result::<_>::Ok(Applied { counts, late })
            });
        }
        let mut all = Applied::default();
        for applied in join_all(transactions).await {
            let Applied { counts, late } = applied?;
            all.counts.extend(counts);
            all.late.extend(late);
        }
        Ok(all)
    }

    /// Holds the events against their users' erasures, whose tombstones may have been removed.
    async fn admit<'a>(&self, events: &'a [LikeEvent]) -> Result<Vec<Arrival<'a>>> {
        let users = events.iter().map(|event| event.user_id).collect();
        let erased = self.erased_users(users).await?;
        let user_of = |event: &LikeEvent| erased.get(&event.user_id).copied();
        let doubted = events
            .iter()
            .filter(|event| user_of(event).is_some_and(|user| user.doubts(event)))
            .map(Pair::of);
        let doubted = Vec::from_iter(doubted);
        let users_edges = self.edges(Side::User, &doubted).await?;
        let arrivals = events.iter().map(|event| {
            let pair = Pair::of(event);
            let admission = user_of(event).map_or(Admission::Always, |user| {
                user.admission(event, users_edges.get(&pair).copied())
            });
            Arrival {
                event,
                pair,
                admission,
            }
        });
        Ok(arrivals.collect())
    }

    async fn try_apply(
        &self,
        server: &Pool,
        arrivals: &[Arrival<'_>],
        packs_before: Option<Timestamp>,
    ) -> Result<Committed> {
        let mut transaction = server.begin().await?;
        let items = arrivals
            .iter()
            .map(|arrival| arrival.pair.item_key())
            .collect();
        let locked = self.lock_totals(&mut transaction, items).await?;
        let wanted = Vec::from_iter(arrivals.iter().map(|Arrival { event, pair, .. }| {
            let has_blocks = locked.get(&pair.item_key()).map(|total| total.has_blocks);
            (pair, Holdings::of(has_blocks, event.cause == Cause::Repair))
        }));
        let mut edges = StoredEdges::read(self, &mut transaction, Side::Item, wanted).await?;

        let mut totals = locked.clone();
        let mut late = Vec::new();
        let mut first_likes = FirstLikes::new();
        let now = Timestamp::now();
        for arrival in arrivals {
            let Arrival { event, pair, .. } = arrival;
            let total = totals.entry(pair.item_key()).or_default();
            let edge = edges.get(pair);
            if !arrival.admission.allows(edge) {
                continue;
            }
            match total.take(edge, event, now) {
                Verdict::Known => {}
                Verdict::Store(state) => edges.set(pair, state),
                Verdict::StoreFirstLike(state) => {
                    edges.set(pair, state);
                    let like = FirstLike {
                        liker: pair.user,
                        count: total.likes_by_others().unsigned_abs(),
                    };
                    first_likes.insert(pair.item_key(), like);
                }
                Verdict::Late => {
                    let through = total.erased_through.max(event.version);
                    late.push((pair.clone(), Act::Erase { through }));
                }
            }
        }
        let (rows, packers) = edges.save(&mut transaction, packs_before).await?;
        for owner in packers {
            let item = (ItemId(owner.id), owner.kind);
            totals.entry(item).or_default().has_blocks = true;
        }
        transaction
            .commit(self.save_totals(&locked, &totals, rows))
            .await?;
        // A total that had no row to lock may have been written meanwhile, with these very edges.
        let unseen = totals
            .iter()
            .filter(|(_, total)| total.version == 0)
            .map(|(item, _)| item.clone())
            .collect();
        totals.extend(self.totals(unseen).await?);
        Ok(Committed {
            totals,
            first_likes,
            late,
        })
    }
}
