//! What became of a broadcast for each of its members, and in each shard.

use std::collections::HashMap;
use std::sync::Arc;

use fanfare_audience::sets::{self, IdSet, Member, Span};
use fanfare_db::{Cluster, Executor};
use fanfare_model::messaging::{Phase, RecipientStatus, SkipReason, State, WrongState};
use fanfare_model::{BroadcastId, Shard, UserId};
use futures::future::OptionFuture;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use serde::Serialize;
use utoipa::ToSchema;

use crate::broadcasts::{self, Broadcast};
use crate::ledger::{self, Ledger};
use crate::skips::{self, Skip};
use crate::{Result, passed, reads};

const MEMBERS_AT_ONCE: u64 = 10_000;

#[derive(Debug, Clone, Copy, Serialize, ToSchema)]
pub struct Recipient {
    pub status: RecipientStatus,
    pub read: bool,
    pub clicked: bool,
    /// False where `status` is a guess: before the audience is known, and for all users.
    certain: bool,
}

/// What a member's shard has about them.
pub(crate) struct Traces {
    pub has_had_turn: bool,
    pub skip: Option<SkipReason>,
    /// `None` unless they have read it.
    pub has_clicked: Option<bool>,
}

impl Recipient {
    pub(crate) const NOT_TARGETED: Self = Self {
        status: RecipientStatus::NotTargeted,
        read: false,
        clicked: false,
        certain: true,
    };

    /// For a broadcast that has no frozen audience.
    pub(crate) fn guess(broadcast: &Broadcast) -> Self {
        let has_gone_live = broadcast.live_at.is_some();
        let status = if has_gone_live {
            reached(broadcast)
        } else {
            not_reached(broadcast)
        };
        Self {
            status,
            certain: false,
            ..Self::NOT_TARGETED
        }
    }

    pub(crate) fn member(broadcast: &Broadcast, traces: Traces) -> Self {
        let read = traces.has_clicked.is_some();
        let status = match traces.skip {
            Some(reason) => reason.into(),
            None if traces.has_had_turn || read => reached(broadcast),
            None => not_reached(broadcast),
        };
        Self {
            status,
            read,
            clicked: traces.has_clicked == Some(true),
            certain: true,
        }
    }
}

#[derive(Serialize, ToSchema)]
pub struct ShardProgress {
    shard: u16,
    targeted: u64,
    /// Delivered to or skipped.
    done: u64,
    /// Only there while a MySQL server is away, for the shards of which nothing is known.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    partial: bool,
}

/// Every member, by shard and then by id.
pub async fn all(
    cluster: &Cluster,
    id: BroadcastId,
) -> Result<BoxStream<'static, Result<Vec<(UserId, Recipient)>>>> {
    let broadcast = broadcasts::get(cluster.control(), id).await?;
    check_kept(&broadcast)?;
    let ledgers = ledger::all(cluster, id, Phase::Deliver).await?;
    let runs = runs_of_members(cluster, &broadcast, &ledgers).await?;
    let shared = Arc::new((cluster.clone(), broadcast, ledgers));
    let batches = runs.and_then(move |(offset, users)| {
        let shared = shared.clone();
        async move {
            let (cluster, broadcast, ledgers) = &*shared;
            let shard = users.first().map(|user| user.shard());
            let ledger = ledgers
                .iter()
                .find(|ledger| Some(ledger.key.shard) == shard);
            look_up(cluster, broadcast, ledger, (offset, &users)).await
        }
    });
    // Clean-up that began meanwhile may have taken skips and reads from under it.
    let control = cluster.control().clone();
    let end = stream::once(async move {
        let is_cleaned = broadcasts::get(&control, id).await?.cleaned;
        if is_cleaned {
            Err(WrongState::CleanedUp.into())
        } else {
            Ok(Vec::new())
        }
    });
    Ok(batches.chain(end).boxed())
}

