//! Counting what is stored, to hold it against what should be.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use fanfare_db::{Executor, FromRow, Result, Row, Sql, Transaction, sql};
use fanfare_model::engagement::{LikeCount, Name, Reaction};
use fanfare_model::{ItemId, Shard, Timestamp, UserId};

use crate::archive::{Block, Series, Walk};
use crate::schema::totals;
use crate::totals::{LONG_TIMEOUT, comes_after};
use crate::{Item, ListOwner, Side, Store, Tally, Total};

const OWNERS_AT_ONCE: usize = 500;

/// An item's total, and what its list of likers came to at the same instant.
pub struct AuditedTotal {
    pub item: Item,
    pub total: Total,
    pub listed: Tally,
}

/// How many of an owner's live rows are likes with one reaction.
struct Counted {
    owner_id: u64,
    kind: Name,
    reaction: Reaction,
    likes: i64,
}

impl FromRow for Counted {
    fn from_row(row: &mut Row) -> Result<Self> {
        Ok(Self {
            owner_id: row.take()?,
            kind: row.take()?,
            reaction: row.take()?,
            likes: row.take()?,
        })
    }
}

/// What an owner's blocks come to.
#[derive(Default)]
pub struct Inspection {
    pub edges: usize,
    unreadable: Option<String>,
    /// The series whose first block is there.
    series: Vec<Series>,
    /// A sum over the likes by id, less the same sum over those by time.
    imbalance: u64,
    is_unknown_to_owner: bool,
}

impl Inspection {
    fn take(&mut self, block: &Block) {
        self.series
            .extend((block.lowest == 0).then_some(block.series));
        let edges = block.decode().inspect_err(|_| {
            self.unreadable = Some(format!(
                "block {}/{:x} cannot be read",
                block.series as u8, block.lowest
            ));
        });
        for (other, state) in edges.unwrap_or_default() {
            let mut hasher = DefaultHasher::new();
            (other, state.at.micros(), state.reaction).hash(&mut hasher);
            self.edges += 1;
            self.imbalance = match block.series {
                Series::ById if state.liked => self.imbalance.wrapping_add(hasher.finish()),
                Series::ByTime => self.imbalance.wrapping_sub(hasher.finish()),
                _ => self.imbalance,
            };
        }
    }

    pub fn damage(&self) -> Option<&str> {
        let is_complete = matches!(
            self.series[..],
            [Series::Whole] | [Series::ById, Series::ByTime]
        );
        (self.unreadable.as_deref())
            .or((!is_complete || self.imbalance != 0).then_some("they disagree, or one is missing"))
            .or(self
                .is_unknown_to_owner
                .then_some("their owner's row does not know of them"))
    }
}

impl Store {
    /// Reads all the blocks of a shard's next owners.
    pub async fn inspect_blocks(
        &self,
        side: Side,
        shard: Shard,
        after: Option<&ListOwner>,
    ) -> Result<Vec<(ListOwner, Inspection)>> {
        let mut snapshot = self.shards.cluster().shard(shard).snapshot().await?;
        let mut walk = after
            .into_iter()
            .fold(Walk::new(side, shard, sql!("TRUE")), Walk::after_owner);
        let mut owners = BTreeMap::<ListOwner, Inspection>::new();
        while let Some(block) = walk.next(&mut snapshot).await?
            && (owners.len() < OWNERS_AT_ONCE || owners.contains_key(&block.owner))
        {
            owners.entry(block.owner.clone()).or_default().take(&block);
        }
        let flagged = sql::list(owners.keys().map(|owner| owner.id)).if_any(|ids| match side {
            Side::User => sql!(
                "SELECT user_id, NULL FROM like_users WHERE user_id IN ({ids}) AND has_blocks",
                ids
            ),
            Side::Item => sql!(
                "SELECT item_id, type FROM {totals} WHERE item_id IN ({ids}) AND has_blocks",
                totals = totals(shard),
                ids
            ),
        });
        let flagged: Vec<(u64, Option<Name>)> = snapshot.all(flagged).await?;
        for (owner, inspection) in &mut owners {
            let is_its = |(id, kind): &(u64, Option<Name>)| {
                *id == owner.id && kind.as_ref().is_none_or(|kind| *kind == owner.kind)
            };
            inspection.is_unknown_to_owner = !flagged.iter().any(is_its);
        }
        snapshot
            .rollback()
            .await
            .map(|()| owners.into_iter().collect())
    }

