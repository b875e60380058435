//! From an audience to its members.

use std::collections::HashMap;

use fanfare_audience::filtered;
use fanfare_audience::follower_pages::Pages;
use fanfare_audience::sets::{Draft, IdSet, Member, Members, Writer};
use fanfare_audience::{FollowerService, FollowersArgs, Sorter, combine, lists, sorted};
use fanfare_db::{Cluster, Pool};
use fanfare_model::messaging::{Audience, ByPriority, Phase, Priority, Source};
use fanfare_model::{BroadcastId, Invalid, UserId};
use fanfare_relations::FOLLOWS;
use futures::{FutureExt, StreamExt, TryStreamExt, future, stream};
use tokio::sync::{Semaphore, SemaphorePermit};
use uuid::Uuid;

use crate::forecast::{self, Forecast, Planned};
use crate::reads::{self, Interest};
use crate::{Result, broadcasts, ledger, passed};

/// How many merges of one priority run at once. Small audiences never wait for large ones.
const LARGE_TURNS: usize = 3;
const SMALL_TURNS: usize = 8;
const SMALL: u64 = 200_000;

pub struct Resolver {
    cluster: Cluster,
    service: Option<FollowerService>,
    large: ByPriority<Semaphore>,
    small: ByPriority<Semaphore>,
}

/// Accounts' followers, as the follower service gave them.
type Fetched = HashMap<UserId, (IdSet, Draft)>;

/// A resolved audience that has not been read yet.
struct Resolved {
    members: Members,
    /// How many ids reading it takes, at most.
    work: u64,
    /// If it is exactly a stored set, which then needs no copy.
    stored: Option<IdSet>,
}

impl Resolver {
    pub fn new(cluster: Cluster, followers: FollowersArgs) -> anyhow::Result<Self> {
        let service = FollowerService::new(followers)?;
        Ok(Self {
            cluster,
            service,
            large: ByPriority::new(|| Semaphore::new(LARGE_TURNS)),
            small: ByPriority::new(|| Semaphore::new(SMALL_TURNS)),
        })
    }

    /// Stores the audience of a broadcast.
    pub async fn freeze(&self, broadcast: BroadcastId, priority: Priority) -> Result<IdSet> {
        let audience = broadcasts::audience(self.control(), broadcast).await?;
        let mut fetched = self.fetch_all(&audience, broadcast.0, priority).await?;
        match self.node(&audience, &fetched).await? {
            Resolved {
                stored: Some(set), ..
            } => {
                fetched.values_mut().for_each(|(_, draft)| draft.keep());
                Ok(set)
            }
            Resolved { members, work, .. } => {
                let _turn = self.turn(work, priority).await;
                Ok(Writer::new(self.control()).write_all(members).await?)
            }
        }
    }

    /// Stores who came for a send on read so far.
    pub async fn freeze_arrivals(
        &self,
        broadcast: BroadcastId,
        priority: Priority,
    ) -> Result<IdSet> {
        let ledgers = ledger::all(&self.cluster, broadcast, Phase::Deliver).await?;
        let _turn = self
            .turn(
                ledgers.iter().map(|ledger| ledger.next_offset).sum(),
                priority,
            )
            .await;
        let members = passed::arrived(&self.cluster, &ledgers);
        Ok(Writer::new(self.control()).write_all(members).await?)
    }

    pub async fn count(&self, audience: &Audience) -> Result<u64> {
        let fetched = self
            .fetch_all(audience, Uuid::new_v4(), Priority::Normal)
            .await?;
        match self.node(audience, &fetched).await? {
            Resolved {
                stored: Some(set), ..
            } => Ok(set.size()),
            Resolved { members, work, .. } => {
                let _turn = self.turn(work, Priority::Normal).await;
                Ok(members
                    .try_fold(0, |count, batch| future::ok(count + batch.len() as u64))
                    .await?)
            }
        }
    }

    /// Counts an audience, and finds out who would be skipped as things now stand.
    pub async fn forecast(&self, audience: &Audience, send: Planned) -> Result<Forecast> {
        let fetched = self
            .fetch_all(audience, Uuid::new_v4(), Priority::Normal)
            .await?;
        let Resolved { members, work, .. } = self.node(audience, &fetched).await?;
        let _turn = self.turn(work, Priority::Normal).await;
        forecast::of(&self.cluster, members, send).await
    }

    async fn fetch_all(
        &self,
        audience: &Audience,
        owner: Uuid,
        priority: Priority,
    ) -> Result<Fetched> {
        let mut fetched = Fetched::new();
        for source in audience.sources() {
            if let (Source::FollowersOf(account), Some(service)) = (source, &self.service)
                && !fetched.contains_key(account)
            {
                let pages = Pages {
                    pool: self.control().clone(),
                    owner,
                    account: *account,
                };
                let set = self.fetch(service, &pages, priority).await?;
                let draft = Draft::of(self.control(), set.id);
                fetched.insert(*account, (set, draft));
            }
        }
        Ok(fetched)
    }

