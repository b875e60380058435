//! Looking at broadcasts' figures for their timelines, less often the longer their state has stood.

use std::collections::HashMap;
use std::time::Duration;

use fanfare_db::sql::list;
use fanfare_db::{Cluster, Executor, Result, Sql, sql};
use fanfare_model::{BroadcastId, Timestamp};

use crate::broadcasts::timeline::{self, FIRST_LOOK_AFTER, Figures};
use crate::broadcasts::{self, Broadcast};

const LOOKS_AT_ONCE: usize = 200;

/// When its state last changed, and when it was last looked at with what result.
type LastLook = (Timestamp, Option<Timestamp>, Figures);

/// A yes-or-no question.
pub fn is_any_due(now: Timestamp) -> Sql {
    sql!(
        "EXISTS (SELECT 1 FROM timeline_looks WHERE due_at <= {now})",
        now
    )
}

/// Takes some of the looks that are due. The latest to fall due go first, so a backlog delays no live chart.
pub async fn take_some(cluster: &Cluster) -> Result<()> {
    let control = cluster.control();
    let due = sql!(
        "SELECT broadcast_id, changed_state_at, at, delivered, readers, clickers FROM timeline_looks
         WHERE due_at <= {now} ORDER BY due_at DESC LIMIT {LOOKS_AT_ONCE}", LOOKS_AT_ONCE, now = Timestamp::now());
    let last_looks = HashMap::<BroadcastId, LastLook>::from_iter(control.all(due).await?);
    if last_looks.is_empty() {
        return Ok(());
    }
    let mut all = broadcasts::by_ids(control, &Vec::from_iter(last_looks.keys().copied())).await?;
    all.sort_unstable_by_key(|broadcast| broadcast.id);
    broadcasts::refresh(cluster, &mut all).await;

    let now = Timestamp::now();
    let mut points = Vec::new();
    let mut moved = Vec::new();
    let mut looks = Vec::new();
    for broadcast in &all {
        let Some(&(changed_state_at, looked_at, before)) = last_looks.get(&broadcast.id) else {
            continue;
        };
        let is_whole =
            !broadcast.tally.is_partial && broadcast.stats.is_none_or(|stats| !stats.partial);
        let (at, figures) = if is_whole {
            (Some(now), Figures::of(broadcast))
        } else {
            (looked_at, before)
        };
        if figures != before && !broadcast.cleaned {
            // The last look marks the end of a time in which nothing moved.
            points.extend(looked_at.map(|at| timeline::row(broadcast.id, at, false, before)));
            points.push(timeline::row(broadcast.id, now, false, figures));
            moved.push(broadcast.id);
        }
        let due_at = now + pause(broadcast, now.since(changed_state_at));
        looks.push(sql!(
            "({id}, {due_at}, {changed_state_at}, {at}, {figures})",
            due_at,
            changed_state_at,
            at,
            id = broadcast.id,
            figures = figures.columns()
        ));
    }

    let mut transaction = control.begin().await?;
    let mut writes = timeline::thin_out(&mut transaction, &moved).await?;
    writes.push(timeline::insert(points));
    // A change of state since the row was read has set a nearer time, which stays.
    writes.push(list(looks).if_any(|rows| sql!(
        "INSERT INTO timeline_looks (broadcast_id, due_at, changed_state_at, at, delivered, readers, clickers)
         VALUES {rows} ON DUPLICATE KEY UPDATE
             due_at = IF(changed_state_at = VALUES(changed_state_at), VALUES(due_at), due_at), at = VALUES(at),
             delivered = VALUES(delivered), readers = VALUES(readers), clickers = VALUES(clickers)", rows)));
    let is_over = |id: &&BroadcastId| {
        all.iter()
            .all(|broadcast| broadcast.id != **id || broadcast.cleaned)
    };
    writes.push(list(last_looks.keys().filter(is_over)).if_any(|ids| {
        sql!(
            "DELETE FROM timeline_looks WHERE broadcast_id IN ({ids})",
            ids
        )
    }));
    transaction.commit(writes).await
}

/// A year of sending takes under 400 looks, and the 90 days after its end about 60.
fn pause(broadcast: &Broadcast, in_this_state: Duration) -> Duration {
    let share = if broadcast.state.is_finished() { 3 } else { 24 };
    (in_this_state / share).max(FIRST_LOOK_AFTER)
}