    /// Up to `limit` of a shard's items that have an owner, each after that user.
    pub async fn scan_ownerships(
        &self,
        shard: Shard,
        after: Option<&Item>,
        limit: usize,
    ) -> Result<Vec<(UserId, Item)>> {
        let query = sql!(
            "SELECT owner_id, item_id, type FROM {totals} FORCE INDEX (PRIMARY)
             WHERE ({after}) AND owner_id IS NOT NULL ORDER BY item_id, type LIMIT {limit}",
            totals = totals(shard),
            after = after.map_or(sql!("TRUE"), comes_after),
            limit,
        );
        let server = self.shards.cluster().shard(shard);
        server.with_timeout(LONG_TIMEOUT).all(query).await
    }

    /// Up to `limit` of a shard's totals, each with what its list comes to at that instant.
    pub async fn audit_totals(
        &self,
        shard: Shard,
        after: Option<&Item>,
        limit: usize,
    ) -> Result<Vec<AuditedTotal>> {
        let after = after.map_or(sql!("TRUE"), comes_after);
        let next = Total::select(
            shard,
            sql!("{after} ORDER BY item_id, type LIMIT {limit}", after, limit),
        );
        let mut snapshot = self
            .shards
            .cluster()
            .shard(shard)
            .with_timeout(LONG_TIMEOUT)
            .snapshot()
            .await?;
        let totals: Vec<(Item, Total)> = snapshot.all(next).await?;
        let [first, last] = [totals.first(), totals.last()].map(|end| end.map(|((id, _), _)| *id));
        let among = |id| sql!("{id} BETWEEN {first} AND {last}", id, first, last);
        let mut tallies = tally(&mut snapshot, Side::Item, shard, among).await?;
        snapshot.rollback().await?;
        let audit = |(item, total)| {
            let listed = tallies.remove(&ListOwner::item(&item)).unwrap_or_default();
            AuditedTotal {
                item,
                total,
                listed,
            }
        };
        Ok(totals.into_iter().map(audit).collect())
    }

    /// Sets the total to what the list comes to, under a new version.
    pub async fn recount(&self, item: &Item) -> Result<Vec<LikeCount>> {
        let (ItemId(id), kind) = item;
        let only = |column| sql!("{column} = {id} AND type = {kind}", column, id, kind);
        let (mut transaction, locked) = self.lock_total(item).await?;
        let listed = tally(&mut transaction, Side::Item, self.shards.of(*id), only).await?;
        let mut total = locked.clone().unwrap_or_default();
        total.likes = listed.into_values().next().unwrap_or_default();
        // A row that is made anew cannot know.
        total.has_blocks |= locked.is_none();
        if let Some(ownership) = &mut total.ownership {
            let own = [(item, ownership.owner)];
            let liked = self.liked_by_owners(&mut transaction, &own).await?;
            ownership.is_liked_by_owner = !liked.is_empty();
        }
        total.advance(Timestamp::now());
        self.commit_total(transaction, item, locked, &total).await?;
        self.pass_on([(item.clone(), total)].into()).await
    }

    /// How many items of each type the user likes.
    pub async fn counts_by_type(&self, user: UserId) -> Result<Vec<(Name, u64)>> {
        let mut snapshot = self.shards.pool_of(user.0).snapshot().await?;
        let only = |column| sql!("{column} = {user}", column, user);
        let tallies = tally(&mut snapshot, Side::User, self.shards.of(user.0), only).await?;
        let counts = tallies
            .into_iter()
            .map(|(owner, tally)| (owner.kind, tally.sum().unsigned_abs()));
        snapshot
            .rollback()
            .await
            .map(|()| counts.filter(|&(_, likes)| likes > 0).collect())
    }
}

/// The likes of the owners that `within` picks, given the name of their column.
async fn tally(
    transaction: &mut Transaction,
    side: Side,
    shard: Shard,
    within: impl Fn(Sql) -> Sql,
) -> Result<BTreeMap<ListOwner, Tally>> {
    let live = sql!(
        "SELECT {owner}, type, reaction, COUNT(*) FROM {edges} FORCE INDEX (PRIMARY)
         WHERE {within} AND liked = 1 GROUP BY {owner}, type, reaction",
        owner = side.owner_column(),
        edges = side.table(shard),
        within = within(side.owner_column()),
    );
    let mut tallies = BTreeMap::<ListOwner, Tally>::new();
    for counted in transaction.all::<Counted>(live).await? {
        let owner = ListOwner {
            side,
            id: counted.owner_id,
            kind: counted.kind,
        };
        let tally = tallies.entry(owner).or_default();
        tally.add(counted.reaction, counted.likes);
    }
    let mut walk = Walk::new(side, shard, within(sql!("owner_id"))).each_edge_once();
    while let Some(block) = walk.next(transaction).await? {
        let likes = block
            .decode()?
            .into_iter()
            .filter_map(|(_, state)| Some((state.like()?, 1)));
        tallies.entry(block.owner).or_default().extend(likes);
    }
    Ok(tallies)
}