    /// Takes no turn while it waits for the service, so a slow one holds up no other audience.
    async fn fetch(
        &self,
        service: &FollowerService,
        pages: &Pages,
        priority: Priority,
    ) -> Result<IdSet> {
        let count = service.fetch(pages).await?;
        let _turn = self.turn(u64::from(count) * 10_000, priority).await;
        let mut sorter = Sorter::new(self.control());
        for number in 0..count {
            sorter.extend(&pages.ids(number).await?).await?;
        }
        Ok(sorter.finish().await?)
    }

    async fn node(&self, audience: &Audience, fetched: &Fetched) -> Result<Resolved> {
        match audience {
            Audience::All => {
                Err(Invalid::field("audience", "Fanfare has no list of all users to count").into())
            }
            Audience::Source(source) => self.leaf(source, fetched).await,
            Audience::Combined(op, operands) => {
                let mut streams = Vec::new();
                let mut work = 0;
                for operand in operands {
                    let operand = self.operand(operand, fetched).await?;
                    streams.push(operand.members);
                    work += operand.work;
                }
                Ok(Resolved {
                    members: combine(*op, streams),
                    work,
                    stored: None,
                })
            }
            Audience::Sampled(sample, of) => {
                let (Resolved { members, work, .. }, has) =
                    (self.operand(of, fetched).await?, sample.test());
                let members = members.map_ok(move |mut batch| {
                    batch.retain(|&Member(user)| has(user));
                    batch
                });
                Ok(Resolved {
                    members: members.boxed(),
                    work,
                    stored: None,
                })
            }
        }
    }

    fn operand<'a>(
        &'a self,
        audience: &'a Audience,
        fetched: &'a Fetched,
    ) -> future::BoxFuture<'a, Result<Resolved>> {
        self.node(audience, fetched).boxed()
    }

    async fn leaf(&self, source: &Source, fetched: &Fetched) -> Result<Resolved> {
        let control = self.control();
        let streamed = |members, work| Resolved {
            members,
            work,
            stored: None,
        };
        let stored = |set: IdSet| Resolved {
            members: set.members(control),
            work: set.size(),
            stored: Some(set),
        };
        Ok(match *source {
            Source::Users(ref users) => {
                let members = sorted(users.iter().copied().map(Member).collect());
                streamed(stream::iter([Ok(members)]).boxed(), users.len() as u64)
            }
            Source::List(id) => {
                let list = lists::get(control, id)
                    .await?
                    .ok_or_else(|| lists::missing(id))?;
                stored(IdSet::load(control, list.set).await?)
            }
            Source::Filter(ref filter) => {
                let (members, work) = filtered::members(&self.cluster, filter).await?;
                streamed(members, work)
            }
            Source::FollowersOf(account) => match fetched.get(&account) {
                Some((set, _)) => stored(set.clone()),
                None => {
                    let work = FOLLOWS
                        .count_up_to(&self.cluster, account, SMALL + 1)
                        .await?;
                    let pool = self.cluster.shard(account.shard()).clone();
                    let page = move |after: Option<Member>| {
                        FOLLOWS.select_users_of(account, after.map(|Member(user)| user))
                    };
                    streamed(Member::pages(pool, page), work)
                }
            },
            Source::ReadersOf(id) | Source::ClickersOf(id) => {
                broadcasts::referenced(control, id)
                    .await?
                    .check_source(source, true)?;
                let interest = if *source == Source::ReadersOf(id) {
                    Interest::Read
                } else {
                    Interest::Click
                };
                streamed(
                    reads::members(&self.cluster, id, interest),
                    reads::total(&self.cluster, id).await?.read,
                )
            }
            Source::TargetedBy(id) | Source::RecipientsOf(id) => {
                let recipients = matches!(source, Source::RecipientsOf(_));
                let other = broadcasts::referenced(control, id).await?;
                other.check_source(source, true)?;
                if let (Some(set), false) = (other.set, recipients) {
                    return Ok(stored(IdSet::load(control, set).await?));
                }
                let ledgers = ledger::all(&self.cluster, id, Phase::Deliver).await?;
                let members = if recipients {
                    passed::reached(&self.cluster, &other, &ledgers).await?
                } else {
                    passed::arrived(&self.cluster, &ledgers)
                };
                streamed(
                    members,
                    ledgers.iter().map(|ledger| ledger.next_offset).sum(),
                )
            }
        })
    }

    async fn turn(&self, work: u64, priority: Priority) -> Option<SemaphorePermit<'_>> {
        let turns = if work <= SMALL {
            &self.small
        } else {
            &self.large
        };
        turns[priority].acquire().await.ok()
    }

    fn control(&self) -> &Pool {
        self.cluster.control()
    }
}
