//! Storing what some events bring to one shard's users, for several shards in a commit.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use fanfare_db::{Error, Executor, Result, Sql, Transaction, for_each_user, sql};
use fanfare_model::messaging::NotificationKind;
use fanfare_model::{Fingerprint, Shard, Timestamp, UserId};
use fanfare_relations::{MUTES, REQUESTS};
use fanfare_shard::erased::{self, CutOffs};
use fanfare_shard::log::Position;
use itertools::Itertools;
use metrics::counter;

use super::decision::{self, Known, Plan};
use super::event::{Event, What};
use crate::commits::{Commit, SharesCommit};
use crate::copies::{self, Key, Stored};
use crate::{reactions, tombstones};

#[derive(Clone)]
pub struct Parcel {
    pub shard: Shard,
    /// Each event with one of its recipients. A source's are in order.
    pub items: Arc<[(Arc<Event>, UserId)]>,
}

impl SharesCommit for Parcel {
    type Outcome = ();
    /// Chat on its shards waits for a commit, which takes some 15 milliseconds at this size.
    const FULL: usize = 400;
    /// One commit keeps at most one of MySQL's cores busy, and none while it waits for the disk.
    const LANES: usize = 2;

    fn shard(&self) -> Shard {
        self.shard
    }

    fn needs_log_of(&self, shard: Shard) -> bool {
        shard == self.shard
    }

    fn weight(&self) -> usize {
        self.items.iter().map(|(event, _)| event.weight()).sum()
    }

    async fn commit(parcels: &[Self], commit: Commit<'_>) -> Result<Vec<Option<()>>> {
        let users = parcels
            .iter()
            .flat_map(|parcel| parcel.items.iter().map(|&(_, user)| user));
        let mut transaction = commit.take_clocks(users.collect()).await?;
        let mut ready = parcels
            .iter()
            .filter(|parcel| transaction.holds(parcel.shard))
            .collect_vec();
        let keys = ready
            .iter()
            .flat_map(|parcel| parcel.keys(|_| true))
            .collect_vec();
        let mut copies = read_copies(&mut transaction, &keys).await?;

        // Whoever holds a copy may be waiting for these clocks, so this must not wait for them.
        let is_change = |event: &Event| !matches!(event.what, What::Message { .. });
        let to_change = |parcel: &Self| {
            parcel
                .keys(is_change)
                .filter(|key| copies.contains_key(key))
                .collect_vec()
        };
        let keys = ready.iter().copied().flat_map(to_change).collect_vec();
        let locked = lock_free_copies(&mut transaction, &keys).await?;
        let held_by_others = keys.iter().filter(|key| !locked.contains_key(key));
        let left_out = HashSet::<Shard>::from_iter(held_by_others.map(|(user, _)| user.shard()));
        ready.retain(|parcel| !left_out.contains(&parcel.shard));
        copies.extend(locked);

        let events = by_event(&ready);
        let users = events
            .iter()
            .flat_map(|(_, users)| users)
            .copied()
            .unique()
            .collect_vec();
        let peers = |kinds: &[NotificationKind]| {
            let hints = events
                .iter()
                .filter(|(event, _)| kinds.contains(&event.hint.kind));
            hints
                .filter_map(|(event, _)| event.hint.group_id)
                .unique()
                .collect_vec()
        };
        let groups = peers(&[
            NotificationKind::Message,
            NotificationKind::GroupChange,
            NotificationKind::Reaction,
        ]);
        let known = Known {
            cut_offs: CutOffs::read(&mut transaction, users).await?,
            copies,
            reactions: read_versions(&mut transaction, &events).await?,
            muted: MUTES.in_groups(&mut transaction, &groups).await?,
            requests: REQUESTS.in_groups(&mut transaction, &groups).await?,
            accounts: transaction.accounts(),
            now: Timestamp::now(),
        };
        let plan = decision::decide(events, known);

        let rows = plan.rows.len() as u64;
        transaction.write(writes(&plan));
        transaction.append(plan.rows)?;
        transaction.send_hints(commit.hints, plan.hints);
        transaction.commit().await?;
        counter!("fanfare_event_deliveries_total").increment(rows);
        let is_stored = |parcel: &Self| ready.iter().any(|stored| stored.shard == parcel.shard);
        Ok(parcels
            .iter()
            .map(|parcel| is_stored(parcel).then_some(()))
            .collect())
    }
}

