//! How many of an audience a send would skip, as things now stand.

use std::collections::HashSet;

use fanfare_audience::sets::{Member, Members};
use fanfare_db::{Cluster, Pool};
use fanfare_model::messaging::{Cap, SkipReason};
use fanfare_model::{Name, UserId, scramble};
use fanfare_relations::{BLOCKS, OPT_OUTS};
use fanfare_shard::AccountStates;
use futures::{StreamExt, TryStreamExt, stream};
use itertools::Itertools;
use serde::Serialize;
use utoipa::ToSchema;

use crate::delivery::at_their_cap;
use crate::{Result, categories};

const EXACT_UP_TO: usize = 100_000;
/// A share of so many is within one point of the truth, at four standard deviations.
const SAMPLE: usize = 40_000;
const SHARDS_AT_ONCE: usize = 2;

/// What decides the skips of a send, besides its audience.
pub struct Planned {
    pub sender: Option<UserId>,
    pub category: Option<Name>,
}

pub struct Forecast {
    pub count: u64,
    pub skipped: ForecastSkips,
    pub is_estimated: bool,
}

/// Each member counts under the first reason that applies to them.
#[derive(Serialize, ToSchema)]
pub struct ForecastSkips {
    closed: u64,
    blocked: u64,
    opted_out: u64,
    capped: u64,
}

pub(crate) async fn of(cluster: &Cluster, members: Members, send: Planned) -> Result<Forecast> {
    let (count, examined) = count_and_sample(members).await?;
    let cap = match &send.category {
        Some(category) => categories::cap_of(cluster.control(), category).await?,
        None => None,
    };
    let shards = examined.chunk_by(|a, b| a.shard() == b.shard());
    let lookups = shards
        .filter_map(|users| {
            Some(reasons(
                cluster.shard(users.first()?.shard()),
                &send,
                cap.as_ref(),
                users,
            ))
        })
        .collect_vec();
    let reasons: Vec<_> = stream::iter(lookups)
        .buffered(SHARDS_AT_ONCE)
        .try_concat()
        .await?;
    let scaled = |reason| {
        let found = reasons.iter().filter(|&&found| found == reason).count() as u64;
        (found * count)
            .checked_div(examined.len() as u64)
            .unwrap_or(0)
    };
    let skipped = ForecastSkips {
        closed: scaled(SkipReason::Closed),
        blocked: scaled(SkipReason::Blocked),
        opted_out: scaled(SkipReason::OptedOut),
        capped: scaled(SkipReason::Capped),
    };
    Ok(Forecast {
        count,
        skipped,
        is_estimated: count > examined.len() as u64,
    })
}

/// All the members if they are few, and otherwise those whose ids have the lowest hashes, in their order.
async fn count_and_sample(mut members: Members) -> Result<(u64, Vec<UserId>)> {
    let mut count = 0;
    let mut kept = Vec::new();
    let mut highest = u64::MAX;
    while let Some(batch) = members.try_next().await? {
        count += batch.len() as u64;
        kept.extend(
            batch
                .into_iter()
                .map(|Member(user)| user)
                .filter(|user| scramble(user.0) <= highest),
        );
        if kept.len() > EXACT_UP_TO {
            highest = keep_a_sample(&mut kept);
        }
    }
    if highest < u64::MAX {
        keep_a_sample(&mut kept);
    }
    Ok((count, kept))
}

/// Returns the highest hash that is kept.
fn keep_a_sample(users: &mut Vec<UserId>) -> u64 {
    let hashes = users.iter().map(|user| scramble(user.0));
    let highest = hashes
        .k_smallest_relaxed(SAMPLE)
        .next_back()
        .unwrap_or(u64::MAX);
    users.retain(|user| scramble(user.0) <= highest);
    highest
}

/// A reason for each who would be skipped, of sorted users of one shard.
async fn reasons(
    pool: &Pool,
    send: &Planned,
    cap: Option<&Cap>,
    users: &[UserId],
) -> fanfare_db::Result<Vec<SkipReason>> {
    let mut transaction = pool.begin().await?;
    let accounts = AccountStates::read(&mut transaction, users.iter().copied()).await?;
    let senders = Vec::from_iter(send.sender.map(|sender| (sender, users)));
    let blockers = BLOCKS.among(&mut transaction, &senders).await?;
    let categories = Vec::from_iter(send.category.clone().map(|category| (category, users)));
    let opted_out = OPT_OUTS.among(&mut transaction, &categories).await?;
    let capped = match send.category.as_ref().zip(cap) {
        Some((category, cap)) => at_their_cap(&mut transaction, category, cap, users).await?,
        None => HashSet::new(),
    };
    transaction.rollback().await?;

    let reason = |user: &UserId| {
        let is_blocked = blockers.values().any(|blockers| blockers.contains(user));
        let has_opted_out = opted_out.values().any(|opted_out| opted_out.contains(user));
        SkipReason::of_recipient(accounts.of(*user).state, is_blocked, has_opted_out)
            .or(capped.contains(user).then_some(SkipReason::Capped))
    };
    Ok(users.iter().filter_map(reason).collect())
}
