//! Messages to all users and sends on read, which every dm-api holds in memory while they are live.

use fanfare_db::{Cluster, Executor, Pool, Sql, sql};
use fanfare_fleet::journal::ServerMark;
use fanfare_model::Timestamp;
use fanfare_model::journal::{Entry, MessagingEntry};
use fanfare_model::messaging::{Action, State};

use crate::Result;
use crate::broadcasts::{self, Broadcast, has_known_state, is_unfinished_on_read};
use crate::numbers::Head;

/// Also says whether [`start_due`] has anything to do, so that one statement is all that an idle replica runs.
pub async fn head(control: &Pool) -> fanfare_db::Result<(Head, bool, ServerMark)> {
    let query = sql!(
        "SELECT announcements, paused, EXISTS (SELECT 1 FROM broadcasts WHERE {is_due}), {marks}
         FROM messaging_state",
        marks = ServerMark::columns(MessagingEntry::PART),
        is_due = is_due_to_all(),
    );
    let (number, is_braked, is_any_due, marks): (_, bool, bool, _) = control.one(query).await?;
    Ok((Head { number, is_braked }, is_any_due && !is_braked, marks))
}

/// What is live or may be, the messages to all users that have been recalled since they were, and
/// the other recalls that are still on their way.
pub async fn current(pool: &Pool) -> fanfare_db::Result<Vec<Broadcast>> {
    let (live, recalled) = (<&str>::from(State::Live), <&str>::from(State::Recalled));
    let queries =
        [
            sql!(
                "to_all = 1 AND cleaned = 0 AND (state IN ({live}, {recalled}) OR NOT {known})
                AND live_number IS NOT NULL",
                known = has_known_state(),
                live,
                recalled
            ),
            sql!(
                "{unfinished} AND live_number IS NOT NULL",
                unfinished = is_unfinished_on_read()
            ),
            sql!("due_at = 0 AND recalling"),
            // A device holds one of these until it expires, however long ago the recall was cleaned up.
            sql!(
            "to_all = 1 AND cleaned IN (1, 2) AND state = {recalled} AND live_number IS NOT NULL
             AND expires_at > {now}",
            recalled, now = Timestamp::now()),
        ];
    pool.all(queries.into_iter().map(Broadcast::select).collect())
        .await
}

/// Makes live the messages to all users whose time has come. Any process may, with no planner.
pub async fn start_due(cluster: &Cluster) -> Result<()> {
    let due = Broadcast::select(sql!(
        "{is_due} AND NOT (SELECT paused FROM messaging_state) ORDER BY due_at, id LIMIT 100",
        is_due = is_due_to_all(),
    ));
    for Broadcast { id, .. } in cluster.control().all(due).await? {
        broadcasts::act(cluster, id, Action::Start).await?;
    }
    Ok(())
}

fn is_due_to_all() -> Sql {
    sql!(
        "to_all = 1 AND cleaned = 0 AND state = {scheduled} AND due_at <= {now} AND {known}",
        scheduled = <&str>::from(State::Scheduled),
        now = Timestamp::now(),
        known = has_known_state(),
    )
}