impl Parcel {
    fn keys(&self, is_wanted: impl Fn(&Event) -> bool) -> impl Iterator<Item = Key> {
        let items = self.items.iter().filter(move |(event, _)| is_wanted(event));
        items.map(|(event, user)| (*user, event.id))
    }
}

/// Joins the parcels' recipients of each event, so that its content is sent to MySQL as seldom as can be.
fn by_event<'a>(parcels: &[&'a Parcel]) -> Vec<(&'a Event, Vec<UserId>)> {
    let mut events = Vec::<(&Event, Vec<UserId>)>::new();
    let mut places = HashMap::new();
    for parcel in parcels {
        // An event that one parcel lacks must not end up before an older one that the next has.
        let mut earliest = 0;
        for (event, user) in parcel.items.iter() {
            let known = places.get(&Arc::as_ptr(event)).copied();
            earliest = known
                .filter(|&place| place >= earliest)
                .unwrap_or(events.len());
            if earliest == events.len() {
                places.insert(Arc::as_ptr(event), earliest);
                events.push((event, Vec::new()));
            }
            events[earliest].1.push(*user);
        }
    }
    events
}

async fn read_copies(transaction: &mut Transaction, keys: &[Key]) -> Result<HashMap<Key, Stored>> {
    let query = copies::join_keys(keys, |wanted, id| {
        sql!(
            "SELECT place - 1, revision, content = '' FROM {wanted}
             STRAIGHT_JOIN chat_messages FORCE INDEX (PRIMARY) ON user_id = owner AND id = {id}",
            wanted,
            id,
        )
    });
    let with_key = |(place, stored): (u64, Stored)| {
        Ok((
            *keys.get(place as usize).ok_or(Error::Corrupt("a key"))?,
            stored,
        ))
    };
    transaction
        .all(query)
        .await?
        .into_iter()
        .map(with_key)
        .collect()
}

async fn lock_free_copies(
    transaction: &mut Transaction,
    keys: &[Key],
) -> Result<HashMap<Key, Stored>> {
    let query = Stored::lock(keys.iter().copied()).if_any(|lock| sql!("{lock} SKIP LOCKED", lock));
    Ok(transaction.all(query).await?.into_iter().collect())
}

async fn read_versions(
    transaction: &mut Transaction,
    events: &[(&Event, Vec<UserId>)],
) -> Result<HashMap<(Key, UserId), Timestamp>> {
    let mut keys = Vec::new();
    for (event, users) in events {
        if let What::Reaction { reactor, .. } = event.what {
            keys.extend(users.iter().map(|&user| ((user, event.id), reactor)));
        }
    }
    let found = reactions::find(transaction, keys).await?.into_iter();
    Ok(found
        .map(|found| ((found.copy, found.reactor), found.version))
        .collect())
}

fn writes(plan: &Plan) -> Sql {
    let mut new_copies = Vec::new();
    let mut changes = reactions::save(&plan.reactions);
    for (event, users) in plan.applied.iter().filter(|(_, users)| !users.is_empty()) {
        let Event {
            id,
            peer,
            sent_at,
            author,
            ref content,
            ..
        } = **event;
        let (own, others): (Vec<_>, Vec<_>) = users.iter().partition(|&&user| user == author);
        match event.what {
            What::Message {
                ref client_ref,
                fingerprint,
            } => {
                let values = |fingerprint: Fingerprint, client_ref: &Option<String>| {
                    sql!(
                        "{id},{peer},{sent_at},{fingerprint},{client_ref},{content}",
                        id,
                        peer,
                        sent_at,
                        fingerprint,
                        client_ref,
                        content = &**content
                    )
                };
                new_copies
                    .extend((!own.is_empty()).then(|| (values(fingerprint, client_ref), own)));
                new_copies.push((values(Fingerprint::REMOVED, &None), others));
            }
            What::Edit { revision } => {
                changes.push(copies::replace_content(users, id, content, revision))
            }
            What::Unsend => {
                changes.push(tombstones::unsent(&own, id, true));
                changes.push(tombstones::unsent(&others, id, false));
            }
            What::Reaction { .. } => {}
        }
    }
    let insert = |rows| {
        sql!(
            "INSERT INTO chat_messages (id, peer_id, sent_at, fingerprint, client_ref, content, user_id) {rows}",
            rows,
        )
    };
    let erased = plan
        .tombstones
        .iter()
        .map(|&(user, _)| (user, Position::default()));
    Sql::from_iter([
        for_each_user(new_copies, insert),
        tombstones::insert(plan.tombstones.iter().copied()),
        erased::note_leftovers(erased),
        changes,
    ])
}
