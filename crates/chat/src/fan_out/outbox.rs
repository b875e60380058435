//! The events that have yet to reach some shards.

use std::collections::HashMap;

use fanfare_db::sql::{join, list};
use fanfare_db::{
    Executor, FromRow, Pool, Result, Row, Sql, delete_by_key, from_json, is_on_shards, sql,
};
use fanfare_model::{Shard, Timestamp, UserId, json};
use itertools::Itertools;

use super::event::Event;
use super::shard_set::ShardSet;

/// A source, and the time of one of its events.
pub type Place = (UserId, Timestamp);

pub struct Waiting {
    pub place: Place,
    pub shards: ShardSet,
    pub event: Event,
}

impl FromRow for Waiting {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (place, shards, event, content): (_, _, Vec<u8>, Vec<u8>) = FromRow::from_row(row)?;
        let event = Event {
            content: content.into(),
            ..from_json(&event)?
        };
        Ok(Self {
            place,
            shards,
            event,
        })
    }
}

pub fn insert<'a>(events: impl IntoIterator<Item = (Place, &'a Event)>) -> Sql {
    let events = events
        .into_iter()
        .filter(|(_, event)| !event.recipients.is_empty());
    let rows = events.map(|((source, at), event)| {
        let (low, high) =
            ShardSet::from_iter(event.recipients.iter().map(|user| user.shard())).halves();
        let weight = event.weight() * event.recipients.len();
        (
            source,
            at,
            low,
            high,
            weight,
            json::to_vec(event),
            &*event.content,
        )
    });
    list(rows).if_any(|rows| {
        sql!(
            "INSERT INTO event_outbox (source_id, at, low_shards, high_shards, weight, event, content)
             VALUES {rows}",
            rows,
        )
    })
}

/// The oldest events that wait for any of `wanted`, up to about a weight that the sources share evenly.
///
/// Also gives, for each source that has more, the time of its next.
pub(super) async fn oldest(
    pool: &Pool,
    sources: &[UserId],
    wanted: ShardSet,
    full: u64,
) -> Result<(Vec<Waiting>, HashMap<UserId, Timestamp>)> {
    let (low, high) = wanted.halves();
    let is_wanted = sql!("(low_shards & {low} OR high_shards & {high})", low, high);
    let weights = sql!(
        "SELECT source_id, at, weight FROM event_outbox FORCE INDEX (PRIMARY)
         WHERE source_id IN ({sources}) AND {is_wanted} ORDER BY source_id, at",
        is_wanted,
        sources = list(sources),
    );
    let Shares {
        last_taken,
        first_left,
    } = share(pool.all(weights).await?, full);
    let up_to = |(source, at)| sql!("source_id = {source} AND at <= {at}", source, at);
    let events = join(" OR ", last_taken.into_iter().map(up_to)).if_any(|taken| {
        sql!(
            "SELECT source_id, at, low_shards, high_shards, event, content FROM event_outbox FORCE INDEX (PRIMARY)
             WHERE ({taken}) AND {is_wanted} ORDER BY source_id, at",
            taken,
            is_wanted,
        )
    });
    Ok((pool.all(events).await?, first_left))
}

#[derive(Default)]
struct Shares {
    last_taken: HashMap<UserId, Timestamp>,
    first_left: HashMap<UserId, Timestamp>,
}

/// The source that has had least goes next, so a flood holds up no other. `events` are in their key's order.
fn share(events: Vec<(Place, u64)>, full: u64) -> Shares {
    let mut had = HashMap::<UserId, u64>::new();
    let mut in_turn = Vec::new();
    for ((source, at), weight) in events {
        let before = had.entry(source).or_default();
        in_turn.push((*before, at, source, weight));
        *before += weight;
    }
    in_turn.sort_unstable();
    let mut shares = Shares::default();
    let mut total = 0;
    for (_, at, source, weight) in in_turn {
        if total < full {
            shares.last_taken.insert(source, at);
        } else {
            shares.first_left.entry(source).or_insert(at);
        }
        total += weight;
    }
    shares
}

/// Notes that these events have reached those shards.
pub(super) fn strike_off(events: &[(Place, ShardSet)], reached: ShardSet) -> Sql {
    let touched = events
        .iter()
        .filter(|(_, shards)| !shards.only(reached).is_empty());
    let (done, unfinished): (Vec<_>, Vec<_>) =
        touched.partition(|(_, shards)| shards.without(reached).is_empty());
    let keys = |events: Vec<&(Place, ShardSet)>| {
        list(events.into_iter().map(|(place, _)| place).sorted())
            .if_any(|keys| sql!("(source_id, at) IN ({keys})", keys))
    };
    let (low, high) = ShardSet::ALL.without(reached).halves();
    // Another process may have reached the other shards meanwhile.
    let narrow = keys(unfinished).if_any(|keys| {
        sql!(
            "UPDATE event_outbox FORCE INDEX (PRIMARY)
             SET low_shards = low_shards & {low}, high_shards = high_shards & {high} WHERE {keys}; {delete}",
            low,
            high,
            keys,
            delete = delete(sql!("{keys} AND low_shards = 0 AND high_shards = 0", keys)),
        )
    });
    Sql::from_iter([keys(done).if_any(delete), narrow])
}

fn delete(keys: Sql) -> Sql {
    delete_by_key(sql!("event_outbox"), keys)
}

/// The next sources of these shards that have an event from before a time, each with its oldest.
pub(super) async fn sources_behind(
    pool: &Pool,
    shards: &[Shard],
    after: Option<UserId>,
    before: Timestamp,
    limit: usize,
) -> Result<Vec<Place>> {
    let query = sql!(
        "SELECT source_id, MIN(at) FROM event_outbox WHERE {is_here} {after}
         GROUP BY source_id HAVING MIN(at) < {before} ORDER BY source_id LIMIT {limit}",
        before,
        limit,
        after = list(after).if_any(|last| sql!("AND source_id > {last}", last)),
        is_here = is_on_shards(sql!("source_id"), shards),
    );
    pool.all(query).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flooded_source_leaves_room_for_a_later_event_of_another() {
        let at = Timestamp::from_micros;
        let flood = (1..=10).map(|time| ((UserId(1), at(time)), 100));
        let shares = share(flood.chain([((UserId(2), at(50)), 5)]).collect(), 300);
        assert_eq!(
            shares.last_taken,
            [(UserId(1), at(3)), (UserId(2), at(50))].into()
        );
        assert_eq!(shares.first_left, [(UserId(1), at(4))].into());
    }
}