/// Consecutive members of one shard at a time, each with the offset of the first in the frozen set.
async fn runs_of_members(
    cluster: &Cluster,
    broadcast: &Broadcast,
    ledgers: &[Ledger],
) -> Result<BoxStream<'static, Result<(u64, Vec<UserId>)>>> {
    let control = cluster.control().clone();
    match broadcast.set {
        Some(set) => {
            let spans = IdSet::load(&control, set).await?.spans(MEMBERS_AT_ONCE);
            let read = move |span: Span| {
                let control = control.clone();
                async move {
                    let offset = span.offsets.start;
                    Ok((offset, sets::read(&control, &[span]).await?.concat()))
                }
            };
            Ok(stream::iter(spans).then(read).boxed())
        }
        // A triggered send has no set and so no offsets. A page of its arrivals is of one shard.
        None if broadcast.has_ledgers() => {
            let run = |page: Vec<Member>| (0, page.into_iter().map(|Member(user)| user).collect());
            Ok(passed::arrived(cluster, ledgers)
                .map_ok(run)
                .err_into()
                .boxed())
        }
        None => Err(WrongState::NoRecipients.into()),
    }
}

/// Empty while it has no list of recipients.
pub async fn by_shard(cluster: &Cluster, id: BroadcastId) -> Result<Vec<ShardProgress>> {
    let broadcast = broadcasts::get(cluster.control(), id).await?;
    check_kept(&broadcast)?;
    if !broadcast.has_ledgers() {
        return Ok(Vec::new());
    }
    let set = OptionFuture::from(broadcast.set.map(|set| IdSet::load(cluster.control(), set)))
        .await
        .transpose()?;
    let ledgers = ledger::reachable(cluster, &[id], Phase::Deliver).await;
    let progress = |shard: Shard| {
        let ledger = ledgers.rows.iter().find(|ledger| ledger.key.shard == shard);
        let done = ledger.map_or(0, |ledger| ledger.next_offset);
        let targeted = set.as_ref().map(|set| set.sizes[shard.index()]);
        ShardProgress {
            shard: shard.0,
            targeted: targeted.unwrap_or(done),
            done,
            partial: ledgers.is_partial && ledger.is_none() && targeted != Some(0),
        }
    };
    Ok(Shard::inboxes().map(progress).collect())
}

fn check_kept(broadcast: &Broadcast) -> Result<(), WrongState> {
    if broadcast.cleaned {
        Err(WrongState::CleanedUp)
    } else {
        Ok(())
    }
}

/// For consecutive members of the ledger's shard, from `offset` on.
async fn look_up(
    cluster: &Cluster,
    broadcast: &Broadcast,
    ledger: Option<&Ledger>,
    (offset, users): (u64, &[UserId]),
) -> Result<Vec<(UserId, Recipient)>> {
    let (Some(&first), Some(&last)) = (users.first(), users.last()) else {
        return Ok(Vec::new());
    };
    let (pool, id) = (cluster.shard(first.shard()), broadcast.id);
    // Before the skips, so that whoever has passed has theirs by then.
    let passed = passed::among(cluster, broadcast, ledger, (offset, users)).await?;
    let skips = HashMap::<_, _>::from_iter(pool.all::<Skip>(skips::select(id, first, last)).await?);
    let clicks =
        HashMap::<UserId, bool>::from_iter(pool.all(reads::select_between(id, first, last)).await?);
    let recipient = |user| {
        let traces = Traces {
            has_had_turn: passed.contains(&user),
            skip: skips.get(&(id, user)).copied(),
            has_clicked: clicks.get(&user).copied(),
        };
        Recipient::member(broadcast, traces)
    };
    Ok(users.iter().map(|&user| (user, recipient(user))).collect())
}

fn reached(broadcast: &Broadcast) -> RecipientStatus {
    if broadcast.state == State::Recalled {
        RecipientStatus::Recalled
    } else {
        RecipientStatus::Delivered
    }
}

fn not_reached(broadcast: &Broadcast) -> RecipientStatus {
    if broadcast.settled {
        RecipientStatus::Stopped
    } else {
        RecipientStatus::Pending
    }
}
