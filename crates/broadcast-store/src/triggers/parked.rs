//! Triggers that wait for a shard, in the control tables, so that the topic can move on.

use fanfare_db::sql::list;
use fanfare_db::{Executor, FromRow, Pool, Result, Row, delete_by_key, sql};
use fanfare_model::{BroadcastId, Shard, UserId};

use crate::delivery::turns::{Trigger, Turn};

/// Keeps a statement within a MySQL packet.
const ROWS_AT_ONCE: usize = 500;

pub struct Parked {
    pub user: UserId,
    pub broadcast: BroadcastId,
    pub trigger: Trigger,
}

impl FromRow for Parked {
    fn from_row(row: &mut Row) -> Result<Self> {
        let (user, broadcast, asked_at, cells) = FromRow::from_row(row)?;
        Ok(Self {
            user,
            broadcast,
            trigger: Trigger { asked_at, cells },
        })
    }
}

/// Of a user's triggers for one send, the first stays.
pub async fn add(control: &Pool, turns: &[Turn]) -> Result<()> {
    for turns in turns.chunks(ROWS_AT_ONCE) {
        let rows = turns.iter().filter_map(|turn| {
            let Trigger { asked_at, cells } = turn.trigger.as_ref()?;
            Some((turn.user.shard(), turn.user, turn.send.id, asked_at, cells))
        });
        let insert = list(rows).if_any(|rows| {
            sql!(
                "INSERT INTO parked_triggers (shard, user_id, broadcast_id, asked_at, cells)
                 VALUES {rows} ON DUPLICATE KEY UPDATE shard = shard",
                rows,
            )
        });
        control.execute(insert).await?;
    }
    Ok(())
}

/// How many wait for each shard that has any.
pub async fn counts(control: &Pool) -> Result<Vec<(Shard, u64)>> {
    control
        .all(sql!(
            "SELECT shard, COUNT(*) FROM parked_triggers GROUP BY shard"
        ))
        .await
}

pub async fn some_of(control: &Pool, shard: Shard) -> Result<Vec<Parked>> {
    let query = sql!(
        "SELECT user_id, broadcast_id, asked_at, cells FROM parked_triggers
         WHERE shard = {shard} LIMIT {ROWS_AT_ONCE}",
        shard,
        ROWS_AT_ONCE,
    );
    control.all(query).await
}

pub async fn remove(control: &Pool, parked: &[Parked]) -> Result<()> {
    let keys = list(
        parked
            .iter()
            .map(|parked| (parked.user.shard(), parked.user, parked.broadcast)),
    );
    let delete = keys.if_any(|keys| {
        delete_by_key(
            sql!("parked_triggers"),
            sql!("(shard, user_id, broadcast_id) IN ({keys})", keys),
        )
    });
    control.execute(delete).await.map(drop)
}
